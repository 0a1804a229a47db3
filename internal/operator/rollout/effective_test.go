package rollout_test

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

// The health checks time a worker's silence from its pod's readiness.
func TestTheGuardsWaitDoesNotPutOffTheReplacementOfAWorkerThatGaveUp(t *testing.T) {
	w := newWorld(1)
	w.backlog = 0
	created := w.clock()
	w.release(newTemplate, 1)
	w.podsOf(newTemplate)[0].queue.Consumers = 0
	if got := w.awaitVerdict(time.Hour); got.Verdict != v1alpha1.VerdictUnjudged {
		t.Fatalf("it is %s: %s", got.Verdict, got.Message)
	}
	soon := w.clock().Add(2 * time.Second)
	late := w.clock().Add(time.Minute)
	w.pass(2 * time.Minute)

	cases := map[string]struct {
		refusals   int64
		readySince time.Time
		want       time.Time
	}{
		"only the guard kept it unready": {refusals: 1, readySince: soon, want: created},
		"its own probe kept it unready":  {refusals: 1, readySince: late, want: late},
		"it is still not ready":          {refusals: 1},
		"it has not dialled yet":         {readySince: soon, want: soon},
	}
	for name, c := range cases {
		pod := &pods.Pod{Template: newTemplate, CreatedAt: created, ReadySince: c.readySince, Report: &contract.Report{Refusals: c.refusals}}
		if got := w.result.EffectivePods(pods.List{pod})[0].ReadySince; !got.Equal(c.want) {
			t.Errorf("%s: it is ready since %s, want %s", name, got, c.want)
		}
	}
}
