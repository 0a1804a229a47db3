package plugin

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestAJobIsLongByItsOwnQueuesUsualTime(t *testing.T) {
	status := &v1alpha1.WorkQueueStatus{JobDuration: "100ms", Queues: []v1alpha1.QueueStatus{{Name: "slow", JobDuration: "1m"}}}
	for job, want := range map[contract.Job]bool{
		{Queue: "quick", Duration: 5 * time.Second, Outcome: contract.OutcomeRunning}: false,
		{Queue: "quick", Duration: time.Minute, Outcome: contract.OutcomeRunning}:     true,
		{Queue: "quick", Duration: time.Hour, Outcome: contract.OutcomeDeferred}:      false,
		{Queue: "slow", Duration: 5 * time.Minute, Outcome: contract.OutcomeRunning}:  false,
		{Queue: "slow", Duration: time.Hour, Outcome: contract.OutcomeRunning}:        true,
	} {
		if _, got := compareWithUsual(job, status); got != want {
			t.Errorf("%+v is long: %t", job, got)
		}
	}
}
