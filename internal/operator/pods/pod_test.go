package pods

import (
	"testing"

	"workqueue.dev/operator/internal/contract"
)

func TestARestrainedPodHasOnlyTheSlotsThatItCanUse(t *testing.T) {
	for name, test := range map[string]struct {
		pod  Pod
		want int64
	}{
		"open":                  {Pod{Gate: contract.GateOpen}, 8},
		"no report":             {Pod{}, 8},
		"cautious":              {Pod{Gate: contract.GateCautious}, 1},
		"backing off":           {Pod{Gate: contract.GateBackoff}, 1},
		"lost jobs":             {Pod{Gate: contract.GateOpen, LostJobs: 3}, 8},
		"a handler's lost jobs": {Pod{Gate: contract.GateOpen, LostJobs: 3, RunsHandler: true}, 5},
		"timed out":             {Pod{Gate: contract.GateTimedOut, Held: 3, Overdue: 1}, 2},
	} {
		if got := test.pod.Slots(8); got != test.want {
			t.Errorf("%s: got %d slots, want %d", name, got, test.want)
		}
	}
}
