package controllers

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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
func (r *reconciler) renewCredentials(ctx context.Context, wq *v1alpha1.WorkQueue, broker brokerLink, d *appsv1.Deployment, list pods.List,
	last *configured, out *outcome, now time.Time,
) (problem.Problem, error) {
	stamp := last.orders.credentialsStamp
	// Those that drain count too, since deleting the old user would cut off their jobs.
	old := list.Where(func(p *pods.Pod) bool { return workload.PredatesCredentials(p, stamp) })
	if len(old) == 0 || !workload.ReadsWorkersSecret(d) {
		last.idleSince = time.Time{}
		return problem.Problem{}, nil
	}
	out.again(time.Second)

	empty := ptr.Deref(out.status.MessagesReady, 1) == 0 && ptr.Deref(out.status.MessagesUnacked, 1) == 0
	if !empty {
		last.idleSince = time.Time{}
	} else if last.idleSince.IsZero() {
		last.idleSince = now
	}
	idle := empty && now.Sub(last.idleSince) >= idleBeforeRestart

	// The counts are read with the broker's Secret, so having them shows that its new user can log in.
	workersRefused := broker.noWorkerLogin.Exists() || broker.workerLoginRefused.Exists()
	accepted := out.status.MessagesUnacked != nil && !broker.workerLoginPending && !workersRefused
	unprotected := list.Live().Where(func(p *pods.Pod) bool { return !p.Protected })
	// An auto-acked job can be running while the queue shows no message.
	jobsHidden := unprotected.Any(func(p *pods.Pod) bool { return p.AutoAck }) || wq.Spec.Workers.EffectiveAckMode() == v1alpha1.AckAuto
	byHand := fmt.Sprintf("kubectl rollout restart deployment/%s -n %s", d.Name, d.Namespace)

	next := "They are being replaced."
	var err error
	switch {
	case len(old.Live()) == 0, d.Spec.Template.Annotations[workload.CredentialsAnnotation] == stamp:
	case !accepted:
		next = "They are restarted once the broker accepts the new credentials."
	case d.Spec.Paused:
		next = "They are not restarted while the Deployment is paused. Run kubectl rollout resume."
	case r.upgrades.concurrent == 0:
		next = "The operator rolls no Deployment unasked. Run: " + byHand
	case len(unprotected) > 0 && jobsHidden:
		next = "Nothing shows when their jobs end, so they are not restarted. When no job runs, run: " + byHand
	case len(unprotected) > 0 && !idle:
		next = "They do not drain, so they are restarted once the queue is idle. If the worker finishes its jobs on SIGTERM, you can run: " + byHand
	default:
		var started bool
		started, err = r.restartInTurn(ctx, d, stamp, out, now)
		if !started {
			next = "They are restarted when the Deployment's turn comes."
		}
	}
	return problem.New(v1alpha1.ReasonOldCredentials,
		"The workers' Secret has a new user, but pods from before may be connected as the old one: %s. "+
			"Deleting that user would cut off their jobs, so keep it until this clears. %s", old, next), err
}

// restartInTurn starts a rollout unless enough others are under way, since one Secret may serve many
// Deployments. It patches only the annotation, so a Deployment that waits for a new sidecar goes on waiting.
func (r *reconciler) restartInTurn(ctx context.Context, d *appsv1.Deployment, stamp string, out *outcome, now time.Time) (started bool, _ error) {
	r.upgrades.mu.Lock()
	defer r.upgrades.mu.Unlock()
	rolling, err := r.upgrading(ctx, now)
	if err != nil || rolling >= r.upgrades.concurrent {
		return false, err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, workload.CredentialsAnnotation, stamp)
	if err := r.client.Patch(ctx, d.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return false, err
	}
	ctrl.LoggerFrom(ctx).Info("Restarted the Deployment for its new credentials", "deployment", d.Name)
	out.event(corev1.EventTypeNormal, "Restarted", "Started a rollout of Deployment %q, so that its pods log in as the new user.", d.Name)
	return true, nil
}
