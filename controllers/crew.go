package controllers

import (
	"net/netip"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/crew"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/scaling"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// consumerPeriod is about how often the broker's view of its consumers changes.
const consumerPeriod = 5 * time.Second

// activity is what the pods are doing, by their own reports and the broker's view.
type activity struct {
	crew   crew.Crew
	broker crew.BrokerView
	// ackTimeouts is true if a job has lately outlasted the broker's ack timeout.
	ackTimeouts bool
}

// watchPods joins the reports and the broker's consumers to the pods, and lists them in the status.
func (r *reconciler) watchPods(wq *v1alpha1.WorkQueue, fleet fleet, seen poller.Observation, memory *crew.Memory, out *outcome, now time.Time) activity {
	var sources []reports.Source
	clients := make([]consumers.Pod, len(fleet.pods))
	for i, pod := range fleet.pods {
		if clients[i] = pod.Pod; pod.Sidecar.Steered() && len(pod.IPs) > 0 {
			ip, _ := netip.ParseAddr(pod.IPs[0]) // the API server has checked it
			sources = append(sources, reports.Source{Name: pod.Name, IP: ip})
		}
	}
	heard := r.reports.Follow(keyOf(wq), sources)

	s := out.status
	s.Replicas, s.BusyReplicas, s.DrainingReplicas, s.Pods, s.FailurePercent = nil, nil, nil, nil, nil
	promisesAcks := wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveAckMode() == v1alpha1.AckManual
	s.NoAckWorker = s.NoAckWorker && promisesAcks
	if fleet.deployment == nil {
		return activity{}
	}
	pods := activity{broker: crew.BrokerView{Known: seen.ChannelsKnown, Gated: crew.Gated(&wq.Spec) != "", WasNoAck: s.NoAckWorker}}
	if seen.ChannelsKnown && len(clients) > 0 {
		pods.broker.Mapping = consumers.Map(seen.Channels, seen.Consumed, wq.Namespace, clients)
	}
	pods.crew = memory.Observe(fleet.pods, heard, pods.broker, now)
	refusals := r.reports.Refusals(keyOf(wq))
	for i, pod := range pods.crew {
		pods.crew[i].ReportRefusal = refusals[pod.Name]
	}
	pods.ackTimeouts = memory.AckTimeouts(&wq.Spec, now).Exists()
	s.NoAckWorker = promisesAcks && pods.crew.NoAckWorker(pods.broker)

	recent := memory.Recent()
	s.Replicas, s.BusyReplicas, s.DrainingReplicas, s.FailurePercent = new(int32(0)), new(int32(0)), new(int32(0)), recent.FailurePercent()
	if wq.Spec.Scaling == nil && recent.Timed > 0 { // otherwise the decision learns it
		s.JobDuration = v1alpha1.Duration((recent.Time / time.Duration(recent.Timed)).Round(time.Millisecond).String())
	}
	for _, pod := range pods.crew {
		status := pod.Status(s.MessagesUnacked)
		if pod.Terminating {
			*s.DrainingReplicas++
		} else {
			*s.Replicas++
		}
		if status.State == v1alpha1.PodUnknown {
			s.BusyReplicas = nil
		} else if status.State == v1alpha1.PodBusy && s.BusyReplicas != nil {
			*s.BusyReplicas++
		}
		if len(s.Pods) < v1alpha1.MaxPodStatuses {
			s.Pods = append(s.Pods, status)
		}
	}
	if fleet.hasPods() || s.FailurePercent != nil {
		out.again(consumerPeriod)
	}
	return pods
}

// forScaling is the fleet as the decision takes it.
func (a activity) forScaling(fleet fleet) scaling.Fleet {
	d := fleet.deployment
	if d == nil {
		return scaling.Fleet{}
	}
	return scaling.Fleet{
		Replicas: *d.Spec.Replicas, Pods: a.crew.ForScaling(), AckTimeouts: a.ackTimeouts,
		RollingOut: workload.RollingOut(d), Mixed: workload.Mixed(fleet.pods), CannotGrow: workload.CannotGrow(d, fleet.staying()),
	}
}

// checkConsumers compares the consumers of the pods that are to stay with the spec.
func checkConsumers(wq *v1alpha1.WorkQueue, queue declaredQueue, fleet fleet, pods activity, seen poller.Observation, out *outcome, now time.Time) {
	const kind = v1alpha1.ConditionConsumersConform
	if fleet.deployment == nil {
		out.unset(kind)
		return
	}
	workers, staying := wq.Spec.Workers, pods.crew.Among(fleet.staying())
	heard := len(staying) > 0 && workload.Enforces(workers) && staying.AllReported()
	arguments := map[string][]string{}
	for _, q := range queue.queues {
		arguments[q.Name] = q.Arguments
	}
	switch found := staying.Conformity(workers, pods.broker, arguments, now); {
	case seen.ChannelsHidden.Exists() && !heard:
		out.setUnknown(kind, seen.ChannelsHidden)
	case len(staying) > 0 && !seen.ChannelsKnown && !heard:
		out.setPending(kind, "The broker's consumers have not been read yet.")
	case found.Reason == v1alpha1.ReasonConsumersUnknown:
		out.setUnknown(kind, found)
	default:
		out.conclude(kind, found, problem.Problem{}, problem.New(v1alpha1.ReasonConform, "No pod differs from prefetch %d and ack mode %s.",
			workers.EffectivePrefetch(), workers.EffectiveAckMode()))
	}
}
