//go:build integration

package v1alpha1_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
)

var (
	server = &envtest.Environment{CRDDirectoryPaths: []string{"../../config/crd/bases"}, ErrorIfCRDPathMissing: true}
	api    client.Client
)

func TestMain(m *testing.M) {
	config, err := server.Start()
	defer server.Stop() //nolint:errcheck // the tests are over
	if err != nil {
		log.Panic(err)
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Panic(err)
	}
	if api, err = client.New(config, client.Options{Scheme: scheme, FieldValidation: metav1.FieldValidationStrict}); err != nil {
		log.Panic(err)
	}
	m.Run()
}

const (
	broker  = "broker: {secretRef: {name: rabbitmq}}\n"
	workers = "workers: {targetRef: {name: w}}\n"
)

func object(t *testing.T, name, spec string) *unstructured.Unstructured {
	t.Helper()
	if !strings.Contains(spec, "broker:") {
		spec = broker + spec
	}
	document, err := yaml.YAMLToJSON(fmt.Appendf(nil,
		"apiVersion: workqueue.dev/v1alpha1\nkind: WorkQueue\nmetadata: {name: %s, namespace: default}\nspec:\n  %s",
		name, strings.ReplaceAll(spec, "\n", "\n  ")))
	wq := &unstructured.Unstructured{}
	if err == nil {
		err = wq.UnmarshalJSON(document)
	}
	if err != nil {
		t.Fatal(err)
	}
	return wq
}

func wantRefusal(t *testing.T, err error, field, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), field) || !strings.Contains(err.Error(), reason) {
		t.Errorf("want a refusal with %q and %q, got: %v", field, reason, err)
	}
}

