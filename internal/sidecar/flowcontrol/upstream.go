package flowcontrol

import (
	"fmt"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// An upstream is a consumer at the broker, which the sidecar has started for one of the worker's.
// The package comment explains why, and its states.
type upstream struct {
	consumer *consumer
	tag      string
	terms    terms
	// prefetch is the broker's limit for it, or 0 for none.
	prefetch uint16
	state    upstreamState

	// credit is how many more messages it may bring, or gate.Unlimited. Of that, unsentCredit comes from
	// acks that are still in the channel's settlementBuffer.
	credit, unsentCredit int
	// creditSentAt is when the broker was last given credit for it.
	creditSentAt time.Duration
	// held counts its messages that the worker has yet to settle.
	held int

	// started is whether the broker has accepted it, and owesConsumeOk whether the worker waits to hear so.
	started, owesConsumeOk bool
}

type upstreamState int

const (
	upstreamOpen upstreamState = iota
	upstreamClosing
	upstreamCancelled
)

// startUpstream asks the broker for a consumer with this prefetch, where 0 is unlimited.
func startUpstream(consumer *consumer, prefetch uint16) {
	c := consumer.channel
	u := &upstream{
		consumer:      consumer,
		tag:           unusedTag(consumer),
		terms:         consumer.terms(),
		prefetch:      prefetch,
		credit:        int(prefetch),
		creditSentAt:  c.pod.now,
		owesConsumeOk: consumer.owedConsumeOk,
	}
	if prefetch == 0 {
		u.credit = gate.Unlimited
	}
	consumer.isNew = false
	consumer.owedConsumeOk = false
	consumer.lastGrant = c.pod.now
	consumer.upstreams = append(consumer.upstreams, u)
	c.upstreams[u.tag] = u

	if u.brokerAwaitsAcks() {
		c.qos.limitNextConsumer(prefetchLimits{perConsumer: prefetch, channelWide: u.terms.channelWidePrefetch})
	}
	request := consumer.request
	request.Tag = u.tag
	request.NoAck = !u.brokerAwaitsAcks()
	request.Arguments = request.Arguments.With(u.terms.arguments(c.pod.name)...)
	// RabbitMQ 3.13 ends the connection over a cancel that overtakes a consume-ok, so a round trip stands in for that.
	request.NoWait = true
	c.toBroker.send(request)
	c.startRoundTrip(roundTrip{started: u})
}

// unusedTag is the worker's own tag where that is safe, since users look for it in the broker's listings.
// Under a tag that has been used before, the acks of older messages would add to the new consumer's credit.
func unusedTag(consumer *consumer) string {
	c := consumer.channel
	hasOlderMessages := c.ledger.workCount > 0 || !c.withheld.isEmpty()
	mayHaveBeenUsed := !consumer.isNew || (consumer.isWork() && hasOlderMessages)
	if !mayHaveBeenUsed && c.upstreams[consumer.tag] == nil {
		return consumer.tag
	}
	for {
		c.lastTagSuffix++
		tag := fmt.Sprintf("%.230s.%d", consumer.tag, c.lastTagSuffix)
		if c.upstreams[tag] == nil {
			return tag
		}
	}
}

// brokerAwaitsAcks is true even for a no-ack worker if there is a prefetch, which the broker would otherwise ignore.
func (u *upstream) brokerAwaitsAcks() bool { return u.prefetch > 0 || !u.consumer.noAck }

// confirmStarted is for each sign that the broker has accepted the upstream consumer.
func (u *upstream) confirmStarted() {
	if u.started {
		return
	}
	c := u.consumer.channel
	u.started = true
	u.creditSentAt = c.pod.now
	c.pod.allocator.invalidate()
	if u.owesConsumeOk {
		c.sendToWorker(codec.Reply{Method: codec.BasicConsumeOk, Tag: u.consumer.tag})
	}
	if u.consumer.isWork() {
		c.pod.clearRefusal()
	}
}

// useCredit is for each message that it has brought.
func (u *upstream) useCredit() {
	p := u.consumer.channel.pod
	u.consumer.turn = p.now
	if u.prefetch > 0 {
		u.credit = max(u.credit-1, 0)
	}
	if u.state != upstreamOpen {
		p.allocator.invalidate()
	}
}

// messageHeld is for one of its messages that the worker has to settle.
func (u *upstream) messageHeld() {
	u.held++
	u.consumer.held++
}

// messageEnded is for one of those that the worker no longer holds.
func (u *upstream) messageEnded() {
	consumer := u.consumer
	u.held--
	consumer.held--
	u.renewCredit()

	allocator := &consumer.channel.pod.allocator
	canBeMerged := consumer.active() == 0 && len(consumer.upstreams) > 1
	if canBeMerged || allocator.concurrencyIsShort {
		allocator.invalidate()
	}
}

// renewCredit is for one of its messages whose settlement is about to be sent.
func (u *upstream) renewCredit() {
	c := u.consumer.channel
	if u.state != upstreamOpen {
		c.pod.allocator.invalidate() // the room is free for another upstream consumer
		return
	}
	if u.prefetch == 0 {
		return
	}
	if u.unsentCredit == 0 {
		c.settlements.renewed = append(c.settlements.renewed, u)
	}
	u.credit++
	u.unsentCredit++
}

// creditSent is for when those settlements have been sent.
func (u *upstream) creditSent() {
	u.unsentCredit = 0
	u.creditSentAt = u.consumer.channel.pod.now
}

// creditUnusedFor reports whether the broker has had its latest credit for this long.
func (u *upstream) creditUnusedFor(period time.Duration) bool {
	return u.started && u.consumer.channel.pod.now >= u.creditSentAt+period
}

// close stops acks from renewing its credit. The allocator cancels it once no message can be under way.
func (u *upstream) close() {
	if u.state != upstreamOpen {
		return
	}
	u.state = upstreamClosing
	u.credit -= u.unsentCredit
	u.unsentCredit = 0
	u.consumer.channel.settlements.closingUpstreams++
}

// cancel asks the broker to end it now.
func (u *upstream) cancel() {
	u.close()
	if u.state != upstreamClosing {
		return
	}
	c := u.consumer.channel
	u.state = upstreamCancelled
	c.settlements.closingUpstreams--
	c.pod.allocator.invalidate()
	c.toBroker.send(codec.Cancel{Tag: u.tag})
}

// confirmCancelled handles the broker's cancel-ok, after which it brings nothing more.
func (u *upstream) confirmCancelled() {
	consumer := u.consumer
	c := consumer.channel
	delete(c.upstreams, u.tag)
	remove(&consumer.upstreams, u)
	c.pod.allocator.invalidate()
	if consumer.owedCancelOk && len(consumer.upstreams) == 0 {
		c.sendToWorker(codec.Reply{Method: codec.BasicCancelOk, Tag: consumer.tag})
	}
}

// stopRenewingCreditOf is for a delivery whose place the broker and the worker will free at different
// times, because the sidecar settles it earlier or later than the worker does. With its upstream consumer
// closed, it is the allocator that fills the place again, once the worker has freed it. A basic.get and
// an upstream consumer with no prefetch have no credit to get wrong.
func stopRenewingCreditOf(d *delivery) {
	if d.upstream != nil && d.upstream.prefetch > 0 {
		d.upstream.close()
	}
}
