# `make help` lists the targets. Each installs the tools that it needs into .tools.

IMAGE ?= localhost/workqueue-operator:dev
PLATFORM ?= linux/$(shell go env GOARCH)
VERSION ?= dev
REPOSITORY ?= localhost/workqueue-operator
RUN ?= .
RUNS ?= 1
SEEDS ?= 20000
BASELINE ?= true

ifeq ($(shell command -v go),)
$(error Go is needed: see https://go.dev/dl)
endif

SHELL := bash
TOOLS := $(CURDIR)/.tools
# Each of these four may name a folder of the user's own, and then hack/tool.sh installs nothing for it.
export KUBEBUILDER_ASSETS ?= $(TOOLS)/kubernetes/bin
export OLDEST_KUBERNETES_BIN ?= $(TOOLS)/kubernetes-oldest/bin
export RABBITMQ_BIN ?= $(TOOLS)/rabbitmq-4.2/bin
export RABBITMQ_OLDER_BIN ?= $(TOOLS)/rabbitmq-3.13/bin
export PATH := $(KUBEBUILDER_ASSETS):$(TOOLS)/bin:$(TOOLS)/kubernetes/bin:$(TOOLS)/lint/bin:$(PATH)
# A shared cache replays findings with the paths of another checkout, whose nolint comments may be gone.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache
# Each set of compiler flags builds the Kubernetes libraries again, so there are only two.
export CGO_ENABLED := 0
# `make lint` runs vet. Left on, go test would analyse the Kubernetes libraries again for each set.
GO_TEST := $(if $(RACE),CGO_ENABLED=1 go test -race,go test) -vet=off -run '$(RUN)' $(TESTFLAGS)
# These packages share nothing between goroutines, and their tests would compute for minutes under the race detector.
PURE := /(simulate|simulation|autoscaler|rollout|topology|flowcontrol)$$

.NOTPARALLEL:
.PHONY: help demo test-unit test test-simulation test-clients test-alerts e2e test-upgrade test-release test-faults chaos bench bench-scaling bench-scale vet lint generate check-generated check-api pin-release build image \
	test-images cluster cluster-down release

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' Makefile

demo: ## Watch a backlog, a retry and a rollout on a throwaway cluster
	@hack/tool.sh kubectl helm
	@hack/cluster.sh check
	@$(MAKE) --no-print-directory image test-images
	@NODE_DIR= hack/cluster.sh with hack/demo.sh

test-unit: ## The tests that need no server, and nothing but Go (RUN=pattern, RACE=1)
	$(GO_TEST) ./...
	go -C hack/image test -run '$(RUN)' ./...

test: ## Those, and the tests on a real API server and broker (RUN=pattern, RACE=1; see docs/install.md for your own servers)
	@hack/tool.sh control-plane oldest-api-server kubectl helm rabbitmq rabbitmq-older
ifdef RACE
	$(GO_TEST) -timeout 20m -tags integration $$(go list -tags integration ./... | grep -vE '$(PURE)')
	go test -vet=off -run '$(RUN)' $(TESTFLAGS) $$(go list ./... | grep -E '$(PURE)')
else
	$(GO_TEST) -timeout 20m -tags integration ./...
endif
	go -C hack/image test -run '$(RUN)' ./...

test-simulation: ## The whole system in virtual time, from many seeds (SEEDS=20000, SEED=17 shows one in full)
	go test -vet=off -count 1 -timeout 30m -v ./test/simulation -run Promises $(if $(SEED),-seed $(SEED),-seeds $(SEEDS))

test-clients: ## Real AMQP client libraries through the sidecar
	@hack/tool.sh rabbitmq clients
	$(GO_TEST) -timeout 20m -tags clients ./test/clients

test-alerts: ## The chart's alert rules, with promtool
	@hack/tool.sh promtool
	promtool test rules test/chart/alerts_test.yaml

e2e: image test-images ## Tests on real pods (RUN=pattern; NODE_DIR=folder keeps the cluster)
	@hack/tool.sh rabbitmq python
	hack/cluster.sh with hack/e2e.sh -tags e2e -timeout 20m -run '$(RUN)' $(TESTFLAGS)

test-upgrade: image test-images ## Upgrade from the last release on real pods, with jobs in flight
	@hack/tool.sh rabbitmq
	hack/released.sh
	$(MAKE) --silent --directory dist/released image IMAGE=localhost/workqueue-operator:released VERSION=released
	LOAD=$(CURDIR)/dist/released/dist/image.tar hack/cluster.sh with hack/e2e.sh -tags e2e,upgrade -timeout 20m -run '^TestUpgradeFromTheRelease' $(TESTFLAGS)

# Only for this platform and without -trimpath, so that nothing is compiled again.
test-release: image test-images ## Make a release, and use it outside the checkout
	$(MAKE) release VERSION=v0.0.0-test REPOSITORY=localhost/released/operator GOFLAGS= \
		IMAGE_PLATFORMS=$(PLATFORM) PLUGIN_PLATFORMS=$$(go env GOHOSTOS)/$$(go env GOHOSTARCH)
	test/release/test.sh v0.0.0-test

test-faults: ## The quickest of the slow fault tests, without pods
	@hack/tool.sh control-plane kubectl rabbitmq
	go test -vet=off -tags integration,chaos -run 'AWipedBroker|MetricsCollectorOff' $(TESTFLAGS) ./controllers

chaos: image test-images ## The slow fault tests, without and with real pods
	@hack/tool.sh control-plane kubectl rabbitmq rabbitmq-older python
	hack/chaos.sh '$(RUN)' $(TESTFLAGS)

bench: image test-images ## Replay traces on real pods (TRACE="a.csv b.csv", RUNS=3, WARM_UP=5m, BASELINE=false, SETUP=other.yaml)
	hack/cluster.sh with hack/bench.sh -runs $(RUNS) $(addprefix -warm-up ,$(WARM_UP)) \
		$(addprefix -setup ,$(or $(SETUP),test/replay/setups/target-wait.yaml)) \
		$(if $(filter true,$(BASELINE)),-setup test/replay/setups/baseline.yaml) $(TRACE)

bench-scaling: ## Simulated wait and cost of anticipate on generated workloads, beside a tuned rule's (RUN=pattern, SEED=2)
	go run ./test/scalingbench -run '$(RUN)' -seed $(or $(SEED),1)

bench-scale: ## The operator's and the broker's cost for 10, 100 and 1,000 WorkQueues (Linux; RUN=Classic/1000)
	@hack/tool.sh control-plane kubectl rabbitmq
	go test -tags integration ./controllers -run '^$$' -bench 'Scale/$(RUN)' -benchtime 1x -timeout 1h

vet: ## go vet, under all build tags, which lint includes
	go vet -tags integration,clients,e2e,chaos,upgrade ./...

lint: ## Lint the Go code under all build tags, the scripts, the workflows and the chart
	@hack/tool.sh linters helm
	golangci-lint run --allow-parallel-runners
	cd hack/image && golangci-lint run --allow-parallel-runners
	shellcheck .ci/run $$(git ls-files '*.sh')
	actionlint
	helm lint --strict --quiet charts/workqueue-operator

generate: ## Write the deep copies, the CRD, the roles, the chart's copies and docs/api.md
	@hack/tool.sh controller-gen
	hack/generate.sh

check-generated: ## Fail if `make generate` changes a file
	@hack/tool.sh controller-gen
	hack/generate.sh --check

check-api: ## Fail if package worker would break a program written for the last release
	@hack/tool.sh apidiff
	hack/apidiff.sh

pin-release: ## Have the last release write the fixtures that are checked against it (see docs/architecture.md)
	@hack/tool.sh control-plane kubectl helm rabbitmq
	hack/released.sh
	go test -vet=off -tags integration ./test/compat ./controllers ./internal/cli/plugin -run TheRelease -pin $(CURDIR)/dist/released

build: ## Build the kubectl plugin into bin/
	go build -o bin/ ./cmd/kubectl-workqueue

image: ## Write the operator's image to dist/image.tar (IMAGE=name:tag, PLATFORM=linux/arm64, PUSH=true)
	@VERSION=$(VERSION) hack/image.sh $(IMAGE) $(PLATFORM) $(if $(filter true,$(PUSH)),push,dist/image.tar) \
		manager=. workqueue-sidecar=./cmd/workqueue-sidecar

test-images:
	@hack/image.sh localhost/workqueue-example:dev $(PLATFORM) dist/example.tar \
		$(foreach program,worker producer service command once,$(program)=./examples/$(program))
	@hack/image.sh localhost/replay:local $(PLATFORM) dist/replay.tar replay=./test/replay

cluster: ## Start the cluster in NODE_DIR, or bring the operator in it up to date
	$(if $(NODE_DIR),,$(error Say where the cluster is kept, as in NODE_DIR=/var/tmp/workqueue))
	@hack/cluster.sh check
	@$(MAKE) --no-print-directory image test-images
	hack/cluster.sh with hack/install.sh

cluster-down: ## Remove the cluster in NODE_DIR
	hack/cluster.sh down

release: export GOFLAGS = -trimpath
release: ## Write a release to dist/release (VERSION=v1.2.3, REPOSITORY=registry/name, PUSH=true)
	@hack/tool.sh kubectl helm
	hack/release.sh '$(VERSION)' '$(REPOSITORY)' $(if $(filter true,$(PUSH)),push)
