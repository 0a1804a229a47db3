package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

const maxDecisionBytes = 1024

// A scaler is what is remembered of scaling one Deployment.
type scaler struct {
	deployment types.UID
	// inCharge is false while the decisions are only reported, and not applied.
	inCharge   bool
	autoscaler *autoscaler.Autoscaler
	lastWrite  replicasWrite
	rivalry    workload.Rivalry
}

// follow starts afresh for another Deployment. When only inCharge changes, what was learned is kept.
func (s *scaler) follow(d *appsv1.Deployment, inCharge bool, previous *v1alpha1.WorkQueueStatus, now time.Time) {
	switch {
	case s.deployment != d.UID:
		*s = scaler{deployment: d.UID, inCharge: inCharge, autoscaler: autoscaler.New(previous, now)}
	case s.inCharge != inCharge:
		*s = scaler{deployment: d.UID, inCharge: inCharge, autoscaler: s.autoscaler}
		s.autoscaler.Resume(now)
	}
}

// A scaleResult is what the scaling step decided and did. Its autoscaler is nil if nothing was decided.
type scaleResult struct {
	autoscaler.Result
	autoscaler *autoscaler.Autoscaler
	inCharge   bool
	// scaledAt is nil unless the replicas were changed in this pass.
	scaledAt *metav1.Time
	findings status.Findings
}

// scale decides on the replicas, and writes them unless something stands in the way.
func (p *pass) scale(ctx context.Context, f facts, monitor *health.Monitor, s *scaler) (scaleResult, error) {
	d := f.target.deployment
	if p.wq.Spec.Scaling == nil {
		*s = scaler{}
		return scaleResult{}, nil
	}
	if d == nil {
		*s = scaler{}
		return scaleResult{findings: scalingActive.Errors(f.target.missing)}, nil
	}
	rival, err := p.findRivalAutoscaler(ctx)
	if err != nil {
		return scaleResult{findings: scalingActive.Pending("The operator has not checked for other autoscalers yet.")}, err
	}
	obstacle := rival.problem
	if p.wq.Spec.Suspend {
		obstacle = suspended
	}
	s.follow(d, !rival.isOlder && !p.wq.Spec.Suspend, p.previous, p.now)

	policy := config.PolicyOf(&p.wq.Spec)
	// A decision that is not applied shows what the operator would do once it is in charge.
	policy.AwaitsDeadLettering = s.inCharge && !mayStartPods(p.wq, f.queue.declared)
	if policy.AwaitsDeadLettering && f.queue.declared != nil {
		obstacle = obstacle.And(startsNoPod)
	}
	result := scaleResult{
		Result:     s.autoscaler.Step(&policy, p.autoscalerInput(f, monitor, s)),
		autoscaler: s.autoscaler,
		inCharge:   s.inCharge,
	}
	if result.Decision.Again > 0 {
		p.requeueAfter(result.Decision.Again)
	}

	// A worker that started before the queue was declared could declare it as another type.
	// One that started before it was configured would have no sidecar, and be replaced at once.
	firstDeclaration := f.queue.pending && f.queue.declared == nil
	awaitsQueue := firstDeclaration && result.Snapshot.UnknownFor < config.CountsTimeout
	if s.inCharge && !awaitsQueue && !f.target.unconfigured {
		result.scaledAt, err = p.setReplicas(ctx, f.target, result.Decision, s)
	}
	if isRefusal(err) {
		obstacle = problem.New(v1alpha1.ReasonWriteRefused, "Deployment %q cannot be scaled: %v", d.Name, err)
	}
	result.findings = p.scalingFindings(f, result.Result, cmp.Or(obstacle, p.contestedReplicas(s)))
	return result, err
}

func (p *pass) autoscalerInput(f facts, monitor *health.Monitor, s *scaler) metrics.Input {
	d := f.target.deployment
	staying := f.target.staying()
	return metrics.Input{
		Now:    p.now,
		State:  f.workers,
		Counts: f.observed.Counts,
		Deployment: metrics.Deployment{
			Replicas:       s.replicas(d),
			RollingOut:     workload.RollingOut(d) && !f.target.rollout.Halted.Exists(),
			KeepsOldPodsAt: f.target.rollout.FewestReplicas(d),
			MixedTemplates: workload.MixedTemplates(f.workers.Pods),
			CannotGrow:     workload.CannotGrow(d, staying),
			Crashing:       workload.Crashing(staying, f.target.pods),
			AckTimeouts:    monitor.CheckAckTimeouts(&p.wq.Spec, f.workers.Outcomes, p.now).Exists(),
		},
	}
}

func (p *pass) contestedReplicas(s *scaler) problem.Problem {
	manager, lasts := s.rivalry.Rival(p.now)
	if manager == "" {
		return problem.Problem{}
	}
	p.requeueAfter(lasts)
	return problem.New(v1alpha1.ReasonReplicasContested,
		"The field manager %q keeps resetting the replicas of Deployment %q. "+
			"Remove replicas from the manifest that it applies, or have it ignore that field.",
		manager, targetName(p.wq))
}

func (p *pass) scalingFindings(f facts, result autoscaler.Result, obstacle problem.Problem) status.Findings {
	if obstacle.Exists() {
		return scalingActive.Errors(obstacle)
	}
	counts := f.observed.Counts
	listingIsOverdue := f.observed.Unreachable.Exists() || result.Snapshot.UnknownFor >= config.CountsTimeout
	if counts.Listing == nil && listingIsOverdue {
		unknown := problem.New(v1alpha1.ReasonCountsUnknown, "No pod is removed while a count is unknown.")
		return scalingActive.Errors(unknown.And(cmp.Or(f.observed.Unreachable, f.observed.Uncounted)))
	}
	last := meta.FindStatusCondition(p.previous.Conditions, v1alpha1.ConditionScalingActive)
	wasUnknown := last != nil && last.Reason == string(v1alpha1.ReasonCountsUnknown)
	staysUnknown := wasUnknown && counts.Listing == nil
	if counts.Probe == nil || staysUnknown {
		return scalingActive.Pending("The queue has not been counted yet.")
	}
	scaling := p.wq.Spec.Scaling
	return slices.Concat(
		scalingActive.Warnings(result.Caveat),
		scalingActive.OK(v1alpha1.ReasonScaling,
			"Deployment %q is scaled between %d and %d pods.", targetName(p.wq), scaling.MinReplicas, scaling.MaxReplicas),
	)
}

// record puts the decision, and what was learned on the way, into a status.
func (r scaleResult) record(s *v1alpha1.WorkQueueStatus, wq *v1alpha1.WorkQueue, workers pods.State) {
	s.DesiredReplicas = nil
	s.Decision = ""
	if wq.Spec.Scaling == nil {
		s.Learned = v1alpha1.Learned{}
		if jobTime := recentJobTime(workers); jobTime > 0 {
			s.JobDuration = v1alpha1.Duration(jobTime.String())
		}
	}
	if r.autoscaler == nil {
		return
	}
	reason := r.Decision.Reason
	if !r.inCharge {
		reason = "not applied: " + reason
	}
	s.DesiredReplicas = new(r.Decision.Replicas)
	s.Decision = status.Clip(reason, maxDecisionBytes)
	s.LastScaleTime = cmp.Or(r.scaledAt, s.LastScaleTime)
	r.autoscaler.Record(s)
}
