package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TrimPod drops all that ReadPod and DeploymentOf do not read, so that the cache stays small.
func TrimPod(pod *corev1.Pod) {
	kept := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
	}
	if DeploymentOf(pod) != "" {
		copyMetadata(&kept.ObjectMeta, &pod.ObjectMeta)
		kept.Spec = trimSpec(&pod.Spec)
		kept.Status = trimStatus(&pod.Status)
	}
	*pod = kept
}

func copyMetadata(to, from *metav1.ObjectMeta) {
	to.CreationTimestamp = from.CreationTimestamp
	to.DeletionTimestamp = from.DeletionTimestamp
	to.OwnerReferences = from.OwnerReferences
	metav1.SetMetaDataLabel(to, appsv1.DefaultDeploymentUniqueLabelKey, from.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if from.Annotations[corev1.PodDeletionCost] == RemoveFirst {
		metav1.SetMetaDataAnnotation(to, corev1.PodDeletionCost, RemoveFirst)
	}
	if stamp := from.Annotations[CredentialsAnnotation]; stamp != "" {
		metav1.SetMetaDataAnnotation(to, CredentialsAnnotation, stamp)
	}
}

func trimSpec(spec *corev1.PodSpec) corev1.PodSpec {
	kept := corev1.PodSpec{TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds}
	image := SidecarImage(spec)
	if image == "" {
		return kept
	}
	kept.InitContainers = []corev1.Container{{Name: SidecarName, Image: image}}
	for _, container := range spec.Containers {
		kept.Containers = append(kept.Containers, corev1.Container{Name: container.Name, Lifecycle: container.Lifecycle})
	}
	return kept
}

func trimStatus(status *corev1.PodStatus) corev1.PodStatus {
	isTroubled := func(c corev1.ContainerStatus) bool {
		return c.RestartCount > 0 || isStuck(c) || !c.Ready
	}
	return corev1.PodStatus{
		Phase:                 status.Phase,
		PodIPs:                status.PodIPs,
		Conditions:            keep(status.Conditions, func(c corev1.PodCondition) bool { return isReady(c) || isUnscheduled(c) }),
		InitContainerStatuses: keep(status.InitContainerStatuses, isTroubled),
		ContainerStatuses:     keep(status.ContainerStatuses, isTroubled),
	}
}

// keep copies, so that the rest can be freed.
func keep[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
