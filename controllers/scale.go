package controllers

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/scaling"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

const maxDecision = 1024

// A scaler is the memory of scaling one Deployment.
type scaler struct {
	deployment types.UID
	// acting is false while the decisions are only reported.
	acting  bool
	memory  scaling.Memory
	written writtenScale
	rivalry workload.Rivalry
}

// scale decides on the replicas, and writes them unless something stands in the way.
func (r *reconciler) scale(ctx context.Context, wq *v1alpha1.WorkQueue, queue declaredQueue, fleet fleet, pods scaling.Fleet, seen poller.Observation,
	s *scaler, out *outcome, now time.Time,
) (scaling.Decision, error) {
	if wq.Spec.Scaling == nil || fleet.deployment == nil {
		*s, out.status.DesiredReplicas, out.status.Decision = scaler{}, nil, ""
		if wq.Spec.Scaling == nil {
			out.status.Learned = v1alpha1.Learned{}
			out.unset(v1alpha1.ConditionScalingActive)
		} else {
			out.setProblem(v1alpha1.ConditionScalingActive, fleet.missing)
		}
		return scaling.Decision{}, nil
	}
	trouble, yield, err := r.otherAutoscaler(ctx, wq)
	if err != nil {
		return scaling.Decision{}, err
	}
	if wq.Spec.Suspend {
		trouble, yield = suspended, true
	}
	if d := fleet.deployment; s.deployment != d.UID {
		*s = scaler{deployment: d.UID, acting: !yield, memory: scaling.Recall(now, &wq.Status)}
	} else if s.acting == yield {
		*s = scaler{deployment: d.UID, acting: !yield, memory: s.memory.Resumed(now)}
	}
	pods.Replicas, pods.Crashing = s.replicas(fleet.deployment), workload.Crashing(fleet.staying())
	policy := scaling.PolicyOf(&wq.Spec)
	// A decision that is not applied shows what the operator would do once it is in charge.
	policy.AwaitsDeadLettering = !yield && !mayStartPods(wq, out.status.Declared)
	if policy.AwaitsDeadLettering && out.status.Declared != nil {
		trouble = trouble.And(startsNoPod)
	}
	decision := s.decide(policy, seen.Counts, pods, out, now)

	// A worker that started before the queue was declared could declare it as another type.
	// One that started before it was configured would have no sidecar, and be replaced at once.
	if !yield && !fleet.unconfigured && (queue.tried || out.status.Declared != nil || decision.UnknownFor >= scaling.Patience) {
		if err = r.resize(ctx, fleet, decision, s, out, now); isRefusal(err) {
			trouble = problem.New(v1alpha1.ReasonWriteRefused, "Deployment %q cannot be scaled: %v", fleet.deployment.Name, err)
		}
	}
	reportScaling(wq, seen, decision, cmp.Or(trouble, s.contested(wq, out, now)), out)
	return decision, err
}

func (s *scaler) decide(policy scaling.Policy, counts scaling.Counts, pods scaling.Fleet, out *outcome, now time.Time) (decision scaling.Decision) {
	decision, s.memory = scaling.Decide(policy, s.memory, counts, pods, now)
	reason := decision.Reason
	if !s.acting {
		reason = "not applied: " + reason
	}
	out.status.DesiredReplicas, out.status.Decision = new(decision.Replicas), clip(reason, maxDecision)
	if s.memory.Record(out.status); decision.Again > 0 {
		out.again(decision.Again)
	}
	return decision
}

func reportScaling(wq *v1alpha1.WorkQueue, seen poller.Observation, decision scaling.Decision, trouble problem.Problem, out *outcome) {
	const kind = v1alpha1.ConditionScalingActive
	counts, last := seen.Counts, meta.FindStatusCondition(out.status.Conditions, kind)
	switch {
	case trouble.Exists():
		out.setProblem(kind, trouble)
	case counts.Listing == nil && (seen.Unreachable.Exists() || decision.UnknownFor >= scaling.Patience):
		out.setProblem(kind, problem.New(v1alpha1.ReasonCountsUnknown, "No pod is removed while a count is unknown.").
			And(cmp.Or(seen.Unreachable, seen.Uncounted)))
	case counts.Probe == nil, counts.Listing == nil && last != nil && last.Reason == string(v1alpha1.ReasonCountsUnknown):
		out.setPending(kind, "The queue has not been counted yet.")
	case decision.Caveat.Exists():
		out.setCaveat(kind, decision.Caveat)
	default:
		out.setTrue(kind, v1alpha1.ReasonScaling, "Deployment %q is scaled between %d and %d pods.",
			targetOf(wq), wq.Spec.Scaling.MinReplicas, wq.Spec.Scaling.MaxReplicas)
	}
}

func (s *scaler) contested(wq *v1alpha1.WorkQueue, out *outcome, now time.Time) problem.Problem {
	rival, lasts := s.rivalry.Rival(now)
	if rival == "" {
		return problem.Problem{}
	}
	out.again(lasts)
	return problem.New(v1alpha1.ReasonReplicasContested,
		"The field manager %q keeps resetting the replicas of Deployment %q. Remove replicas from the manifest that it applies, or have it ignore that field.",
		rival, targetOf(wq))
}