func TestABadSpecIsRefusedWithTheFieldAndTheReason(t *testing.T) {
	sidecar := func(fields string) string { return "workers: {targetRef: {name: w}, sidecar: {" + fields + "}}" }
	for _, c := range []struct{ spec, field, reason string }{
		{"broker: {}", "spec.broker.secretRef", "Required"},
		{"broker: {secretRef: {name: other/secret}}", "spec.broker.secretRef.name", "in this namespace"},
		{"broker: {secretRef: {name: s}, vhost: " + strings.Repeat("é", 128) + "}", "spec.broker.vhost", "255 bytes"},
		{"queue: {name: " + strings.Repeat("é", 116) + "}", "spec.queue.name", "230 bytes"},
		{"queue: {name: amq.tasks}", "spec.queue.name", "reserves"},
		{`queue: {name: "tasks\n"}`, "spec.queue.name", "line break"},
		{"queue: {type: quorum}", "spec.queue.type", `"Quorum", "Classic"`},
		{"queue: {arguments: {x-queue-type: quorum}}", "spec.queue.arguments", "set spec.queue.type"},
		{"queue: {messageTTL: 1d}", "spec.queue.messageTTL", "the units are ms, s, m and h"},
		{"queue: {messageTTL: 60}", "spec.queue.messageTTL", "must be of type string"},
		{"queue: {messageTTL: -1s}", "spec.queue.messageTTL", "from 1ms"},
		{"queue: {messageTTL: 9999999999999h}", "spec.queue.messageTTL", "to 87600h"},
		{"queue: {ackTimeout: 5s}", "spec.queue.ackTimeout", "from 1m"},
		{"queue: {maxLength: 0}", "spec.queue.maxLength", "greater than or equal to 1"},
		{"queue: {bindings: [{exchange: ''}]}", "spec.queue.bindings[0].exchange", "at least 1"},
		{"queue: {bindings: [{exchange: e, routingKey: " + strings.Repeat("é", 128) + "}]}", "routingKey", "255 bytes"},
		{"queue: {type: Classic}\nfailures: {deliveryLimit: 3}", "spec.failures.deliveryLimit", "only a quorum queue"},
		{"failures: {retryDelays: [10s, soon]}", "spec.failures.retryDelays[1]", "such as 10s"},
		{"failures: {retryDelays: [10s]}\nworkers: {targetRef: {name: w}, ackMode: Auto}", "spec.failures.retryDelays", "ackMode Auto"},
		{"workers: {targetRef: {kind: StatefulSet, name: w}}", "spec.workers.targetRef.kind", "Deployment"},
		{"workers: {targetRef: {name: W}}", "spec.workers.targetRef.name", "lower-case"},
		{"workers: {targetRef: {name: w}, prefetch: 65536}", "spec.workers.prefetch", "65535"},
		{"workers: {targetRef: {name: w}, drainTimeout: 0s}", "spec.workers.drainTimeout", "from 1s"},
		{"workers: {targetRef: {name: w}, env: [{name: WORKQUEUE_URL}]}", "spec.workers.env[0].name", "the operator's"},
		{"workers: {targetRef: {name: w}, env: [{name: A}, {name: A}]}", "spec.workers.env[1]", "Duplicate"},
		{sidecar("port: 15680"), "spec.workers.sidecar.port", "choose another port"},
		{sidecar("resources: {limits: {memory: '1e1.5'}}"), "limits.memory", "such as 32Mi"},
		{sidecar("resources: {requests: {cpu: -1}}"), "requests.cpu", "such as 1 or 50m"},
		{"workers: {targetRef: {name: w}, paused: true}", "spec.workers.paused", "add spec.workers.sidecar"},
		{"workers: {targetRef: {name: w}, rateLimit: {jobs: 1}}", "spec.workers.rateLimit", "add spec.workers.sidecar"},
		{"workers: {targetRef: {name: w}, jobsPerPod: 1}", "spec.workers.jobsPerPod", "add spec.workers.sidecar"},
		{workers + "failures: {breaker: {}}", "spec.failures.breaker", "add spec.workers.sidecar"},
		{"workers: {targetRef: {name: w}, sidecar: {}, rateLimit: {jobs: 1, per: 1d}}", "spec.workers.rateLimit.per", "to 24h"},
		{"workers: {targetRef: {name: w}, handler: {}}", "spec.workers.handler", "either http or exec"},
		{"workers: {targetRef: {name: w}, handler: {http: {port: 80, path: jobs}}}", "handler.http.path", "start with /"},
		{workers + "scaling: {maxReplicas: 2, messagesPerPod: 1, anticipate: {}}", "spec.scaling.anticipate", "remove messagesPerPod"},
		{workers + "scaling: {maxReplicas: 2, anticipate: {lookback: 25h}}", "anticipate.lookback", "to 24h"},
		{workers + "scaling: {maxReplicas: 2, schedules: [{cron: '0 8 * * *', duration: 1h, minReplicas: 3}]}", "spec.scaling.schedules", "more than maxReplicas"},
		{workers + "scaling: {maxReplicas: 2, extraQueues: [{name: a}, {name: a}]}", "spec.scaling.extraQueues", "Duplicate"},
		{workers + "scaling: {maxReplicas: 2, extraQueues: [{name: a, pattern: a}]}", "extraQueues[0]", "either name or pattern"},
		{workers + "scaling: {maxReplicas: 2, extraQueues: [{pattern: a, declare: true}]}", "extraQueues[0].declare", "never declared"},
		{"workers: {targetRef: {name: w}, handler: {http: {port: 15680}}}", "handler.http.port", "the sidecar's own ports"},
		{"workers: {targetRef: {name: w}, handler: {http: {port: 80}}, prefetch: 0}", "spec.workers.prefetch", "from 1 to 1000"},
		{"workers: {targetRef: {name: w}, handler: {http: {port: 80}}, sidecar: {mode: DrainOnly}}", "sidecar.mode", "remove mode"},
		{"workers: {targetRef: {name: w}, handler: {http: {port: 80}}}\nscaling: {maxReplicas: 1, extraQueues: [{pattern: a}]}", "extraQueues", "have a name"},
		{"scaling: {maxReplicas: 1}", "spec.workers", "names the Deployment"},
		{workers + "scaling: {}", "spec.scaling.maxReplicas", "Required"},
		{workers + "scaling: {minReplicas: 3, maxReplicas: 2}", "spec.scaling.minReplicas", "more than maxReplicas"},
		{workers + "scaling: {fallbackReplicas: 3, maxReplicas: 2}", "spec.scaling.fallbackReplicas", "more than maxReplicas"},
		{workers + "scaling: {maxReplicas: 2, targetWait: 2s, messagesPerPod: 1}", "spec.scaling.messagesPerPod", "not both"},
		{workers + "scaling: {maxReplicas: 2, targetWait: 0s}", "spec.scaling.targetWait", "from 1ms"},
		{workers + "scaling: {maxReplicas: 2, scaleDownDelay: 1 minute}", "spec.scaling.scaleDownDelay", "such as 30s"},
		{workers + "scaling: {maxReplicas: 2, extraQueues: [{name: \"a\\tb\"}]}", "extraQueues[0].name", "control character"},
	} {
		wantRefusal(t, api.Create(t.Context(), object(t, "bad", c.spec), client.DryRunAll), c.field, c.reason)
	}
}

