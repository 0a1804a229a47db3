//go:build integration && chaos

package controllers_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

func TestAHungWorkerIsStalledAlthoughMessagesExpire(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	w.apply(tasks, steered(1, "")+"queue: {messageTTL: 5s}")
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.publish(5, "100ms")
	n.awaitCount(&n.acked, 5)
	w.publish(1, hold)
	bursts := 0
	await.Until(t, 2*time.Minute, func() error {
		// The bursts differ in size, so that the queue's length falls now and then.
		bursts++
		w.publish(1+bursts%3, "1ms")
		return hasCondition(w.wq(tasks), v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonStalled)
	})
}
