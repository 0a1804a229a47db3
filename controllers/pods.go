package controllers

import (
	"net/netip"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// consumerPeriod is about how often the broker's view of its consumers changes.
const consumerPeriod = 5 * time.Second

// trackPods joins the reports and the broker's consumers to the fleet's pods, and lists them in the status.
func (r *reconciler) trackPods(wq *v1alpha1.WorkQueue, fleet fleet, seen poller.Observation, tracker *pods.Tracker,
	out *outcome, now time.Time,
) pods.State {
	fresh := r.reports.Follow(keyOf(wq), reportSources(fleet.pods))

	status := out.status
	clearPodStatus(status)
	promisesAcks := wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveAckMode() == v1alpha1.AckManual
	status.NoAckWorker = status.NoAckWorker && promisesAcks
	if fleet.deployment == nil {
		return pods.State{}
	}

	sources := pods.Sources{
		Pods:     fleet.pods,
		Reports:  fresh,
		Refusals: r.reports.Refusals(keyOf(wq)),
		Broker:   pods.BrokerView{Known: seen.ChannelsKnown},
		Gated:    health.GatedFields(&wq.Spec) != "",
		WasNoAck: status.NoAckWorker,
	}
	if seen.ChannelsKnown && len(fleet.pods) > 0 {
		sources.Broker = pods.MatchChannels(seen.Channels, seen.Consumed, wq.Namespace, fleet.pods)
	}
	workers := tracker.Observe(sources, now)

	status.NoAckWorker = workers.NoAckWorker && promisesAcks
	status.FailurePercent = workers.Outcomes.Recent.FailurePercent()
	listPods(status, workers.Pods)
	if fleet.hasPods() || status.FailurePercent != nil {
		out.again(consumerPeriod)
	}
	return workers
}

func reportSources(list pods.List) []reports.Source {
	var sources []reports.Source
	for _, pod := range list {
		if pod.HasSidecar() && len(pod.IPs) > 0 {
			ip, _ := netip.ParseAddr(pod.IPs[0]) // the API server has checked it
			sources = append(sources, reports.Source{Name: pod.Name, IP: ip})
		}
	}
	return sources
}

func clearPodStatus(status *v1alpha1.WorkQueueStatus) {
	status.Replicas = nil
	status.BusyReplicas = nil
	status.DrainingReplicas = nil
	status.Pods = nil
	status.FailurePercent = nil
}

func listPods(status *v1alpha1.WorkQueueStatus, list pods.List) {
	byState := map[v1alpha1.PodState]int32{}
	for _, pod := range list {
		podStatus := pod.Status(status.MessagesUnacked)
		byState[podStatus.State]++
		if len(status.Pods) < v1alpha1.MaxPodStatuses {
			status.Pods = append(status.Pods, podStatus)
		}
	}
	status.DrainingReplicas = new(byState[v1alpha1.PodDraining])
	status.Replicas = new(int32(len(list)) - byState[v1alpha1.PodDraining])
	if byState[v1alpha1.PodUnknown] == 0 {
		status.BusyReplicas = new(byState[v1alpha1.PodBusy])
	}
}

// learnDurations keeps how long jobs and pod starts take, for the health checks. The autoscaler measures
// both. Without one, the job time is the mean of the last minute in which jobs were timed.
func learnDurations(wq *v1alpha1.WorkQueue, workers pods.State, scaled autoscaler.Result, usual *health.Durations, out *outcome) {
	if scaled.Snapshot != nil {
		*usual = health.Durations{Job: scaled.Snapshot.JobTime, PodStart: scaled.Snapshot.PodStart}
	}
	if wq.Spec.Scaling != nil {
		return
	}
	usual.PodStart = 0
	if recent := workers.Outcomes.Recent; recent.Timed > 0 {
		usual.Job = (recent.Time / time.Duration(recent.Timed)).Round(time.Millisecond)
		out.status.JobDuration = v1alpha1.Duration(usual.Job.String())
	}
}

// checkConsumers compares the consumers of the pods that are to stay with the spec.
func checkConsumers(wq *v1alpha1.WorkQueue, queue declaredQueue, fleet fleet, broker pods.BrokerView, seen poller.Observation,
	out *outcome, now time.Time,
) {
	const kind = v1alpha1.ConditionConsumersConform
	if fleet.deployment == nil {
		out.unset(kind)
		return
	}
	workers, staying := wq.Spec.Workers, fleet.staying()
	allReported := len(staying) > 0 && !staying.Any(func(p *pods.Pod) bool { return !p.Reported })
	needsBroker := !allReported || !workload.Enforces(workers)
	arguments := map[string][]string{}
	for _, q := range queue.queues {
		arguments[q.Name] = q.Arguments
	}
	found := health.CheckConsumers(staying, broker, &wq.Spec, now).And(health.CheckQueueArguments(staying, arguments))
	switch {
	case needsBroker && seen.ChannelsHidden.Exists():
		out.setUnknown(kind, seen.ChannelsHidden)
	case needsBroker && len(staying) > 0 && !seen.ChannelsKnown:
		out.setPending(kind, "The broker's consumers have not been read yet.")
	case found.Reason == v1alpha1.ReasonConsumersUnknown:
		out.setUnknown(kind, found)
	default:
		out.conclude(kind, found, problem.Problem{}, problem.New(v1alpha1.ReasonConform, "No pod differs from prefetch %d and ack mode %s.",
			workers.EffectivePrefetch(), workers.EffectiveAckMode()))
	}
}
