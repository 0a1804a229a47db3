package flowcontrol

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

// A channel is the state of one AMQP channel. This file has what it does by itself. What it does with
// each side's frames is in fromworker.go and frombroker.go.
type channel struct {
	pod    *Pod
	conn   *Connection
	id     uint16
	closed bool

	toBroker    brokerWriter
	settlements settlementBuffer
	ledger      ledger
	qos         qos
	withheld    withheldMessages

	consumers []*consumer
	// upstreams are by their tags. They include those of consumers that the worker has cancelled.
	upstreams map[string]*upstream
	// lastTagSuffix keeps the tags of upstream consumers apart.
	lastTagSuffix int

	// These are the requests that the broker has yet to answer, oldest first.
	roundTrips []roundTrip
	gets       []source
	recovers   []codec.Method
	// commits has true for each tx.commit that is the worker's.
	commits []bool

	// lastQueue is what an empty queue name stands for.
	lastQueue string
	// arriving is a basic.deliver or basic.get-ok, and arrivingHeader the next frame. They wait for the start of
	// the message's body, by which it is recognised.
	arriving, arrivingHeader codec.Frame
	// discardContent is set while the frames of a message pass that the worker is not to get.
	discardContent bool
	// mayHaveUnreadAcks is whether work has come since a drain last made sure that the broker read the acks.
	mayHaveUnreadAcks bool
	// settledByWorker counts the deliveries that the worker has settled.
	settledByWorker int
	// lastSettledAt is when it last did, and settlesOutOfOrder whether it has ever left an older job behind.
	lastSettledAt     time.Duration
	settlesOutOfOrder bool
}

func newChannel(conn *Connection, id uint16) *channel {
	c := &channel{pod: conn.pod, conn: conn, id: id, upstreams: map[string]*upstream{}}
	c.toBroker = brokerWriter{conn: conn, channel: id}
	c.settlements.channel = c
	c.ledger.onRemove = c.deliveryEnded
	c.qos.channel = c
	c.withheld.channel = c
	return c
}

// roundTripTag names no consumer. The broker confirms a cancel of it all the same, which makes a
// round trip that changes nothing.
const roundTripTag = "workqueue.probe"

// A roundTrip shows that the broker has handled all that was sent before it. It is for a reply to the
// worker, for the start of an upstream consumer, or, with no field set, for a drain. A drain waits for
// all but the replies.
type roundTrip struct {
	// reply is what the worker then gets. Replying by way of the broker keeps the worker's replies in
	// order, and out of the middle of a delivery.
	reply codec.Reply
	// cancelled is a consumer whose upstream consumers must have gone before that reply, since each
	// queue confirms a cancel in its own time.
	cancelled *consumer

	// started is the upstream consumer that was asked for just before.
	started *upstream
}

func (c *channel) startRoundTrip(trip roundTrip) {
	c.roundTrips = append(c.roundTrips, trip)
	c.toBroker.send(codec.Cancel{Tag: roundTripTag})
}

func (c *channel) sendToWorker(method codec.Request) {
	c.conn.ToWorker = method.Append(c.conn.ToWorker, c.id)
}

// isBusy reports whether the worker holds work, or some can be on its way.
func (c *channel) isBusy() bool {
	if c.holdsUpDrain() || c.mayHaveUnreadAcks {
		return true
	}
	for _, u := range c.upstreams {
		if u.consumer.isWork() {
			return true
		}
	}
	awaitsBroker := slices.ContainsFunc(c.roundTrips, func(trip roundTrip) bool { return trip.reply.Method == 0 })
	return awaitsBroker || slices.ContainsFunc(c.gets, source.isWork)
}

// holdsUpDrain reports whether the worker holds work that it can be expected to finish.
func (c *channel) holdsUpDrain() bool { return c.ledger.workCount > 0 && !c.pod.jobs.onlyOverdueRun }

func (c *channel) isRecovering() bool { return len(c.recovers) > 0 }

// canSettle reports whether the broker still knows the channel's delivery tags.
func (c *channel) canSettle() bool { return !c.closed && !c.isRecovering() }

// deliveryEnded is called for each delivery that leaves the ledger.
func (c *channel) deliveryEnded(d *delivery) {
	if d.deferred {
		c.qos.deferred--
	}
	if d.isWork() {
		c.pod.jobs.ended(d)
	}
	if d.rejectWithheld {
		c.withheld.add(d, hasFailed)
	}
	switch {
	case d.upstream != nil:
		d.upstream.messageEnded()
	case d.isWork():
		c.pod.allocator.invalidate()
	}
}

