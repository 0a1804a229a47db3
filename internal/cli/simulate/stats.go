package simulate

import (
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

const (
	// The operator's poller asks this often for the ready count, for the queues' listing, and for the
	// channels and the ack counter.
	probePeriod   = 200 * time.Millisecond
	listingPeriod = time.Second
	detailPeriod  = 2 * time.Second
	// statsPeriod is how often the broker collects its statistics.
	statsPeriod = 5 * time.Second
	// listingAge is the oldest that the poller takes a quorum queue's listing to be.
	listingAge = 5500 * time.Millisecond
	// counterLag is how long after its collection the ack counter shows, which makes it up to 9 s old when it is used.
	counterLag = 2 * time.Second
)

// brokerStats are what the operator gets to see of the broker. Most figures are late twice: the
// broker collects them now and then, and the poller reads that copy now and then.
type brokerStats struct {
	// collectedAt is any one of the moments at which the broker collects.
	collectedAt time.Duration
	queues      []queueStats
	// These are by the pod's name.
	collectedUsage map[string]pods.Usage
	polledUsage    map[string]pods.Usage
}

type queueStats struct {
	name    string
	pattern string

	// These are the broker's copies.
	collectedReady   int64
	collectedUnacked int64
	collectedAcks    int64
	shownAcks        int64

	// These are the poller's.
	probe    queuestats.Probe
	listing  queuestats.Listing
	finished *int64
}

func newBrokerStats(s *setup) *brokerStats {
	b := &brokerStats{}
	for _, queue := range s.queues {
		b.queues = append(b.queues, queueStats{name: queue.Name, pattern: queue.Pattern})
	}
	return b
}

// update is called after each step. It tells whether a count has changed that wakes the operator.
func (b *brokerStats) update(c *cluster) bool {
	if (c.now-b.collectedAt)%statsPeriod == 0 {
		b.collect(c)
	}
	if (c.now-b.collectedAt-counterLag)%statsPeriod == 0 {
		for i := range b.queues {
			b.queues[i].shownAcks = b.queues[i].collectedAcks
		}
	}
	b.pollDetails(c)
	listingChanged := b.pollListing(c)
	probeChanged := b.probe(c)
	return listingChanged || probeChanged
}

func (b *brokerStats) collect(c *cluster) {
	for i := range b.queues {
		queue := &b.queues[i]
		queue.collectedReady = int64(len(c.ready[i]))
		queue.collectedAcks = c.acks[i]
		queue.collectedUnacked = 0
	}
	hidden := c.setup.jobsAreHidden()
	consumer := []consumers.Consumer{{AutoAck: hidden}}
	b.collectedUsage = make(map[string]pods.Usage, len(c.pods))
	for _, p := range c.pods {
		if !p.up {
			continue
		}
		usage := pods.Usage{Consumers: consumer}
		if !hidden {
			usage.Unacked = p.held()
			for i := range b.queues {
				b.queues[i].collectedUnacked += p.counters[i].Held
			}
		}
		b.collectedUsage[p.object.Name] = usage
	}
}

// pollDetails reads the channels and the ack counters, which the poller does only while there are pods.
func (b *brokerStats) pollDetails(c *cluster) {
	switch {
	case len(c.pods) == 0:
		b.polledUsage = nil
		for i := range b.queues {
			b.queues[i].finished = nil
		}
	case c.now%detailPeriod == 0:
		b.polledUsage = b.collectedUsage
		for i := range b.queues {
			b.queues[i].finished = new(b.queues[i].shownAcks)
		}
	}
}

func (b *brokerStats) pollListing(c *cluster) (changed bool) {
	isFirst := b.queues[0].listing.At.IsZero()
	if c.now%listingPeriod != 0 && !isFirst {
		return false
	}
	now := c.clock()
	for i := range b.queues {
		queue := &b.queues[i]
		if queue.listing.Ready != queue.collectedReady || queue.listing.Unacked != queue.collectedUnacked {
			changed = true
		}
		queue.listing = queuestats.Listing{
			Ready:   queue.collectedReady,
			Unacked: queue.collectedUnacked,
			At:      now,
			AsOf:    now.Add(-listingAge),
		}
	}
	return changed
}

// probe reads the present ready counts, and not the broker's copy.
func (b *brokerStats) probe(c *cluster) (changed bool) {
	if c.now%probePeriod != 0 {
		return false
	}
	var consuming int64
	for _, p := range c.pods {
		if p.up && p.gateState == contract.GateOpen {
			consuming++
		}
	}
	for i := range b.queues {
		probe, ready := &b.queues[i].probe, int64(len(c.ready[i]))
		if probe.Ready != ready || probe.Consumers != consuming {
			changed = true
		}
		probe.Ready = ready
		probe.Consumers = consuming
		if ready > 0 {
			probe.BacklogAt = c.clock()
		}
	}
	return changed
}

func (b *brokerStats) brokerView() pods.BrokerView {
	return pods.BrokerView{Known: true, ByPod: b.polledUsage}
}

// counts are valid until the next update.
func (b *brokerStats) counts() queuestats.Counts {
	first := &b.queues[0]
	sum := queuestats.Counts{Probe: &queuestats.Probe{}, Listing: &queuestats.Listing{At: first.listing.At, AsOf: first.listing.AsOf}}
	if first.finished != nil {
		sum.Finished = new(int64)
	}
	for i := range b.queues {
		queue := &b.queues[i]
		sum.Queues = append(sum.Queues, queuestats.QueueCounts{
			Name:     queue.name,
			Pattern:  queue.pattern,
			Probe:    &queue.probe,
			Listing:  &queue.listing,
			Finished: queue.finished,
		})
		sum.Probe.Ready += queue.probe.Ready
		sum.Probe.Consumers += queue.probe.Consumers
		if queue.probe.BacklogAt.After(sum.Probe.BacklogAt) {
			sum.Probe.BacklogAt = queue.probe.BacklogAt
		}
		sum.Listing.Ready += queue.listing.Ready
		sum.Listing.Unacked += queue.listing.Unacked
		if queue.finished != nil {
			*sum.Finished += *queue.finished
		}
	}
	return sum
}
