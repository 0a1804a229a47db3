package controllers

import (
	"testing"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods/podstest"
	"workqueue.dev/operator/internal/operator/poller"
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

func TestAFailureThatWaitsToBeMovedCountsAsDeadUnlessItMayBeRetried(t *testing.T) {
	observed := poller.Observation{
		Reached:   true,
		Leaving:   map[string]int64{"tasks": 1},
		Auxiliary: map[string]int64{"tasks.failed": 10, "tasks.retry.1s": 100, "tasks.dead": 1000},
	}
	all := []string{"tasks", "tasks.dead", "tasks.failed", "tasks.retry.1s"}
	const absent = -1
	cases := map[string]struct {
		delays         []v1alpha1.Duration
		queues         []string
		retrying, dead int64
	}{
		"with delays":                  {delays: []v1alpha1.Duration{"1s"}, queues: all, retrying: 111, dead: 1000},
		"without delays":               {queues: all[:3], retrying: 0, dead: 1011},
		"with a delay that is removed": {queues: all, retrying: 100, dead: 1011},
		"without a dead-letter queue":  {queues: all[:1], retrying: 1, dead: absent},
	}
	for name, c := range cases {
		wq := &v1alpha1.WorkQueue{}
		wq.Spec.Failures.RetryDelays = c.delays
		counts := countsOf(wq, observed, &v1alpha1.Declared{Queues: c.queues})
		retrying := ptr.Deref(counts.retrying, absent)
		dead := ptr.Deref(counts.dead, absent)
		if retrying != c.retrying || dead != c.dead {
			t.Errorf("%s: got %d retrying and %d dead, want %d and %d", name, retrying, dead, c.retrying, c.dead)
		}
	}
}
