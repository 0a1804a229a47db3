//go:build integration

package controllers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

// settled outlasts the tests' scaleDownDelay and the age of the broker's counts together.
const settled = 9 * time.Second

func (w *world) awaitDecision(words ...string) {
	w.t.Helper()
	w.until(func() error {
		if decision := w.wq(tasks).Status.Decision; !containsAll(decision, words...) {
			return fmt.Errorf("the decision is %q, want %q in it", decision, words)
		}
		return nil
	})
}

func TestReadyAndUnackedMessagesBothCount(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).run()
	w.apply(tasks, scaled+"queue: {type: Quorum}")
	w.awaitReady(tasks)
	w.publish(5, hold)
	w.awaitCounts("0/5/0/0")
	f.awaitReplicas(5)
	w.publish(5, hold)
	w.awaitDecision("0 waiting and 10 unacked", "10 pods")
	if got := f.replicas(); slices.Max(got) != 10 || !slices.IsSorted(got) {
		t.Errorf("the replicas went %v, want up to 10", got)
	}
}

func TestABacklogGetsItsPodsInOneWriteAndStartingPodsCount(t *testing.T) {
	t.Parallel()
	for scaling, c := range map[string]struct{ messages, pods int }{"messagesPerPod: 10": {500, 50}, "targetWait: 1s": {10, 10}} {
		t.Run(scaling, func(t *testing.T) {
			w := newWorld(t)
			w.Declare(tasks, nil)
			w.publish(c.messages, hold)
			f := w.newFleet(0)
			w.apply(tasks, workers+"scaling: {maxReplicas: 50, "+scaling+"}")
			f.wantHistory(settled, 0, int32(c.pods))
			w.awaitEvent(corev1.EventTypeNormal, "Scaled", fmt.Sprint("From 0 to ", c.pods), fmt.Sprint(c.messages, " waiting"))
		})
	}
}

func TestALongJobKeepsItsPodUntilItsAckAlsoThroughARestart(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"queue: {type: Quorum}\nscaling: {maxReplicas: 5, scaleDownDelay: 0s}")
	w.awaitReady(tasks)
	w.publish(1, hold)
	f.wantHistory(settled, 0, 1)
	w.operator.restart()
	f.wantHistory(settled, 0, 1)
	f.release()
	f.wantHistory(0, 0, 1, 0)
	must(t, equal("the deliveries", f.read(&f.started), 1))
}

