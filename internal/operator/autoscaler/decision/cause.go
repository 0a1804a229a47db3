package decision

import (
	"fmt"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

// A Cause is why messages wait.
type Cause int

// The causes, and how many there are.
const (
	CausePodStarts Cause = iota
	CauseMaxReplicas
	CauseRateLimit
	CauseSingleActive
	CauseBottleneck
	CausePrefetch
	CausePause
	CausePodsCannotRun
	CauseFailures
	CauseNoJobEnds
	CauseCrashes
	CauseCount
)

// IsFault tells whether something is broken, so that more pods are no remedy.
func (c Cause) IsFault() bool {
	return c == CausePodsCannotRun || c == CauseFailures || c == CauseNoJobEnds
}

// waitCause is why a message would be waiting at the broker now.
func waitCause(p *config.Policy, s *metrics.Snapshot, limit limit) Cause {
	c, replicas := &s.Capacity, s.Deployment.Replicas
	podsAreComing := replicas == 0 || replicas > c.TakingPods+c.NotConsumingPods
	jobsEnd := s.Now.Sub(s.History.JobEndedAt) < config.QuietJobTimes*max(s.JobTime, config.CounterPeriod)
	switch {
	case !p.Paused && s.Pods.Live().Majority(awaitsWorker) != nil:
		return CauseCrashes
	case limit.stopsGrowth():
		return limit.cause
	case s.Deployment.CannotGrow != "" || c.NotConsumingPods > 0:
		return CausePodsCannotRun
	case s.Bottleneck.Confirmed():
		return CauseBottleneck
	case limit.cause == CauseBottleneck:
		return CauseMaxReplicas // a trial that has confirmed nothing yet changes no advice
	case podsAreComing && c.TakingPods <= c.StartingPods:
		return CausePodStarts
	case limit.explainsBacklog() && replicas >= limit.ceiling.pods:
		return limit.cause
	case replicas < p.Max:
		return CausePodStarts
	case !jobsEnd:
		return CauseNoJobEnds
	}
	return CauseMaxReplicas
}

// awaitsWorker tells whether the pod's worker has ended although it was meant to go on, and is not back yet.
func awaitsWorker(pod *pods.Pod) bool {
	return !pod.Exited && (pod.WorkerIsDown() || pod.WorkerHasCrashed())
}

// TargetMissed says that a queue's wait, which must be known, is beyond its target, and what would help.
func TargetMissed(p *config.Policy, s *metrics.Snapshot, queue *metrics.Queue, cause Cause) problem.Problem {
	where := ""
	if len(s.Queues) > 1 {
		where = " of " + formatQueue(queue)
	}
	return problem.New(v1alpha1.ReasonTargetMissed, "The 95th percentile of the wait%s is %s, and the target is %s, because %s",
		where, formatDuration(*queue.WaitP95), formatDuration(queue.Target), explain(p, s, cause))
}

// explain ends a sentence, and adds one with the field that would help.
func explain(p *config.Policy, s *metrics.Snapshot, cause Cause) string {
	// Such a job keeps its slot for the whole timeout and gets nothing done, however many pods there are.
	if s.Deployment.AckTimeouts && (cause == CauseMaxReplicas || cause == CauseNoJobEnds) {
		return "jobs outlast the ack timeout. Set spec.queue.ackTimeout above your longest job."
	}
	switch cause {
	case CauseMaxReplicas:
		return fmt.Sprintf("the pods are at their limit of %d. Raise spec.scaling.maxReplicas.", p.Max)
	case CauseRateLimit:
		return "of the rate limit. Raise spec.workers.rateLimit, or spec.scaling.targetWait."
	case CauseSingleActive:
		return "the queue has a single active consumer, so one pod does all its work. " +
			"Raise spec.workers.concurrency, if the order of jobs allows."
	case CauseBottleneck:
		// This outlasts the bottleneck by some minutes, so the advice is left to DependencySaturated.
		return "messages waited while something that the jobs share was saturated."
	case CausePrefetch:
		return "messages wait inside pods, where no new pod can take them. Lower spec.workers.prefetch."
	case CausePodsCannotRun:
		why := s.Deployment.CannotGrow
		if why == "" {
			why = "some did not start, or took no work"
		}
		return "pods cannot run (" + why + "). Look at the conditions WorkersConfigured and Flowing."
	case CauseFailures:
		return "most jobs fail, and so no pod is added. Look at the workers' logs."
	case CauseCrashes:
		return "workers crashed or exited, and messages waited for their restart. " +
			"Look at kubectl logs --previous, and in the dead-letter queue for a poison message."
	case CauseNoJobEnds:
		return "no job has ended lately. Look at the condition Flowing, and at the workers' logs."
	}
	return explainPodStarts(p, s)
}

func explainPodStarts(p *config.Policy, s *metrics.Snapshot) string {
	starts := "messages wait for pods to start."
	if s.PodStart > 0 {
		starts = fmt.Sprintf("pods take about %s to start.", formatDuration(max(s.PodStart.Round(time.Second), time.Second)))
	}
	if p.Lookback > 0 {
		return starts + " Such arrivals were not foreseen. A regular batch is learned by its third time. For others, raise spec.scaling.minReplicas, or add to spec.scaling.schedules."
	}
	return starts + " Set spec.scaling.anticipate: {} to have pods ready, or raise spec.scaling.minReplicas."
}
