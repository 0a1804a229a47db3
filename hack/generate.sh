#!/usr/bin/env bash
# Writes all that derives from the Go types and markers. With --check, fails if that changed a file.
set -euo pipefail
cd "$(dirname "$0")/.."
chart=charts/workqueue-operator/generated
crd=config/crd/bases/workqueue.dev_workqueues.yaml

checksums() { find api config $chart docs/api.md -type f -exec cksum {} + | sort -k3; }

[ "${1:-}" != --check ] || before=$(checksums)

controller-gen object crd paths=./api/... output:crd:dir=config/crd/bases
[ ! -d controllers ] || controller-gen rbac:roleName=workqueue-operator paths=./controllers/... output:rbac:dir=config/rbac
# Helm reads nothing outside a chart's folder.
cp $crd config/rbac/{*role,admission_policy}.yaml $chart/
reference=$(go run ./hack/apidoc $crd)
echo "$reference" >docs/api.md

if [ "${1:-}" = --check ] && ! diff <(echo "$before") <(checksums) >&2; then
  echo "Generated files were out of date, and are now rewritten: commit them." >&2
  exit 1
fi
