package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// A fleet is a WorkQueue's Deployment and its pods.
type fleet struct {
	// deployment is nil if there is none that this WorkQueue may touch, which missing then explains.
	deployment *appsv1.Deployment
	missing    problem.Problem
	// pods are in the order of their names. trackPods completes them.
	pods pods.List
	// unconfigured is true if pods that started now would lack the spec's settings.
	unconfigured bool
	// changed is true if the Deployment has a new template that its status does not show yet.
	changed bool
}

// staying are the pods that no rollout is about to replace.
func (f fleet) staying() pods.List { return workload.Staying(f.deployment, f.pods, f.changed) }

// hasPods counts those that are still to be made, and those that drain.
func (f fleet) hasPods() bool {
	return f.deployment != nil && (len(f.pods) > 0 || *f.deployment.Spec.Replicas > 0)
}

func (r *reconciler) findFleet(ctx context.Context, wq *v1alpha1.WorkQueue, queueTaken problem.Problem, now time.Time) (fleet, error) {
	name := targetOf(wq)
	if name == "" || queueTaken.Exists() {
		return fleet{missing: queueTaken}, nil
	}
	d := &appsv1.Deployment{}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: wq.Namespace, Name: name}, d)
	if apierrors.IsNotFound(err) || err == nil && d.DeletionTimestamp != nil {
		return fleet{missing: problem.New(v1alpha1.ReasonDeploymentNotFound,
			"Deployment %q does not exist in namespace %q. Create it, or name another in spec.workers.targetRef.", name, wq.Namespace)}, nil
	} else if err != nil {
		return fleet{}, err
	}
	if taken, err := r.claimDeployment(ctx, wq, d); err != nil || taken.Exists() {
		return fleet{missing: taken}, err
	}

	var list corev1.PodList
	if err := r.find(ctx, &list, wq.Namespace, byDeployment, name); err != nil {
		return fleet{}, err
	}
	f, worker := fleet{deployment: d}, workload.WorkerContainer(wq.Spec.Workers, d)
	for i := range list.Items {
		if pod := &list.Items[i]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			f.pods = append(f.pods, workload.ReadPod(pod, worker, wq.Spec.Workers.JobsPerPod != nil, now))
		}
	}
	slices.SortFunc(f.pods, func(a, b *pods.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return f, nil
}
