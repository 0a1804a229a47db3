package flowcontrol

import (
	"fmt"
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
)

// fromBroker handles a frame that the broker sent on the channel, which may have closed meanwhile.
func (c *channel) fromBroker(f codec.Frame) error {
	if f.Type() == codec.FrameHeader && len(c.arriving) > 0 {
		if err := c.messageArrived(f); err != nil {
			return err
		}
	}
	if f.Type() != codec.FrameMethod {
		if !c.discardContent {
			c.conn.forwardToWorker(f)
		}
		return nil
	}
	c.discardContent = false
	isForWorker, err := c.methodFromBroker(f)
	if isForWorker {
		c.conn.forwardToWorker(f)
	}
	return err
}

// methodFromBroker reports whether the worker is to get the frame as it is. It does not get the
// answers to the sidecar's own requests.
func (c *channel) methodFromBroker(f codec.Frame) (isForWorker bool, err error) {
	switch f.Method() {
	case codec.BasicDeliver, codec.BasicGetOk:
		c.arriving = append(c.arriving[:0], f...)
		return false, nil
	case codec.BasicGetEmpty:
		c.getAnswered()
	case codec.BasicQosOk:
		return c.qos.answered(), nil
	case codec.BasicRecoverOk:
		return c.recovered(), nil
	case codec.BasicCancelOk:
		reply, err := codec.ReadReply(f)
		return !c.cancelConfirmed(reply.Tag), err
	case codec.BasicCancel:
		request, err := codec.ReadCancel(f)
		return !c.cancelledByBroker(request.Tag), err
	case codec.ChannelClose:
		closed := codec.ReadClose(f)
		c.pod.NoteRefusal(fmt.Errorf("broker: closed a channel: %s", closed))
		learnAckTimeoutFromClose(c, closed.Reason)
		c.end()
	}
	return true, nil
}

// messageArrived decides what becomes of a message, now that its headers are here.
func (c *channel) messageArrived(headerFrame codec.Frame) error {
	method, err := codec.ReadDeliver(c.arriving)
	c.arriving = c.arriving[:0]
	if err != nil {
		return err
	}
	content, err := codec.ReadContentHeader(headerFrame)
	if err != nil {
		return err
	}
	headers := readHeaders(content)
	if method.Method == codec.BasicDeliver {
		c.consumerGotMessage(method, headers)
	} else {
		c.getGotMessage(method, headers)
	}
	return nil
}

// consumerGotMessage passes on an upstream consumer's message, as one for the worker's own consumer.
func (c *channel) consumerGotMessage(method codec.Deliver, headers messageHeaders) {
	u := c.upstreams[string(method.ConsumerTag)]
	if u == nil {
		c.ledger.incomplete = true
		c.sendToWorker(method)
		return
	}
	u.confirmStarted()
	u.useCredit()
	consumer := u.consumer
	d := &delivery{source: consumer.source, upstream: u, tag: method.Tag, redelivered: method.Redelivered, deliveredAt: c.pod.now}
	switch {
	case consumer.cancelledByBroker:
		// The client would drop it, and it would stay unacked. RabbitMQ 4.3, which is the one that
		// delivers after its own cancel, does not count a nack toward the delivery limit.
		c.discardContent = true
		if u.brokerAwaitsAcks() && c.canSettle() {
			c.settlements.add(codec.Settlement{Method: codec.BasicNack, Tag: d.tag, Requeue: true})
		}
	case !c.closed && mustWithholdOnArrival(d, headers):
		c.discardContent = true
		c.withheld.addOnArrival(d, headers)
	default:
		method.ConsumerTag = []byte(consumer.tag)
		c.passToWorker(method, headers, d)
	}
}

// getGotMessage passes on the message that a basic.get has brought.
func (c *channel) getGotMessage(method codec.Deliver, headers messageHeaders) {
	if len(c.gets) == 0 {
		c.sendToWorker(method)
		return
	}
	d := &delivery{source: c.getAnswered(), tag: method.Tag, redelivered: method.Redelivered, deliveredAt: c.pod.now}
	if mustWithholdOnArrival(d, headers) {
		c.discardContent = true
		c.withheld.addOnArrival(d, headers)
		c.sendToWorker(codec.Reply{Method: codec.BasicGetEmpty})
		return
	}
	c.passToWorker(method, headers, d)
}

