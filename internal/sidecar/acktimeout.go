package sidecar

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"workqueue.dev/operator/internal/sidecar/gate"
)

// When a job outlasts the ack timeout, the broker puts its message back at the head of the queue, and
// ignores the worker's late answer. Only a quorum queue before RabbitMQ 4.3 counts that toward a delivery
// limit, so the job can run again for ever while those behind it wait. The sidecar therefore rejects
// the message just before the timeout, which sends it through the retry delays like any failure.
//
// The worker is not told. The message keeps its place in the prefetch and holds up a drain until the
// worker settles it, and that settlement goes no further.

const (
	// ackTimeoutMargin is how long before the timeout the reject is sent, so that it arrives in time.
	ackTimeoutMargin = 2 * time.Second
	// defaultAckTimeout is RabbitMQ's, and minAckTimeout is the shortest that it supports.
	defaultAckTimeout = 30 * time.Minute
	minAckTimeout     = time.Minute
)

// observedAckTimeout is what the sidecar has seen of a timeout that the settings do not state,
// because it comes from the broker's own configuration.
type observedAckTimeout struct {
	// confirmed is 0 until the broker has shown it beyond doubt.
	confirmed time.Duration
	// suspected is how long a message had been held when the broker last cancelled its consumer.
	suspected time.Duration
}

// watchAckTimeout has the pod woken in time for a new delivery's deadline.
func (p *pod) watchAckTimeout(d *delivery) {
	if !d.work() {
		return
	}
	d.ackTimeout = d.use.settings.AckTimeout
	p.nextSettlement = min(p.nextSettlement, d.deadline())
	p.wakeAt(p.nextSettlement)
}

// timeout is the ack timeout that applies to a delivery, or 0 if that is unknown. Where there is doubt,
// it is the longer one, since a job must never fail sooner than the broker would have ended it.
func (d *delivery) timeout() time.Duration {
	stated := d.use.settings.AckTimeout
	switch {
	case stated > 0 && d.ackTimeout > 0:
		return max(stated, d.ackTimeout)
	case stated == 0 && d.redelivered:
		// The broker's configuration may have changed since, so a first delivery is left to the broker.
		return d.use.ackTimeout.confirmed
	}
	return 0
}

// deadline is when the sidecar fails the delivery's job, or gate.Never.
func (d *delivery) deadline() time.Duration {
	if !d.work() || !d.use.settings.Declared || d.settledAtBroker {
		return gate.Never
	}
	timeout := d.timeout()
	if timeout == 0 {
		return gate.Never
	}
	return d.came + timeout - min(ackTimeoutMargin, timeout/10)
}

// failOverdueJobs fails the jobs whose deadline has come, and notes the next deadline.
func (c *channel) failOverdueJobs() {
	p := c.pod
	for _, d := range c.ledger.deliveries {
		deadline := d.deadline()
		if deadline > p.now {
			p.nextSettlement = min(p.nextSettlement, deadline)
			continue
		}
		// A message that spent its time in the worker's buffer, or that the worker keeps for later, has
		// done nothing wrong. The broker requeues it.
		ranThroughout := slices.Contains(p.slots.running, d) && d.waited <= d.timeout()/10
		if ranThroughout && !d.use.settings.HoldRejects && c.canSettle() {
			c.failOverdueJob(d)
		}
	}
}

func (c *channel) failOverdueJob(d *delivery) {
	d.retireLease()
	if d.auto {
		c.ack(d)
	} else {
		c.settlement(basicReject, d.tag, 0)
	}
	d.settledAtBroker = true
	d.timedOut = true
	d.use.AckTimeouts++
	c.pod.failed(d)
}

// observeCancel learns from a basic.cancel, which is how RabbitMQ 4.3 ends a consumer whose message has
// timed out. A deleted queue looks the same, so it counts only when it comes at the expected time.
func (c *channel) observeCancel(l *lease) {
	oldest := c.oldestAwaitedDelivery()
	if oldest == nil || oldest.use != l.consumer.use {
		return
	}
	held := c.pod.now - oldest.came
	observed := &oldest.use.ackTimeout
	expected := cmp.Or(oldest.ackTimeout, observed.suspected, defaultAckTimeout)
	if (held - expected).Abs() < ackTimeoutMargin {
		oldest.timedOutAtBroker(min(held, expected))
	}
	if held > minAckTimeout-ackTimeoutMargin {
		observed.suspected = held
	}
}

var timeoutInCloseReason = regexp.MustCompile(`timed out\. Timeout value used: (\d+) ms`)

// observeClose learns from the reason with which RabbitMQ before 4.3 closes a channel over a timeout.
func (c *channel) observeClose(reason string) {
	match := timeoutInCloseReason.FindStringSubmatch(reason)
	oldest := c.oldestAwaitedDelivery()
	if match == nil || oldest == nil {
		return
	}
	if timeout, err := time.ParseDuration(match[1] + "ms"); err == nil {
		oldest.timedOutAtBroker(timeout)
	}
}

// oldestAwaitedDelivery is the one that the broker would time out first, if that is of a work queue.
func (c *channel) oldestAwaitedDelivery() *delivery {
	i := slices.IndexFunc(c.ledger.deliveries, func(d *delivery) bool { return !d.settledAtBroker })
	if i < 0 || !c.ledger.deliveries[i].work() {
		return nil
	}
	return c.ledger.deliveries[i]
}

func (d *delivery) timedOutAtBroker(timeout time.Duration) {
	d.use.AckTimeouts++
	if d.ackTimeout == 0 {
		d.use.ackTimeout.confirmed = timeout
	}
}
