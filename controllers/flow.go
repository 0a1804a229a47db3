package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// keepFlowing replaces the pods that take no work, and says why work does not get done where that is no help.
func (p *pass) keepFlowing(ctx context.Context, f facts, usual health.Durations, monitor *health.Monitor) (status.Findings, error) {
	d := f.target.deployment
	if d == nil || p.wq.Spec.Suspend {
		return nil, nil
	}
	in := health.Input{
		Now:        p.now,
		Spec:       &p.wq.Spec,
		State:      f.workers,
		Counts:     f.observed.Counts,
		Replicas:   *d.Spec.Replicas,
		CannotGrow: workload.CannotGrow(d, f.target.staying()),
		Usual:      usual,
		FailuresDropped: slices.ContainsFunc(f.queue.declared.All(), func(q v1alpha1.DeclaredQueue) bool {
			return q.InForce.Failures.Dropped()
		}),
	}
	findings := p.flowFindings(f, monitor.CheckFlow(in))
	if probe := in.Counts.Probe; probe != nil && probe.Ready > 0 {
		p.requeueAfter(consumerPeriod)
	}
	return findings, p.replacePods(ctx, monitor.BeginReplacements(in))
}

func (p *pass) flowFindings(f facts, flow health.Flow) status.Findings {
	if p.wq.Spec.Workers.Paused {
		return pauseFindings(p.wq, f.workers)
	}
	if !flow.Stuck.Exists() {
		if !flow.Confirmed && showsStuckWork(p.previous) {
			// A restart of the operator, or a gap in the counts, fixes nothing.
			return flowing.Unchanged()
		}
		if f.observed.Counts.Probe == nil && f.observed.Unreachable.Exists() {
			return flowing.Unknown(problem.New(v1alpha1.ReasonCountsUnknown, "It is not known whether messages are waiting."))
		}
	}
	return slices.Concat(
		flowing.Errors(flow.Stuck),
		flowing.Warnings(flow.Caveat),
		flowing.OK(v1alpha1.ReasonFlowing, "%s", strings.TrimSpace("No message is waiting for longer than expected, given how long jobs run and pods take to start. "+flow.Remark)),
	)
}

func pauseFindings(wq *v1alpha1.WorkQueue, workers pods.State) status.Findings {
	if unpaused := health.Unpaused(workers); len(unpaused) > 0 {
		return flowing.Unknown(problem.New(v1alpha1.ReasonPending, "The pause is not known to be in force in %s.", unpaused))
	}
	return flowing.Report(status.Inactive, problem.New(v1alpha1.ReasonPaused,
		"No pod takes a new message. To continue, run: kubectl workqueue unpause %s -n %s", wq.Name, wq.Namespace))
}

func showsStuckWork(s *v1alpha1.WorkQueueStatus) bool {
	c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionFlowing)
	if c == nil {
		return false
	}
	return c.Status == metav1.ConditionFalse && c.Reason != string(v1alpha1.ReasonPaused)
}

// replacePods goes on past a pod that cannot be deleted.
func (p *pass) replacePods(ctx context.Context, replacements []health.Replacement) error {
	var errs []error
	for _, replacement := range replacements {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.wq.Namespace, Name: replacement.Pod.Name, UID: replacement.Pod.UID}}
		options := []client.DeleteOption{client.Preconditions{UID: &pod.UID}, client.DisableReadYourWritesConsistency}
		if grace := replacement.GracePeriod(); grace > 0 {
			options = append(options, client.GracePeriodSeconds(grace/time.Second))
		}
		err := p.client.Delete(ctx, pod, options...)
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			continue
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		ctrl.LoggerFrom(ctx).Info("Replaced a pod", "pod", pod.Name, "cause", replacement.Cause)
		if !replacement.IsRoutine() {
			p.emit(eventReplaced, pod, "Deleted pod %s, because %s.", pod.Name, replacement.Cause)
		}
	}
	return errors.Join(errs...)
}

// usualDurations says how long jobs and pod starts take, for the health checks. The autoscaler measures
// both. Without one, the job time is the mean of the last minute in which jobs were timed.
func usualDurations(wq *v1alpha1.WorkQueue, last health.Durations, workers pods.State, scaled scaleResult) health.Durations {
	if scaled.Snapshot != nil {
		return health.Durations{Job: scaled.Snapshot.JobTime, PodStart: scaled.Snapshot.PodStart}
	}
	if wq.Spec.Scaling != nil {
		return last
	}
	return health.Durations{Job: cmp.Or(recentJobTime(workers), last.Job)}
}

// recentJobTime is 0 if no job was timed in the last minute.
func recentJobTime(workers pods.State) time.Duration {
	recent := workers.Outcomes.Recent
	if recent.Timed == 0 {
		return 0
	}
	return max(recent.MeanTime().Round(time.Millisecond), time.Millisecond)
}
