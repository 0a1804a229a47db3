package workload

import (
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestRejectsAreHeldAndPoisonIsDeadLetteredByWhetherFailuresAreKept(t *testing.T) {
	with := func(failures v1alpha1.FailureKeeping) *v1alpha1.Declared {
		return &v1alpha1.Declared{Queues: []string{"tasks", "tasks.dead"}, InForce: v1alpha1.InForce{Failures: failures}}
	}
	for name, c := range map[string]struct {
		failures     string
		declared     *v1alpha1.Declared
		reject, hold bool
	}{
		"kept":                {declared: with(v1alpha1.FailuresKept), reject: true},
		"a delivery limit":    {failures: "deliveryLimit: 3", declared: with(v1alpha1.FailuresKept), reject: true},
		"never kept":          {declared: with(v1alpha1.FailuresNeverKept), hold: true},
		"no longer kept":      {declared: with(v1alpha1.FailuresNoLongerKept), hold: true},
		"nothing declared":    {hold: true},
		"stored with no word": {declared: with("")},
		"discarded":           {failures: "action: Discard", declared: with(v1alpha1.FailuresNeverKept), reject: true},
		"discarded later":     {failures: "action: Discard, retryDelays: [1s]", declared: with(v1alpha1.FailuresKept), reject: true},
	} {
		wq := parse[v1alpha1.WorkQueue](t,
			"spec: {queue: {name: tasks}, workers: {sidecar: {}}, scaling: {extraQueues: [{name: watched}]}, failures: {%s}}", c.failures)
		queues := Settings(wq, c.declared, nil, nil).Queues
		if queues[0].RejectPoison != c.reject || queues[0].HoldRejects != c.hold {
			t.Errorf("%s: got %+v", name, queues[0])
		}
		if queues[1].RejectPoison || queues[1].HoldRejects {
			t.Errorf("%s: the queue that is only watched got %+v", name, queues[1])
		}
	}
}
