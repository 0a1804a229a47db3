package sidecar

import (
	"slices"
	"time"
)

// settlementSize is that of the frame of an ack, a nack or a reject.
const settlementSize = frameOverhead + 4 + 8 + 1

// deliver passes on a lease's message, as the worker's own consumer's.
func (c *channel) deliver(f frame, d *decoder) {
	l := c.leases[string(d.shortString())]
	if l == nil {
		c.ledger.partial = true
		c.show(f)
		return
	}
	from, fields := l.consumer, d.rest
	tag, redelivered := d.longLong(), d.octet() != 0
	l.started()
	l.spend()
	switch {
	case from.revoked:
		// The client would drop it, and it would stay unacked. On RabbitMQ 4.3 a nack is not counted.
		if c.muted = true; !c.closed && len(c.recovers) == 0 && (l.size > 0 || !from.noAck) {
			c.settlement(basicNack, tag, nackRequeue)
		}
		return
	case l.tag == from.tag:
		c.show(f)
	default:
		c.toWorker = begin(c.toWorker, c.id, basicDeliver).shortString(from.tag).raw(fields).end()
	}
	c.record(&delivery{tag: tag, source: from.source, lease: l, redelivered: redelivered})
}

// record notes a delivery on its way to the worker.
//
// An auto delivery is as good as acked from here on. But the broker answers an ack with another
// message, which the sidecar has nowhere to keep. So where a prefetch limits the consumer, the ack
// is sent when the worker settles the delivery in any way, closes the channel, or dies.
func (c *channel) record(d *delivery) {
	if c.closed {
		return
	}
	p, l := c.pod, d.lease
	limited := l != nil && l.size > 0
	if d.came = p.now; d.work() {
		c.tookWork = c.tookWork || limited || !d.noAck
		p.took(d)
	}
	if d.noAck {
		if limited {
			c.ack(d)
			l.renew()
		}
		return
	}
	if d.auto && !limited && !c.ledger.transactional && !c.handler {
		c.ack(d)
	}
	c.ledger.add(d)
	if l != nil {
		from := l.consumer
		l.held, from.held = l.held+1, from.held+1
		if c.repark(); from.shares() && from.claim.Holds(from.held-from.parked) {
			p.respread = true
			p.wakeAt(p.spreadAt + time.Duration(len(p.consumers))*spreadGap)
		}
	}
}

// gone is for a delivery that has left the ledger.
func (c *channel) gone(d *delivery) {
	if d.parked {
		c.prefetch.parked--
	}
	if d.work() {
		c.pod.ended(d)
	}
	l := d.lease
	if l == nil {
		c.pod.due = c.pod.due || d.work()
		return
	}
	from := l.consumer
	l.held, from.held = l.held-1, from.held-1
	l.renew()
	// Others may be waiting for this one's part of the concurrency, or its leases to be made one.
	c.pod.due = c.pod.due || from.held == from.parked && len(from.leases) > 1 || c.pod.short
}

func (c *channel) settle(m method, d *decoder) error {
	tag, flags := d.longLong(), d.octet()
	if err := d.err(m); err != nil {
		return err
	}
	multiple := m != basicReject && flags&ackMultiple != 0
	from, to := c.ledger.find(tag, multiple)
	covered, v := c.ledger.deliveries[from:to], rejected
	if m == basicAck {
		v = acked
	}
	switch {
	case c.handler && m == basicNack:
		if v = returned; flags&nackRequeue == 0 {
			m = basicAck
		}
		c.settlement(m, tag, flags)
	case slices.ContainsFunc(covered, func(d *delivery) bool { return d.auto }):
		if multiple {
			flags &^= ackMultiple
		}
		c.settleEach(covered, m, flags)
	case m == basicAck && tag != 0 && from == 0 && to > 0 && !c.ledger.partial:
		c.ackOldest(tag, flags)
	case !multiple || tag != 0:
		c.settlement(m, tag, flags) // with an unknown tag too, for the broker to refuse
	case len(covered) > 0:
		// To the broker, tag 0 would also cover deliveries that are still on their way here.
		c.settlement(m, covered[len(covered)-1].tag, flags)
	}
	c.touch()
	c.settled += to - from
	c.ledger.settle(from, to, v)
	c.repark()
	return nil
}

// ackOldest makes one ack of those that were read together and are in order. That saves the broker
// about as much work as the sidecar costs, and delays none of them.
func (c *channel) ackOldest(tag uint64, flags byte) {
	if c.endsInOldest {
		c.settlements, flags = c.settlements[:len(c.settlements)-settlementSize], ackMultiple
	}
	c.settlement(basicAck, tag, flags)
	c.endsInOldest = true
}

// settleEach acks the auto deliveries, and settles the others as the worker asked.
func (c *channel) settleEach(covered []*delivery, m method, flags byte) {
	for _, d := range covered {
		switch {
		case d.verdict != unsettled:
		case d.auto:
			c.ack(d)
		default:
			c.settlement(m, d.tag, flags)
		}
	}
}

// recover always asks for an answer, which marks the last delivery that the broker has requeued.
// It would renew every lease, so they go first.
func (c *channel) recover(m method, d *decoder) error {
	flags := d.octet()
	if err := d.err(m); err != nil {
		return err
	}
	c.cancelWork()
	c.ackAutoDeliveries()
	c.releaseNow()
	c.recovers = append(c.recovers, m == basicRecoverAsync)
	c.send(c.request(basicRecover).octet(flags))
	return nil
}

func (c *channel) ackAutoDeliveries() {
	for _, d := range c.ledger.deliveries {
		if d.auto && d.verdict == unsettled {
			c.ack(d)
		}
	}
}

func (c *channel) ack(d *delivery) {
	// After a recover the broker no longer knows the tag, and would close the channel over it.
	if d.acked || len(c.recovers) > 0 {
		return
	}
	d.acked = !c.ledger.transactional // a rollback would undo it
	c.settlement(basicAck, d.tag, 0)
}
