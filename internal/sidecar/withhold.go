package sidecar

import "slices"

// While a queue's dead-lettering is not in force, the broker drops a message that is rejected, and a
// quorum queue also drops one that reaches its delivery limit. The sidecar then withholds such a
// message: it stays unacknowledged at the broker, but no longer takes one of the worker's places.
// Once the settings say that failures are kept, the sidecar settles it. If the channel ends before
// that, the broker puts the message back in its queue.

const (
	// maxWithheld is how many messages a pod withholds before it takes no more. Some hosted brokers
	// close a connection that has over 1,000 unacknowledged messages.
	maxWithheld = 500
	// riskyDeliveryCount is half of a quorum queue's default delivery limit. The other half is left
	// for the pods that end while they withhold the message, since each of those counts too.
	riskyDeliveryCount = 10
)

type withheldMessage struct {
	tag   uint64
	queue *workQueue
	// nackFlags are those of the basic.nack that releases it.
	nackFlags byte
}

// wouldBeDropped reports whether this settlement asks for dead-lettering that is not in force.
func (d *delivery) wouldBeDropped(m method, flags byte) bool {
	if !d.work() || !d.use.settings.HoldRejects {
		return false
	}
	switch m {
	case basicReject:
		return flags&rejectRequeue == 0
	case basicNack:
		return flags&nackRequeue == 0
	}
	return false
}

// nearDeliveryLimit reports whether a message keeps coming back, because the worker requeues it or
// crashes on it, and would soon be dropped for that. The worker is not given such a message.
func (c *channel) nearDeliveryLimit(d *delivery, headers messageHeaders) bool {
	if !d.work() || !d.use.settings.HoldRejects {
		return false
	}
	canReturn := !d.noAck && !d.auto
	return canReturn && d.redelivered && headers.deliveryCount >= riskyDeliveryCount && !c.closed
}

func (c *channel) withhold(d *delivery, nackFlags byte) {
	c.withheld = append(c.withheld, withheldMessage{tag: d.tag, queue: d.use, nackFlags: nackFlags})
	d.use.HeldRejects++
	d.retireLease()
	c.pod.withheld++
	c.pod.due = true
}

func (c *channel) isWithheld(tag uint64) bool {
	return slices.ContainsFunc(c.withheld, func(w withheldMessage) bool { return w.tag == tag })
}

func (p *pod) withholdsTooMany() bool { return p.withheld >= maxWithheld }

// releaseWithheld settles the withheld messages of the queues that now keep their failures.
func (c *channel) releaseWithheld() {
	if !c.canSettle() {
		return
	}
	var stillWithheld []withheldMessage
	for _, w := range c.withheld {
		if w.queue.settings.HoldRejects {
			stillWithheld = append(stillWithheld, w)
			continue
		}
		c.settlement(basicNack, w.tag, w.nackFlags)
		c.pod.uncount(w)
	}
	c.withheld = stillWithheld
}

// forgetWithheld is for when the broker has requeued all of the channel's messages.
func (c *channel) forgetWithheld() {
	for _, w := range c.withheld {
		c.pod.uncount(w)
	}
	c.withheld = nil
}

func (p *pod) uncount(w withheldMessage) {
	w.queue.HeldRejects--
	p.withheld--
	p.due = true
}
