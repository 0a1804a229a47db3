package deadletter

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/transfer"
)

const (
	// maxTagRange is the most messages that RabbitMQ 3.13 requeues in order for one nack.
	maxTagRange = 32
	// maxNacksInFlight stays well within the commands that the broker's channel sends on at once.
	maxNacksInFlight = 16
	// requeueTimeout is how long to wait for requeued messages to be ready again.
	requeueTimeout = 10 * time.Second
	// pollBackoffDivisor makes each pause between two counts a tenth of the wait so far.
	pollBackoffDivisor = 10
)

// A holdingChannel is one channel of an unackedBuffer, with the messages that it holds.
type holdingChannel struct {
	source *transfer.Source
	ranges []tagRange
	// hasCompetitor is set once requeued messages have failed to show up in the queue's count. Someone
	// else is taking them, so there is no point in waiting for them again.
	hasCompetitor bool
}

// A tagRange is the messages that one nack requeues: those held after the range before it, up to lastTag.
type tagRange struct {
	lastTag  uint64
	messages int
}

func countMessages(ranges []tagRange) int {
	count := 0
	for _, r := range ranges {
		count += r.messages
	}
	return count
}

func (c *holdingChannel) held() int { return countMessages(c.ranges) }

func (c *holdingChannel) hold(deliveries []*client.Delivery) {
	for chunk := range slices.Chunk(deliveries, maxTagRange) {
		c.ranges = append(c.ranges, tagRange{lastTag: chunk[len(chunk)-1].Tag, messages: len(chunk)})
	}
}

// requeueInOrder requeues the held messages a few at a time, so that a quorum queue keeps their order.
func (c *holdingChannel) requeueInOrder() error {
	for ranges := range slices.Chunk(c.ranges, maxNacksInFlight) {
		err := c.requeueAndWait(countMessages(ranges), func() error {
			for _, r := range ranges {
				if err := c.source.RequeueUpTo(r.lastTag); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// requeueAtOnce requeues the held messages with a single nack.
func (c *holdingChannel) requeueAtOnce() error {
	if len(c.ranges) == 0 {
		return nil
	}
	lastTag := c.ranges[len(c.ranges)-1].lastTag
	return c.requeueAndWait(c.held(), func() error { return c.source.RequeueUpTo(lastTag) })
}

// requeueAndWait calls requeue, and waits until the queue has that many more messages ready. A nack
// has no answer, so the count is the only sign that the queue has dealt with it.
func (c *holdingChannel) requeueAndWait(messages int, requeue func() error) error {
	before, err := c.source.CountReady()
	if err != nil {
		return err
	}
	if err := requeue(); err != nil {
		return err
	}

	started := time.Now()
	for !c.hasCompetitor {
		c.hasCompetitor = time.Since(started) > requeueTimeout
		ready, err := c.source.CountReady()
		if err != nil || ready >= before+messages {
			return err
		}
		time.Sleep(time.Millisecond + time.Since(started)/pollBackoffDivisor)
	}
	return nil
}
