package controllers

import (
	"net/netip"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/workload"
)

// consumerPeriod is about how often the broker's view of its consumers changes.
const consumerPeriod = 5 * time.Second

// trackPods joins the sidecars' reports and the broker's consumers to the target's pods.
func (p *pass) trackPods(t target, observed poller.Observation, stored *contract.Settings, tracker *pods.Tracker) pods.State {
	latestReports := p.reports.Follow(p.key, reportSources(t.pods))
	wasNoAck := p.previous.NoAckWorker && promisesAcks(p.wq)
	if t.deployment == nil {
		return pods.State{NoAckWorker: wasNoAck}
	}

	sources := pods.Sources{
		Pods:           t.pods,
		Reports:        latestReports,
		ReportErrors:   p.reports.Errors(p.key),
		Broker:         pods.BrokerView{Known: observed.ChannelsKnown},
		Gated:          health.GatedFields(&p.wq.Spec) != "",
		HasHandler:     p.wq.Spec.Workers.Handler != nil,
		WasNoAck:       wasNoAck,
		StoredSettings: stored,
	}
	if observed.ChannelsKnown && len(t.pods) > 0 {
		sources.Broker = pods.MatchChannels(observed.Channels, observed.Consumed, p.wq.Namespace, t.pods)
	}
	workers := tracker.Observe(sources, p.now)

	// The failure rate has to fall again even after the last pod has gone.
	if t.hasPods() || workers.Outcomes.Recent.FailurePercent() != nil {
		p.requeueAfter(consumerPeriod)
	}
	return workers
}

func reportSources(list pods.List) []reports.Source {
	var sources []reports.Source
	for _, pod := range list {
		if !pod.HasSidecar() {
			continue
		}
		source := reports.Source{Name: pod.Name}
		if len(pod.IPs) > 0 {
			source.IP, _ = netip.ParseAddr(pod.IPs[0]) // The API server has checked the address.
		}
		sources = append(sources, source)
	}
	return sources
}

// promisesAcks reports whether the spec says that each message is acked after its job.
func promisesAcks(wq *v1alpha1.WorkQueue) bool {
	return wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveAckMode() == v1alpha1.AckManual
}

// breaksAckPromise reports whether the worker consumes with no-ack although the spec says that it acks.
func breaksAckPromise(wq *v1alpha1.WorkQueue, workers pods.State) bool {
	return workers.NoAckWorker && promisesAcks(wq)
}

// recordPods puts the pods and their sums into a status.
func recordPods(s *v1alpha1.WorkQueueStatus, wq *v1alpha1.WorkQueue, f facts) {
	s.NoAckWorker = breaksAckPromise(wq, f.workers)
	s.FailurePercent = f.workers.Outcomes.Recent.FailurePercent()
	s.Replicas = nil
	s.BusyReplicas = nil
	s.DrainingReplicas = nil
	s.Pods = nil
	if f.target.deployment == nil {
		return
	}

	byState := map[v1alpha1.PodState]int32{}
	for _, pod := range f.workers.Pods {
		podStatus := pod.Status(f.counts.unacked)
		byState[podStatus.State]++
		if len(s.Pods) < v1alpha1.MaxPodStatuses {
			s.Pods = append(s.Pods, podStatus)
		}
	}
	draining := byState[v1alpha1.PodDraining]
	s.DrainingReplicas = new(draining)
	s.Replicas = new(int32(len(f.workers.Pods)) - draining)
	if byState[v1alpha1.PodUnknown] == 0 {
		s.BusyReplicas = new(byState[v1alpha1.PodBusy])
	}
}

// consumerFindings compares the consumers of the pods that are to stay with the spec.
func consumerFindings(wq *v1alpha1.WorkQueue, f facts, now time.Time) status.Findings {
	if f.target.deployment == nil {
		return nil
	}
	if f.observed.Unreachable.Exists() && f.observed.Counts.Probe == nil {
		// No pod can be expected to consume from a broker that is away.
		return consumersConform.Unknown(f.observed.Unreachable)
	}
	workers := wq.Spec.Workers
	staying := f.target.staying()
	allReported := len(staying) > 0 && !staying.Any(func(p *pods.Pod) bool { return !p.JudgedFromReport })
	if !allReported || !workload.Enforces(workers) {
		// Only the broker can say how they consume.
		if f.observed.ChannelsHidden.Exists() {
			return consumersConform.Unknown(f.observed.ChannelsHidden)
		}
		if len(staying) > 0 && !f.observed.ChannelsKnown {
			return consumersConform.Pending("The broker's consumers have not been read yet.")
		}
	}

	arguments := map[string][]string{}
	for _, queue := range f.queue.queues {
		arguments[queue.Name] = queue.Arguments
	}
	found := health.CheckConsumers(staying, f.workers.Broker, &wq.Spec, now).And(health.CheckQueueArguments(staying, arguments))
	if found.Reason == v1alpha1.ReasonConsumersUnknown {
		return consumersConform.Unknown(found)
	}
	return slices.Concat(
		consumersConform.Errors(found),
		consumersConform.OK(v1alpha1.ReasonConform,
			"No pod differs from prefetch %d and ack mode %s.", workers.EffectivePrefetch(), workers.EffectiveAckMode()),
	)
}