// Left to itself, a ReplicaSet removes the pods that became ready last.
func TestScaleDownSparesBusyPods(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"scaling: {minReplicas: 2, maxReplicas: 2}")
	w.awaitReady(tasks)
	w.publish(2, holdBriefly)
	f.awaitCount(&f.started, 2)
	// A ReplicaSet compares those times only roughly, and takes pods of about the same age in random order.
	longAgo := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}]}}`,
		time.Now().Add(-time.Hour).Format(time.RFC3339))
	for _, name := range w.pods() {
		must(t, api.Status().Patch(t.Context(), &corev1.Pod{ObjectMeta: w.meta(name)}, client.RawPatch(types.MergePatchType, longAgo)))
	}
	w.publish(2, hold)
	w.apply(tasks, scaled)
	f.awaitCount(&f.started, 4)
	// Only now do the older pods become idle, so the newer ones have the long jobs.
	f.releaseBrief()
	f.awaitReplicas(2)
	w.until(func() error { return equal("the pods", len(w.pods()), 2) })
	f.release()
	f.awaitCount(&f.acked, 4)
	must(t, equal("the jobs redelivered", f.read(&f.redelivered), 0))
}

func TestOnePodThatHoldsEverythingStaysAlone(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).runEach(func(string) consumer { return consumer{prefetch: 5000} })
	w.apply(tasks, workers+"scaling: {minReplicas: 1, maxReplicas: 1}")
	w.awaitReady(tasks)
	w.publish(3000, hold)
	w.awaitCounts("0/3000/0/0")
	w.apply(tasks, workers+"scaling: {maxReplicas: 50, scaleDownDelay: 1s}")
	w.awaitReady(tasks)
	f.wantHistory(settled, 0, 1)
}

func TestExtraQueuesAddUpAndAllMustBeEmptyForZero(t *testing.T) {
	w := newWorld(t)
	for queue, count := range map[string]int{tasks: 30, "other": 20} {
		w.Declare(queue, nil)
		w.Publish(queue, slices.Repeat([]string{hold}, count)...)
	}
	f := w.newFleet(0)
	w.apply(tasks, workers+"scaling: {maxReplicas: 50, messagesPerPod: 10, scaleDownDelay: 1s, extraQueues: [{name: other}]}")
	f.awaitReplicas(5)
	purge := func(queue string) {
		_, err := w.Channel().QueuePurge(queue, false)
		must(t, err)
	}
	purge(tasks)
	w.awaitDecision("20 waiting", "2 pods")
	must(t, equal("having gone to zero", slices.Contains(f.replicas()[1:], 0), false))
	purge("other")
	f.awaitReplicas(0)
}

func TestAnAdoptedDeploymentKeepsItsPodsForAWholeDelay(t *testing.T) {
	w := newWorld(t)
	f, began := w.newFleet(12).run(), time.Now()
	w.apply(tasks, workers+"scaling: {maxReplicas: 20, scaleDownDelay: 15s}")
	f.wantHistory(0, 12, 0)
	if kept := time.Since(began); kept < 15*time.Second {
		t.Errorf("the pods went after %s", kept)
	}
}

func TestTheLastOfManyQueuesIsSeen(t *testing.T) {
	w := newWorld(t)
	ch := w.Channel()
	for i := range 1199 {
		_, err := ch.QueueDeclare(fmt.Sprint("a", i), false, false, true, false, amqp.Table{})
		must(t, err)
	}
	f := w.newFleet(0).run()
	w.apply(tasks, scaled)
	w.awaitReady(tasks)
	w.publish(1, hold)
	w.awaitCounts("0/1/0/0")
	f.release()
	f.wantHistory(0, 0, 1, 0)
}

func TestASuspendedWorkQueueReportsAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.Declare(tasks, nil)
	w.publish(3, hold)
	f := w.newFleet(0)
	w.apply(tasks, scaled+"suspend: true")
	w.awaitTrouble(tasks, v1alpha1.ReasonSuspended)
	w.awaitDecision("not applied", "3 pods")
	if _, err := w.Inspect("tasks.dead"); err == nil || w.deployment("worker").Generation != 1 {
		t.Error("the broker or the Deployment was changed")
	}
	w.apply(tasks, scaled)
	f.wantHistory(0, 0, 3)
}

func TestAnIdleWorkQueueCausesNoWrites(t *testing.T) {
	w := newWorld(t)
	w.newFleet(0).run()
	w.apply(tasks, workers+"queue: {type: Quorum}\nfailures: {retryDelays: [1m]}\nscaling: {minReplicas: 1, maxReplicas: 5, scaleDownDelay: 1s}")
	w.awaitCounts("0/0/0/0")
	w.until(func() error {
		s := w.wq(tasks).Status
		idle := len(s.Pods) == 1 && s.Pods[0].State == v1alpha1.PodIdle && *s.Consumers == 1 && strings.HasPrefix(s.Decision, "nothing waiting")
		return equal("being idle", idle, true)
	})
	before := w.operator.apiWrites()
	// This spans a check for drift.
	await.Throughout(t, 2*settled, func() error { return equal("the writes", w.operator.apiWrites(), before) })
}

func TestAWriterThatKeepsResettingTheReplicasIsNamed(t *testing.T) {
	w := newWorld(t)
	w.Declare(tasks, nil)
	w.publish(8, hold)
	f := w.newFleet(0)
	w.apply(tasks, scaled)
	f.awaitReplicas(8)
	for range 2 {
		w.kubectl(deployment("worker")+"  replicas: 1\n", "apply", "--server-side", "--force-conflicts", "--field-manager=gitops", "--filename=-")
		w.until(func() error { return equal("the replicas", *w.deployment("worker").Spec.Replicas, 8) })
	}
	w.awaitTrouble(tasks, v1alpha1.ReasonReplicasContested, `"gitops"`, "Remove replicas")
}
