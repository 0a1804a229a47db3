#!/usr/bin/env bash
# Installs the operator and runs the tests on real pods, beside the cluster. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."
hack/install.sh
# These tests mostly wait, so more of them run at once than there are cores.
go test -vet=off -count=1 -parallel 6 -v "$@" ./test/e2e
