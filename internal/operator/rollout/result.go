package rollout

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

const (
	// chanceToBlame can be higher than chanceToHalt, since a wrong hint stops nothing.
	chanceToBlame = 1e-4
	// failuresOfAnOutage, in a row, show that a revision did not do well to its end.
	failuresOfAnOutage = 3
)

// A Result is what follows from an observation. Its zero value is for a Deployment whose revisions are not followed.
type Result struct {
	Revisions []v1alpha1.RevisionStatus
	// Settings are for the sidecars, and are nil without the guard.
	Settings *contract.Rollout
	// Again is how soon the next observation is due even if nothing changes, or 0 for never.
	Again time.Duration

	// Each of these is about the current revision. Halted and Unguarded come from the guard.
	// Blame is for a revision that seems to be why jobs fail, but is not halted.
	Halted    problem.Problem
	Unguarded problem.Problem
	Blame     problem.Problem
}

// HoldsRollout tells whether the latest revision is being judged or is halted.
func (r Result) HoldsRollout() bool {
	return len(r.Revisions) > 0 && r.Revisions[0].Verdict.HoldsRollout()
}

// IsHalted tells whether the pod belongs to a halted revision.
func (r Result) IsHalted(pod *pods.Pod) bool {
	return r.Settings != nil && slices.Contains(r.Settings.Halted, pod.Template)
}

// EffectivePods are the pods as the health checks and the autoscaler should see them. A halted pod that holds
// nothing is left out, since it is neither capacity nor in need of replacing. A canary counts as ready from
// when its worker was up, so that it is replaced like any other pod if it loses the broker for good.
func (r Result) EffectivePods(list pods.List) pods.List {
	if r.Settings == nil {
		return list
	}
	var effective pods.List
	for _, pod := range list {
		holdsNothing := pod.Held+pod.HeldRejects+pod.Suspects+pod.LostJobs == 0
		switch {
		case r.IsHalted(pod) && holdsNothing:
		case guardDelayedReadiness(pod):
			ready := *pod
			ready.ReadySince = pod.WorkerUpSince
			effective = append(effective, &ready)
		default:
			effective = append(effective, pod)
		}
	}
	return effective
}

// guardDelayedReadiness is true for a canary whose worker is up. It stays true once the pod has been let
// through, or the wait for its replacement would begin again.
func guardDelayedReadiness(pod *pods.Pod) bool {
	if pod.Report == nil || pod.WorkerUpSince.IsZero() || pod.WorkerIsDown() {
		return false
	}
	if pod.Ready() {
		return pod.WorkerUpSince.Before(pod.ReadySince)
	}
	return pod.Report.HoldsRollout
}

// FewestReplicas is how far the Deployment may be scaled down, so that a rollout which the guard holds keeps an old pod.
func (r Result) FewestReplicas(d *appsv1.Deployment) int32 {
	if !r.HoldsRollout() {
		return 0
	}
	return workload.ReplicasToKeepOldPods(d)
}

func (t *Tracker) describe(current *revision, in Input, result *Result) {
	for _, r := range t.revisions[:min(len(t.revisions), v1alpha1.MaxRevisionStatuses)] {
		result.Revisions = append(result.Revisions, r.status())
	}
	if current == nil {
		return
	}
	switch current.verdict {
	case v1alpha1.VerdictHalted:
		result.Halted = t.halted(current, in)
	case v1alpha1.VerdictJudging:
		// Otherwise the guard is about to say more than a hint could.
		if current.judge != nil && current.judge.lacksMessages(in.Now) {
			result.Blame = t.suspected(current, in)
		}
	case v1alpha1.VerdictUnsupported:
		result.Unguarded = problem.New(v1alpha1.ReasonRolloutUnguarded,
			"The rollout guard could not judge revision %d, and let it through. %s", current.number, current.message)
		fallthrough
	default:
		result.Blame = t.blame(current, in)
	}
}

func (r *revision) status() v1alpha1.RevisionStatus {
	s := v1alpha1.RevisionStatus{
		Revision: r.number,
		Template: r.template,
		Pods:     int32(len(r.pods)),
		Jobs:     int32(math.Round(r.recent.jobs)),
		Verdict:  r.verdict,
		Message:  r.message,
	}
	if s.Jobs > 0 {
		s.FailurePercent = new(r.recent.percent())
	}
	return s
}

// lastTrusted is nil if no such revision is remembered. It can then only be the one before, to which an undo goes by default.
func (t *Tracker) lastTrusted() *revision {
	for _, r := range t.revisions {
		if !r.verdict.HoldsRollout() {
			return r
		}
	}
	return nil
}

func (t *Tracker) suspected(r *revision, in Input) problem.Problem {
	return problem.New(v1alpha1.ReasonJobsFailing,
		"Revision %d has failed all its jobs while the old pods got theirs done, but too few messages came to halt it. "+
			"The rollout guard holds it for now, and lets it through if no more come. See the workers' log, and undo it with: %s",
		r.number, undoCommand(in, t.lastTrusted()))
}

func (t *Tracker) halted(r *revision, in Input) problem.Problem {
	previous := t.lastTrusted()
	meanwhile := "No old pod is left, so no work gets done."
	if len(t.trustedPods()) > 0 {
		meanwhile = fmt.Sprintf("Revision %d does the work.", previous.number)
	}
	return problem.New(v1alpha1.ReasonRolloutHalted,
		"Revision %d is halted, and takes no more messages: %s %s Release a fix, or undo it with: %s. "+
			"To let it through instead: kubectl annotate --overwrite workqueue/%s -n %s %s=%s",
		r.number, r.message, meanwhile, undoCommand(in, previous),
		in.WorkQueue.Name, in.WorkQueue.Namespace, v1alpha1.AcceptTemplateAnnotation, r.template)
}

// blame names the latest revision that did clearly better than this one.
func (t *Tracker) blame(r *revision, in Input) problem.Problem {
	if !isMoreThanOneMessage(r.ended, in.retries()) {
		return problem.Problem{}
	}
	for _, earlier := range t.revisions[1:] {
		didBetter := earlier.failuresInARow < failuresOfAnOutage && r.recent.isWorseThan(earlier.recent)
		if didBetter && r.recent.chanceOfFailingAsOften(earlier.recent) < chanceToBlame {
			// The message has no figures, since each change to it would be written at once.
			return problem.New(v1alpha1.ReasonJobsFailing,
				"Jobs fail in revision %d, and did not fail like that in revision %d, so the release is the likely cause. "+
					"See the workers' log, and undo it with: %s", r.number, earlier.number, undoCommand(in, earlier))
		}
	}
	return problem.Problem{}
}
