package sidecar

import (
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// prefetch is a channel's basic.qos.
type prefetch struct {
	// What the worker has asked for, and what the broker was last told.
	perConsumer, global             uint16
	brokerPerConsumer, brokerGlobal uint16

	// A worker that has put a message off (Celery, for a task with an ETA) makes room for another
	// by raising global above base, which is what that was when it began consuming.
	consuming bool
	base      uint16
	parked    int
}

func (p *prefetch) added() int { return max(int(p.global)-int(p.base), 0) }

// setQos keeps a channel-wide limit from the broker under Enforce. A quorum queue refuses one,
// and RabbitMQ 4.3 takes it for each consumer.
func (c *channel) setQos(d *decoder) error {
	_, count, flags := d.long(), d.short(), d.octet()&qosGlobal
	if err := d.err(basicQos); err != nil {
		return err
	}
	p := &c.prefetch
	if flags == 0 {
		p.perConsumer, p.global = count, 0 // as in RabbitMQ, this lifts the channel's limit
	} else if p.global = count; !p.consuming || p.base == 0 {
		p.base = count
	}
	c.pod.tally.AskedPrefetch, c.pod.due = new(int(count)), true
	c.repark()
	if c.pod.policy.Mode == contract.Enforce {
		count, flags = p.brokerPerConsumer, 0
	}
	c.sendQos(count, flags, false)
	return nil
}

// repark marks as many messages as the worker has made room for. It does not say which, so the
// newest are taken, and a wrong mark passes to another when its message is settled.
func (c *channel) repark() {
	p := &c.prefetch
	if p.parked == min(p.added(), c.ledger.work) {
		return
	}
	for _, d := range slices.Backward(c.ledger.deliveries) {
		if p.parked < p.added() && d.work() && !d.parked {
			p.parked++
			c.pod.park(d, true)
		}
	}
	for _, d := range c.ledger.deliveries {
		if p.parked > p.added() && d.parked {
			p.parked--
			c.pod.park(d, false)
		}
	}
}

// limitNextConsumer sets the broker's limits, unseen by the worker.
func (c *channel) limitNextConsumer(perConsumer, global uint16) {
	p := &c.prefetch
	if perConsumer != p.brokerPerConsumer || global == 0 && p.brokerGlobal != 0 {
		c.sendQos(perConsumer, 0, true)
	}
	if global != p.brokerGlobal {
		c.sendQos(global, qosGlobal, true)
	}
}

func (c *channel) sendQos(count uint16, flags byte, hidden bool) {
	if p := &c.prefetch; flags == qosGlobal {
		p.brokerGlobal = count
	} else {
		p.brokerPerConsumer, p.brokerGlobal = count, 0
	}
	c.qos = append(c.qos, hidden)
	c.send(c.request(basicQos).long(0).short(count).octet(flags))
}
