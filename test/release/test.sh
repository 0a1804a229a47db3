#!/usr/bin/env bash
# Uses what `make release` wrote as a user would, outside the checkout.
#
#   test.sh VERSION
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
version=$1
fail() { echo "FAIL: $*" >&2; exit 1; }

# on_cluster runs beside the cluster, in the folder with the release.
on_cluster() {
  local where=(--namespace workqueue-system)
  helm upgrade --install workqueue-operator "workqueue-operator-${version#v}.tgz" "${where[@]}" --create-namespace --reset-values --hide-notes --wait
  [[ $(kubectl logs "${where[@]}" --selector "app.kubernetes.io/version=$version" --tail -1) == *"\"version\":\"$version\""* ]] ||
    fail "the operator that runs is not $version"
  kubectl apply --dry-run=server --server-side --force-conflicts --filename install.yaml \
    --selector 'app.kubernetes.io/name!=workqueue-operator' # Helm's Deployment has another selector
  grep -q "image: localhost/released/operator:$version" install.yaml || fail "install.yaml names another image"

  tar -xzf kubectl-workqueue_*_"$(go env GOHOSTOS)_$(go env GOHOSTARCH)".tar.gz
  PATH=$PWD:$PATH
  [ "$(kubectl workqueue version)" = "$version" ] || fail "the plugin is not $version"
  kubectl workqueue top --all-namespaces
}

# build_worker fetches the module from this clone's last commit, through git.
build_worker() {
  export GOPRIVATE=git.invalid GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$root.insteadOf" GIT_CONFIG_VALUE_0=https://git.invalid/operator
  mkdir worker && cd worker
  cp "$root/examples/worker/main.go" .
  go mod init example.com/worker
  go mod edit -replace "workqueue.dev/operator=git.invalid/operator.git@$(git -C "$root" rev-parse HEAD)"
  go mod tidy
  go build
  [[ $(go list -deps) != *k8s.io* ]] || fail "package worker compiles Kubernetes"
}

if [ "${2:-}" = on-cluster ]; then
  on_cluster
  exit
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$root"/dist/release/* "$work"
cd "$work"
shasum -a 256 --check checksums.txt
archive=$(echo kubectl-workqueue_*_"$(go env GOHOSTOS)_$(go env GOHOSTARCH)".tar.gz)
grep -q "sha256: \"$(shasum -a 256 "$archive" | cut -d' ' -f1)\"" workqueue.yaml || fail "the krew manifest lacks $archive"
(build_worker)
LOAD=$(echo "$work"/image_*.tar) "$root/hack/cluster.sh" with "$root/test/release/test.sh" "$version" on-cluster
echo "The release works."
