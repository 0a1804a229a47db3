package controllers

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// idleBeforeRestart is how long the queue must show no message before pods that do not drain are
// restarted. The broker's counts, and its view of how the pods consume, are some seconds old.
const idleBeforeRestart = 10 * time.Second

// renewCredentials names the pods that were made before the workers' user changed, and restarts them
// once that is safe. A connection keeps the user that it logged in as, so only a restart moves a pod over.
func (p *pass) renewCredentials(ctx context.Context, f facts, c *configurer) (problem.Problem, error) {
	d := f.target.deployment
	stamp := c.secret.credentialsStamp
	// Those that drain count too, since deleting the old user would cut off their jobs.
	old := f.target.pods.Where(func(pod *pods.Pod) bool { return workload.PredatesCredentials(pod, stamp) })
	if len(old) == 0 || !workload.ReadsWorkersSecret(d) {
		c.idleSince = time.Time{}
		return problem.Problem{}, nil
	}
	p.requeueAfter(time.Second)

	isEmpty := ptr.Deref(f.counts.ready, 1) == 0 && ptr.Deref(f.counts.unacked, 1) == 0
	c.idleSince = pods.Since(c.idleSince, isEmpty, p.now)
	isIdle := isEmpty && p.now.Sub(c.idleSince) >= idleBeforeRestart

	warning := func(next string) problem.Problem {
		return problem.New(v1alpha1.ReasonOldCredentials,
			"The workers' Secret has a new user, but pods from before may be connected as the old one: %s. "+
				"Deleting that user would cut off their jobs, so keep it until this clears. %s", old, next)
	}
	const beingReplaced = "They are being replaced."
	if len(old.Live()) == 0 || d.Spec.Template.Annotations[workload.CredentialsAnnotation] == stamp {
		return warning(beingReplaced), nil
	}
	if why := p.whyNotRestart(f, isIdle); why != "" {
		return warning(why), nil
	}
	started, err := p.restartInTurn(ctx, d, stamp)
	if !started {
		return warning("They are restarted when the Deployment's turn comes."), err
	}
	return warning(beingReplaced), nil
}

// whyNotRestart is "" if a rollout for new credentials is safe now.
func (p *pass) whyNotRestart(f facts, isIdle bool) string {
	d := f.target.deployment
	credentials := f.broker.workers
	workersRefused := credentials.unusable.Exists() || credentials.refused.Exists()
	workersAccepted := !workersRefused && !credentials.pending
	// The counts are read with the broker's Secret, so having them shows that its new user can log in.
	operatorAccepted := f.counts.unacked != nil

	unprotected := f.target.pods.Live().Where(func(pod *pods.Pod) bool { return !pod.DrainsSafely })
	// An auto-acked job can be running while the queue shows no message.
	jobsAreHidden := !promisesAcks(p.wq) || unprotected.Any(func(pod *pods.Pod) bool { return pod.JobsUntracked })
	command := fmt.Sprintf("kubectl rollout restart deployment/%s -n %s", d.Name, d.Namespace)

	switch {
	case !operatorAccepted || !workersAccepted:
		return "They are restarted once the broker accepts the new credentials."
	case f.target.rollout.HoldsRollout():
		// A new revision would have the same worker, but not its verdict.
		return "They are not restarted while the rollout guard holds the Deployment's rollout."
	case d.Spec.Paused:
		return "They are not restarted while the Deployment is paused. Run kubectl rollout resume."
	case p.rollouts.concurrent == 0:
		return "The operator rolls no Deployment unasked. Run: " + command
	case len(unprotected) > 0 && jobsAreHidden:
		return "Nothing shows when their jobs end, so they are not restarted. When no job runs, run: " + command
	case len(unprotected) > 0 && !isIdle:
		return "They do not drain, so they are restarted once the queue is idle. If the worker finishes its jobs on SIGTERM, you can run: " + command
	}
	return ""
}

// restartInTurn starts a rollout unless enough others are under way, since one Secret may serve many
// Deployments. It patches only the annotation, so a Deployment that waits for a new sidecar goes on waiting.
func (p *pass) restartInTurn(ctx context.Context, d *appsv1.Deployment, stamp string) (started bool, _ error) {
	p.rollouts.mu.Lock()
	defer p.rollouts.mu.Unlock()
	free, err := p.hasFreeTurn(ctx)
	if err != nil || !free {
		return false, err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, workload.CredentialsAnnotation, stamp)
	if err := p.client.Patch(ctx, d.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return false, err
	}
	ctrl.LoggerFrom(ctx).Info("Restarted the Deployment for its new credentials", "deployment", d.Name)
	p.emit(eventRestarted, d, "Started a rollout of Deployment %q, so that its pods log in as the new user.", d.Name)
	return true, nil
}
