package poller

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

// An Observation is the latest that is known for one watcher.
type Observation struct {
	// Reached is true once both AMQP and the management API have answered, and while they do.
	Reached bool
	// Unreachable is why they have not. Neither is set before the first answer.
	Unreachable problem.Problem
	Alarm       bool
	// Failures counts the endpoint's connections and listings that have failed.
	Failures int64

	Counts queuestats.Counts
	// Uncounted is why a count is missing although the broker answers.
	Uncounted problem.Problem
	// Matches has how many queues each pattern stands for, where that is known.
	Matches map[string]int
	// Auxiliary has the messages in each helper queue whose count is known. Leaving has the failed ones
	// that a consumed queue still holds, if any.
	Auxiliary, Leaving map[string]int64

	// Channels are those that may take work from the Consumed queues, which include a pattern's.
	// They are valid if ChannelsKnown.
	Channels      []consumers.Channel
	Consumed      []string
	ChannelsKnown bool
	// ChannelsHidden is why they cannot be known.
	ChannelsHidden problem.Problem
}

// Observe never waits for the broker.
func (s *Poller) Observe(key Key) Observation {
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	h, w, read := s.health, cmp.Or(s.watchers[key], &watcher{}), s.lister.details
	if !h.listed {
		read = details{}
	} else if h.monitoring.Exists() {
		read.channels, read.channelsRead = consumers.Index{}, false
	}
	o := Observation{
		Reached: h.connected && h.listed, Unreachable: s.whyUnreachable(), Alarm: h.alarm, Failures: s.failures,
		Matches: map[string]int{}, Auxiliary: map[string]int64{}, Leaving: map[string]int64{},
		ChannelsKnown: read.channelsRead, ChannelsHidden: cmp.Or(h.management, h.monitoring, read.trouble),
	}
	patterns := w.patterns
	for i, reference := range w.Consumed {
		var one queuestats.QueueCounts
		var uncounted problem.Problem
		names := []string{reference.Name}
		if q := s.queues[reference.Name]; q != nil {
			// A main queue that is gone is about to be declared again.
			one, uncounted = q.counts(i > 0)
			o.Leaving[q.name] = q.listed.counts.leaving
		} else {
			p := patterns[0]
			if names, patterns = nil, patterns[1:]; !p.sum.requestedAt.IsZero() {
				names, o.Matches[p.text] = p.matches, len(p.matches)
			}
			one, uncounted = p.counts(read.channels)
		}
		if one.Listing != nil && read.counted {
			one.Finished = new(int64)
			for _, name := range names {
				*one.Finished += read.finished[name]
			}
		}
		o.Counts.Queues, o.Uncounted, o.Consumed = append(o.Counts.Queues, one), o.Uncounted.And(uncounted), append(o.Consumed, names...)
	}
	o.Counts, o.Channels = sum(o.Counts.Queues), read.channels.Channels(o.Consumed, w.Namespace)
	for _, name := range w.Auxiliary {
		if c := s.queues[name].listed.counts; c.known {
			o.Auxiliary[name] = c.ready + c.unacked + c.leaving
		}
	}
	return o
}

func (s *Poller) whyUnreachable() problem.Problem {
	switch h := s.health; {
	case h.management.Reason != v1alpha1.ReasonVhostNotFound:
	case h.amqp.Reason == v1alpha1.ReasonPermissionDenied:
		return h.management // AMQP gives one answer for a missing vhost and a missing permission
	case h.connected:
		return problem.New(v1alpha1.ReasonManagementUnreachable,
			"The management API at %s does not show vhost %q, though the broker has it. "+
				"Check the Secret's managementUri and its path, and that its user has permissions on the vhost.",
			s.login.Endpoint.ManagementURL, s.login.Endpoint.Vhost)
	}
	return cmp.Or(s.health.amqp, s.health.management)
}

// sum adds up the consumed queues. A ready count that leaves one out is still good for growing.
func sum(queues []queuestats.QueueCounts) queuestats.Counts {
	total := queuestats.Counts{Queues: queues}
	if len(queues) > 0 {
		total.Listing, total.Finished = &queuestats.Listing{}, new(int64)
	}
	for _, q := range queues {
		if p := q.Probe; p != nil {
			t := ptr.Deref(total.Probe, queuestats.Probe{})
			total.Probe = &queuestats.Probe{Ready: t.Ready + p.Ready, Consumers: t.Consumers + p.Consumers, BacklogAt: later(t.BacklogAt, p.BacklogAt)}
		}
		if t, l := total.Listing, q.Listing; t != nil && l != nil {
			t.Ready, t.Unacked, t.At, t.AsOf = t.Ready+l.Ready, t.Unacked+l.Unacked, earlier(t.At, l.At), earlier(t.AsOf, l.AsOf)
		} else {
			total.Listing = nil
		}
		if total.Finished != nil && q.Finished != nil {
			*total.Finished += *q.Finished
		} else {
			total.Finished = nil
		}
	}
	return total
}

func (l listing) forScaling() *queuestats.Listing {
	return &queuestats.Listing{Ready: l.counts.ready, Unacked: l.counts.unacked, At: l.receivedAt, AsOf: l.asOf()}
}

func (q *queue) counts(goneIsEmpty bool) (queuestats.QueueCounts, problem.Problem) {
	c := queuestats.QueueCounts{Name: q.name, SingleActive: q.listed.counts.singleActive}
	if goneIsEmpty && q.gone() {
		c.Probe, c.Listing = &queuestats.Probe{BacklogAt: q.probe.backlogAt}, &queuestats.Listing{At: q.listed.receivedAt, AsOf: q.listed.requestedAt}
		return c, problem.Problem{}
	}
	if !q.probe.at.IsZero() {
		c.Probe = &queuestats.Probe{Ready: q.probe.ready, Consumers: q.probe.consumers, BacklogAt: q.probe.backlogAt}
	}
	if !q.paired.counts.known || c.Probe == nil {
		return c, q.whyUncounted()
	}
	c.Listing = q.paired.forScaling()
	return c, problem.Problem{}
}

func (p *pattern) counts(channels consumers.Index) (queuestats.QueueCounts, problem.Problem) {
	c := queuestats.QueueCounts{Pattern: p.text}
	if p.sum.requestedAt.IsZero() {
		return c, p.invalid
	}
	c.Probe = &queuestats.Probe{Ready: p.sum.counts.ready, BacklogAt: p.backlogAt}
	for _, name := range p.matches {
		c.Probe.Consumers += channels.Count(name)
	}
	if p.uncounted != "" {
		return c, noCounts(p.uncounted)
	}
	c.Listing = p.sum.forScaling()
	return c, problem.Problem{}
}

func (q *queue) whyUncounted() problem.Problem {
	switch {
	case q.probe.failure.Exists():
		return q.probe.failure
	case q.listed.requestedAt.IsZero() || q.listed.counts.known:
		return problem.Problem{}
	case q.listed.counts.queueType == "" || q.listed.counts.unavailable:
		return topology.Unavailable(q.name)
	}
	return noCounts(q.name)
}

func noCounts(queue string) problem.Problem {
	return problem.New(v1alpha1.ReasonCountsUnknown,
		"The management API gives no counts for queue %q. The queue may be starting, or its node may be down.", queue)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earlier takes a zero a for no time at all.
func earlier(a, b time.Time) time.Time {
	if !a.IsZero() && a.Before(b) {
		return a
	}
	return b
}
