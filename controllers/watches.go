package controllers

import (
	"context"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/workload"
)

const (
	// Passes mostly wait for the API server.
	concurrentPasses = 8
	passLimit        = 20 * time.Second
	// wakePriority puts a growing backlog ahead of all routine work.
	wakePriority = 100
)

func (r *reconciler) watch(mgr ctrl.Manager) error {
	claimChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*v1alpha1.WorkQueue), e.ObjectNew.(*v1alpha1.WorkQueue)
		return before.Generation != after.Generation || !reflect.DeepEqual(before.Status.Declared, after.Status.Declared)
	}}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.WorkQueue{}).
		Watches(&v1alpha1.WorkQueue{}, enqueue(r.rivalsOf), builder.WithPredicates(claimChanged)).
		Watches(&appsv1.Deployment{}, enqueue(func(ctx context.Context, d *appsv1.Deployment) []ctrl.Request {
			return r.requests(ctx, d.Namespace, byDeployment, d.Name)
		})).
		Watches(&corev1.Pod{}, enqueue(func(ctx context.Context, pod *corev1.Pod) []ctrl.Request {
			return r.requests(ctx, pod.Namespace, byDeployment, workload.DeploymentOf(pod))
		})).
		Watches(&autoscalingv2.HorizontalPodAutoscaler{}, enqueue(func(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) []ctrl.Request {
			return r.requests(ctx, hpa.Namespace, byDeployment, scaledBy(hpa))
		})).
		WatchesMetadata(&corev1.Secret{}, enqueue(func(ctx context.Context, secret client.Object) []ctrl.Request {
			return r.requests(ctx, secret.GetNamespace(), bySecret, secret.GetName())
		})).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			r.queue = queue.(priorityqueue.PriorityQueue[ctrl.Request])
			return nil
		})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: concurrentPasses, ReconciliationTimeout: passLimit, UsePriorityQueue: new(true),
			// Scaling goes on through a failing step, so the back-off stays short.
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 5*time.Second),
		}).
		Complete(r)
}

// notify is how a broker session asks for a pass.
func (r *reconciler) notify(key session.Key, urgent bool) {
	var options priorityqueue.AddOpts
	if urgent {
		options.Priority = new(wakePriority)
	}
	r.queue.AddWithOpts(options, ctrl.Request{NamespacedName: key})
}

// rivalsOf are the WorkQueues that may gain or lose a queue or a Deployment when this one changes.
func (r *reconciler) rivalsOf(ctx context.Context, wq *v1alpha1.WorkQueue) []ctrl.Request {
	rivals := r.requests(ctx, wq.Namespace, byDeployment, targetOf(wq))
	for _, key := range queueKeys(wq) {
		rivals = append(rivals, r.requests(ctx, "", byQueue, key)...)
	}
	return rivals
}

func (r *reconciler) requests(ctx context.Context, namespace, index, key string) []ctrl.Request {
	var list v1alpha1.WorkQueueList
	if err := r.find(ctx, &list, namespace, index, key); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot find the WorkQueues that a change concerns")
	}
	requests := make([]ctrl.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

func enqueue[T client.Object](concerned func(context.Context, T) []ctrl.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		return concerned(ctx, object.(T))
	})
}
