package decision

import (
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
)

// holds are floors that keep the pods which cannot be removed safely yet.
func holds(p *config.Policy, s *metrics.Snapshot, limit limit) []step {
	replicas := s.Deployment.Replicas
	if s.Counts.Listing == nil {
		return []step{{pods: replicas, why: "nothing is removed while a count is unknown"}}
	}
	// A rollout runs more pods than the replicas. A floor that counted them would raise the replicas,
	// and with them the number of pods, again and again.
	busy := min(s.Capacity.BusyPods-busyPodsThatMayDrain(p, s, limit), replicas)
	floors := []step{{pods: busy, why: whyBusyPodsStay(&s.Capacity)}}
	if withholding := onlyWithholding(s.Pods); len(withholding) > 0 {
		why := "pods that hold " + describeWithheld(withholding) + " stay"
		floors = append(floors, step{pods: min(busy+int32(len(withholding)), replicas), why: why})
	}
	if withinScaleDownDelay(p, s) && !p.Paused {
		floors = append(floors, step{pods: min(replicas, 1), why: "there was work within " + formatDuration(p.ScaleDownDelay)})
	}
	if fewest := s.Deployment.KeepsOldPodsAt; fewest > 0 {
		floors = append(floors, step{pods: min(fewest, replicas), why: "an old pod must stay while the rollout is held"})
	}
	if why := whyKeepAll(p, s, limit); why != "" {
		floors = append(floors, step{pods: replicas, why: why})
	}
	return floors
}

func whyBusyPodsStay(c *metrics.Capacity) string {
	switch {
	case c.Unacked+c.Running > 0:
		return "pods that hold work stay"
	case c.Stranded > 0:
		return "pods that may still run a job stay"
	}
	// The queue's count is newer than the broker's view of the pods, and has no work in it.
	return "waiting for the broker to show that the pods are idle"
}

// whyKeepAll is the first reason why no pod may be removed yet, or "".
func whyKeepAll(p *config.Policy, s *metrics.Snapshot, limit limit) string {
	sinceLastJob := s.Now.Sub(lastPossibleJobStart(p, s))
	wrongPod := whyWrongPodMayGo(s)
	switch {
	case s.Now.Sub(s.History.ScalingSince) < p.ScaleDownDelay:
		return "nothing is removed in the first " + formatDuration(p.ScaleDownDelay)
	case s.Deployment.RollingOut:
		return "nothing is removed during a rollout"
	case s.Capacity.HasHiddenJobs && !p.AutoAck && sinceLastJob < p.DrainTimeout:
		// The worker takes messages with no-ack, although the spec promises to lose none.
		return "a worker does not ack, so its pods stay for " + formatDuration(p.DrainTimeout) + " after the last delivery"
	case hiddenJobsAreAtRisk(p, s) && sinceLastJob < p.ScaleDownDelay+s.JobTime:
		return "auto-acked jobs may be running"
	case wrongPod != "":
		return wrongPod
	case urgentMessages(s, limit) > 0:
		return "nothing is removed while messages wait"
	case busyPodsAreUnknown(s, limit):
		return "the broker has yet to show which pods are busy"
	case s.Capacity.HolderIsUnknown:
		return "the broker cannot say which pods hold the unacked messages"
	case unackedCountIsOld(p, s, limit):
		return "waiting for a newer unacked count"
	case ackModeIsUnknown(p, s) && sinceLastJob < 2*config.BrokerViewAge:
		// This ends by time, since some brokers never show their consumers to the operator.
		return "the broker has yet to show whether the worker acks"
	}
	return ""
}

