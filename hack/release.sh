#!/usr/bin/env bash
# Writes a release to dist/release. With `push`, also pushes the image.
#
#   release.sh vX.Y.Z REPOSITORY [push]
#
# DOWNLOAD_URL is where the files will be served, for the krew manifest. On GitHub it is the release's page.
set -euo pipefail
cd "$(dirname "$0")/.."
export VERSION=$1
repository=$2 push=${3:-}
platforms=${IMAGE_PLATFORMS:-linux/amd64,linux/arm64}
plugin_platforms=${PLUGIN_PLATFORMS:-linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64}
if ! [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "VERSION is \"$VERSION\", but a release needs one like v1.2.3." >&2
  exit 1
fi
out=$PWD/dist/release
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf "$out"
mkdir -p "$out"

image() { hack/image.sh "$repository:$VERSION" "$1" "$2" manager=. workqueue-sidecar=./cmd/workqueue-sidecar; }
for platform in ${platforms//,/ }; do
  image "$platform" "$out/image_${VERSION}_${platform/\//_}.tar"
done

for platform in ${plugin_platforms//,/ }; do
  folder=$work/$platform
  GOOS=${platform%/*} GOARCH=${platform#*/} go build -o "$folder/" \
    -ldflags "-s -w -X workqueue.dev/operator/internal/contract.Version=$VERSION" ./cmd/kubectl-workqueue
  cp LICENSE "$folder"
  (cd "$folder" && tar -czf "$out/kubectl-workqueue_${VERSION}_${platform/\//_}.tar.gz" -- *)
done

download_url=file://$out
[ -z "${GITHUB_REPOSITORY:-}" ] || download_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$VERSION
hack/krew.sh "$VERSION" "${DOWNLOAD_URL:-$download_url}" "$out"/kubectl-workqueue_*.tar.gz >"$out/workqueue.yaml"
cp examples/k9s-plugins.yaml "$out"

chart=charts/workqueue-operator
cp -R $chart config "$work"
cp LICENSE "$work/workqueue-operator"
sed "s|repository: .*|repository: $repository|" $chart/values.yaml >"$work/workqueue-operator/values.yaml"
helm package "$work/workqueue-operator" --version "${VERSION#v}" --app-version "$VERSION" --destination "$out"

cat >"$work/kustomization.yaml" <<YAML
resources: [config/default]
images:
- {name: localhost/workqueue-operator, newName: "$repository", newTag: "$VERSION"}
YAML
kubectl kustomize "$work" >"$out/install.yaml"

(cd "$out" && shasum -a 256 -- * >"$work/checksums.txt")
mv "$work/checksums.txt" "$out"
[ -z "$push" ] || image "$platforms" push
ls "$out"
