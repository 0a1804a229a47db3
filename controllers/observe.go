package controllers

import (
	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/unconsumed"
	"workqueue.dev/operator/internal/problem"
)

// observe tells the session's poller what to watch, and takes its latest counts.
func (p *pass) observe(broker brokerLink, t target, declared *v1alpha1.Declared) poller.Observation {
	if broker.session == nil {
		return poller.Observation{Unreachable: broker.noSession, ChannelsHidden: broker.noSession}
	}
	interest := poller.Interest{
		Namespace: p.wq.Namespace,
		Consumed:  p.wq.QueueReferences(),
		Urgent:    p.wq.Spec.Scaling != nil && t.deployment != nil,
		HasPods:   t.hasPods(),
	}
	for _, queue := range declared.All() {
		interest.Auxiliary = append(interest.Auxiliary, queue.Helpers...)
	}
	broker.session.Poller.Watch(p.key, interest)
	return broker.session.Poller.Observe(p.key)
}

// leaveOutUnconsumed gives the counts without the queues that match a pattern but that no worker consumes, and names those.
func (p *pass) leaveOutUnconsumed(f facts, filter *unconsumed.Filter) (queuestats.Counts, problem.Problem) {
	if p.wq.Spec.Suspend || f.target.deployment == nil {
		*filter = unconsumed.Filter{}
		return f.observed.Counts, problem.Problem{}
	}
	result := filter.Apply(f.observed.Counts, f.workers, p.now)
	if result.Again > 0 {
		p.requeueAfter(result.Again)
	}
	return result.Counts, result.Problem
}

// awaitsCounts reports whether the broker's first listing is still to come.
func (f facts) awaitsCounts() bool {
	return f.observed.Counts.Listing == nil && !f.observed.Unreachable.Exists()
}

func brokerFindings(f facts) status.Findings {
	switch {
	case f.observed.Unreachable.Exists():
		return brokerReachable.Errors(f.observed.Unreachable)
	case !f.observed.Reached:
		return brokerReachable.Pending("The broker has not answered yet.")
	case f.observed.Alarm:
		return brokerReachable.Warnings(problem.New(v1alpha1.ReasonBrokerAlarm,
			"The broker has a memory or disk alarm, which blocks publishers, retries and redrives. "+
				"Workers and scaling go on. Free the resource."))
	}
	return brokerReachable.OK(v1alpha1.ReasonConnected, "Connected to %s.", f.broker.session.Endpoint)
}