// sweep is the channel's part of Pod.sweep.
func (c *channel) sweep() {
	if !c.ledger.transactional {
		released := c.withheld.release()
		settleOverdue(c)
		// A suspect that goes back for its trial must be in its queue before the pod asks for a message.
		if released && c.pod.trials.podIsEmpty() {
			c.settlements.flushIfAllowed()
		}
		return
	}
	// The worker could roll the sidecar's settlements back, so they get a transaction of their own.
	if !c.ledger.uncommitted && c.withheld.release() {
		c.commitForSidecar()
	}
}

// ackForWorker acks a delivery without waiting for the worker to settle it.
func (c *channel) ackForWorker(d *delivery) {
	// After a recover the broker no longer knows the tag, and would close the channel over it.
	if d.settledAtBroker || c.isRecovering() {
		return
	}
	d.settledAtBroker = !c.ledger.transactional // a rollback would undo it
	c.settlements.add(codec.Settlement{Method: codec.BasicAck, Tag: d.tag})
}

// rejectFailed rejects a delivery that the sidecar has failed, without waiting for the worker to settle it.
// Where the reject would drop the message or never take effect, it does nothing. A poison message is then
// failed when it next arrives.
func (c *channel) rejectFailed(d *delivery) {
	if !d.hasFailed() || !d.comesBack() || d.verdict != unsettled || failuresAreDropped(d) {
		return
	}
	if !c.canSettle() || c.ledger.transactional || d.autoAck {
		return
	}
	d.settledAtBroker = true
	d.work.suspects.Rejected(d.message.Fingerprint)
	c.pod.jobs.rejectedForWorker(d)
	c.settlements.add(codec.Settlement{Method: codec.BasicReject, Tag: d.tag})
}

// rejectAllFailed is for when the broker is about to requeue all of the channel's messages.
func (c *channel) rejectAllFailed() {
	for _, d := range c.ledger.deliveries {
		c.rejectFailed(d)
	}
}

// ackAutoDeliveries keeps the promise of the ack mode Auto, that no message is delivered again.
func (c *channel) ackAutoDeliveries() {
	for _, d := range c.ledger.deliveries {
		if d.autoAck && d.verdict == unsettled {
			c.ackForWorker(d)
		}
	}
}

// cancelWorkUpstreams has the broker send no more work, at once.
func (c *channel) cancelWorkUpstreams() {
	for _, consumer := range c.consumers {
		if consumer.isWork() {
			consumer.cancelUpstreams()
		}
	}
}

// cancelConsumer ends the worker's consumer with this tag, and returns it if there was one.
func (c *channel) cancelConsumer(tag string) *consumer {
	i := slices.IndexFunc(c.consumers, func(consumer *consumer) bool { return consumer.tag == tag })
	if i < 0 {
		return nil
	}
	consumer := c.consumers[i]
	consumer.cancelUpstreams()
	c.removeConsumer(consumer)
	c.settlements.scheduleFlush()
	return consumer
}

func (c *channel) addConsumer(consumer *consumer) {
	c.consumers = append(c.consumers, consumer)
	c.pod.consumers = append(c.pod.consumers, consumer)
	keepWithinConsumerLimit(c)
	c.pod.allocator.invalidateShares()
}

func (c *channel) removeConsumer(consumer *consumer) {
	remove(&c.consumers, consumer)
	remove(&c.pod.consumers, consumer)
	c.pod.allocator.invalidateShares()
}

// A closeCause is how the worker's side of a channel came to be closed.
type closeCause int

const (
	closedBySidecar closeCause = iota
	closedCleanly
	workerDied
)

// closeFromWorkerSide sends the last settlements of a channel that the broker is about to be told to close.
func (c *channel) closeFromWorkerSide(how closeCause) {
	switch how {
	case closedBySidecar:
		c.pod.lost.add(c)
	case closedCleanly:
		c.pod.mishaps.wentWrong(c, c.ledger.deliveries, contract.MishapClosed)
		c.pod.lost.addClosedByWorker(c)
	case workerDied:
		c.pod.mishaps.wentWrong(c, c.ledger.deliveries, contract.MishapCrashed)
	}
	// Nothing can be sent in the middle of a publish, which the worker will now never complete.
	if !c.toBroker.publishing {
		c.rejectAllFailed()
	}
	c.ackAutoDeliveries()
	if !c.settlements.isEmpty() {
		c.cancelWorkUpstreams() // or the acks would draw messages that can only be requeued
		c.settlements.cancelClosingAndFlush()
	}
	c.end()
}

// end lets go of all that the channel held. Answers to the sidecar's requests may still come.
func (c *channel) end() {
	c.closed = true
	for len(c.consumers) > 0 {
		c.removeConsumer(c.consumers[0])
	}
	for _, from := range c.gets {
		if from.isWork() {
			c.pod.allocator.pendingGets--
		}
	}
	c.gets = nil
	c.ledger.rollback()
	c.ledger.removeUnsettled()
	c.withheld.forget()
	c.settlements.discard()
	c.pod.allocator.invalidate()
}
