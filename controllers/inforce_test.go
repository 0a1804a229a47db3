//go:build integration

package controllers_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
)

// proxyManagement has the operator reach the management API by a proxy.
func (w *world) proxyManagement(intercept func(http.ResponseWriter, *http.Request) (answered bool)) {
	secret := secretFor(w.Vhost)
	secret["managementUri"] = w.ManagementProxy(intercept)
	w.secret("rabbitmq", secret)
}

// refusePolicies has the broker refuse every policy for as long as the result is true.
func (w *world) refusePolicies() *atomic.Bool {
	refusing := &atomic.Bool{}
	refusing.Store(true)
	w.proxyManagement(func(answer http.ResponseWriter, r *http.Request) bool {
		refuses := refusing.Load() && r.Method == http.MethodPut
		if refuses {
			answer.Header().Set("Content-Type", "application/json")
			answer.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(answer, `{"error":"bad_request","reason":"Validation failed\n\nnot on this plan\n"}`)
		}
		return refuses
	})
	return refusing
}

// awaitQueueSettings returns once the sidecars are told this about the queue tasks.
func (w *world) awaitQueueSettings(want contract.Queue) {
	w.t.Helper()
	want.Name = tasks
	want.Declared = true
	w.until(func() error {
		secret := &corev1.Secret{ObjectMeta: w.meta("worker-workqueue")}
		if err := api.Get(w.t.Context(), client.ObjectKeyFromObject(secret), secret); err != nil {
			return err
		}
		var settings contract.Settings
		must(w.t, json.Unmarshal(secret.Data[contract.KeySettings], &settings))
		return equal("the queue's settings", settings.Queues[0], want)
	})
}

func TestSeventyWorkQueuesWithOrdinaryNamesEachKeepAReject(t *testing.T) {
	w := newWorld(t)
	var names []string
	for n := range 70 {
		names = append(names, fmt.Sprintf("thumbnails-large-%03d", n))
		w.apply(names[n], "queue: {type: Classic}")
	}
	ch := w.Channel()
	for _, name := range names {
		w.awaitReady(name)
		w.Publish(name, fail)
		delivery, _, err := ch.Get(name, false)
		must(t, err)
		must(t, delivery.Reject(false))
	}
	for _, name := range names {
		w.awaitStored(contract.DeadQueue(name), 1)
	}
	var policies []struct{ Pattern string }
	w.Do(http.MethodGet, w.Path("policies"), nil, &policies)
	must(t, equal("the policies", len(policies), 2))
}

func TestNoPodStartsUntilFailuresAreKeptAndTheBrokersReasonIsQuoted(t *testing.T) {
	w := newWorld(t)
	refusing := w.refusePolicies()
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"scaling: {minReplicas: 1, maxReplicas: 1}")
	w.awaitTrouble(tasks, v1alpha1.ReasonDeclareRefused, "not on this plan", `rejected in queue "tasks" would be dropped`, "No pod is started", "Discard")
	w.publish(1, fail)
	w.awaitCounts("1/0/0/0")
	w.awaitCondition(tasks, v1alpha1.ConditionScalingActive, metav1.ConditionFalse, v1alpha1.ReasonFailuresNotKept)
	w.awaitDecision("until failed messages are kept")
	w.operator.restart()
	w.publish(1, fail)
	w.awaitCounts("2/0/0/0")
	f.wantHistory(0, 0)

	refusing.Store(false)
	w.awaitStored("tasks.dead", 2)
	w.awaitReady(tasks)
}

func TestANewDeploymentWithoutASidecarGetsNoBrokerAddressUntilFailuresAreKept(t *testing.T) {
	w := newWorld(t)
	refusing := w.refusePolicies()
	w.deploy("worker", 1)
	w.apply(tasks, workers)
	w.awaitCondition(tasks, v1alpha1.ConditionWorkersConfigured, metav1.ConditionFalse, v1alpha1.ReasonFailuresNotKept, "left as it is", "Discard")
	must(t, equal("the Deployment's generation", w.deployment("worker").Generation, 1))

	refusing.Store(false)
	w.awaitEvent(corev1.EventTypeNormal, "Configured")
}

