package controllers

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

// observe takes the session's latest counts.
func observe(wq *v1alpha1.WorkQueue, broker brokerLink, fleet fleet, countedAt *time.Time, out *outcome, now time.Time) (seen poller.Observation) {
	if broker.session == nil {
		seen = poller.Observation{Unreachable: broker.noSession, ChannelsHidden: broker.noSession}
	} else {
		interest := poller.Interest{
			Namespace: wq.Namespace, Consumed: wq.QueueReferences(), Urgent: wq.Spec.Scaling != nil && fleet.deployment != nil, HasPods: fleet.hasPods(),
		}
		for _, queue := range out.status.Declared.All() {
			interest.Auxiliary = append(interest.Auxiliary, queue.Helpers...)
		}
		broker.session.Poller.Watch(keyOf(wq), interest)
		seen = broker.session.Poller.Observe(keyOf(wq))
	}
	if out.status.MessagesUnacked != nil {
		*countedAt = now // had they been lost sooner, there would have been a reconcile
	}
	reportBroker(broker, seen, out)
	reportCounts(wq, seen, out)
	return seen
}

func reportBroker(broker brokerLink, seen poller.Observation, out *outcome) {
	switch {
	case seen.Unreachable.Exists():
		out.setProblem(v1alpha1.ConditionBrokerReachable, seen.Unreachable)
	case !seen.Reached:
		out.setPending(v1alpha1.ConditionBrokerReachable, "The broker has not answered yet.")
	case seen.Alarm:
		out.setCaveat(v1alpha1.ConditionBrokerReachable, problem.New(v1alpha1.ReasonBrokerAlarm,
			"The broker has a memory or disk alarm, which blocks publishers, retries and redrives. Workers and scaling go on. Free the resource."))
	default:
		out.setTrue(v1alpha1.ConditionBrokerReachable, v1alpha1.ReasonConnected, "Connected to %s.", broker.session.Endpoint)
	}
}

func reportCounts(wq *v1alpha1.WorkQueue, seen poller.Observation, out *outcome) {
	s := out.status
	s.MessagesReady, s.MessagesUnacked = messagesOf(seen.Counts.Probe, seen.Counts.Listing)
	s.MessagesRetrying, s.MessagesDead = failuresOf(seen, s.Declared.All()...)
	if s.Consumers = nil; s.MessagesReady != nil {
		s.Consumers = &seen.Counts.Probe.Consumers
	}
	if seen.Counts.Listing == nil && !seen.Unreachable.Exists() {
		out.settling = true
	}

	references, before := wq.QueueReferences(), s.Queues
	if s.Queues = nil; len(references) == 1 {
		return
	}
	for i, reference := range references {
		q := v1alpha1.QueueStatus{Name: reference.Name, Pattern: reference.Pattern}
		if at := slices.IndexFunc(before, func(old v1alpha1.QueueStatus) bool { return old.Name == q.Name && old.Pattern == q.Pattern }); at >= 0 {
			q.JobDuration = before[at].JobDuration // scaling learns it
		}
		if i < len(seen.Counts.Queues) {
			q.MessagesReady, q.MessagesUnacked = messagesOf(seen.Counts.Queues[i].Probe, seen.Counts.Queues[i].Listing)
		}
		if matches, known := seen.Matches[q.Pattern]; known {
			q.Matches = new(int32(matches))
		}
		if declared := s.Declared.Queue(q.Name); declared.Name != "" {
			q.MessagesRetrying, q.MessagesDead = failuresOf(seen, declared)
		}
		s.Queues = append(s.Queues, q)
	}
}

func messagesOf(probe *queuestats.Probe, listing *queuestats.Listing) (ready, unacked *int64) {
	// Without the listing, a probe's 0 may be that of a quorum queue with no leader.
	if probe != nil && (listing != nil || probe.Ready > 0) {
		ready = new(probe.Ready)
	}
	if listing != nil {
		unacked = new(listing.Unacked)
	}
	return ready, unacked
}

// failuresOf gives no sum with a part that is unknown, and no dead messages where there is no dead queue.
func failuresOf(seen poller.Observation, queues ...v1alpha1.DeclaredQueue) (retrying, dead *int64) {
	var sumRetrying, sumDead int64
	wholeRetrying, wholeDead, anyDead := seen.Reached && len(queues) > 0, true, false
	for _, queue := range queues {
		sumRetrying += seen.Leaving[queue.Name]
		for _, helper := range queue.Helpers {
			if count, known := seen.Auxiliary[helper]; helper == contract.DeadQueue(queue.Name) {
				sumDead, wholeDead, anyDead = sumDead+count, wholeDead && known, true
			} else {
				sumRetrying, wholeRetrying = sumRetrying+count, wholeRetrying && known
			}
		}
	}
	if wholeRetrying {
		retrying = &sumRetrying
	}
	if wholeDead && anyDead {
		dead = &sumDead
	}
	return retrying, dead
}
