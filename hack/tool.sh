#!/usr/bin/env bash
# Installs the named tools into .tools, unless the versions pinned here are there already.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
kubernetes=1.34.3

fail() { echo "$*" >&2; exit 1; }

# from_conda FOLDER PACKAGE=VERSION...
from_conda() {
  local prefix=$tools/$1 missing=() pin installer verb=create
  shift
  for pin; do
    compgen -G "$prefix/conda-meta/${pin/=/-}-*.json" >/dev/null || missing+=("$pin")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  installer=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "micromamba, mamba or conda is needed to install ${missing[*]}: see https://conda-forge.org/download"
  [ ! -d "$prefix/conda-meta" ] || verb=install
  echo "Installing ${missing[*]}" >&2
  "$installer" $verb --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}" >&2
}

# from_go PACKAGE VERSION
from_go() {
  [[ $(go version -m "$tools/bin/${1##*/}" 2>/dev/null) != *$'\t'"$2"$'\t'* ]] || return 0
  echo "Installing $1@$2" >&2
  CGO_ENABLED=0 GOBIN=$tools/bin go install "$1@$2"
}

# from_debian PROGRAM PACKAGE unpacks one program, which needs no root and starts no service.
# Newer releases of Debian and Ubuntu have split it off, into a package of its own name.
from_debian() {
  type -P apt-get >/dev/null || fail "$1 is needed on the PATH; it comes with $2."
  local work package=$2
  [[ $(apt-cache policy "$1") != *Candidate:\ [0-9]* ]] || package=$1
  work=$(mktemp -d)
  (cd "$work" && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" "$package" && dpkg-deb --extract ./*.deb .)
  install -D "$work/usr/bin/$1" "$tools/bin/$1"
  rm -rf "$work"
}

# broker VARIABLE VERSION installs that RabbitMQ, unless the variable names another's folder.
broker() {
  local folder=rabbitmq-${2%.*} chosen=${!1:-}
  if [[ -z $chosen || $chosen == */.tools/$folder/bin ]]; then
    from_conda "$folder" "rabbitmq-server=$2"
  elif [[ $chosen != /* || ! -x $chosen/rabbitmq-server ]]; then
    fail "$1 is \"$chosen\", but must be the absolute path of a folder that holds rabbitmq-server."
  fi
}

# Before anything is installed: conda-forge builds these for few platforms.
platform="$(uname -s) $(uname -m)"
for tool; do
  case $tool:$platform in
  *:"Linux x86_64" | kubectl:"Darwin arm64") ;;
  control-plane:* | oldest-api-server:* | kubelet:*)
    fail "This needs Linux on x86-64, the only platform for which conda-forge has both etcd and Kubernetes. This is $platform." ;;
  kubectl:*) fail "This needs Linux on x86-64 or macOS on Apple silicon, for which conda-forge has kubectl. This is $platform." ;;
  esac
done

for tool; do
  case $tool in
  kubectl) from_conda kubernetes kubernetes-client=$kubernetes ;;
  helm) from_conda kubernetes kubernetes-helm=4.2.0 ;;
  control-plane) from_conda kubernetes etcd=3.4.16 kubernetes-server=$kubernetes ;;
  kubelet) from_conda kubernetes kubernetes-node=$kubernetes ;;
  oldest-api-server) from_conda kubernetes-oldest kubernetes-server=1.29.4 ;; # the chart's kubeVersion
  rabbitmq) broker RABBITMQ_BIN 4.2.5 ;;
  rabbitmq-older) broker RABBITMQ_OLDER_BIN 3.13.7 ;;
  clients) test/clients/install.sh ;;
  python) [ -x "$tools/clients/bin/python" ] || test/clients/install.sh ;; # for workers in real pods
  promtool) type -P promtool >/dev/null || from_debian promtool prometheus ;; # conda-forge has none
  linters) from_conda lint golangci-lint=2.12.2 shellcheck=0.11.0 actionlint=1.7.12 ;;
  controller-gen) from_go sigs.k8s.io/controller-tools/cmd/controller-gen v0.23.0 ;;
  kind) from_go sigs.k8s.io/kind v0.33.0 ;;
  *) fail "There is no tool called $tool; $0 lists them." ;;
  esac
done