// passToWorker sends the worker a message's method, and records the delivery.
//
// Under the ack mode Auto a delivery is as good as acked from here on. But the broker answers an ack
// with another message, which the sidecar has nowhere to keep. So where a prefetch limits the consumer,
// the ack is sent when the worker settles the delivery in any way, closes the channel, or dies.
func (c *channel) passToWorker(method codec.Deliver, headers messageHeaders, d *delivery) {
	method = restoreOrigin(method, headers, d.source)
	c.conn.ToWorker = method.Append(c.conn.ToWorker, c.id)
	if c.closed {
		return
	}
	if failuresAreDropped(d) {
		d.fingerprint = fingerprintOf(headers.content)
	}
	hasPrefetch := d.upstream != nil && d.upstream.prefetch > 0
	if d.isWork() {
		c.pod.jobs.delivered(d)
		if hasPrefetch || !d.noAck {
			c.mayHaveUnreadAcks = true
		}
	}
	if d.noAck {
		// The broker limits only a consumer that acks, so the sidecar does that for a worker that does not.
		if hasPrefetch {
			c.ackForWorker(d)
			d.upstream.renewCredit()
		}
		return
	}

	canAckNow := !hasPrefetch && !c.ledger.transactional && !c.conn.options.IsHandler
	if d.autoAck && canAckNow {
		c.ackForWorker(d)
	}
	c.ledger.add(d)
	watchAckTimeout(c.pod, d)
	if d.upstream != nil {
		d.upstream.messageHeld()
		c.qos.markDeferred()
		c.pod.allocator.noteDemand(d.upstream.consumer)
	}
}

// getAnswered gives the source of the basic.get that the broker has just answered.
func (c *channel) getAnswered() source {
	from := shift(&c.gets)
	if from.isWork() {
		c.pod.allocator.pendingGets--
		c.pod.allocator.invalidateIfLimited()
		c.pod.clearRefusal()
	}
	return from
}

// recovered reports whether the worker waits for the broker's answer. The deliveries that crossed the
// request were requeued too, so the ledger is emptied only now.
func (c *channel) recovered() (workerWaits bool) {
	c.ledger.removeUnsettled()
	c.withheld.forget()
	// A reject in an open transaction that the broker never heard of has been requeued as well.
	for _, d := range c.ledger.deliveries {
		d.rejectWithheld = false
	}
	c.settlements.scheduleFlush()
	c.pod.allocator.invalidate()
	return shift(&c.recovers) != codec.BasicRecoverAsync
}

// cancelConfirmed handles a basic.cancel-ok, and reports whether the tag is one of the sidecar's.
func (c *channel) cancelConfirmed(tag string) (isOurs bool) {
	u := c.upstreams[tag]
	switch {
	case u == nil && tag == roundTripTag:
		c.roundTripDone(shift(&c.roundTrips))
	case u == nil:
		return false
	case u.state == upstreamCancelled:
		u.confirmCancelled()
	}
	return true
}

func (c *channel) roundTripDone(trip roundTrip) {
	switch {
	case trip.started != nil:
		trip.started.confirmStarted()
	case trip.cancelled != nil && len(trip.cancelled.upstreams) > 0:
		trip.cancelled.owedCancelOk = true
	case trip.reply.Method != 0:
		c.sendToWorker(trip.reply)
		if trip.reply.Method == codec.BasicConsumeOk {
			c.pod.clearRefusal()
		}
	}
}

// cancelledByBroker handles the broker's basic.cancel, and reports whether the tag is one of the
// sidecar's. RabbitMQ 4.3 sends one at an ack timeout and yet keeps the consumer, so the sidecar
// cancels it in earnest.
func (c *channel) cancelledByBroker(tag string) (isOurs bool) {
	u := c.upstreams[tag]
	if u == nil {
		return false
	}
	u.confirmStarted()
	consumer := u.consumer
	if slices.Contains(c.consumers, consumer) {
		learnAckTimeoutFromCancel(consumer)
		consumer.cancelledByBroker = true
		c.cancelConsumer(consumer.tag)
		c.sendToWorker(codec.Cancel{Tag: consumer.tag, NoWait: true})
	}
	return true
}
