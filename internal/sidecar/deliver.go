package sidecar

import "time"

// messageArrived passes on the message that the broker has announced, now that its headers are here.
func (c *channel) messageArrived(header frame) error {
	announcement := frame(c.announcement)
	c.announcement = c.announcement[:0]
	d := &decoder{rest: announcement.payload()}
	m := d.method()
	if m == basicDeliver {
		c.deliver(announcement, d, readHeaders(header))
	} else {
		c.answerGet(d, readHeaders(header))
	}
	if !c.muted {
		c.show(header)
	}
	return d.err(m)
}

// deliver passes on a lease's message, as the worker's own consumer's.
func (c *channel) deliver(f frame, d *decoder, headers messageHeaders) {
	l := c.leases[string(d.shortString())]
	if l == nil {
		c.ledger.partial = true
		c.show(f)
		return
	}
	from, fields := l.consumer, d.rest
	message := readDelivery(d, from.source, l)
	l.started()
	l.spend()
	switch {
	case from.revoked:
		// The client would drop it, and it would stay unacked. On RabbitMQ 4.3 a nack is not counted.
		c.muted = true
		awaitsAck := l.size > 0 || !from.noAck
		if awaitsAck && c.canSettle() {
			c.settlement(basicNack, message.tag, nackRequeue)
		}
	case c.nearDeliveryLimit(message, headers):
		c.muted = true
		c.withhold(message, nackRequeue)
	default:
		method := begin(c.toWorker, c.id, basicDeliver).shortString(from.tag)
		c.toWorker = restoreOrigin(method, fields, from.source, headers).end()
		c.record(message)
	}
}

// answerGet passes on the message that a basic.get has brought.
func (c *channel) answerGet(d *decoder, headers messageHeaders) {
	asked := len(c.gets) > 0
	fields := d.rest
	message := readDelivery(d, c.polled(), nil)
	if c.nearDeliveryLimit(message, headers) {
		c.muted = true
		c.withhold(message, nackRequeue)
		c.answer(basicGetEmpty, "")
		return
	}
	c.toWorker = restoreOrigin(begin(c.toWorker, c.id, basicGetOk), fields, message.source, headers).end()
	if asked {
		c.record(message)
	}
}

func readDelivery(d *decoder, from source, l *lease) *delivery {
	tag := d.longLong()
	redelivered := d.octet() != 0
	return &delivery{tag: tag, redelivered: redelivered, source: from, lease: l}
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
	p.watchAckTimeout(d)
	if l != nil {
		from := l.consumer
		l.held, from.held = l.held+1, from.held+1
		if c.repark(); from.shares() && from.claim.Holds(from.held-from.parked) {
			p.respread = true
			p.wakeAt(p.spreadAt + time.Duration(len(p.consumers))*spreadGap)
		}
	}
}
