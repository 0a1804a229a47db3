package sidecar

// settlementSize is that of the frame of an ack, a nack or a reject.
const settlementSize = frameOverhead + 4 + 8 + 1

// gone is for a delivery that has left the ledger.
func (c *channel) gone(d *delivery) {
	if d.parked {
		c.prefetch.parked--
	}
	if d.work() {
		c.pod.ended(d)
	}
	if d.rejectWithheld {
		c.withhold(d, 0)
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

// settle handles the worker's ack, nack or reject.
func (c *channel) settle(m method, d *decoder) error {
	tag, flags := d.longLong(), d.octet()
	if err := d.err(m); err != nil {
		return err
	}
	multiple := m != basicReject && flags&ackMultiple != 0
	from, to := c.ledger.find(tag, multiple)
	covered := c.ledger.deliveries[from:to]

	v := rejected
	switch {
	case m == basicAck:
		v = acked
	case m == basicNack && c.handler:
		v = returned
		if flags&nackRequeue == 0 {
			m = basicAck
		}
	}

	switch {
	case len(covered) == 0 && c.isWithheld(tag):
		// A second reject of the same message would drop it.
	case c.mustSettleEach(covered, m, flags):
		if multiple {
			flags &^= ackMultiple
		}
		c.settleEach(covered, m, flags, v)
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

// mustSettleEach reports whether the broker has to hear something else about one of these deliveries
// than the worker said, or whether a settlement of many at once would cover a withheld message.
func (c *channel) mustSettleEach(covered []*delivery, m method, flags byte) bool {
	for _, d := range covered {
		if d.auto || d.settledAtBroker || d.rejectWithheld || d.wouldBeDropped(m, flags) {
			return true
		}
	}
	return len(covered) > 0 && len(c.withheld) > 0
}

// settleEach sends the broker one settlement for each delivery that needs one.
func (c *channel) settleEach(covered []*delivery, m method, flags byte, v verdict) {
	for _, d := range covered {
		switch {
		case d.verdict != unsettled || d.settledAtBroker:
		case d.auto && v != returned:
			c.ack(d)
		case d.wouldBeDropped(m, flags):
			d.rejectWithheld = true
		default:
			c.settlement(m, d.tag, flags)
		}
	}
}

// canSettle reports whether the broker still knows the channel's delivery tags.
func (c *channel) canSettle() bool { return !c.closed && len(c.recovers) == 0 }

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
	if d.settledAtBroker || len(c.recovers) > 0 {
		return
	}
	d.settledAtBroker = !c.ledger.transactional // a rollback would undo it
	c.settlement(basicAck, d.tag, 0)
}
