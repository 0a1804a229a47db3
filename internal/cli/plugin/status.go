package plugin

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
)

// statusWord sums up how a WorkQueue is, for top and why.
func statusWord(wq *v1alpha1.WorkQueue) string {
	ready := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case wq.DeletionTimestamp != nil:
		return "Terminating"
	case wq.Spec.Suspend:
		return string(v1alpha1.ReasonSuspended)
	case ready == nil:
		return string(v1alpha1.ReasonPending)
	default:
		return ready.Reason
	}
}

// queueCells returns the cells for a queue's name, and its waiting, unacked, retrying and dead messages.
// A pattern is shown with the number of queues that match it.
func queueCells(q v1alpha1.QueueStatus) []string {
	name := q.Name
	if q.Pattern != "" {
		name = fmt.Sprintf("%s(%s)", q.Pattern, formatCount(q.Matches))
	}
	return []string{
		name,
		formatCount(q.MessagesReady),
		formatCount(q.MessagesUnacked),
		formatCount(q.MessagesRetrying),
		formatCount(q.MessagesDead),
	}
}

func hasSidecar(wq *v1alpha1.WorkQueue) bool {
	return wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveSidecar() != nil
}
