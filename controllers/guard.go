package controllers

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/rollout"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/workload"
)

// lookupBackoff is the wait after a ReplicaSet could not be read.
const lookupBackoff = 5 * time.Second

var eventJudged = eventKind{corev1.EventTypeNormal, "RolloutContinued", "JudgeRevision"}

// revisions is what is remembered of a Deployment's revisions.
type revisions struct {
	tracker rollout.Tracker
	// numbers caches the revision number of each pod template, by its hash. A rollback renumbers a template,
	// so they are looked up again whenever the Deployment's own revision number, latest, changes.
	numbers    map[string]int64
	deployment types.UID
	latest     int64
	// failedAt is when a ReplicaSet last could not be read.
	failedAt time.Time
}

// judgeRevisions counts the pods' jobs for each revision, and runs the rollout guard.
func (p *pass) judgeRevisions(ctx context.Context, f facts, known *revisions) rollout.Result {
	d := f.target.deployment
	if !hasSidecar(p.wq) {
		*known = revisions{}
		return rollout.Result{}
	}
	if d == nil {
		// The Deployment may be only out of reach for now, and a verdict must outlast that.
		return rollout.Result{Revisions: p.previous.Revisions}
	}

	templates := known.tracker.Templates()
	for _, pod := range f.workers.Pods {
		templates = append(templates, pod.Template)
	}
	p.lookUpNumbers(ctx, d, templates, known)
	probe := f.observed.Counts.Probe
	result := known.tracker.Observe(rollout.Input{
		Now:          p.now,
		WorkQueue:    p.wq,
		Annotations:  d.Annotations,
		ScaledToZero: *d.Spec.Replicas == 0,
		Pods:         f.workers.Pods,
		MessagesWait: probe != nil && probe.Ready > 0,
		Numbers:      known.numbers,
		Latest:       known.latest,
	})
	if result.Again > 0 {
		p.requeueAfter(result.Again)
	}
	p.announceVerdict(d, result.Revisions)
	return result
}

// lookUpNumbers reads each template's ReplicaSet once in a rollout. That costs far less than caching all of a
// cluster's ReplicaSets would.
func (p *pass) lookUpNumbers(ctx context.Context, d *appsv1.Deployment, templates []string, known *revisions) {
	latest := workload.RevisionNumber(d.Annotations)
	if known.deployment != d.UID || known.latest != latest {
		known.numbers = map[string]int64{}
		known.deployment = d.UID
		known.latest = latest
	}
	for _, template := range templates {
		if _, found := known.numbers[template]; found {
			continue
		}
		if p.now.Sub(known.failedAt) < lookupBackoff {
			p.requeueAfter(lookupBackoff)
			return
		}
		replicaSet := &metav1.PartialObjectMetadata{}
		replicaSet.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
		key := client.ObjectKey{Namespace: d.Namespace, Name: workload.ReplicaSetName(d, template)}
		if err := p.apiReader.Get(ctx, key, replicaSet); client.IgnoreNotFound(err) != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot read the number of a revision", "replicaSet", key.Name)
			known.failedAt = p.now
			p.requeueAfter(lookupBackoff)
			return
		}
		known.numbers[template] = workload.RevisionNumber(replicaSet.Annotations)
	}
}

// announceVerdict records that the guard has let go of a rollout. A halt has the event of its condition.
func (p *pass) announceVerdict(d *appsv1.Deployment, now []v1alpha1.RevisionStatus) {
	if len(now) == 0 || len(p.previous.Revisions) == 0 {
		return
	}
	was, is := p.previous.Revisions[0], now[0]
	wasHeld := was.Revision == is.Revision && was.Verdict.HoldsRollout()
	if wasHeld && is.Verdict != "" && !is.Verdict.HoldsRollout() {
		p.emit(eventJudged, d, "Revision %d is rolled out as %s. %s", is.Revision, is.Verdict, is.Message)
	}
}

// withEffectivePods gives the facts for the steps that would misjudge a pod which the guard keeps unready.
func (f facts) withEffectivePods() facts {
	f.workers.Pods = f.target.rollout.EffectivePods(f.workers.Pods)
	return f
}

// withRolloutFindings adds what is known of the current revision to the other steps' findings.
func withRolloutFindings(findings status.Findings, result rollout.Result) status.Findings {
	// A halt comes first, since it is the cause of whatever else is wrong with the rollout.
	findings = slices.Concat(workersConfigured.Errors(result.Halted), findings, workersConfigured.Warnings(result.Unguarded))
	if !result.Blame.Exists() {
		return findings
	}
	// The general advice for failing jobs is to look at what they depend on, which would mislead.
	i := slices.IndexFunc(findings, func(f status.Finding) bool { return f.Reason == v1alpha1.ReasonJobsFailing })
	if i < 0 {
		return append(findings, flowing.Warnings(result.Blame)...)
	}
	findings[i].Message = result.Blame.Message
	return findings
}

// verdictsOf leaves out the counts, which are not worth a write of their own.
func verdictsOf(all []v1alpha1.RevisionStatus) []v1alpha1.RevisionStatus {
	var verdicts []v1alpha1.RevisionStatus
	for _, r := range all {
		if r.Verdict != "" {
			verdicts = append(verdicts, v1alpha1.RevisionStatus{Revision: r.Revision, Verdict: r.Verdict})
		}
	}
	return verdicts
}
