package controllers

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/rollout"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// A target is the Deployment that spec.workers.targetRef names, and its pods.
type target struct {
	// deployment is nil if there is none that this WorkQueue may touch, which missing then explains.
	deployment *appsv1.Deployment
	missing    problem.Problem
	// pods are in the order of their names. trackPods adds what the reports and the broker say of them.
	pods pods.List
	// unconfigured is true if pods that started now would lack the spec's settings.
	unconfigured bool
	// templateChanged is true if the Deployment has a new template that its status does not show yet.
	templateChanged bool
	// rollout is what is known of its revisions, once the pods have been tracked.
	rollout rollout.Result
}

// staying are the pods that no rollout is about to replace.
func (t target) staying() pods.List {
	if t.rollout.Halted.Exists() {
		return t.pods.Live().Where(func(p *pods.Pod) bool { return !t.rollout.IsHalted(p) })
	}
	return workload.Staying(t.deployment, t.pods, t.templateChanged)
}

// hasPods also counts those that are still to be made, and those that drain.
func (t target) hasPods() bool {
	if t.deployment == nil {
		return false
	}
	return len(t.pods) > 0 || *t.deployment.Spec.Replicas > 0
}

// findTarget reads the Deployment and its pods from the cache. A WorkQueue whose queue is another's has no target.
func (p *pass) findTarget(ctx context.Context, queueTaken problem.Problem) (target, error) {
	name := targetName(p.wq)
	if name == "" || queueTaken.Exists() {
		return target{missing: queueTaken}, nil
	}
	d := &appsv1.Deployment{}
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.wq.Namespace, Name: name}, d)
	if client.IgnoreNotFound(err) != nil {
		return target{}, err
	}
	if apierrors.IsNotFound(err) || d.DeletionTimestamp != nil {
		return target{missing: problem.New(v1alpha1.ReasonDeploymentNotFound,
			"Deployment %q does not exist in namespace %q. Create it, or name another in spec.workers.targetRef.",
			name, p.wq.Namespace)}, nil
	}
	taken, err := p.claimDeployment(ctx, d)
	if err != nil || taken.Exists() {
		return target{missing: taken}, err
	}
	list, err := p.podsOf(ctx, d)
	return target{deployment: d, pods: list}, err
}

func (p *pass) podsOf(ctx context.Context, d *appsv1.Deployment) (pods.List, error) {
	var all corev1.PodList
	if err := p.find(ctx, &all, d.Namespace, byDeployment, d.Name); err != nil {
		return nil, err
	}
	workers := p.wq.Spec.Workers
	container := workload.WorkerContainer(workers, d)
	var list pods.List
	for i := range all.Items {
		pod := &all.Items[i]
		hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if !hasEnded {
			list = append(list, workload.ReadPod(pod, container, workers.JobsPerPod != nil, p.now))
		}
	}
	slices.SortFunc(list, func(a, b *pods.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// targetName is "" for a WorkQueue without workers.
func targetName(wq *v1alpha1.WorkQueue) string {
	if wq.Spec.Workers == nil {
		return ""
	}
	return wq.Spec.Workers.TargetRef.Name
}

func hasSidecar(wq *v1alpha1.WorkQueue) bool {
	return wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveSidecar() != nil
}
