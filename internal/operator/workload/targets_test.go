package workload

import (
	"fmt"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestTheSidecarIsToldTheTargetsOnlyIfTheyDiffer(t *testing.T) {
	for scaling, want := range map[string]string{
		"null":             "[0s]",
		"{targetWait: 2s}": "[0s]",
		"{targetWait: 2s, extraQueues: [{name: a}, {name: b, targetWait: 2s}]}": "[0s 0s 0s]",
		"{extraQueues: [{name: high, targetWait: 2s}, {pattern: a}]}":           "[5s 2s 5s]",
		"{targetWait: 1m, extraQueues: [{pattern: a, targetWait: 5m}]}":         "[1m0s 5m0s]",
	} {
		wq := parse[v1alpha1.WorkQueue](t, "spec: {queue: {name: tasks}, workers: {sidecar: {}}, scaling: %s}", scaling)
		var targets []time.Duration
		for _, queue := range Settings(wq, nil, nil, nil).Queues {
			targets = append(targets, queue.TargetWait)
		}
		if got := fmt.Sprint(targets); got != want {
			t.Errorf("%s: got %s, want %s", scaling, got, want)
		}
	}
}
