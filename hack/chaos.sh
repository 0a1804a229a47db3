#!/usr/bin/env bash
# Runs the tests in files with the build tag chaos, first those that need no pods.
#
#   chaos.sh PATTERN [GO TEST FLAGS...]     the pattern . stands for all of them
set -euo pipefail
cd "$(dirname "$0")/.."
pattern=$1
shift
files=$(grep -rlE '^//go:build .*chaos' --include '*_test.go' --exclude-dir .tools --exclude-dir dist .) ||
  { echo "No test has the build tag chaos." >&2; exit 1; }
# A tag only adds tests to a package, so the others are left out by name.
[ "$pattern" != . ] || pattern="^($(xargs sed -nE 's/^func (Test[A-Za-z0-9_]+)\(t .*/\1/p' <<<"$files" | paste -sd '|' -))\$"

status=0
# shellcheck disable=SC2001,SC2013 # one package a line, and no spaces
for package in $(sed 's|/[^/]*$||' <<<"$files" | sort -u); do
  if [ "$package" != ./test/e2e ]; then
    go test -count=1 -v -tags integration,chaos -timeout 1h -run "$pattern" "$@" "$package" || status=1
  fi
done
if [[ $files == *./test/e2e/* ]]; then
  hack/cluster.sh with hack/e2e.sh -tags e2e,chaos -timeout 1h -run "$pattern" "$@" || status=1
fi
exit $status