// lastPossibleJobStart is the last time at which a job may have begun, which includes all before the operator looked.
func lastPossibleJobStart(p *config.Policy, s *metrics.Snapshot) time.Time {
	h := &s.History
	if p.Paused {
		return later(h.ScalingSince, later(h.DeliverableAt, h.JobBeganAt))
	}
	return later(h.ScalingSince, h.ActiveAt)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// hiddenJobsAreAtRisk is true if auto-acked jobs may be running, and either their number cannot be
// estimated or some pod does not drain. The broker's counter can tell how many run, but not where.
func hiddenJobsAreAtRisk(p *config.Policy, s *metrics.Snapshot) bool {
	canBeEstimated := p.MessagesPerPod == 0 && s.JobTime > 0 && s.Counts.Finished != nil
	safe := canBeEstimated && s.Capacity.AllProtected
	return s.Capacity.HasHiddenJobs && !safe
}

// whyWrongPodMayGo says why the ReplicaSet might remove a busy pod that does not drain, whichever is marked.
func whyWrongPodMayGo(s *metrics.Snapshot) string {
	exposed := s.Pods.Where(func(p *pods.Pod) bool { return !p.Terminating && !p.DrainsSafely && metrics.IsBusy(p) })
	switch {
	case s.Deployment.MixedTemplates && exposed.Any((*pods.Pod).Ready):
		return "idle pods cannot be chosen across two pod templates"
	case exposed.Any(func(p *pods.Pod) bool { return !p.Ready() }):
		return "a busy pod is not ready, and would be the first to go"
	case s.Pods.Any(isUnreadyButMustStay):
		return "a pod that must stay is not ready, and would be the first to go"
	case s.Capacity.UnreadyPodMayBeBusy:
		return "a pod that is not ready may be busy, and would be the first to go"
	}
	return ""
}

// isUnreadyButMustStay finds a pod whose worker has crashed on a suspect, or has lost its connection during a job.
func isUnreadyButMustStay(pod *pods.Pod) bool {
	return !pod.Terminating && !pod.Ready() && pod.Suspects+pod.LostJobs > 0
}

// busyPodsAreUnknown tells whether the broker's view could show a busy pod that does not drain as idle.
func busyPodsAreUnknown(s *metrics.Snapshot, limit limit) bool {
	c := &s.Capacity
	if c.AllProtected || c.SilentPods == 0 {
		return false
	}
	// The view never catches up with jobs that are shorter than its period, so they are not waited for.
	jobsAreShort := s.JobTime > 0 && s.JobTime < config.CounterPeriod
	if c.BrokerViewIsBehind && !jobsAreShort {
		return true
	}
	// It may be from before the last jobs were handed out, and add up by chance.
	latelySaturated := isSaturated(s, limit) || s.Now.Sub(s.History.SaturatedAt) < config.BrokerViewAge
	return c.Unacked > 0 && latelySaturated
}

// unackedCountIsOld tells whether messages may have left the queue, and be running, since it was taken.
func unackedCountIsOld(p *config.Policy, s *metrics.Snapshot, limit limit) bool {
	probe, listing, c := s.Counts.Probe, s.Counts.Listing, &s.Capacity
	switch {
	case s.Now.Sub(listing.At) > config.FreshListing:
		return true
	case p.Paused:
		return c.SilentPods > 0 && listing.AsOf.Before(s.History.DeliverableAt)
	case limit.explainsBacklog() && c.Waiting > 0:
		return false // there will never be a count from after the backlog
	case s.Forecast.Active && c.SilentPods == 0 && probe.Consumers > 0:
		return false // the reports show every job, and the warm pods take what comes next
	}
	return listing.Ready > 0 || listing.AsOf.Before(probe.BacklogAt)
}

// ackModeIsUnknown is true in the seconds when a no-ack worker may have emptied the queue, but is not
// yet in the broker's view.
func ackModeIsUnknown(p *config.Policy, s *metrics.Snapshot) bool {
	if s.Capacity.AllProtected || p.AutoAck || s.Counts.Probe.Consumers == 0 {
		return false
	}
	return !s.Pods.Any(func(pod *pods.Pod) bool { return pod.TakesWork && !pod.Terminating })
}

// busyPodsThatMayDrain counts the busy pods that can go all the same. The broker spreads jobs over all
// pods, so where each has several slots, none would ever be idle. Nor would any behind a bottleneck.
func busyPodsThatMayDrain(p *config.Policy, s *metrics.Snapshot, limit limit) int32 {
	c := &s.Capacity
	spreadOverAll := c.SlotsPerPod > 1 && c.SilentPods == 0 && !p.Paused
	if !spreadOverAll && limit.cause != CauseBottleneck {
		return 0
	}
	jobsEndInTime := s.JobTime > 0 && s.JobTime <= shortestDrain(p, s.Pods)/config.DrainMargin
	if !c.AllProtected || !jobsEndInTime {
		return 0
	}
	return int32(len(s.Pods.Live().Where(func(pod *pods.Pod) bool { return pod.Held > 0 && !cannotDrain(pod) })))
}

// shortestDrain is how long every pod really gets to drain, which a cluster can make less than the drainTimeout.
func shortestDrain(p *config.Policy, list pods.List) time.Duration {
	shortest := p.DrainTimeout
	for _, pod := range list {
		if !pod.Terminating && pod.GracePeriod > 0 {
			shortest = min(shortest, pod.GracePeriod)
		}
	}
	return shortest
}

// cannotDrain tells whether the pod holds messages that it will not settle soon, or may run jobs whose end nothing shows.
func cannotDrain(pod *pods.Pod) bool { return pod.Deferred > 0 || pod.LostJobs > 0 || withholds(pod) }

func withholds(pod *pods.Pod) bool { return pod.HeldRejects > 0 || pod.Suspects > 0 }

// onlyWithholding returns the pods that have no job, but must stay for the messages that their sidecars
// withhold. Those would return to the queue and start another pod. A reject would come nearer to its
// delivery limit each time, and a suspect would have to be found out all over again.
func onlyWithholding(list pods.List) pods.List {
	return list.Where(func(p *pods.Pod) bool { return withholds(p) && !metrics.IsBusy(p) && !p.Terminating })
}

func describeWithheld(withholding pods.List) string {
	if withholding.Any(func(p *pods.Pod) bool { return p.HeldRejects > 0 }) {
		return "rejected messages"
	}
	return "suspected poison messages"
}

// takesNoFurtherJob tells whether the pod has stopped consuming, or has taken its jobsPerPod.
func takesNoFurtherJob(pod *pods.Pod) bool { return !pod.TakesWork || pod.Exhausted() }
