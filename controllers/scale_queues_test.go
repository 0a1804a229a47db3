//go:build integration

package controllers_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestAMatchingQueueThatNobodyConsumesIsNamedAndHoldsNoPods(t *testing.T) {
	w := newWorld(t)
	w.Declare("tenant-a_error", nil)
	w.Publish("tenant-a_error", hold, hold, hold)
	f := w.newFleet(0).runSidecars()
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}\n"+
		"scaling: {maxReplicas: 2, scaleDownDelay: 1s, extraQueues: [{pattern: '^tenant-'}]}")
	f.awaitReplicas(2)
	w.awaitCondition(tasks, v1alpha1.ConditionFlowing, metav1.ConditionTrue, v1alpha1.ReasonNotConsuming, `"tenant-a_error"`)
	f.awaitReplicas(0)
}

func TestEachQueueShowsItsOwnWait(t *testing.T) {
	w := newWorld(t)
	w.Declare("low", nil)
	w.Publish("low", hold)
	w.newFleet(0)
	w.apply(tasks, workers+"failures: {action: Discard}\nscaling: {maxReplicas: 1, extraQueues: [{name: low, targetWait: 5m}]}")
	w.until(func() error {
		queues := w.wq(tasks).Status.Queues
		if len(queues) != 2 || queues[0].WaitP95 != "" || queues[1].WaitP95.Or(0) == 0 {
			return fmt.Errorf("the queues are %+v", queues)
		}
		return nil
	})
}