func TestANameThatCannotBeTheQueuesIsRefusedUnlessTheQueueHasItsOwn(t *testing.T) {
	for _, name := range []string{strings.Repeat("n", 231), "amq.tasks"} {
		wantRefusal(t, api.Create(t.Context(), object(t, name, ""), client.DryRunAll), "metadata.name", "set spec.queue.name")
		if err := api.Create(t.Context(), object(t, name, "queue: {name: tasks}"), client.DryRunAll); err != nil {
			t.Error(err)
		}
	}
}

func TestTheQueueNameAndVhostCannotBeSetChangedOrRemoved(t *testing.T) {
	set := "broker: {secretRef: {name: s}, vhost: a}\nqueue: {name: a}"
	for i, c := range []struct{ before, patch, field string }{
		{"", `{"queue": {"name": "b"}}`, "spec.queue.name"},
		{set, `{"queue": {"name": "b"}}`, "spec.queue.name"},
		{set, `{"queue": {"name": null}}`, "spec.queue.name"},
		{set, `{"queue": null}`, "spec.queue.name"},
		{"", `{"broker": {"vhost": "b"}}`, "spec.broker.vhost"},
		{set, `{"broker": {"vhost": "b"}}`, "spec.broker.vhost"},
		{set, `{"broker": {"vhost": null}}`, "spec.broker.vhost"},
	} {
		wq := object(t, fmt.Sprint("immutable-", i), c.before)
		if err := api.Create(t.Context(), wq); err != nil {
			t.Fatal(err)
		}
		err := api.Patch(t.Context(), wq, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+c.patch+`}`)))
		wantRefusal(t, err, c.field, "cannot be set, changed or removed")
	}
}

func TestEveryFieldIsStoredAsTyped(t *testing.T) {
	if err := api.Create(t.Context(), object(t, "whole", `broker: {secretRef: {name: rabbitmq}, vhost: team/a}
queue:
  name: a b
  type: Quorum
  arguments: {x-single-active-consumer: true, x-quorum-initial-group-size: 3, x-queue-leader-locator: balanced}
  messageTTL: 24h
  maxLength: 100000
  ackTimeout: 1.5h
  bindings: [{exchange: events, routingKey: "thumbnail.*"}, {exchange: all}]
  deletionPolicy: Retain
failures: {action: DeadLetter, deliveryLimit: 20, retryDelays: [500ms, 1m30s, 1m30s]}
workers:
  targetRef: {kind: Deployment, name: w}
  container: worker
  secretRef: {name: login}
  concurrency: 2
  prefetch: 0
  ackMode: Manual
  drainTimeout: 2h
  env: [{name: CELERY_BROKER_URL, value: $(WORKQUEUE_URL)}]
  sidecar: {mode: DrainOnly, port: 5673, resources: {requests: {cpu: 1, memory: 32Mi}, limits: {memory: 4294967296}}}
scaling: {minReplicas: 1, maxReplicas: 20, targetWait: 2s, scaleDownDelay: 0s, fallbackReplicas: 2, extraQueues: [{name: other}]}
suspend: true`)); err != nil {
		t.Fatal(err)
	}
	var wq v1alpha1.WorkQueue
	if err := api.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "whole"}, &wq); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s %s %d %d", wq.Spec.Queue.AckTimeout, wq.Spec.Queue.Arguments["x-single-active-consumer"].Raw,
		wq.Spec.Workers.EffectivePrefetch(), wq.Spec.Scaling.ScaleDownDelay.Or(v1alpha1.DefaultScaleDownDelay))
	if want := "1.5h true 0 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
