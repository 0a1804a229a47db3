#!/usr/bin/env bash
# Unpacks the last release from git's history into dist/released.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=e489d42
git cat-file -e "$commit^{commit}" 2>/dev/null ||
  { echo "This clone lacks the released commit $commit: run git fetch --unshallow." >&2; exit 1; }
# Files of an earlier release would be compiled into this one.
if [ "$(cat dist/released/.commit 2>/dev/null)" != $commit ]; then
  rm -rf dist/released
  mkdir -p dist/released
  git archive $commit | tar -xf - -C dist/released
  echo $commit >dist/released/.commit
fi
