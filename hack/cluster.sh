#!/usr/bin/env bash
# A throwaway cluster with the images in dist/. It never touches the user's kubeconfig.
#
#   cluster.sh check         fail at once if this machine cannot start a cluster
#   cluster.sh with CMD...   start the cluster if need be, load the images, run CMD beside it
#   cluster.sh exec CMD...   run CMD beside the cluster in NODE_DIR
#   cluster.sh shell         open a shell there, with the plugin of `make build` on its PATH
#   cluster.sh down          remove the cluster in NODE_DIR
#
# NODE_DIR is the cluster's folder. Without it, `with` makes one and removes the cluster at the end.
# LOAD names one more image archive.
# CMD gets KUBECONFIG, CLUSTER_DRIVER, CLUSTER_ROOT (the checkout) and CLUSTER_HOST (where pods reach it).
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
export CLUSTER_ROOT=$root RABBITMQ_BIN=${RABBITMQ_BIN:-$root/.tools/rabbitmq-4.2/bin}
export PATH=$root/.tools/kubernetes/bin:$root/.tools/bin:$PATH

if [ "$(uname)" = Linux ] && [ "$(id -u)" = 0 ] && [ "$(stat -fc %T /sys/fs/cgroup)" != cgroup2fs ]; then
  export CLUSTER_DRIVER=node
else
  export CLUSTER_DRIVER=kind
fi
driver=$root/hack/$CLUSTER_DRIVER.sh

remove() {
  trap '' INT TERM HUP
  echo "Removing the cluster" >&2
  "$driver" down
}

check() {
  [ "$CLUSTER_DRIVER" != kind ] || "$driver" check
}

case ${1:-} in
check) check ;;
with)
  shift
  check
  if [ -z "${NODE_DIR:-}" ]; then
    export NODE_DIR=/var/tmp/workqueue-$$-$RANDOM
    trap remove EXIT
    trap 'exit 130' INT TERM HUP
  fi
  if [ ! -e "$NODE_DIR/ready" ]; then
    echo "Starting a cluster ($CLUSTER_DRIVER) in $NODE_DIR" >&2
    "$driver" up
  fi
  for image in "$root"/dist/{image,example,replay}.tar ${LOAD:+"$LOAD"}; do "$driver" load "$image" >/dev/null; done
  "$driver" exec "$@"
  ;;
shell)
  : "${NODE_DIR:?must name the folder of the cluster}"
  # The user's ~/.bashrc is not read, because it may point KUBECONFIG at a real cluster.
  "$driver" exec env -u PROMPT_COMMAND -u BASH_ENV PATH="$root/bin:$PATH" PS1='(workqueue) \w \$ ' bash --norc
  ;;
exec | down)
  : "${NODE_DIR:?must name the folder of the cluster}"
  "$driver" "$@"
  ;;
*) sed -n '2,12s/^# *//p' "$0"; exit 2 ;;
esac
