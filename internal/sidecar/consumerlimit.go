package sidecar

import (
	"cmp"
	"slices"
)

// maxConsumersPerChannel is the most consumers that the sidecar starts on one channel, unless the
// worker itself has more. Amazon MQ closes the whole connection over an eleventh.
//
// Each of the worker's consumers may always have one lease. The places that are left over go to
// further leases. The broker frees a place as soon as it reads a cancel.
const maxConsumersPerChannel = 10

// canAddLease reports whether the broker would accept another lease for the consumer.
func (from *consumer) canAddLease() bool {
	if from.flags&consumeExclusive != 0 {
		return len(from.leases) == 0
	}
	if from.activeLeases() == 0 {
		return true
	}
	c := from.channel
	return c.sparePlaces() > 0 && c.furtherLeases() < c.sparePlaces()
}

// replaceLease closes one of the consumer's leases, so that a new one can take its place.
func (from *consumer) replaceLease() {
	if slices.ContainsFunc(from.leases, func(l *lease) bool { return l.state != leaseOpen }) {
		return // a place is about to be free
	}
	slices.MinFunc(from.leases, cheaperToCancel).close()
}

// makePlaceForNewConsumer takes back a place that a further lease was using. It cancels at once,
// because the worker may depend on its new consumer for its next request, as with direct reply-to.
func (c *channel) makePlaceForNewConsumer() {
	if c.furtherLeases() <= c.sparePlaces() {
		return
	}
	var candidates []*lease
	for _, l := range c.leases {
		if l.state != leaseCancelled && l.consumer.activeLeases() > 1 {
			candidates = append(candidates, l)
		}
	}
	slices.MinFunc(candidates, cheaperToCancel).cancel()
}

// cheaperToCancel puts first the leases that can have no message under way, and then the smallest.
func cheaperToCancel(a, b *lease) int {
	return cmp.Or(
		cmp.Compare(min(a.credit, 1), min(b.credit, 1)),
		cmp.Compare(a.size, b.size),
		cmp.Compare(a.tag, b.tag),
	)
}

// sparePlaces is how many further leases the channel may have.
func (c *channel) sparePlaces() int {
	return max(maxConsumersPerChannel-len(c.consumers), 0)
}

// furtherLeases counts the channel's leases beyond one for each consumer.
func (c *channel) furtherLeases() int {
	count := 0
	for _, from := range c.consumers {
		count += max(from.activeLeases()-1, 0)
	}
	return count
}

// activeLeases counts the leases that the broker has not been asked to cancel.
func (from *consumer) activeLeases() int {
	count := 0
	for _, l := range from.leases {
		if l.state != leaseCancelled {
			count++
		}
	}
	return count
}
