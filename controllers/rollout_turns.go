package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// stuckRolloutTimeout frees the turn of a rollout that makes no progress and has no deadline of its own.
const stuckRolloutTimeout = 10 * time.Minute

// rolloutTurns paces the rollouts that nobody asked for: those for a new sidecar and for new credentials.
// Whose turn it is now is read from the cluster, so it outlasts a restart of the operator.
type rolloutTurns struct {
	concurrent int
	// mu is held from counting the rollouts until the next one is started.
	mu       sync.Mutex
	progress map[types.UID]rolloutProgress
}

type rolloutProgress struct {
	updatedReplicas int32
	since           time.Time
}

// onlySidecarChanged reports whether a new sidecar would make a revision that nobody has asked for.
func (p *pass) onlySidecarChanged(d *appsv1.Deployment) bool {
	return workload.Outdated(d, p.sidecar) && p.previous.WorkersDigest == workload.WorkersDigest(p.wq)
}

// whySidecarWaits gives no problem if the Deployment may have its new sidecar now. The caller holds the lock.
func (p *pass) whySidecarWaits(ctx context.Context, t target) (problem.Problem, error) {
	d := t.deployment
	var when string
	switch {
	case t.rollout.HoldsRollout():
		// A new revision would have the same worker, but not its verdict.
		return problem.New(v1alpha1.ReasonSidecarOutdated,
			"Deployment %q keeps working with its older sidecar. It is not upgraded while the rollout guard holds its rollout.",
			d.Name), nil
	case *d.Spec.Replicas == 0:
		return problem.Problem{}, nil
	case p.rollouts.concurrent == 0:
		when = "Automatic sidecar upgrades are turned off"
	case d.Spec.Paused:
		when = "It is not upgraded while it is paused"
	default:
		free, err := p.hasFreeTurn(ctx)
		if err != nil || free {
			return problem.Problem{}, err
		}
		when = "It is upgraded when its turn comes"
	}
	return problem.New(v1alpha1.ReasonSidecarOutdated,
		"Deployment %q keeps working with its older sidecar. %s. "+
			"It gets the new sidecar as soon as it scales to zero, or when spec.workers changes.",
		d.Name, when), nil
}

// hasFreeTurn counts the operator's rollouts that are under way and not stuck. The caller holds the lock.
func (p *pass) hasFreeTurn(ctx context.Context) (bool, error) {
	// Unlike find, this waits until the cache has the write of the pass that last held the lock.
	var list appsv1.DeploymentList
	if err := p.client.List(ctx, &list, client.MatchingFields{byRollout: rollingOut}, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	underWay := 0
	current := map[types.UID]rolloutProgress{}
	for i := range list.Items {
		d := &list.Items[i]
		var pods corev1.PodList
		if err := p.find(ctx, &pods, d.Namespace, byDeployment, d.Name); err != nil {
			return false, err
		}
		if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return p.awaitsOurRollout(&pod, d) }) {
			continue
		}
		progress, known := p.rollouts.progress[d.UID]
		if !known || progress.updatedReplicas != d.Status.UpdatedReplicas {
			progress = rolloutProgress{updatedReplicas: d.Status.UpdatedReplicas, since: p.now}
		}
		current[d.UID] = progress
		if p.now.Sub(progress.since) < stuckRolloutTimeout {
			underWay++
		}
	}
	p.rollouts.progress = current
	return underWay < p.rollouts.concurrent, nil
}

// awaitsOurRollout reports whether the pod still runs, and its Deployment has new credentials or the current sidecar for it.
func (r *reconciler) awaitsOurRollout(pod *corev1.Pod, d *appsv1.Deployment) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	template := &d.Spec.Template
	if pod.Annotations[workload.CredentialsAnnotation] != template.Annotations[workload.CredentialsAnnotation] {
		return true
	}
	image := workload.SidecarImage(&pod.Spec)
	hasOtherSidecar := image != "" && image != workload.SidecarImage(&template.Spec)
	return hasOtherSidecar && !workload.Outdated(d, r.sidecar)
}

// rollingOut is the only key of the index byRollout.
const rollingOut = "rolling out"

func rolloutKeys(d *appsv1.Deployment) []string {
	template := &d.Spec.Template
	takesTurns := workload.SidecarImage(&template.Spec) != "" || template.Annotations[workload.CredentialsAnnotation] != ""
	isChanging := workload.RollingOut(d) || d.Status.ObservedGeneration < d.Generation
	if takesTurns && isChanging {
		return []string{rollingOut}
	}
	return nil
}
