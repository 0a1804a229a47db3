package controllers

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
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
			&corev1.Pod{}: {Transform: trim(workload.TrimPod)},
			&corev1.Secret{}: {Transform: trim(func(secret *metav1.PartialObjectMetadata) {
				// An annotation can hold the whole Secret.
				secret.Annotations, secret.ManagedFields, secret.OwnerReferences = nil, nil, nil
				if maps.DeleteFunc(secret.Labels, func(key, _ string) bool { return key != managedByLabel }); len(secret.Labels) == 0 {
					secret.Labels = nil
				}
			})},
			&appsv1.Deployment{}: {Transform: trim(func(d *appsv1.Deployment) {
				for i, entry := range d.ManagedFields {
					if entry.Subresource == "status" {
						d.ManagedFields[i] = metav1.ManagedFieldsEntry{} // a patch finds ours by its place
					}
				}
			})},
			&autoscalingv2.HorizontalPodAutoscaler{}: {Transform: trim(func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
				hpa.Annotations, hpa.ManagedFields, hpa.Status = nil, nil, autoscalingv2.HorizontalPodAutoscalerStatus{}
			})},
			&v1alpha1.WorkQueue{}: {Transform: trim(func(wq *v1alpha1.WorkQueue) {
				wq.ManagedFields = nil
				delete(wq.Annotations, corev1.LastAppliedConfigAnnotation)
			})},
		},
	}
	if namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return options
}

func trim[T client.Object](edit func(T)) toolscache.TransformFunc {
	return func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			edit(typed)
		}
		return object, nil
	}
}
