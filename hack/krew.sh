#!/usr/bin/env bash
# Prints the krew manifest for the plugin's archives, whose names end in _OS_ARCH.tar.gz.
#
#   krew.sh VERSION DOWNLOAD_URL ARCHIVE...
set -euo pipefail
version=$1
download_url=${2%/}
shift 2

cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: workqueue
spec:
  version: $version
  shortDescription: Inspect RabbitMQ work queues and their workers
  description: |
    Explains why a WorkQueue has the pods that it has, lists its running jobs,
    and shows, redrives or purges the messages in its dead-letter queue.
  caveats: Most commands need the WorkQueue operator in the cluster.
  platforms:
YAML
for archive; do
  file=$(basename "$archive")
  platform=${file#"kubectl-workqueue_${version}_"}
  platform=${platform%.tar.gz}
  os=${platform%_*}
  program=kubectl-workqueue
  [ "$os" != windows ] || program+=.exe
  checksum=$(shasum -a 256 <"$archive" | cut -d' ' -f1)
  cat <<YAML
  - selector:
      matchLabels: {os: $os, arch: "${platform#*_}"}
    uri: "$download_url/$file"
    sha256: "$checksum"
    bin: $program
YAML
done
