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
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// keepFlowing replaces the pods that take no work, and says why work does not get done where that is no help.
func (r *reconciler) keepFlowing(ctx context.Context, wq *v1alpha1.WorkQueue, fleet fleet, workers pods.State, seen poller.Observation,
	usual health.Durations, monitor *health.Monitor, out *outcome, now time.Time,
) error {
	const kind = v1alpha1.ConditionFlowing
	if fleet.deployment == nil || wq.Spec.Suspend {
		out.unset(kind)
		return nil
	}
	in := health.Input{
		Now:        now,
		Spec:       &wq.Spec,
		State:      workers,
		Counts:     seen.Counts,
		Replicas:   *fleet.deployment.Spec.Replicas,
		CannotGrow: workload.CannotGrow(fleet.deployment, fleet.staying()),
		Usual:      usual,
	}
	flow := monitor.CheckFlow(in)
	if probe := seen.Counts.Probe; probe != nil && probe.Ready > 0 {
		out.again(consumerPeriod)
	}
	switch unpaused := health.Unpaused(workers); {
	case wq.Spec.Workers.Paused && len(unpaused) > 0:
		out.setUnknown(kind, problem.New(v1alpha1.ReasonPending, "The pause is not known to be in force in %s.", unpaused))
	case wq.Spec.Workers.Paused:
		out.set(kind, metav1.ConditionFalse, problem.New(v1alpha1.ReasonPaused,
			"No pod takes a new message. Go on with: kubectl workqueue unpause %s -n %s", wq.Name, wq.Namespace))
	case !flow.Stuck.Exists() && !flow.Confirmed && out.isStuck():
		// A restart of the operator, or a gap in the counts, fixes nothing.
		out.restate(kind)
	case !flow.Stuck.Exists() && seen.Counts.Probe == nil && seen.Unreachable.Exists():
		out.setUnknown(kind, problem.New(v1alpha1.ReasonCountsUnknown, "Whether messages wait is not known."))
	default:
		out.conclude(kind, flow.Stuck, flow.Caveat,
			problem.New(v1alpha1.ReasonFlowing, "No message waits for longer than a job and a pod's start explain."))
	}
	return r.replace(ctx, wq.Namespace, monitor.PodsToReplace(in), out)
}

func (r *reconciler) replace(ctx context.Context, namespace string, replacements []health.Replacement, out *outcome) error {
	for _, replacement := range replacements {
		pod := replacement.Pod
		err := r.client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}},
			client.Preconditions{UID: &pod.UID}, client.DisableReadYourWritesConsistency)
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			continue
		} else if err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Replaced a pod", "pod", pod.Name, "spent", replacement.Exhausted)
		if !replacement.Exhausted {
			out.event(corev1.EventTypeWarning, "Replaced", "Deleted pod %s, which held no message and took none while messages waited.", pod.Name)
		}
	}
	return nil
}
