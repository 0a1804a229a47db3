package sidecar

// pass sends the worker's own frame on.
func (c *channel) pass(f frame) { c.toBroker = append(c.toBroker, f...) }

// request begins a method of the sidecar's making, which send ends.
func (c *channel) request(m method) encoder { return begin(*c.outbox(), c.id, m) }

func (c *channel) send(e encoder) {
	*c.outbox() = e.end()
	c.nudge() // it may be another connection's turn
}

func (c *channel) outbox() *[]byte {
	if c.publishing {
		return &c.deferred
	}
	return &c.toBroker
}

// settlement keeps an ack, a nack or a reject until the gate has had its say, since it renews a lease.
func (c *channel) settlement(m method, tag uint64, flags byte) {
	c.settlements, c.endsInOldest = begin(c.settlements, c.id, m).longLong(tag).octet(flags).end(), false
	c.touch()
}

// touch has the channel released at the end of the batch.
func (c *channel) touch() {
	if !c.touched {
		c.touched, c.batch = true, append(c.batch, c)
	}
}

// release sends the settlements, unless a lease is yet to be cancelled. The pod must have obeyed.
func (c *channel) release() {
	if c.closing > 0 {
		return
	}
	*c.outbox() = append(*c.outbox(), c.settlements...)
	c.settlements, c.endsInOldest = c.settlements[:0], false
	for _, l := range c.renewed {
		l.renewed, l.granted = 0, c.pod.now
	}
	c.renewed = c.renewed[:0]
	// The drain waits until the broker has read the last ack. One that blocks publishers reads
	// nothing, and would deliver a finished job again once the pod had gone.
	if c.pod.gate.Draining() && c.tookWork && c.ledger.work == 0 && !c.closed {
		c.tookWork = false
		c.sendProbe(probe{})
	}
}

// releaseNow is for when what comes next must not overtake the settlements.
func (c *channel) releaseNow() {
	for _, from := range c.consumers {
		for _, l := range from.leases {
			if l.state == leaseClosing {
				l.cancel()
			}
		}
	}
	c.release()
}

func (c *channel) cancelWork() {
	for _, from := range c.consumers {
		for _, l := range from.leases {
			if from.work() {
				l.cancel()
			}
		}
	}
}
