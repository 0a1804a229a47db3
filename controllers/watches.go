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
	passTimeout      = 20 * time.Second
	// Scaling goes on through a failing step, so the back-off after an error stays short.
	minErrorBackoff = 50 * time.Millisecond
	maxErrorBackoff = 5 * time.Second

	routinePriority = 0
	// urgentPriority puts a growing backlog ahead of all routine work.
	urgentPriority = 100
)

// watch registers the controller, and what makes it run a pass.
func (r *reconciler) watch(mgr ctrl.Manager) error {
	// The sessions and the report listener add to the controller's queue themselves.
	captureQueue := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		r.queue = queue.(priorityqueue.PriorityQueue[ctrl.Request])
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.WorkQueue{}).
		Watches(&v1alpha1.WorkQueue{}, enqueue(r.rivalsOf), builder.WithPredicates(predicate.Funcs{UpdateFunc: claimChanged})).
		Watches(&appsv1.Deployment{}, enqueueFrom(r, byDeployment, client.Object.GetName)).
		Watches(&corev1.Pod{}, enqueueFrom(r, byDeployment, workload.DeploymentOf)).
		Watches(&autoscalingv2.HorizontalPodAutoscaler{}, enqueueFrom(r, byDeployment, scaledBy)).
		WatchesMetadata(&corev1.Secret{}, enqueueFrom(r, bySecret, client.Object.GetName)).
		WatchesRawSource(captureQueue).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: concurrentPasses,
			ReconciliationTimeout:   passTimeout,
			UsePriorityQueue:        new(true),
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](minErrorBackoff, maxErrorBackoff),
		}).
		Complete(r)
}

// claimChanged reports whether a WorkQueue may now want, or hold, other queues or another Deployment.
func claimChanged(e event.UpdateEvent) bool {
	before := e.ObjectOld.(*v1alpha1.WorkQueue)
	after := e.ObjectNew.(*v1alpha1.WorkQueue)
	return before.Generation != after.Generation || !reflect.DeepEqual(before.Status.Declared, after.Status.Declared)
}

// notify is how a broker session asks for a pass.
func (r *reconciler) notify(key session.Key, urgent bool) {
	var options priorityqueue.AddOpts
	if urgent {
		options.Priority = new(urgentPriority)
	}
	r.queue.AddWithOpts(options, ctrl.Request{NamespacedName: key})
}

// rivalsOf are the WorkQueues that may gain or lose a queue or a Deployment when this one changes.
func (r *reconciler) rivalsOf(ctx context.Context, wq *v1alpha1.WorkQueue) []ctrl.Request {
	rivals := r.requests(ctx, wq.Namespace, byDeployment, targetName(wq))
	for _, key := range queueKeys(wq) {
		rivals = append(rivals, r.requests(ctx, allNamespaces, byQueue, key)...)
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

// enqueueFrom asks for a pass of the WorkQueues in an object's namespace that the index has under the object's key.
func enqueueFrom[T client.Object](r *reconciler, index string, key func(T) string) handler.EventHandler {
	return enqueue(func(ctx context.Context, object T) []ctrl.Request {
		return r.requests(ctx, object.GetNamespace(), index, key(object))
	})
}

func enqueue[T client.Object](concerned func(context.Context, T) []ctrl.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		return concerned(ctx, object.(T))
	})
}
