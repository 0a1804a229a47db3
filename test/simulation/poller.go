package simulation

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/queuestats"
)

const (
	probePeriod   = 200 * time.Millisecond
	listingPeriod = time.Second
	// statisticsPeriod is how often the broker publishes its channels, its ack counters and a quorum queue's totals.
	statisticsPeriod = 5 * time.Second
	// quorumLag is how old the operator takes a quorum queue's totals to be.
	quorumLag = 5500 * time.Millisecond
)

// A poller has what the operator knows of the broker, each part as old as it would really be.
type poller struct {
	*world
	probeTimer, listingTimer, statisticsTimer *alarm

	queues   []polledQueue
	channels []consumers.Channel
	// reachable is whether the last probe was answered.
	reachable bool
	// listedFrom is when the broker has counted its queues again, after an outage.
	listedFrom time.Duration
}

type polledQueue struct {
	probe queuestats.Probe
	// published are the totals in the broker's statistics, and listed those that the operator has read.
	published, listed totals
	acks              int64
}

type totals struct{ ready, unacked int64 }

func newPoller(w *world) *poller {
	p := &poller{world: w, queues: make([]polledQueue, len(w.broker.queues)), reachable: true}
	p.probeTimer = newAlarm(&w.clock, p.probe)
	p.listingTimer = newAlarm(&w.clock, p.list)
	p.statisticsTimer = newAlarm(&w.clock, p.publishStatistics)
	return p
}

func (p *poller) brokerChanged() {
	p.probeTimer.setForNextTick(probePeriod)
	p.listingTimer.setForNextTick(listingPeriod)
	p.statisticsTimer.setForNextTick(statisticsPeriod)
}

func (p *poller) brokerReturned() {
	p.listedFrom = p.now + statisticsPeriod + listingPeriod
	p.at(p.listedFrom, p.operator.wake)
	p.brokerChanged()
}

func (p *poller) probe() {
	changed := p.reachable == p.broker.down
	p.reachable = !p.broker.down
	for i, q := range p.broker.queues {
		probe := &p.queues[i].probe
		if q.ready() > 0 || probe.Ready > 0 {
			probe.BacklogAt = p.timeOfDay()
		}
		changed = changed || probe.Ready != q.ready() || probe.Consumers != int64(len(q.consumers))
		probe.Ready = q.ready()
		probe.Consumers = int64(len(q.consumers))
	}
	if changed {
		p.operator.wake()
	}
}

func (p *poller) list() {
	for i, q := range p.broker.queues {
		latest := totals{ready: q.ready(), unacked: q.unacked}
		if p.scenario.broker.quorum {
			latest = p.queues[i].published
		}
		if latest != p.queues[i].listed {
			p.queues[i].listed = latest
			p.operator.wake()
		}
	}
}

func (p *poller) publishStatistics() {
	for i, q := range p.broker.queues {
		p.queues[i].published = totals{ready: q.ready(), unacked: q.unacked}
		p.queues[i].acks = q.acks
	}
	p.channels = nil
	for _, conn := range p.broker.connections {
		for _, c := range conn.channels {
			if c.polls || len(c.consumers) > 0 {
				p.channels = append(p.channels, p.describe(c))
			}
		}
	}
	p.list()
}

func (p *poller) describe(c *brokerChannel) consumers.Channel {
	from := c.conn.from
	described := consumers.Channel{PeerHost: from.address, Unacked: int64(len(c.unacked)), Polls: c.polls}
	if p.scenario.broker.behindNAT {
		described.PeerHost = "192.0.2.1"
	}
	if p.scenario.hasSidecar() {
		described.Pod = namespace + "/" + from.name
	}
	for _, bc := range c.consumers {
		noAck := bc.request.NoAck
		consumer := consumers.Consumer{Queue: bc.queue.name, Prefetch: int64(bc.prefetch), NoAck: noAck, AutoAck: noAck}
		for name, value := range bc.request.Arguments.All() {
			if text, _ := value.Text(); string(name) == contract.ArgAckMode && string(text) == string(contract.AckAuto) {
				consumer.AutoAck = true
			}
		}
		described.Consumers = append(described.Consumers, consumer)
	}
	return described
}

func (p *poller) hasListing() bool { return p.reachable && p.now >= p.listedFrom }

func (p *poller) consumed() []string { return slices.Clip(queueNames[:len(p.queues)]) }

func (p *poller) counts() queuestats.Counts {
	var sum queuestats.Counts
	listing := queuestats.Listing{At: epoch.Add(p.now.Truncate(listingPeriod))}
	listing.AsOf = listing.At
	if p.scenario.broker.quorum {
		listing.AsOf = listing.At.Add(-quorumLag)
	}
	if p.reachable {
		sum.Probe = &queuestats.Probe{}
	}
	if p.hasListing() {
		sum.Listing = new(listing)
		sum.Finished = new(int64)
	}

	for i, q := range p.queues {
		counts := queuestats.QueueCounts{Name: queueNames[i]}
		if p.reachable {
			counts.Probe = new(q.probe)
			if q.probe.Ready > 0 {
				counts.Probe.BacklogAt = p.timeOfDay()
			}
			sum.Probe.Ready += q.probe.Ready
			sum.Probe.Consumers += q.probe.Consumers
			if counts.Probe.BacklogAt.After(sum.Probe.BacklogAt) {
				sum.Probe.BacklogAt = counts.Probe.BacklogAt
			}
		}
		if p.hasListing() {
			counts.Listing = &queuestats.Listing{Ready: q.listed.ready, Unacked: q.listed.unacked, At: listing.At, AsOf: listing.AsOf}
			counts.Finished = new(q.acks)
			sum.Listing.Ready += q.listed.ready
			sum.Listing.Unacked += q.listed.unacked
			*sum.Finished += q.acks
		}
		sum.Queues = append(sum.Queues, counts)
	}
	return sum
}
