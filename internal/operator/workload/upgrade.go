package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

// SidecarImage is that of the sidecar in a pod or a template, or "" if there is none.
func SidecarImage(pod *corev1.PodSpec) string {
	at := slices.IndexFunc(pod.InitContainers, isSidecar)
	if at < 0 {
		return ""
	}
	return pod.InitContainers[at].Image
}

// Outdated tells whether the operator would now give the Deployment another sidecar than it has.
func Outdated(d *appsv1.Deployment, image Image) bool {
	return slices.ContainsFunc(d.Spec.Template.Spec.InitContainers, func(c corev1.Container) bool {
		return isSidecar(c) && (c.Image != image.Name || c.ImagePullPolicy != image.PullPolicy)
	})
}

// WorkersDigest changes with whatever in the spec is worth a rollout to a Deployment that waits for
// a new sidecar. That is all of spec.workers but a pause.
func WorkersDigest(wq *v1alpha1.WorkQueue) string {
	workers := wq.Spec.Workers.DeepCopy()
	workers.Paused = false
	return digest(v1alpha1.WorkQueueSpec{Workers: workers})
}
