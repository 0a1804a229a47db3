#!/usr/bin/env bash
# Unpacks the last release from git's history into dist/released, and writes its image to dist/released.tar.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=bf74ab2
git cat-file -e "$commit^{commit}" 2>/dev/null ||
  { echo "This clone lacks the released commit $commit: run git fetch --unshallow." >&2; exit 1; }
mkdir -p dist/released
git archive $commit | tar -xf - -C dist/released
make --silent --directory dist/released image IMAGE=localhost/workqueue-operator:released VERSION=released
cp dist/released/dist/image.tar dist/released.tar