func TestRunningPodsStayWhileFailuresWereNeverKeptAndDiscardScalesThem(t *testing.T) {
	w := newWorld(t)
	w.refusePolicies()
	f := w.newFleet(2).run()
	const spec = workers + "queue: {messageTTL: 1h}\nscaling: {maxReplicas: 5, messagesPerPod: 1, scaleDownDelay: 1s}\n"
	w.apply(tasks, spec)
	w.awaitDecision(": 0 pods; nothing changes until failed messages are kept: 2 pods")
	w.publish(5, hold)
	w.awaitDecision(": 5 pods; nothing changes until failed messages are kept: 2 pods")
	f.wantHistory(0, 2)

	w.apply(tasks, spec+"failures: {action: Discard}")
	f.wantHistory(0, 2, 5)
}

func TestSidecarsHoldRejectsOnlyWhileFailuresAreNoLongerKept(t *testing.T) {
	w := newWorld(t)
	setTags := func(tags string) {
		w.Do(http.MethodPut, "users/"+w.ns+"-operator", map[string]string{"password": password, "tags": tags}, nil)
	}
	w.secret("rabbitmq", w.addUser("operator", "monitoring,policymaker"))
	f := w.newFleet(0)
	w.apply(tasks, "queue: {ackTimeout: 2h}\nworkers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {maxReplicas: 1}")
	w.awaitQueueSettings(contract.Queue{RejectPoison: true, AckTimeout: 2 * time.Hour})
	w.awaitReady(tasks)

	// The successor knows from the status alone that failures were kept once, and so goes on scaling.
	w.operator.kill()
	setTags("monitoring")
	w.Do(http.MethodDelete, w.Path("policies", w.wq(tasks).Status.Declared.Policy), nil, nil)
	w.operator.start()
	w.awaitQueueSettings(contract.Queue{HoldRejects: true})
	w.awaitTrouble(tasks, v1alpha1.ReasonPermissionDenied, "policymaker", "when last checked", "leave rejected messages unacknowledged")
	w.publish(1, hold)
	f.awaitReplicas(1)

	setTags("monitoring,policymaker")
	w.awaitQueueSettings(contract.Queue{RejectPoison: true, AckTimeout: 2 * time.Hour})
}

func TestAStatusWithNoCheckOnRecordHoldsNothingWhileTheBrokerIsAway(t *testing.T) {
	w := newWorld(t)
	var away atomic.Bool
	w.proxyManagement(func(answer http.ResponseWriter, _ *http.Request) bool {
		fails := away.Load()
		if fails {
			answer.WriteHeader(http.StatusServiceUnavailable)
		}
		return fails
	})
	f := w.newFleet(0)
	const spec = "workers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {minReplicas: %d, maxReplicas: 3}"
	w.apply(tasks, fmt.Sprintf(spec, 0))
	w.awaitReady(tasks)

	w.operator.kill()
	away.Store(true)
	wq := w.wq(tasks)
	wq.Status.Declared.InForce = v1alpha1.InForce{}
	must(t, api.Status().Update(t.Context(), wq))
	w.apply(tasks, fmt.Sprintf(spec, 2))
	w.operator.start()
	f.awaitReplicas(2)
	w.awaitQueueSettings(contract.Queue{})
	away.Store(false)
	w.awaitQueueSettings(contract.Queue{RejectPoison: true})
}

func TestOnRabbitMQ43PodsThatKeepAnOldAckTimeoutAreNamedUntilTheyGo(t *testing.T) {
	w := newWorld(t)
	w.proxyManagement(func(answer http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/overview" {
			_, _ = io.WriteString(answer, `{"rabbitmq_version": "4.3.5"}`)
		}
		return r.URL.Path == "/api/overview"
	})
	w.newFleet(0).run()
	const spec = workers + "queue: {type: Quorum, ackTimeout: 5m}\nscaling: {minReplicas: 1, maxReplicas: 1}"
	w.apply(tasks, spec)
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceBroker)
	// Times are stored in whole seconds, so the change has to come in a later one than the pod's start.
	await.Throughout(t, time.Second, func() error {
		return hasCondition(w.wq(tasks), v1alpha1.ConditionQueueDeclared, metav1.ConditionTrue, v1alpha1.ReasonDeclared)
	})
	pod := w.pods()[0]

	w.apply(tasks, strings.Replace(spec, "5m", "2h", 1))
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonSettingsNotInForce,
		"became 2h0m0s", pod, "kubectl rollout restart deployment/worker")
	w.delete(&corev1.Pod{ObjectMeta: w.meta(pod)})
	w.awaitReady(tasks)
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceBroker)
	w.awaitReady(tasks)
}
