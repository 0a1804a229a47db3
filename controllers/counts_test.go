package controllers

import (
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods/podstest"
)

func TestTheUnackedCountComesFromTheReportsUnlessAnotherClientConsumes(t *testing.T) {
	wq := &v1alpha1.WorkQueue{Spec: v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{}}}
	d := podstest.New("a", "b")
	d.Tick(func() {
		d.Queue("a").Held = 1
		d.Queue("b").Suspects = 2
	})
	for consumers, want := range map[int64]int64{2: 3, 3: 13} {
		counts := messageCounts{unacked: new(int64(13)), consumers: &consumers}
		counts.preferReports(wq, d.State)
		if *counts.unacked != want {
			t.Errorf("with %d consumers: got %d unacked, want %d", consumers, *counts.unacked, want)
		}
	}
}
