version: "2"
run:
  build-tags: [integration, clients, e2e, chaos, upgrade]
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errorlint
  - intrange
  - misspell
  - nilnesserr
  - nolintlint
  - nosprintfhostport
  - unconvert
  - usestdlibvars
  - wastedassign
  settings:
    depguard:
      rules:
        # These end up in users' workers and pods.
        pod:
          files:
          - "${base-path}/worker/*.go"
          - "${base-path}/cmd/workqueue-sidecar/*.go"
          - "${base-path}/internal/{contract,sidecar,amqp}/**"
          deny:
          - {pkg: k8s.io, desc: it would make every worker larger}
          - {pkg: sigs.k8s.io, desc: it would make every worker larger}
        # Each of the rest lists what it may import of this module. Tests may import more.
        contract:
          files: ["${base-path}/internal/contract/**", "!$test"]
          allow: [$gostd]
        worker:
          files: ["${base-path}/worker/*.go", "!$test"]
          list-mode: lax
          deny: &module [{pkg: workqueue.dev/operator, desc: see the arrows in docs/architecture.md}]
          allow:
          - workqueue.dev/operator/internal/contract
          - workqueue.dev/operator/internal/amqp
        amqp:
          files: ["${base-path}/internal/amqp/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
          - workqueue.dev/operator/internal/contract
          - workqueue.dev/operator/internal/amqp
        sidecar:
          files: ["${base-path}/{internal/sidecar,cmd/workqueue-sidecar}/**", "!$test", "!**/sidecartest/*"]
          list-mode: lax
          deny: *module
          allow:
          - workqueue.dev/operator/internal/sidecar
          - workqueue.dev/operator/internal/contract
          - workqueue.dev/operator/internal/amqp
        broker:
          files: ["${base-path}/internal/broker/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
          - workqueue.dev/operator/api
          - workqueue.dev/operator/internal/problem
          - workqueue.dev/operator/internal/contract
          - workqueue.dev/operator/internal/amqp
          - workqueue.dev/operator/internal/broker
        operator:
          files: ["${base-path}/{controllers,internal/operator}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
          - workqueue.dev/operator/api
          - workqueue.dev/operator/internal/problem
          - workqueue.dev/operator/internal/contract
          - workqueue.dev/operator/internal/amqp
          - workqueue.dev/operator/internal/broker
          - workqueue.dev/operator/internal/operator
        cli:
          files: ["${base-path}/{internal/cli,cmd/kubectl-workqueue}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
          - workqueue.dev/operator/api
          - workqueue.dev/operator/internal/problem
          - workqueue.dev/operator/internal/contract
          - workqueue.dev/operator/internal/amqp
          - workqueue.dev/operator/internal/broker
          - workqueue.dev/operator/internal/cli
          - workqueue.dev/operator/config/crd
          - workqueue.dev/operator/internal/operator/autoscaler
          - workqueue.dev/operator/internal/operator/consumers
          - workqueue.dev/operator/internal/operator/pods
          - workqueue.dev/operator/internal/operator/queuestats
          - workqueue.dev/operator/internal/operator/ratelimit
          - workqueue.dev/operator/internal/sidecar/gate
          - workqueue.dev/operator/internal/operator/workload
  exclusions:
    presets: [std-error-handling, common-false-positives]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
