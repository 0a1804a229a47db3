package flowcontrol

import (
	"cmp"
	"slices"
)

// maxConsumersPerChannel is the most consumers that the sidecar starts on one channel, unless the
// worker itself has more. Amazon MQ closes the whole connection over an eleventh.
//
// Each of the worker's consumers may always have one upstream consumer. The places that are left over
// go to further ones. The broker frees a place as soon as it reads a cancel.
const maxConsumersPerChannel = 10

// hasPlaceForUpstream reports whether the broker would accept another upstream consumer for c.
func hasPlaceForUpstream(c *consumer) bool {
	if c.request.Exclusive {
		return len(c.upstreams) == 0
	}
	if placesUsed(c) == 0 {
		return true
	}
	spare := sparePlaces(c.channel)
	return spare > 0 && sparePlacesUsed(c.channel) < spare
}

// freePlaceForUpstream closes one of c's upstream consumers, so that a new one can take its place.
func freePlaceForUpstream(c *consumer) {
	if slices.ContainsFunc(c.upstreams, func(u *upstream) bool { return u.state != upstreamOpen }) {
		return // that one frees a place, now or soon
	}
	slices.MinFunc(c.upstreams, cheaperToCancel).close()
}

// keepWithinConsumerLimit takes back a spare place when the worker has added a consumer. It cancels at
// once, because the worker's next request may depend on that consumer, as with direct reply-to.
func keepWithinConsumerLimit(c *channel) {
	if sparePlacesUsed(c) <= sparePlaces(c) {
		return
	}
	var candidates []*upstream
	for _, u := range c.upstreams {
		if u.state != upstreamCancelled && placesUsed(u.consumer) > 1 {
			candidates = append(candidates, u)
		}
	}
	slices.MinFunc(candidates, cheaperToCancel).cancel()
	c.settlements.scheduleFlush() // acks may have been waiting for that cancel
}

// cheaperToCancel puts first the upstream consumers that can have no message under way, and then the smallest.
func cheaperToCancel(a, b *upstream) int {
	return cmp.Or(
		cmp.Compare(min(a.credit, 1), min(b.credit, 1)),
		cmp.Compare(a.prefetch, b.prefetch),
		cmp.Compare(a.tag, b.tag),
	)
}

func sparePlaces(c *channel) int {
	return max(maxConsumersPerChannel-len(c.consumers), 0)
}

func sparePlacesUsed(c *channel) int {
	used := 0
	for _, consumer := range c.consumers {
		used += max(placesUsed(consumer)-1, 0)
	}
	return used
}

func placesUsed(c *consumer) int {
	used := 0
	for _, u := range c.upstreams {
		if u.state != upstreamCancelled {
			used++
		}
	}
	return used
}
