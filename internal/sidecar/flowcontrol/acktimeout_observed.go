package flowcontrol

import (
	"cmp"
	"regexp"
	"time"
)

const (
	// defaultAckTimeout is RabbitMQ's, and minAckTimeout is the shortest that it supports.
	defaultAckTimeout = 30 * time.Minute
	minAckTimeout     = time.Minute
)

// observedAckTimeout is what the sidecar has seen of a timeout that the settings do not state, because
// it comes from the broker's own configuration.
//
// Before RabbitMQ 4.3 the broker names the timeout when it closes the channel. From 4.3 it only cancels
// the consumer, as it also does when a queue is deleted. So the time for which a message had been held
// is only suspected to be the timeout. It is confirmed if it is RabbitMQ's default, or if a later
// message is then held for just as long.
type observedAckTimeout struct {
	confirmed              time.Duration
	suspected, suspectedAt time.Duration
}

// learnAckTimeoutFromCancel handles the broker's basic.cancel of a consumer.
func learnAckTimeoutFromCancel(cancelled *consumer) {
	oldest := cancelled.channel.ledger.oldest(func(d *delivery) bool {
		return d.upstream != nil && d.upstream.consumer == cancelled && !d.settledAtBroker
	})
	if oldest != nil && oldest.isWork() {
		learnAckTimeoutFromAge(oldest, cancelled.channel.pod.now)
	}
}

// learnAckTimeoutFromAge is for a delivery that the broker has just taken back, without naming a timeout.
func learnAckTimeoutFromAge(oldest *delivery, now time.Duration) {
	age := now - oldest.deliveredAt
	observed := &oldest.work.observed
	expected := cmp.Or(oldest.statedAckTimeout, defaultAckTimeout)
	if oldest.statedAckTimeout == 0 && observed.suspected > 0 && oldest.deliveredAt >= observed.suspectedAt {
		expected = observed.suspected
	}
	if (age - expected).Abs() < ackTimeoutMargin {
		timedOutAtBroker(oldest, min(age, expected))
	}
	if age > minAckTimeout-ackTimeoutMargin {
		observed.suspected = age
		observed.suspectedAt = now
	}
}

var timeoutInCloseReason = regexp.MustCompile(`timed out\. Timeout value used: (-?\d+) ms`)

// ackTimeoutIn reads the reason with which the broker has closed a channel.
func ackTimeoutIn(reason string) (timeout time.Duration, found bool) {
	match := timeoutInCloseReason.FindStringSubmatch(reason)
	if match == nil {
		return 0, false
	}
	timeout, err := time.ParseDuration(match[1] + "ms")
	return timeout, err == nil
}

// learnAckTimeoutFromClose is for a channel that the broker has closed over a timeout. RabbitMQ 4.3 does
// that only if the message's consumer has been cancelled, and then gives the timeout as -1.
func learnAckTimeoutFromClose(c *channel, timeout time.Duration) {
	oldest := c.ledger.oldest(func(d *delivery) bool { return !d.settledAtBroker })
	if oldest == nil || !oldest.isWork() {
		return
	}
	if timeout < 0 {
		learnAckTimeoutFromAge(oldest, c.pod.now)
		return
	}
	// It may have been a withheld message that timed out, which is not in the ledger.
	if c.pod.now >= justBefore(oldest.deliveredAt, timeout) {
		timedOutAtBroker(oldest, timeout)
	}
}

func timedOutAtBroker(d *delivery, timeout time.Duration) {
	d.takenBackByBroker = true
	d.work.report.AckTimeouts++
	// The pod that has seen this may not last until the message has used up the timeout again.
	c := d.channel
	if d.work.blameRules().MayBlame && c.qos.raisedBy() == 0 && !waitedInBuffer(d, timeout) {
		d.work.suspects.TimedOut(d.message.Fingerprint, c.pod.now)
	}
	if d.statedAckTimeout == 0 {
		d.work.observed.confirmed = timeout
	}
}
