#!/usr/bin/env bash
# A real one-node Kubernetes cluster (etcd, API server, controller manager, scheduler,
# kubelet, containerd) with no Docker and no registry. Needs root.
#
# It lives in its own network, mount, PID and cgroup namespaces: nothing outside can reach
# it, it reaches nothing outside, and `down` ends all of it by ending one process.
#
# It is the node driver of cluster.sh, for hosts with cgroup v1. State and logs are in NODE_DIR.
#
#   node.sh up            start it, and wait until the node is Ready
#   node.sh exec CMD...   run CMD beside the cluster
#   node.sh load TAR      import an image archive
#   node.sh broker        from beside the cluster: start a RabbitMQ if need be, and print its host
#   node.sh down          stop it and remove its state
set -euo pipefail
self=$(realpath "$0")
hack=$(dirname "$self")
d=$(realpath -m "$NODE_DIR")
node_ip=10.244.0.1
export NODE_DIR=$d KUBECONFIG=$d/kubeconfig CLUSTER_HOST=$node_ip PATH=$PATH:/usr/sbin:/sbin

install_packages() {
  local missing=() pair
  for pair in containerd:containerd runc:runc iptables:iptables ip:iproute2 pgrep:procps openssl:openssl \
    /usr/lib/cni/bridge:containernetworking-plugins; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  command -v apt-get >/dev/null || { echo "The one-node cluster needs: ${missing[*]}" >&2; exit 1; }
  echo "Installing ${missing[*]}" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

isolate() {
  ip link set lo up
  # Without an address of its own a bridge changes it as pods come and go, and packets are lost.
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip addr add $node_ip/24 dev cni0
  ip link set cni0 up
  mount -t tmpfs tmpfs /run
  mkdir -p "$d/var-log" "$d/var-lib-cni" "$d/var-lib-kubelet" /var/lib/cni /var/lib/kubelet
  mount --bind "$d/var-log" /var/log
  mount --bind "$d/var-lib-cni" /var/lib/cni
  mount --bind "$d/var-lib-kubelet" /var/lib/kubelet
  # Mounted afresh, the cgroup tree starts at the caller's group, so pods stay within its limits.
  umount -R /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for c in cpu cpuacct cpuset memory devices freezer blkio pids; do
    mkdir /sys/fs/cgroup/$c && mount -t cgroup -o $c cgroup /sys/fs/cgroup/$c
  done
  # The kubelet would write these host-wide settings; it is shown files that already hold them.
  for kv in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local f=$d/sysctl-${kv//[\/=]/-}
    echo "${kv#*=}" >"$f"
    [ ! -e "/proc/sys/${kv%=*}" ] || mount --bind "$f" "/proc/sys/${kv%=*}"
  done
  mount --make-rshared /
}

configure() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=node -keyout "$d/tls.key" -out "$d/tls.crt" \
    -addext "subjectAltName=IP:127.0.0.1,IP:$node_ip,IP:10.96.0.1" 2>/dev/null
  local token; token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$d/tokens.csv"
  kubectl config set-cluster node --server=https://127.0.0.1:6443 --certificate-authority="$d/tls.crt"
  kubectl config set-credentials admin --token="$token"
  kubectl config set-context node --cluster=node --user=admin
  kubectl config use-context node
  mkdir -p "$d/cni"
  cat >"$d/cni/10-bridge.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "10.96.0.0/24"}]}}]}
JSON
  cat >"$d/containerd.toml" <<TOML
version = 2
root = "$d/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:local"
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "$d/cni"
TOML
  cat >"$d/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
maxPods: 240
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
YAML
}

spawn() { "$@" >"$d/$1.log" 2>&1 & }
retry() { for _ in $(seq 240); do "$@" >/dev/null 2>&1 && return; sleep 0.5; done; "$@"; }

boot() {
  isolate
  configure
  spawn etcd --data-dir "$d/etcd" --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  spawn containerd --config "$d/containerd.toml"
  spawn kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$node_ip \
    --tls-cert-file="$d/tls.crt" --tls-private-key-file="$d/tls.key" \
    --token-auth-file="$d/tokens.csv" --requestheader-client-ca-file="$d/tls.crt" \
    --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
    --proxy-client-cert-file="$d/tls.crt" --proxy-client-key-file="$d/tls.key" \
    --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24 --enable-aggregator-routing \
    --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file="$d/tls.key" --service-account-signing-key-file="$d/tls.key"
  retry ctr version
  ctr -n k8s.io images import "$d/pause.tar"
  retry kubectl get --raw /readyz
  spawn kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --root-ca-file="$d/tls.crt" \
    --service-account-private-key-file="$d/tls.key"
  spawn kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false
  spawn kubelet --kubeconfig="$KUBECONFIG" --config="$d/kubelet.yaml" --hostname-override=node --node-ip=$node_ip
  ip route add 10.96.0.0/24 dev cni0
  spawn kube-proxy --kubeconfig="$KUBECONFIG" --hostname-override=node --conntrack-max-per-core=0
  retry kubectl wait --for=condition=Ready node/node --timeout=1s
  retry kubectl get serviceaccount default
  touch "$d/ready"
  wait
}

# The command line is matched too, as a process id may have been given out again.
init_pid() { [ -s "$d/pid" ] && pgrep -P "$(cat "$d/pid")" -f 'node.sh boot'; }
listening() { : <"/dev/tcp/$node_ip/5672" && : <"/dev/tcp/$node_ip/15672"; }

inside() {
  local pid
  pid=$(init_pid) || { echo "No cluster runs in $d. If one did, remove it with make cluster-down." >&2; exit 1; }
  exec nsenter -t "$pid" -n -m -p -C --wd="$PWD" "$@"
}

case $1 in
up)
  install_packages
  # The node's programs must all be of one version, so the user's own are not taken.
  KUBEBUILDER_ASSETS='' "$hack/tool.sh" control-plane kubelet kubectl helm rabbitmq
  mkdir "$d"
  touch "$d/pid"
  "$hack/image.sh" localhost/pause:local "linux/$(go env GOARCH)" "$d/pause.tar" pause=./hack/pause
  setsid unshare --net --mount --pid --cgroup --fork --kill-child --mount-proc "$self" boot >"$d/boot.log" 2>&1 </dev/null &
  echo $! >"$d/pid"
  until [ -e "$d/ready" ]; do
    kill -0 $! 2>/dev/null || { tail "$d/boot.log" >&2; exit 1; }
    sleep 0.5
  done
  ;;
boot) boot ;;
exec) shift; inside "$@" ;;
load) inside ctr -n k8s.io images import "$2" ;;
broker)
  if ! listening 2>/dev/null; then
    setsid "$hack/broker.sh" "$d/rabbitmq" $node_ip >"$d/rabbitmq.log" 2>&1 </dev/null &
    retry listening
  fi
  echo $node_ip
  ;;
down)
  [ -e "$d/pid" ] || exit 0 # not a cluster's folder
  if pid=$(init_pid); then
    kill -KILL "$pid"
    while kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
  fi
  rm -rf "$d"
  ;;
esac
