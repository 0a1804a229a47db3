package controllers

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

const maxDecision = 1024

// A scaler is the memory of scaling one Deployment.
type scaler struct {
	deployment types.UID
	// acting is false while the decisions are only reported.
	acting     bool
	autoscaler *autoscaler.Autoscaler
	written    writtenScale
	rivalry    workload.Rivalry
}

// scale decides on the replicas, and writes them unless something stands in the way.
func (r *reconciler) scale(ctx context.Context, wq *v1alpha1.WorkQueue, queue declaredQueue, fleet fleet, workers pods.State,
	seen poller.Observation, monitor *health.Monitor, s *scaler, out *outcome, now time.Time,
) (autoscaler.Result, error) {
	if wq.Spec.Scaling == nil || fleet.deployment == nil {
		*s = scaler{}
		out.status.DesiredReplicas = nil
		out.status.Decision = ""
		if wq.Spec.Scaling == nil {
			out.status.Learned = v1alpha1.Learned{}
			out.unset(v1alpha1.ConditionScalingActive)
		} else {
			out.setProblem(v1alpha1.ConditionScalingActive, fleet.missing)
		}
		return autoscaler.Result{}, nil
	}
	trouble, yield, err := r.otherAutoscaler(ctx, wq)
	if err != nil {
		return autoscaler.Result{}, err
	}
	if wq.Spec.Suspend {
		trouble = suspended
		yield = true
	}
	if d := fleet.deployment; s.deployment != d.UID {
		*s = scaler{deployment: d.UID, acting: !yield, autoscaler: autoscaler.New(&wq.Status, now)}
	} else if s.acting == yield {
		*s = scaler{deployment: d.UID, acting: !yield, autoscaler: s.autoscaler}
		s.autoscaler.Resume(now)
	}
	policy := config.PolicyOf(&wq.Spec)
	// A decision that is not applied shows what the operator would do once it is in charge.
	policy.AwaitsDeadLettering = !yield && !mayStartPods(wq, out.status.Declared)
	if policy.AwaitsDeadLettering && out.status.Declared != nil {
		trouble = trouble.And(startsNoPod)
	}
	staying := fleet.staying()
	deployment := metrics.Deployment{
		Replicas:       s.replicas(fleet.deployment),
		RollingOut:     workload.RollingOut(fleet.deployment),
		MixedTemplates: workload.MixedTemplates(fleet.pods),
		CannotGrow:     workload.CannotGrow(fleet.deployment, staying),
		Crashing:       workload.Crashing(staying),
		AckTimeouts:    monitor.CheckAckTimeouts(&wq.Spec, workers.Outcomes, now).Exists(),
	}
	result := s.autoscaler.Step(&policy, metrics.Input{Now: now, Deployment: deployment, State: workers, Counts: seen.Counts})
	s.record(result.Decision, out)

	// A worker that started before the queue was declared could declare it as another type.
	// One that started before it was configured would have no sidecar, and be replaced at once.
	declarationIsOver := queue.tried || out.status.Declared != nil || result.Snapshot.UnknownFor >= config.CountsTimeout
	if !yield && !fleet.unconfigured && declarationIsOver {
		err = r.resize(ctx, fleet, result.Decision, s, out, now)
		if isRefusal(err) {
			trouble = problem.New(v1alpha1.ReasonWriteRefused, "Deployment %q cannot be scaled: %v", fleet.deployment.Name, err)
		}
	}
	reportScaling(wq, seen, result, cmp.Or(trouble, s.contested(wq, out, now)), out)
	return result, err
}

// record puts a decision, and what was learned on the way, into the status.
func (s *scaler) record(decided decision.Decision, out *outcome) {
	reason := decided.Reason
	if !s.acting {
		reason = "not applied: " + reason
	}
	out.status.DesiredReplicas = new(decided.Replicas)
	out.status.Decision = clip(reason, maxDecision)
	s.autoscaler.Record(out.status)
	if decided.Again > 0 {
		out.again(decided.Again)
	}
}

func reportScaling(wq *v1alpha1.WorkQueue, seen poller.Observation, result autoscaler.Result, trouble problem.Problem, out *outcome) {
	const kind = v1alpha1.ConditionScalingActive
	counts, last := seen.Counts, meta.FindStatusCondition(out.status.Conditions, kind)
	switch {
	case trouble.Exists():
		out.setProblem(kind, trouble)
	case counts.Listing == nil && (seen.Unreachable.Exists() || result.Snapshot.UnknownFor >= config.CountsTimeout):
		out.setProblem(kind, problem.New(v1alpha1.ReasonCountsUnknown, "No pod is removed while a count is unknown.").
			And(cmp.Or(seen.Unreachable, seen.Uncounted)))
	case counts.Probe == nil, counts.Listing == nil && last != nil && last.Reason == string(v1alpha1.ReasonCountsUnknown):
		out.setPending(kind, "The queue has not been counted yet.")
	case result.Caveat.Exists():
		out.setCaveat(kind, result.Caveat)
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
