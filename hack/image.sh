#!/usr/bin/env bash
# Builds Go programs into an image, each at /NAME. The first is the entry point.
#
#   image.sh TAG PLATFORM[,PLATFORM...] OUT.tar|push NAME=PACKAGE...
set -euo pipefail
cd "$(dirname "$0")/.."
tag=$1 platforms=$2 out=$3
shift 3
export CGO_ENABLED=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo "Building $tag for $platforms" >&2

folders=()
for platform in ${platforms//,/ }; do
  # The folder is kept, so that a program that has not changed is not linked again.
  folder=$PWD/dist/programs/${1%%=*}/$platform
  for program; do
    GOOS=${platform%%/*} GOARCH=${platform#*/} go build -buildvcs=false -o "$folder/${program%%=*}" \
      -ldflags "-s -w -X workqueue.dev/operator/internal/contract.Version=${VERSION:-dev}" "${program#*=}"
  done
  folders+=("$platform=$folder")
done

pack() { go -C hack/image run . -tag "$tag" "$@" "${folders[@]}"; }
if [ "$out" = push ]; then
  pack -entrypoint "/${1%%=*}" -push
else
  pack -entrypoint "/${1%%=*}" -output "$work/image.tar"
  cmp -s "$work/image.tar" "$out" || mv "$work/image.tar" "$out"
fi
