#!/usr/bin/env bash
# Compares package worker, the only one that users import, with that of the last release.
set -euo pipefail
cd "$(dirname "$0")/.."
package=workqueue.dev/operator/worker
hack/released.sh
(cd dist/released && apidiff -w ../released-worker.api $package)
# apidiff exits with 0 whatever it finds.
changes=$(apidiff -incompatible dist/released-worker.api $package)
if [ -n "$changes" ]; then
  printf 'These changes to package worker break programs written for the last release:\n%s\n' "$changes" >&2
  exit 1
fi
