package sidecar

import (
	"cmp"
	"crypto/rand"
	"slices"

	"workqueue.dev/operator/internal/sidecar/gate"
)

// probeTag names no consumer. The broker confirms a cancel of it all the same, which makes a
// round trip that changes nothing.
const probeTag = "workqueue.probe"

// A probe is such a round trip. Answering the worker by way of the broker keeps answers in order,
// and out of the middle of a delivery.
type probe struct {
	// answer is what the worker then gets, about tag. Without one, it is the drain that waits.
	answer method
	tag    string
	// starts is the lease that was asked for just before.
	starts *lease
	// after is a consumer whose leases must have gone first, since each queue confirms in its own time.
	after *consumer
}

func (c *channel) consume(d *decoder) error {
	_, queue, tag, flags := d.short(), cmp.Or(string(d.shortString()), c.lastQueue), string(d.shortString()), d.octet()
	arguments := encoder{}.longString(d.tableWith()).buffer
	if err := d.err(basicConsume); err != nil {
		return err
	}
	c.dropConsumer(tag)
	p := c.pod
	from := &consumer{
		channel: c, source: c.source(queue, flags&consumeNoAck != 0), tag: cmp.Or(tag, "amq.ctag-"+rand.Text()),
		flags: flags, arguments: arguments, asked: c.prefetch.perConsumer, leased: p.now - leaseGap, turn: p.now,
	}
	if from.work() {
		c.prefetch.consuming = true
		c.askedForWork(from.source)
	}
	c.consumers, p.consumers = append(c.consumers, from), append(p.consumers, from)
	c.makePlaceForNewConsumer()
	p.due, p.respread = true, true
	p.obey()
	if !from.greeted && flags&consumeNoWait == 0 {
		c.sendProbe(probe{answer: basicConsumeOk, tag: from.tag})
	}
	from.greeted = true
	return nil
}

// get is held to the gate's room. As at the broker, no prefetch limits it.
func (c *channel) get(f frame, d *decoder) error {
	_, queue, flags := d.short(), string(d.shortString()), d.octet()
	if err := d.err(basicGet); err != nil {
		return err
	}
	p := c.pod
	from := c.source(cmp.Or(queue, c.lastQueue), flags&getNoAck != 0)
	if from.work() {
		from.use.Polls++
		c.askedForWork(from)
		p.due = p.due || p.room != gate.Unlimited
		p.obey()
		if p.free() <= 0 || p.withholdsTooMany() {
			c.sendProbe(probe{answer: basicGetEmpty})
			return nil
		}
		p.polling++
	}
	c.gets = append(c.gets, from)
	c.pass(f)
	return nil
}

// polled gives the source of the basic.get that has just been answered.
func (c *channel) polled() source {
	from := shift(&c.gets)
	if p := c.pod; from.work() {
		p.polling, p.tally.Refusal, p.due = p.polling-1, "", p.due || p.room != gate.Unlimited
	}
	return from
}

func (c *channel) cancelForWorker(d *decoder) error {
	tag, flags := string(d.shortString()), d.octet()
	if err := d.err(basicCancel); err != nil {
		return err
	}
	if from := c.dropConsumer(tag); flags&cancelNoWait == 0 {
		c.sendProbe(probe{answer: basicCancelOk, tag: tag, after: from})
	}
	return nil
}

// revoke passes on the broker's basic.cancel. RabbitMQ 4.3 sends one for an ack timeout and yet
// keeps the consumer, so the sidecar cancels it in earnest.
func (c *channel) revoke(l *lease) {
	if from := l.consumer; slices.Contains(c.consumers, from) {
		c.observeCancel(l)
		from.revoked = true
		c.dropConsumer(from.tag)
		c.toWorker = begin(c.toWorker, c.id, basicCancel).shortString(from.tag).octet(cancelNoWait).end()
	}
}

// dropConsumer ends the worker's consumer with this tag, if there is one.
func (c *channel) dropConsumer(tag string) *consumer {
	i := slices.IndexFunc(c.consumers, func(from *consumer) bool { return from.tag == tag })
	if i < 0 {
		return nil
	}
	from := c.consumers[i]
	for _, l := range from.leases {
		l.cancel()
	}
	c.forget(from)
	c.touch()
	return from
}

func (c *channel) forget(from *consumer) {
	remove(&c.consumers, from)
	remove(&c.pod.consumers, from)
	c.pod.due, c.pod.respread = true, true
}

func (c *channel) sendProbe(request probe) {
	c.probes = append(c.probes, request)
	c.send(c.request(basicCancel).shortString(probeTag).octet(0))
}

func (c *channel) probed() {
	switch request := shift(&c.probes); {
	case request.starts != nil:
		request.starts.started()
	case request.after != nil && len(request.after.leases) > 0:
		request.after.owedCancelOk = true
	case request.answer != 0:
		if c.answer(request.answer, request.tag); request.answer == basicConsumeOk {
			c.pod.tally.Refusal = ""
		}
	}
}

// answer gives the worker one of the methods whose only field is a tag.
func (c *channel) answer(m method, tag string) {
	c.toWorker = begin(c.toWorker, c.id, m).shortString(tag).end()
}
