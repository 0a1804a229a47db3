package flowcontrol

import (
	"fmt"
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

// fromBroker handles a frame that the broker sent on the channel, which may have closed meanwhile.
func (c *channel) fromBroker(f codec.Frame) error {
	if f.Type() != codec.FrameMethod && len(c.arriving) > 0 {
		return c.contentArrives(f)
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
		c.arrivingHeader = c.arrivingHeader[:0]
		return false, nil
	case codec.BasicGetEmpty:
		if from := c.getAnswered(); from.isWork() && from.work.report.Suspects > 0 {
			from.work.wasFoundEmpty = true
			c.pod.scheduleSweep(c.pod.now)
		}
	case codec.QueueDeclareOk:
		return false, c.declared(f)
	case codec.TxCommitOk:
		return len(c.commits) == 0 || shift(&c.commits), nil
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
		c.closedByBroker(codec.ReadClose(f))
	}
	return true, nil
}

// closedByBroker handles the broker's channel.close. Unless that is for the ack timeout, the broker has
// refused one of the worker's requests, such as a job's publish to an exchange that does not exist.
func (c *channel) closedByBroker(closed codec.Close) {
	c.pod.NoteRefusal(fmt.Errorf("broker: closed a channel: %s", closed))
	if timeout, found := ackTimeoutIn(closed.Reason); found {
		learnAckTimeoutFromClose(c, timeout)
	} else {
		for _, d := range c.ledger.deliveries {
			if d.isWork() {
				d.explanation.Text = "the broker closed the channel during the job: " + closed.String()
				d.work.lastCloseReason = d.explanation.Text
			}
		}
		c.pod.mishaps.wentWrong(c, c.ledger.deliveries, contract.MishapClosed)
	}
	c.pod.lost.add(c)
	c.end()
}

// declared passes on a queue.declare-ok. Its count includes the consumers that the gate holds back,
// since a liveness probe may ask whether the worker is still consuming.
func (c *channel) declared(f codec.Frame) error {
	reply, err := codec.ReadDeclareOk(f)
	if err != nil {
		return err
	}
	if _, isWork := c.conn.findQueue(reply.Queue); isWork {
		for _, consumer := range c.pod.consumers {
			if consumer.isWork() && consumer.queue == reply.Queue && placesUsed(consumer) == 0 {
				reply.Consumers++
			}
		}
	}
	c.sendToWorker(reply)
	return nil
}

// contentArrives takes a message's header or the first frame of its body. Once it has both, or the
// body is empty, it decides what becomes of the message.
func (c *channel) contentArrives(f codec.Frame) error {
	var bodyFrame codec.Frame
	var body []byte
	if len(c.arrivingHeader) == 0 {
		c.arrivingHeader = append(c.arrivingHeader, f...)
	} else {
		bodyFrame = f
		body = f.Payload()
	}
	content, err := codec.ReadContentHeader(c.arrivingHeader)
	if err != nil || (content.BodySize > 0 && bodyFrame == nil) {
		return err
	}
	method, err := codec.ReadDeliver(c.arriving)
	c.arriving = c.arriving[:0]
	if err != nil {
		return err
	}

	headers := readHeaders(content, body)
	if method.Method == codec.BasicDeliver {
		c.consumerGotMessage(method, headers)
	} else {
		c.getGotMessage(method, headers)
	}
	if !c.discardContent {
		c.conn.forwardToWorker(c.arrivingHeader)
		c.conn.forwardToWorker(bodyFrame)
	}
	return nil
}

// newDelivery has no upstream consumer yet.
func (c *channel) newDelivery(from source, method codec.Deliver, headers messageHeaders) *delivery {
	d := &delivery{source: from, channel: c, tag: method.Tag, deliveredAt: c.pod.now, startedAt: c.pod.now}
	d.message.Redelivered = method.Redelivered
	if from.isWork() && !from.noAck {
		identify(d, restoreOrigin(method, headers, from), headers)
	}
	return d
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
	d := c.newDelivery(consumer.source, method, headers)
	d.upstream = u
	if d.isWork() {
		d.work.wasFoundEmpty = false
	}
	switch {
	case consumer.cancelledByBroker:
		// The client would drop it, and it would stay unacked. RabbitMQ 4.3, which is the one that
		// delivers after its own cancel, does not count a nack toward the delivery limit.
		c.discardContent = true
		if u.brokerAwaitsAcks() && c.canSettle() {
			c.settlements.add(codec.Settlement{Method: codec.BasicNack, Tag: d.tag, Requeue: true})
		}
	case c.withheld.intercept(d, headers):
		c.discardContent = true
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
	d := c.newDelivery(c.getAnswered(), method, headers)
	if d.isWork() {
		d.work.wasFoundEmpty = false
	}
	if c.withheld.intercept(d, headers) {
		// The worker still waits for its answer, which is to be the next message.
		c.discardContent = true
		c.get(d.source)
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
		c.pod.allocator.shares.delivered(d.upstream.consumer)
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
