package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/problem"
)

const (
	// deleteLimit is how long a broker may hold up a deletion, and with it a namespace's.
	deleteLimit = 2 * time.Minute
	// leastTry is the broker's chance when the operator was away for all that time.
	leastTry = 15 * time.Second
)

// setFinalizer patches, since an update would take the spec's fields from their manager.
func (r *reconciler) setFinalizer(ctx context.Context, wq *v1alpha1.WorkQueue, wanted bool) error {
	if controllerutil.ContainsFinalizer(wq, v1alpha1.Finalizer) == wanted {
		return nil
	}
	patch := client.MergeFromWithOptions(wq.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if wanted {
		controllerutil.AddFinalizer(wq, v1alpha1.Finalizer)
	} else {
		controllerutil.RemoveFinalizer(wq, v1alpha1.Finalizer)
	}
	return client.IgnoreNotFound(r.client.Patch(ctx, wq, patch))
}

// finalize deletes the queues if the spec says so, and then lets the WorkQueue go.
func (r *reconciler) finalize(ctx context.Context, wq *v1alpha1.WorkQueue, last *state, out *outcome, now time.Time) error {
	if controllerutil.ContainsFinalizer(wq, v1alpha1.Finalizer) && wq.Spec.Queue.DeletionPolicy == v1alpha1.DeletionDelete && out.status.Declared != nil {
		broker, err := r.connect(ctx, wq, &last.logins)
		if err != nil {
			return err
		}
		deleted, trouble, final := deleteQueues(wq, broker, out.status.Declared)
		remaining := max(wq.DeletionTimestamp.Add(deleteLimit).Sub(now), last.writes.since.Add(leastTry).Sub(now))
		switch {
		case deleted:
			out.event(corev1.EventTypeNormal, "Deleted", "Deleted queue %q, with its dead and retry queues.", wq.QueueName())
			if trouble.Exists() {
				out.event(corev1.EventTypeWarning, "QueueLeft", "One of extraQueues was left on the broker. %s", trouble.Message)
			}
		case final || remaining <= 0:
			out.event(corev1.EventTypeWarning, "QueueLeft", "Queue %q was left on the broker at %s. %s", wq.QueueName(), out.status.Declared.Broker, trouble.Message)
		default:
			if out.again(remaining); !trouble.Exists() {
				return nil
			}
			trouble.Message = "The queue cannot be deleted yet, and is left if that lasts two minutes. " + trouble.Message
			out.setProblem(v1alpha1.ConditionQueueDeclared, trouble)
			out.summarize()
			return r.writeStatus(ctx, wq, &last.writes, out, now)
		}
	}
	if err := r.setFinalizer(ctx, wq, false); err != nil {
		return err
	}
	r.forget(keyOf(wq))
	return nil
}

// deleteQueues says whether they are gone, else why not, and whether waiting could change that.
func deleteQueues(wq *v1alpha1.WorkQueue, broker brokerLink, declared *v1alpha1.Declared) (deleted bool, trouble problem.Problem, final bool) {
	desired, leftOut, err := desiredStateOf(wq, broker.claims)
	switch {
	case wq.Spec.Suspend:
		return false, problem.New(v1alpha1.ReasonSuspended, "The WorkQueue was suspended."), true
	case err != nil || broker.queueTaken.Exists():
		return false, cmp.Or(broker.queueTaken, problem.From(err, v1alpha1.ReasonDeclareRefused)), true
	case broker.session == nil:
		return false, broker.noSession, false
	}
	broker.session.Movers.Withdraw(keyOf(wq))
	desired.Delete = true
	result, _ := broker.session.Declarer.Submit(keyOf(wq), declarer.Request{Desired: desired, Client: broker.session.Client, Previous: declared})
	if result.Deleted {
		return true, result.Problem.And(leftOut), true
	}
	lasting := []v1alpha1.Reason{v1alpha1.ReasonQueueConflict, v1alpha1.ReasonQueueInUse, v1alpha1.ReasonSecretInvalid}
	return false, result.Problem, slices.Contains(lasting, result.Problem.Reason)
}
