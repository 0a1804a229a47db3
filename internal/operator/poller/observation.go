package poller

import (
	"time"

	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

// An Observation is the latest that is known for one WorkQueue.
type Observation struct {
	// Reached is true once both AMQP and the management API have answered, and while they do.
	Reached bool
	// Unreachable is why they have not. Neither is set before the first answer.
	Unreachable problem.Problem
	// Alarm is true while a memory or disk alarm blocks publishers.
	Alarm bool
	// Failures counts the endpoint's connections and listings that have failed.
	Failures int64

	Counts queuestats.Counts
	// Uncounted is why a count is missing although the broker answers.
	Uncounted problem.Problem
	// Matches has how many queues each pattern stands for, where that is known.
	Matches map[string]int
	// Auxiliary has the messages in each auxiliary queue whose count is known.
	Auxiliary map[string]int64
	// Leaving has the failed messages that each consumed queue still holds.
	Leaving map[string]int64

	// Consumed names the consumed queues, with those that match a pattern.
	Consumed []string
	// Channels are those that may take work from the Consumed queues. They are valid if ChannelsKnown.
	Channels      []consumers.Channel
	ChannelsKnown bool
	// ChannelsHidden is why they cannot be known.
	ChannelsHidden problem.Problem
}

// addUp gives the counts of the consumed queues together.
func addUp(queues []queuestats.QueueCounts) queuestats.Counts {
	if len(queues) == 0 {
		return queuestats.Counts{}
	}
	return queuestats.Counts{
		Probe:    addUpProbes(queues),
		Listing:  addUpListings(queues),
		Finished: addUpFinished(queues),
		Queues:   queues,
	}
}

// addUpProbes skips a queue that has none, since a ready count that is too low is still good for adding pods.
func addUpProbes(queues []queuestats.QueueCounts) *queuestats.Probe {
	var sum *queuestats.Probe
	for _, q := range queues {
		if q.Probe == nil {
			continue
		}
		if sum == nil {
			sum = &queuestats.Probe{}
		}
		sum.Ready += q.Probe.Ready
		sum.Consumers += q.Probe.Consumers
		if q.Probe.BacklogAt.After(sum.BacklogAt) {
			sum.BacklogAt = q.Probe.BacklogAt
		}
	}
	return sum
}

// addUpListings gives nil unless every queue has one. The sum is as old as its oldest part.
func addUpListings(queues []queuestats.QueueCounts) *queuestats.Listing {
	var sum queuestats.Listing
	for _, q := range queues {
		if q.Listing == nil {
			return nil
		}
		sum.Ready += q.Listing.Ready
		sum.Unacked += q.Listing.Unacked
		sum.At = earliest(sum.At, q.Listing.At)
		sum.AsOf = earliest(sum.AsOf, q.Listing.AsOf)
	}
	return &sum
}

// addUpFinished gives nil unless every queue has a count.
func addUpFinished(queues []queuestats.QueueCounts) *int64 {
	var sum int64
	for _, q := range queues {
		if q.Finished == nil {
			return nil
		}
		sum += *q.Finished
	}
	return &sum
}

// earliest takes a zero soFar for no time at all.
func earliest(soFar, next time.Time) time.Time {
	if soFar.IsZero() || next.Before(soFar) {
		return next
	}
	return soFar
}
