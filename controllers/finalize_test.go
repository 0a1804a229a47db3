//go:build integration

package controllers_test

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestADeletedWorkQueueLeavesAllAsItWasAndIsAdoptedAgain(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	const spec = workers + "queue: {type: Quorum, messageTTL: 1h}"
	w.apply(tasks, spec)
	w.awaitReady(tasks)
	w.publish(10, hold)
	before, generation := w.wq(tasks), w.deployment("worker").Generation
	must(t, equal("the finalizers", len(before.Finalizers), 0))
	w.delete(before)
	w.until(func() error { return equal("its metrics", w.operator.metric("workqueue_operator_condition"), 0) })
	w.awaitSetting(tasks, "message-ttl", "3600000")

	w.apply(tasks, spec)
	w.awaitReady(tasks)
	w.awaitCounts("10/0/0/0")
	must(t, equal("the Deployment's generation", w.deployment("worker").Generation, generation))
}

func TestDeleteTakesTheQueuesAndThePolicyAlsoWhenTheSecretGoesFirst(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "queue: {deletionPolicy: Delete, messageTTL: 120m}\nfailures: {retryDelays: [1m]}")
	w.awaitReady(tasks)
	w.publish(1, hold)
	wq := w.wq(tasks)
	must(t, equal("the TTL after the finalizer was added", wq.Spec.Queue.MessageTTL, "120m"))

	w.delete(&corev1.Secret{ObjectMeta: w.meta("rabbitmq")})
	w.awaitTrouble(tasks, v1alpha1.ReasonSecretNotFound)
	w.delete(&corev1.Namespace{ObjectMeta: w.meta(w.ns)})
	w.awaitGone(wq)
	for _, kind := range []string{"queues", "policies"} {
		var left []struct{ Name string }
		if w.Do(http.MethodGet, w.Path(kind), nil, &left); len(left) > 0 {
			t.Errorf("the %s %v are left", kind, left)
		}
	}
}

func TestDeleteTakesTheQueuesThatTheStatusDoesNotShowYet(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "queue: {type: Quorum, deletionPolicy: Delete}\nfailures: {retryDelays: [1s, 2s, 3s, 4s]}")
	// The other queues are declared after this one, and the status is written after them.
	w.awaitStored(tasks, 0)
	wq := w.wq(tasks)
	w.delete(wq)
	w.awaitGone(wq)
	must(t, equal("the queues", w.queueNames(), "[]"))
}

func TestDeleteDoesNotWaitForABrokerThatWasNeverReached(t *testing.T) {
	w := newWorld(t)
	secret := secretFor(w.Vhost)
	secret["username"] = "mistyped"
	secret["password"] = password
	w.secret("rabbitmq", secret)
	w.apply(tasks, "queue: {deletionPolicy: Delete}")
	w.awaitTrouble(tasks, v1alpha1.ReasonLoginRefused)
	wq := w.wq(tasks)
	w.delete(wq)
	w.awaitGone(wq)
}

func TestGoingBackToRetainRemovesTheFinalizer(t *testing.T) {
	w := newWorld(t)
	for finalizers, policy := range []string{"Retain", "Delete", "Retain"} {
		w.apply(tasks, "queue: {deletionPolicy: "+policy+"}")
		w.awaitReady(tasks)
		must(t, equal("the finalizers", len(w.wq(tasks).Finalizers), finalizers%2))
	}
}
