package scaling

import (
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// While a queue's dead-lettering is not in force, a sidecar keeps the messages that its worker rejects
// unacknowledged. They are nobody's work, so they call for no pod. But a pod that has some must stay:
// they would return to the queue, start another pod, and come nearer to their delivery limit each time.

// WithoutHeldRejects gives the counts as they would be if the pods had passed their rejects on.
func WithoutHeldRejects(c Counts, pods []Pod) Counts {
	var total int64
	byQueue := map[string]int64{}
	for _, pod := range pods {
		if !pod.holdsRejects() {
			continue
		}
		for _, q := range pod.Report.Queues {
			total += q.HeldRejects
			byQueue[key(q.Name, q.Pattern)] += q.HeldRejects
		}
	}
	if total == 0 {
		return c
	}
	c.Listing = without(c.Listing, total)
	c.Queues = slices.Clone(c.Queues)
	for i, q := range c.Queues {
		c.Queues[i].Listing = without(q.Listing, byQueue[key(q.Name, q.Pattern)])
	}
	return c
}

func without(l *Listing, unacked int64) *Listing {
	if l == nil {
		return nil
	}
	rest := *l
	rest.Unacked = max(l.Unacked-unacked, 0)
	return &rest
}

func (pod Pod) holdsRejects() bool {
	return pod.Report != nil && pod.Report.Total().HeldRejects > 0
}

// onlyHoldingRejects counts the pods that have no job but must stay for their rejects, and those of
// them that will take no further job.
func (f Fleet) onlyHoldingRejects() (pods, retired int32) {
	for _, pod := range f.Pods {
		if pod.Terminating || pod.Unacked > 0 || !pod.holdsRejects() {
			continue
		}
		pods++
		if !pod.TakesWork || pod.gate() == contract.GateSpent {
			retired++
		}
	}
	return pods, retired
}
