package topology

import (
	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// A Detour leads the failures of a queue without retries through its failed queue, so that the operator
// can add their causes. It is an extra: where it cannot be had safely, they go straight to the
// dead-letter queue, and nothing else is held up.
type Detour struct {
	// Declare is nil if the failed queue exists.
	Declare *Declaration
}

// wantsCauses reports whether a sidecar sees the jobs fail, and their messages are kept.
func wantsCauses(spec *v1alpha1.WorkQueueSpec) bool {
	workers := spec.Workers
	if workers == nil || workers.EffectiveSidecar() == nil {
		return false
	}
	return workers.EffectiveAckMode() != v1alpha1.AckAuto && spec.Failures.Action != v1alpha1.FailureDiscard
}

// planDetour reports whether the failures take the detour already, and may go on doing so.
func planDetour(plan *Plan, vhost *Vhost, work Queue) (inUse bool) {
	declaration := auxiliaryDeclaration(contract.FailedQueue(work.Name), work.Type, work.Name)
	failed, exists := vhost.Queues[declaration.Name]
	if !exists {
		failed = Queue{Name: declaration.Name, Type: work.Type, Durable: true, Arguments: declaration.Arguments}
	}

	hazard := hazardOf(vhost, failed)
	switch {
	case !failed.isAuxiliaryOf(work.Name):
		plan.Caveat = plan.Caveat.And(NoCauses(work.Name, "Another queue has the name %q. Rename or delete that queue.", failed.Name))
	case failed.Type != work.Type:
		plan.Caveat = plan.Caveat.And(NoCauses(work.Name, "Queue %q is of another type. Delete it once it is empty.", failed.Name))
	case hazard.Exists():
		plan.Caveat = plan.Caveat.And(NoCauses(work.Name, "%s", hazard.Message))
	case !exists:
		plan.Detour = &Detour{Declare: &declaration}
	case !vhost.bindings[RouteToFailedQueue(work.Name)]:
		plan.Detour = &Detour{}
	default:
		return true
	}
	return false
}

// NoCauses is the caveat for a work queue that has to do without its detour. The format says why, in whole sentences.
func NoCauses(work, format string, args ...any) problem.Problem {
	return problem.New(v1alpha1.ReasonSettingsNotInForce,
		"The failed messages of queue %q are kept, but without their causes. "+format, append([]any{work}, args...)...)
}
