package poller

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

const (
	// relaxedProbePeriod is for a queue that nothing is scaled by.
	relaxedProbePeriod = 2 * time.Second
	// A queue whose probe blocks, or is refused, is left alone for a while: either costs a channel.
	pauseAfterTimeout = 15 * time.Second
	pauseAfterRefusal = 2 * time.Second
)

// A queue is what is known of one that is watched by name.
type queue struct {
	name     string
	watchers map[Key]bool

	probe probe
	// noProbeUntil is the end of a pause after a probe that failed.
	noProbeUntil time.Time
	// backlogAt is when a probe last found a message waiting.
	backlogAt time.Time

	// latest is from the newest totals.
	latest listing
	// beforeProbe is from the newest totals that arrived before the last probe, and is the one that is
	// given out. A ready count that is older than the unacked count could show a message in both.
	beforeProbe listing
}

// A probe is the outcome of a passive declare. The zero value means that there is none.
type probe struct {
	// at is zero unless it succeeded.
	at        time.Time
	ready     int64
	consumers int64
	failure   rabbitmq.Error
}

func (p probe) succeeded() bool { return !p.at.IsZero() }

// sameAnswer compares all but the time.
func (p probe) sameAnswer(other probe) bool {
	sameCounts := p.ready == other.ready && p.consumers == other.consumers
	return sameCounts && p.succeeded() == other.succeeded() && p.failure == other.failure
}

// isGone needs both sources to agree, since the totals also leave out a queue that is unavailable.
func (q *queue) isGone() bool {
	return q.probe.failure.Kind == rabbitmq.QueueNotFound && q.latest.exists() && !q.latest.hasQueue()
}

func (q *queue) isDueForProbe(urgent bool, now time.Time) bool {
	// Each classic queue on a node that is down would hold up the others' probes.
	if q.latest.isClassicAndDown() || !now.After(q.noProbeUntil) {
		return false
	}
	return urgent || now.Sub(q.probe.at) >= relaxedProbePeriod
}

// recordProbe tells whether the queue's watchers have anything new to see.
func (q *queue) recordProbe(answer amqp.Queue, err error, began, now time.Time) (changed bool) {
	previousProbe := q.probe
	previousCounts := q.beforeProbe.counts

	if err != nil {
		q.probe = probe{failure: rabbitmq.ErrorOf(err, rabbitmq.QueueUnavailable)}
		q.noProbeUntil = now.Add(pauseAfterRefusal)
		if errors.Is(err, rabbitmq.ErrSlow) {
			q.noProbeUntil = now.Add(pauseAfterTimeout)
		}
	} else {
		q.probe = probe{at: began, ready: int64(answer.Messages), consumers: int64(answer.Consumers)}
		q.noProbeUntil = time.Time{}
		if answer.Messages > 0 {
			q.backlogAt = began
		}
	}
	if q.latest.receivedAt.Before(began) {
		q.beforeProbe = q.latest
	}
	return !q.probe.sameAnswer(previousProbe) || q.beforeProbe.counts != previousCounts
}

func (q *queue) forgetProbe() {
	q.probe = probe{}
	q.noProbeUntil = time.Time{}
}

// recordListing tells whether the queue's watchers have anything new to see.
func (q *queue) recordListing(latest listing) (changed bool) {
	previousCounts := q.latest.counts
	wasGone := q.isGone()

	q.latest = latest
	if !latest.counts.known {
		// The loss of the counts shows at once, without waiting for a probe.
		q.beforeProbe = latest
	}
	if latest.isClassicAndDown() {
		q.forgetProbe()
	}
	return latest.counts != previousCounts || q.isGone() != wasGone
}

// stats gives the counts that are known, and says why any is not.
func (q *queue) stats(goneIsEmpty bool) (queuestats.QueueCounts, problem.Problem) {
	stats := queuestats.QueueCounts{Name: q.name, SingleActive: q.latest.counts.singleActive}
	if goneIsEmpty && q.isGone() {
		stats.Probe = &queuestats.Probe{BacklogAt: q.backlogAt}
		stats.Listing = &queuestats.Listing{At: q.latest.receivedAt, AsOf: q.latest.requestedAt}
		return stats, problem.Problem{}
	}
	if !q.probe.succeeded() {
		return stats, q.whyUncounted()
	}
	stats.Probe = &queuestats.Probe{Ready: q.probe.ready, Consumers: q.probe.consumers, BacklogAt: q.backlogAt}
	if !q.beforeProbe.counts.known {
		return stats, q.whyUncounted()
	}
	stats.Listing = q.beforeProbe.stats()
	return stats, problem.Problem{}
}

func (q *queue) whyUncounted() problem.Problem {
	switch {
	case q.probe.failure.Exists():
		return q.probe.failure.Problem()
	case !q.latest.exists() || q.latest.counts.known:
		// An answer is still to come, or the whole broker cannot be reached.
		return problem.Problem{}
	case !q.latest.hasQueue() || q.latest.counts.unavailable:
		return topology.Unavailable(q.name)
	}
	return noCounts(q.name)
}

func noCounts(queue string) problem.Problem {
	return problem.New(v1alpha1.ReasonCountsUnknown,
		"The management API gives no counts for queue %q. The queue may be starting, or its node may be down.", queue)
}
