package controllers

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

const allNamespaces = ""

// With these indexes, a pass costs the same however many other objects there are.
const (
	// byDeployment finds a Deployment's WorkQueues, pods and autoscalers.
	byDeployment = "deployment"
	// bySecret and byQueue find WorkQueues.
	bySecret = "secret"
	byQueue  = "queue"
	// byWorkQueue finds the Deployments that a WorkQueue has configured.
	byWorkQueue = "workqueue"
	// byRollout finds the Deployments in which a rollout of the operator's may be under way.
	byRollout = "rollout"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		index(ctx, indexer, &v1alpha1.WorkQueue{}, byDeployment, oneKey(targetName)),
		index(ctx, indexer, &v1alpha1.WorkQueue{}, bySecret, secretsOf),
		index(ctx, indexer, &v1alpha1.WorkQueue{}, byQueue, queueKeys),
		index(ctx, indexer, &corev1.Pod{}, byDeployment, oneKey(workload.DeploymentOf)),
		index(ctx, indexer, &autoscalingv2.HorizontalPodAutoscaler{}, byDeployment, oneKey(scaledBy)),
		index(ctx, indexer, &appsv1.Deployment{}, byWorkQueue, oneKey(configuredBy)),
		index(ctx, indexer, &appsv1.Deployment{}, byRollout, rolloutKeys),
	)
}

func oneKey[T client.Object](key func(T) string) func(T) []string {
	return func(object T) []string { return []string{key(object)} }
}

// index leaves out the keys that are "".
func index[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, keys func(T) []string) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string {
		return slices.DeleteFunc(keys(object.(T)), func(key string) bool { return key == "" })
	})
}

// find lists from an index. The items are the cache's own, and must not be changed.
// It does not wait for the writes of other passes.
func (r *reconciler) find(ctx context.Context, list client.ObjectList, namespace, index, key string) error {
	return r.client.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{index: key},
		client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
}

func configuredBy(d *appsv1.Deployment) string {
	return d.Annotations[v1alpha1.WorkQueueAnnotation]
}

func scaledBy(hpa *autoscalingv2.HorizontalPodAutoscaler) string {
	if hpa.Spec.ScaleTargetRef.Kind != "Deployment" {
		return ""
	}
	return hpa.Spec.ScaleTargetRef.Name
}

func secretsOf(wq *v1alpha1.WorkQueue) []string {
	names := []string{wq.Spec.Broker.SecretRef.Name}
	if ca := wq.Spec.Broker.CARef; ca != nil {
		names = append(names, ca.Name)
	}
	if workers := wq.Spec.Workers; workers != nil {
		names = append(names, workload.SecretName(workers.TargetRef.Name))
		if workers.SecretRef != nil {
			names = append(names, workers.SecretRef.Name)
		}
	}
	return names
}

// queueKeys have one in common for any two WorkQueues whose queues overlap.
func queueKeys(wq *v1alpha1.WorkQueue) (keys []string) {
	for _, queue := range wq.DeclaredQueues() {
		keys = append(keys, keysOfQueue(queue)...)
	}
	return keys
}

func keysOfQueue(queue string) []string {
	if work, ok := contract.WorkQueueOf(queue); ok {
		return []string{queue, work}
	}
	return []string{queue}
}
