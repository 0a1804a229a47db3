package flowcontrol

import (
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// When a job outlasts the ack timeout, the broker puts its message back at the head of the queue, and
// ignores the worker's late answer. Only a quorum queue before RabbitMQ 4.3 counts that toward a delivery
// limit, so the job can run again for ever while those behind it wait. The sidecar therefore rejects
// the message just before the timeout, which sends it through the retry delays like any failure.
//
// A message that has spent the time waiting in the worker's buffer has done nothing wrong. The sidecar
// requeues it just before the timeout, as the broker would, since the broker would also end the consumer or
// the channel under the jobs that are running. A [bufferLimit] then keeps that from happening again.
//
// The worker is not told of either. The message keeps its place in the prefetch and holds up a drain
// until the worker settles it, and that settlement goes no further.

const (
	// ackTimeoutMargin is how long before the timeout the reject is sent, so that it arrives in time.
	ackTimeoutMargin = 2 * time.Second
	// maxWaitShare is the part of the timeout that a job may have waited in the worker's buffer, and still
	// be to blame for outlasting it.
	maxWaitShare = 0.1
)

// justBefore is when to settle a message so that the broker hears of it before a timeout.
func justBefore(deliveredAt, timeout time.Duration) time.Duration {
	return deliveredAt + max(timeout-ackTimeoutMargin, timeout/2)
}

// watchAckTimeout has the pod woken in time for a new delivery's deadline.
func watchAckTimeout(p *Pod, d *delivery) {
	if d.isWork() {
		d.statedAckTimeout = d.work.settings.AckTimeout
		p.scheduleSweep(deadlineOf(d))
	}
}

// ackTimeoutOf is the timeout that applies to a delivery, or 0 if that is unknown. A job must never fail
// sooner than the broker would have ended it. So if the timeout has changed since the delivery, it is
// the longer of the two, and unknown if either of them is.
func ackTimeoutOf(d *delivery) time.Duration {
	stated := d.work.settings.AckTimeout
	switch {
	case stated > 0 && d.statedAckTimeout > 0:
		return max(stated, d.statedAckTimeout)
	case stated == 0 && d.message.Redelivered:
		// The broker's configuration may have changed since, so a first delivery is left to the broker.
		return d.work.observed.confirmed
	}
	return 0
}

// deadlineOf is when the sidecar settles a delivery for the worker, or gate.Never.
func deadlineOf(d *delivery) time.Duration {
	if !d.isWork() || d.settledAtBroker || d.takenBackByBroker {
		return gate.Never
	}
	// Only for a queue that the operator declares is it known what becomes of a rejected message.
	if !d.work.settings.Declared || d.work.removed {
		return gate.Never
	}
	timeout := ackTimeoutOf(d)
	if timeout == 0 {
		return gate.Never
	}
	return justBefore(d.deliveredAt, timeout)
}

// settleOverdue settles the deliveries whose deadline has come, and notes the next deadline.
func settleOverdue(c *channel) {
	// A worker that has deferred messages would run each copy that it was given of one, and which they
	// are is only a guess. So they are left to the broker, whose cancel makes the worker forget them.
	hasDeferred := c.qos.raisedBy() > 0
	for _, d := range c.ledger.deliveries {
		deadline := deadlineOf(d)
		if deadline > c.pod.now {
			c.pod.scheduleSweep(deadline)
		} else if !hasDeferred && c.canSettle() {
			settleBeforeTimeout(c, d)
		}
	}
}

// waitedInBuffer reports whether a message may have spent too much of the timeout waiting to be to blame for it.
func waitedInBuffer(d *delivery, timeout time.Duration) bool {
	since, isSure := d.channel.runningSince(d)
	waited := d.waited + since - d.startedAt
	p := d.channel.pod
	hasStarted := isSure && p.jobs.slots.isRunning(d) && !p.lost.threadMayBeStuck
	return !hasStarted || waited.Seconds() > maxWaitShare*timeout.Seconds()
}

func settleBeforeTimeout(c *channel, d *delivery) {
	hasWaited := waitedInBuffer(d, ackTimeoutOf(d))
	hasNoPrefetch := d.upstream != nil && d.upstream.terms.prefetch == 0
	if hasWaited && hasNoPrefetch {
		// It would come straight back, and the worker's buffer would fill with copies.
		return
	}
	d.requeuedFromBuffer = hasWaited && !d.hasFailed()
	if !hasWaited && !failuresAreDropped(d) {
		c.pod.jobs.timedOut(d, "the job took longer than the broker's ack timeout of "+ackTimeoutOf(d).String())
	}
	stopRenewingCreditOf(d)
	c.rejectFailed(d)
	if d.autoAck {
		c.ackForWorker(d)
	} else if !d.settledAtBroker {
		c.settlements.add(codec.Settlement{Method: codec.BasicNack, Tag: d.tag, Requeue: true})
	}
	d.settledAtBroker = true
	d.work.report.AckTimeouts++
}
