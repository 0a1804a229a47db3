package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/crew"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// keepFlowing replaces the pods that take no work, and says why work does not get done where that is no help.
func (r *reconciler) keepFlowing(ctx context.Context, wq *v1alpha1.WorkQueue, fleet fleet, pods activity, seen poller.Observation,
	memory *crew.Memory, out *outcome, now time.Time,
) error {
	const kind = v1alpha1.ConditionFlowing
	if fleet.deployment == nil || wq.Spec.Suspend {
		out.unset(kind)
		return nil
	}
	work := crew.Work{
		Spec: &wq.Spec, Counts: seen.Counts, Replicas: *fleet.deployment.Spec.Replicas, CannotGrow: workload.CannotGrow(fleet.deployment, fleet.staying()),
		JobTime: out.status.JobDuration.Or(0), StartTime: out.status.PodStartDuration.Or(0),
	}
	stuck, caveat, sure := memory.Flow(pods.crew, work, now)
	if probe := seen.Counts.Probe; probe != nil && probe.Ready > 0 {
		out.again(consumerPeriod)
	}
	switch unpaused := pods.crew.Unpaused(pods.broker); {
	case wq.Spec.Workers.Paused && len(unpaused) > 0:
		out.setUnknown(kind, problem.New(v1alpha1.ReasonPending, "The pause is not known to be in force in %s.", unpaused))
	case wq.Spec.Workers.Paused:
		out.set(kind, metav1.ConditionFalse, problem.New(v1alpha1.ReasonPaused,
			"No pod takes a new message. Go on with: kubectl workqueue unpause %s -n %s", wq.Name, wq.Namespace))
	case !stuck.Exists() && !sure && out.isStuck():
		// A restart of the operator, or a gap in the counts, mends nothing.
		out.restate(kind)
	case !stuck.Exists() && seen.Counts.Probe == nil && seen.Unreachable.Exists():
		out.setUnknown(kind, problem.New(v1alpha1.ReasonCountsUnknown, "Whether messages wait is not known."))
	default:
		out.conclude(kind, stuck, caveat, problem.New(v1alpha1.ReasonFlowing, "No message waits for longer than a job and a pod's start explain."))
	}
	return r.replace(ctx, wq.Namespace, memory.Replace(pods.crew, work, now), out)
}

func (r *reconciler) replace(ctx context.Context, namespace string, pods []crew.Replacement, out *outcome) error {
	for _, pod := range pods {
		err := r.client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}},
			client.Preconditions{UID: &pod.UID}, client.DisableReadYourWritesConsistency)
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			continue
		} else if err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Replaced a pod", "pod", pod.Name, "spent", pod.Spent)
		if !pod.Spent {
			out.event(corev1.EventTypeWarning, "Replaced", "Deleted pod %s, which held no message and took none while messages waited.", pod.Name)
		}
	}
	return nil
}
