#!/usr/bin/env bash
# The kind driver of cluster.sh: check, up, exec CMD..., load TAR, broker, down.
set -euo pipefail
hack=$(dirname "$0")

if [ "$1" = check ]; then
  docker info >/dev/null 2>&1 || { echo "Docker must be running, unless you are root on Linux with cgroup v1." >&2; exit 1; }
  exit
fi

name=workqueue-$(echo "$NODE_DIR" | cksum | cut -d' ' -f1)
# The version of Kubernetes in tool.sh.
node_image=kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
export KUBECONFIG=$NODE_DIR/kubeconfig

case $1 in
up)
  "$hack/tool.sh" kind kubectl helm
  "$0" down # This removes what a failed start has left, and nothing else.
  mkdir "$NODE_DIR"
  touch "$NODE_DIR/kind"
  kind create cluster --name "$name" --image "$node_image" --wait 3m
  touch "$NODE_DIR/ready"
  ;;
exec)
  shift
  CLUSTER_HOST=$(docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' "$name-control-plane")
  export CLUSTER_HOST
  exec "$@"
  ;;
load) kind load image-archive --name "$name" "$2" ;;
broker)
  kubectl apply -f "$hack/../examples/rabbitmq.yaml" >&2
  kubectl rollout status deployment/rabbitmq --timeout=5m >&2
  echo rabbitmq.default.svc
  ;;
down)
  [ -e "$NODE_DIR/kind" ] || exit 0
  kind delete cluster --name "$name"
  rm -rf "$NODE_DIR"
  ;;
esac
