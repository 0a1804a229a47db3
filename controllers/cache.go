package controllers

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

// cacheOptions keep only the fields that are read, since most of a cluster's objects are not ours.
func cacheOptions(namespace string) cache.Options {
	options := cache.Options{
		// A read of any other kind would start to cache it whole.
		ReaderFailOnMissingInformer: true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}:                            trimmedBy(workload.TrimPod),
			&corev1.Secret{}:                         trimmedBy(trimSecret),
			&appsv1.Deployment{}:                     trimmedBy(trimDeployment),
			&autoscalingv2.HorizontalPodAutoscaler{}: trimmedBy(trimAutoscaler),
			&v1alpha1.WorkQueue{}:                    trimmedBy(trimWorkQueue),
		},
	}
	if namespace != allNamespaces {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return options
}

func trimmedBy[T client.Object](trim func(T)) cache.ByObject {
	return cache.ByObject{Transform: func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			trim(typed)
		}
		return object, nil
	}}
}

// trimSecret leaves little more than the name and version. An annotation can hold the whole Secret.
func trimSecret(secret *metav1.PartialObjectMetadata) {
	secret.Annotations = nil
	secret.Labels = nil
	secret.ManagedFields = nil
	secret.OwnerReferences = nil
}

func trimDeployment(d *appsv1.Deployment) {
	for i, entry := range d.ManagedFields {
		if entry.Subresource == "status" {
			// It is emptied and not removed, since a patch finds the operator's entry by its index.
			d.ManagedFields[i] = metav1.ManagedFieldsEntry{}
		}
	}
}

func trimAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	hpa.Annotations = nil
	hpa.ManagedFields = nil
	hpa.Status = autoscalingv2.HorizontalPodAutoscalerStatus{}
}

func trimWorkQueue(wq *v1alpha1.WorkQueue) {
	wq.ManagedFields = nil
	delete(wq.Annotations, corev1.LastAppliedConfigAnnotation)
}
