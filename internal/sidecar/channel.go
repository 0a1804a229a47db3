package sidecar

import (
	"fmt"
	"slices"
)

// A channel is the tracker's state for one AMQP channel.
type channel struct {
	*tracker
	id     uint16
	closed bool
	// lastQueue is what an empty queue name stands for.
	lastQueue string
	// tookWork is whether work that is to be acked has come since the drain last made sure of the acks.
	tookWork bool
	// settled counts the deliveries that the worker has settled.
	settled int

	consumers []*consumer
	// leases are by their tags, which serial keeps apart. closing counts those in that state.
	leases          map[string]*lease
	serial, closing int
	ledger          ledger
	prefetch        prefetch
	// withheld are the messages that stay unacknowledged although the worker does not hold them.
	withheld []withheldMessage

	// announcement is a basic.deliver or basic.get-ok that waits for its message's headers.
	announcement []byte
	// muted is set while the frames of a message pass that the worker is not to get.
	muted bool

	// settlements wait to be released, and renewed are the leases that they will give credit.
	settlements []byte
	renewed     []*lease
	// endsInOldest is whether the last of them is an ack that left nothing older unsettled.
	endsInOldest, touched bool

	// The requests that the broker has yet to answer, oldest first. True hides the answer.
	probes        []probe
	gets          []source
	qos, recovers []bool

	// No method may come between the frames of a publish, so ours wait in deferred.
	publishing bool
	bodyLeft   uint64
	deferred   []byte
}

func newChannel(t *tracker, id uint16) *channel {
	c := &channel{tracker: t, id: id, leases: map[string]*lease{}}
	c.ledger.gone = c.gone
	return c
}

func (c *channel) fromWorker(f frame) error {
	if f.kind() != frameMethod || c.publishing {
		return c.content(f)
	}
	d := &decoder{rest: f.payload()}
	m := d.method()
	if m == basicAck || m == basicNack || m == basicReject {
		return c.settle(m, d)
	}
	if m != channelClose && len(c.settlements) > 0 {
		c.pod.obey()
		c.release()
	}
	switch m {
	case basicQos:
		return c.setQos(d)
	case basicConsume:
		return c.consume(d)
	case basicCancel:
		return c.cancelForWorker(d)
	case basicGet:
		return c.get(f, d)
	case basicRecover, basicRecoverAsync:
		return c.recover(m, d)
	case queueDeclare:
		return c.declare(f, d)
	case basicPublish:
		if err := c.checkPublishVhost(); err != nil {
			return err
		}
		c.publishing = true
	case channelClose:
		c.close(orderly)
	case txSelect:
		c.releaseNow()
		c.ledger.transactional = true
	case txRollback:
		c.releaseNow()
		c.ledger.rollback()
	case txCommit:
		c.releaseWithheld()
		// It is the commit that renews the leases, so it goes as the last of the settlements.
		c.settlements, c.endsInOldest = append(c.settlements, f...), false
		c.ledger.commit()
		c.repark()
		c.pod.obey()
		c.releaseNow()
		return nil
	}
	c.pass(f)
	return d.err(m)
}

// content follows a publish to the end of its body.
func (c *channel) content(f frame) error {
	switch size := uint64(len(f.payload())); {
	case c.publishing && c.bodyLeft == 0 && f.kind() == frameHeader && size >= 12:
		c.bodyLeft = (&decoder{rest: f.payload()[4:]}).longLong()
	case c.bodyLeft > 0 && f.kind() == frameBody && size <= c.bodyLeft:
		c.bodyLeft -= size
	default:
		return fmt.Errorf("%w: type %d with %d bytes does not fit the publish on channel %d", errMalformed, f.kind(), size, c.id)
	}
	c.pass(f)
	if c.bodyLeft == 0 {
		c.pass(c.deferred)
		c.publishing, c.deferred = false, nil
	}
	return nil
}

func (c *channel) fromBroker(f frame) error {
	if f.kind() == frameHeader && len(c.announcement) > 0 {
		return c.messageArrived(f)
	}
	if f.kind() != frameMethod {
		if !c.muted {
			c.show(f)
		}
		return nil
	}
	d := &decoder{rest: f.payload()}
	m, hidden := d.method(), false
	switch c.muted = false; m {
	case basicDeliver, basicGetOk:
		c.announcement = append(c.announcement[:0], f...)
		hidden = true
	case basicGetEmpty:
		c.polled()
	case basicQosOk:
		hidden = shift(&c.qos)
	case basicRecoverOk:
		// Deliveries that crossed the request were requeued too, so it counts from its answer.
		c.ledger.requeueAll()
		c.forgetWithheld()
		c.touch()
		hidden, c.pod.due = shift(&c.recovers), true
	case basicCancelOk, basicCancel:
		hidden = c.aboutConsumer(m, string(d.shortString()))
	case channelClose:
		code := d.short()
		reason := string(d.shortString())
		c.pod.refused(fmt.Errorf("broker: closed a channel: %d %s", code, reason))
		c.observeClose(reason)
		c.end()
	}
	if !hidden {
		c.show(f)
	}
	return d.err(m)
}

// aboutConsumer reports whether the tag is one of the sidecar's.
func (c *channel) aboutConsumer(m method, tag string) bool {
	switch l := c.leases[tag]; {
	case l == nil && m == basicCancelOk && tag == probeTag:
		c.probed()
	case l == nil:
		return false
	case m == basicCancel:
		l.started()
		c.revoke(l)
	case l.state == leaseCancelled:
		l.ended()
	}
	return true
}

// busy reports whether the worker holds work, or some can be on its way.
func (c *channel) busy() bool {
	for _, l := range c.leases {
		if l.consumer.work() {
			return true
		}
	}
	return c.ledger.work > 0 || c.tookWork ||
		slices.ContainsFunc(c.gets, source.work) ||
		slices.ContainsFunc(c.probes, func(r probe) bool { return r.answer == 0 })
}

// close is for when the worker's side ends the channel.
func (c *channel) close(how ending) {
	c.judge(how)
	c.ackAutoDeliveries()
	if len(c.settlements) > 0 {
		c.cancelWork() // or they would draw messages that can only be requeued
		c.releaseNow()
	}
	c.end()
}

// end lets go of all that the channel held. Answers to the sidecar's requests may still come.
func (c *channel) end() {
	c.closed = true
	for len(c.consumers) > 0 {
		c.forget(c.consumers[0])
	}
	for _, from := range c.gets {
		if from.work() {
			c.pod.polling--
		}
	}
	c.ledger.rollback()
	c.ledger.requeueAll()
	c.forgetWithheld()
	c.gets, c.settlements, c.pod.due = nil, nil, true
}

// shift takes the first element off a queue, or gives the zero value.
func shift[T any](queue *[]T) (first T) {
	if len(*queue) > 0 {
		first = (*queue)[0]
		cut(queue, 0, 1)
	}
	return first
}
