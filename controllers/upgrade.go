package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// longestStandstill frees the turn of a rollout that has no deadline of its own.
const longestStandstill = 10 * time.Minute

// upgrades gives Deployments their turn at a new sidecar or new credentials. Whose turn it is now is
// read from the cluster, so it outlasts a restart.
type upgrades struct {
	concurrent int
	// mu is held from counting the rollouts until the next one shows in the cache.
	mu       sync.Mutex
	progress map[types.UID]progress
}

type progress struct {
	updated int32
	since   time.Time
}

// needsTurn tells whether a new sidecar would restart pods that nobody has asked to change.
func (r *reconciler) needsTurn(wq *v1alpha1.WorkQueue, d *appsv1.Deployment, digest string) bool {
	return workload.Outdated(d, r.sidecar) && *d.Spec.Replicas > 0 && digest == workload.WorkersDigest(wq)
}

// awaitTurn says why the Deployment must wait, if it must. The caller holds the lock.
func (r *reconciler) awaitTurn(ctx context.Context, d *appsv1.Deployment, now time.Time) (problem.Problem, error) {
	when := "It is rolled when its turn comes"
	switch {
	case r.upgrades.concurrent == 0:
		when = "The operator rolls no Deployment unasked"
	case d.Spec.Paused:
		when = "It is not rolled while it is paused"
	default:
		if rolling, err := r.upgrading(ctx, now); err != nil || rolling < r.upgrades.concurrent {
			return problem.Problem{}, err
		}
	}
	return problem.New(v1alpha1.ReasonSidecarOutdated,
		"Deployment %q works on with its older sidecar. %s; it gets the new one at once at zero pods, or with a change to spec.workers.", d.Name, when), nil
}

// upgrading counts the rollouts that replace older sidecars or credentials, and are not stuck.
func (r *reconciler) upgrading(ctx context.Context, now time.Time) (count int, _ error) {
	var list appsv1.DeploymentList
	if err := r.find(ctx, &list, "", byRollout, rollingOut); err != nil {
		return 0, err
	}
	seen := map[types.UID]progress{}
	for i := range list.Items {
		d := &list.Items[i]
		var pods corev1.PodList
		if err := r.find(ctx, &pods, d.Namespace, byDeployment, d.Name); err != nil {
			return 0, err
		}
		if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return r.isBeingUpgraded(&pod, d) }) {
			continue
		}
		last, known := r.upgrades.progress[d.UID]
		if !known || last.updated != d.Status.UpdatedReplicas {
			last = progress{d.Status.UpdatedReplicas, now}
		}
		if seen[d.UID] = last; now.Sub(last.since) < longestStandstill {
			count++
		}
	}
	r.upgrades.progress = seen
	return count, nil
}

// isBeingUpgraded tells whether the pod still runs, and its Deployment has new credentials or the current sidecar for it.
func (r *reconciler) isBeingUpgraded(pod *corev1.Pod, d *appsv1.Deployment) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	template := &d.Spec.Template
	if pod.Annotations[workload.CredentialsAnnotation] != template.Annotations[workload.CredentialsAnnotation] {
		return true
	}
	image := workload.SidecarImage(&pod.Spec)
	return image != "" && image != workload.SidecarImage(&template.Spec) && !workload.Outdated(d, r.sidecar)
}

// byRollout finds, under the key rollingOut, the Deployments in which a rollout of the operator's may be under way.
const byRollout, rollingOut = "rollout", "rolling out"

func rolloutKeys(d *appsv1.Deployment) []string {
	template := &d.Spec.Template
	takesTurns := workload.SidecarImage(&template.Spec) != "" || template.Annotations[workload.CredentialsAnnotation] != ""
	if takesTurns && (workload.RollingOut(d) || d.Status.ObservedGeneration < d.Generation) {
		return []string{rollingOut}
	}
	return nil
}
