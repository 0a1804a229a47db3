#!/usr/bin/env bash
# Installs the named tools into .tools, unless the versions pinned here are there already.
# A server that the user names, by one of the variables in `describe`, is checked and used instead.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
kubernetes=1.34.3
helm=4.2.0
platform="$(uname -s) $(uname -m)"

fail() { echo "$*" >&2; exit 1; }

conda_installer() { type -P micromamba || type -P mamba || type -P conda; }

# from_conda FOLDER PACKAGE=VERSION...
from_conda() {
  local prefix=$tools/$1 missing=() pin installer verb=create
  shift
  for pin; do
    compgen -G "$prefix/conda-meta/${pin/=/-}-*.json" >/dev/null || missing+=("$pin")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  installer=$(conda_installer) ||
    fail "micromamba, mamba or conda is needed to install ${missing[*]}: see https://conda-forge.org/download"
  [ ! -d "$prefix/conda-meta" ] || verb=install
  echo "Installing ${missing[*]}" >&2
  "$installer" $verb --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}" >&2 ||
    fail "Could not install ${missing[*]} for $platform.${variable:+ To use your own, set $variable to $source.}"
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

# describe TOOL sets what is known of a tool that the user may supply: the variable that names its
# folder, the folder in .tools that is the default, the programs in it, and where to get them.
describe() {
  variable='' default='' programs='' source=''
  case $1 in
  control-plane | kubectl)
    variable=KUBEBUILDER_ASSETS default=kubernetes programs="etcd kube-apiserver kubectl"
    source="the folder that \`setup-envtest use -p path ${kubernetes%.*}.x\` prints"
    ;;
  oldest-api-server)
    variable=OLDEST_KUBERNETES_BIN default=kubernetes-oldest programs=kube-apiserver
    source="the folder that \`setup-envtest use -p path 1.29.x\` prints"
    ;;
  rabbitmq)
    variable=RABBITMQ_BIN default=rabbitmq-4.2 programs="rabbitmq-server rabbitmqctl"
    source="the sbin folder of a RabbitMQ 4.2 or later"
    ;;
  rabbitmq-older)
    variable=RABBITMQ_OLDER_BIN default=rabbitmq-3.13 programs="rabbitmq-server rabbitmqctl"
    source="the sbin folder of a RabbitMQ 3.13"
    ;;
  esac
}

# supplied succeeds if the user has named a folder for the tool that was last described.
supplied() {
  [[ -n $variable && -n ${!variable:-} && ${!variable} != */.tools/$default/bin ]]
}

# obstacle TOOL prints why the tool cannot be had, or nothing.
obstacle() {
  local program reason=''
  describe "$1"
  if supplied; then
    for program in $programs; do
      if [[ ${!variable} != /* || ! -x ${!variable}/$program ]]; then
        echo "$variable is \"${!variable}\", but must be the absolute path of a folder that holds $program, such as $source."
        return
      fi
    done
    return
  fi
  case $1:$platform in
  *:"Linux x86_64" | kubectl:"Darwin arm64") ;;
  control-plane:* | oldest-api-server:* | kubectl:* | kubelet:*) reason="conda-forge lacks it for this platform. This is $platform" ;;
  esac
  if [[ -z $reason && -n $variable && ! -d $tools/$default ]] && ! conda_installer >/dev/null; then
    reason="there is no micromamba, mamba or conda (https://conda-forge.org/download)"
  fi
  if [ -n "$reason" ]; then
    echo "Cannot install $1: $reason.${variable:+ To use your own, set $variable to $source.}"
  fi
}

# The folders of setup-envtest have no controller manager, and Kubernetes publishes none for macOS.
# So unless there is one already, it is compiled, in the version of the user's API server.
controller_manager() {
  local version found work manifest
  found=$(PATH=$KUBEBUILDER_ASSETS:$PATH type -P kube-controller-manager || true)
  [[ -z $found || $found == "$tools/bin/"* ]] || return 0
  [[ $("$KUBEBUILDER_ASSETS/kube-apiserver" --version) =~ v1(\.[0-9]+\.[0-9]+) ]] ||
    fail "$KUBEBUILDER_ASSETS/kube-apiserver does not tell its version."
  version=${BASH_REMATCH[1]}
  [[ $("$tools/bin/kube-controller-manager" --version 2>/dev/null) != *"v1$version" ]] || return 0
  echo "Compiling kube-controller-manager v1$version, which takes some minutes once. One on the PATH would be used instead." >&2
  work=$(mktemp -d)
  go -C "$work" mod init controller-manager 2>/dev/null
  manifest=$(go -C "$work" list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v1$version")
  # Kubernetes finds its libraries in folders of its repository, which are published as v0 modules.
  sed -nE "s|^[[:space:]]*(k8s.io/[a-z-]+) => ./staging/.*|replace \1 => \1 v0$version|p" "$manifest" >>"$work/go.mod"
  echo "require k8s.io/kubernetes v1$version" >>"$work/go.mod"
  CGO_ENABLED=0 go -C "$work" build -mod=mod -o "$tools/bin/" \
    -ldflags "-s -w -X k8s.io/component-base/version.gitVersion=v1$version" k8s.io/kubernetes/cmd/kube-controller-manager
  rm -rf "$work"
}

# Any Helm of the pinned major version will do. Compiling it is the slowest way, and works everywhere.
install_helm() {
  local found
  found=$(type -P helm || true)
  if [[ -n $found && $found != "$tools/"* && $("$found" version --short) == "v${helm%%.*}."* ]]; then
    return
  elif [ "$platform" = "Linux x86_64" ] && conda_installer >/dev/null; then
    from_conda kubernetes kubernetes-helm=$helm
  else
    from_go helm.sh/helm/v4/cmd/helm v$helm
  fi
}

# All that stands in the way is named at once, before anything is installed.
obstacles=$(for tool; do obstacle "$tool"; done | awk '!seen[$0]++')
[ -z "$obstacles" ] || fail "$obstacles"

for tool; do
  describe "$tool"
  if supplied; then
    [ "$tool" != control-plane ] || controller_manager
    continue
  fi
  case $tool in
  kubectl) from_conda kubernetes kubernetes-client=$kubernetes ;;
  helm) install_helm ;;
  control-plane) from_conda kubernetes etcd=3.4.16 kubernetes-server=$kubernetes ;;
  kubelet) from_conda kubernetes kubernetes-node=$kubernetes ;;
  oldest-api-server) from_conda kubernetes-oldest kubernetes-server=1.29.4 ;; # the chart's kubeVersion
  rabbitmq) from_conda rabbitmq-4.2 rabbitmq-server=4.2.5 ;;
  rabbitmq-older) from_conda rabbitmq-3.13 rabbitmq-server=3.13.7 ;;
  clients) test/clients/install.sh ;;
  python) [ -x "$tools/clients/bin/python" ] || test/clients/install.sh ;; # for workers in real pods
  promtool) type -P promtool >/dev/null || from_debian promtool prometheus ;; # conda-forge has none
  linters) from_conda lint golangci-lint=2.12.2 shellcheck=0.11.0 actionlint=1.7.12 ;;
  controller-gen) from_go sigs.k8s.io/controller-tools/cmd/controller-gen v0.23.0 ;;
  apidiff) from_go golang.org/x/exp/cmd/apidiff v0.0.0-20260410095643-746e56fc9e2f ;;
  kind) from_go sigs.k8s.io/kind v0.33.0 ;;
  *) fail "There is no tool called $tool; $0 lists them." ;;
  esac
done
