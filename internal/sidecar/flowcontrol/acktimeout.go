package flowcontrol

import (
	"cmp"
	"regexp"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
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
func watchAckTimeout(p *Pod, d *delivery) {
	if !d.isWork() {
		return
	}
	d.ackTimeout = d.work.settings.AckTimeout
	p.nextOwnSettlement = min(p.nextOwnSettlement, deadlineOf(d))
	p.allocator.runAgainAt(p.nextOwnSettlement)
}

// ackTimeoutOf is the timeout that applies to a delivery, or 0 if that is unknown. Where there is doubt,
// it is the longer one, since a job must never fail sooner than the broker would have ended it.
func ackTimeoutOf(d *delivery) time.Duration {
	stated := d.work.settings.AckTimeout
	switch {
	case stated > 0 && d.ackTimeout > 0:
		return max(stated, d.ackTimeout)
	case stated == 0 && d.redelivered:
		// The broker's configuration may have changed since, so a first delivery is left to the broker.
		return d.work.ackTimeout.confirmed
	}
	return 0
}

// deadlineOf is when the sidecar fails a delivery's job, or gate.Never.
func deadlineOf(d *delivery) time.Duration {
	if !d.isWork() || !d.work.settings.Declared || d.settledAtBroker {
		return gate.Never
	}
	timeout := ackTimeoutOf(d)
	if timeout == 0 {
		return gate.Never
	}
	return d.deliveredAt + timeout - min(ackTimeoutMargin, timeout/10)
}

// failOverdueJobs fails the jobs whose deadline has come, and notes the next deadline.
func failOverdueJobs(c *channel) {
	p := c.pod
	for _, d := range c.ledger.deliveries {
		deadline := deadlineOf(d)
		if deadline > p.now {
			p.nextOwnSettlement = min(p.nextOwnSettlement, deadline)
			continue
		}
		// A message that spent its time in the worker's buffer, or that the worker has deferred, has
		// done nothing wrong. The broker requeues it.
		ranThroughout := p.jobs.slots.isRunning(d) && d.waited <= ackTimeoutOf(d)/10
		if ranThroughout && !failuresAreDropped(d) && c.canSettle() {
			failOverdueJob(c, d)
		}
	}
}

func failOverdueJob(c *channel, d *delivery) {
	replaceUpstreamOf(d)
	if d.autoAck {
		c.ackForWorker(d)
	} else {
		c.settlements.add(codec.Settlement{Method: codec.BasicReject, Tag: d.tag})
	}
	d.settledAtBroker = true
	d.timedOut = true
	d.work.report.AckTimeouts++
	c.pod.jobs.failed(d)
}

// learnAckTimeoutFromCancel handles the basic.cancel with which RabbitMQ 4.3 ends a consumer whose message
// has timed out. A deleted queue looks the same, so it counts only when it comes at the expected time.
func learnAckTimeoutFromCancel(c *consumer) {
	oldest := firstToTimeOut(c.channel)
	if oldest == nil || oldest.work != c.work {
		return
	}
	held := c.channel.pod.now - oldest.deliveredAt
	observed := &oldest.work.ackTimeout
	expected := cmp.Or(oldest.ackTimeout, observed.suspected, defaultAckTimeout)
	if (held - expected).Abs() < ackTimeoutMargin {
		timedOutAtBroker(oldest, min(held, expected))
	}
	if held > minAckTimeout-ackTimeoutMargin {
		observed.suspected = held
	}
}

var timeoutInCloseReason = regexp.MustCompile(`timed out\. Timeout value used: (\d+) ms`)

// learnAckTimeoutFromClose reads the reason with which RabbitMQ before 4.3 closes a channel over a timeout.
func learnAckTimeoutFromClose(c *channel, reason string) {
	match := timeoutInCloseReason.FindStringSubmatch(reason)
	oldest := firstToTimeOut(c)
	if match == nil || oldest == nil {
		return
	}
	if timeout, err := time.ParseDuration(match[1] + "ms"); err == nil {
		timedOutAtBroker(oldest, timeout)
	}
}

// firstToTimeOut is the delivery that the broker has awaited for longest, if that is of a work queue.
func firstToTimeOut(c *channel) *delivery {
	oldest := c.ledger.oldest(func(d *delivery) bool { return !d.settledAtBroker })
	if oldest == nil || !oldest.isWork() {
		return nil
	}
	return oldest
}

func timedOutAtBroker(d *delivery, timeout time.Duration) {
	d.work.report.AckTimeouts++
	if d.ackTimeout == 0 {
		d.work.ackTimeout.confirmed = timeout
	}
}
