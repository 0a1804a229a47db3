package flowcontrol

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// A consumer is one of the worker's. The broker knows only its upstream consumers.
type consumer struct {
	source
	channel *channel
	tag     string
	// request is the worker's basic.consume, and askedPrefetch what it had asked of basic.qos by then.
	request       codec.Consume
	askedPrefetch uint16

	upstreams []*upstream
	// held counts its deliveries that the worker has yet to settle, and deferred those of them that it has put off.
	held, deferred int
	// claim is its part of the pod's concurrency, if sharesConcurrency.
	claim  gate.Claim
	buffer bufferLimit
	// lastGrant is when it last got an upstream consumer.
	lastGrant time.Duration
	// turn is its place in the line for scarce room. The consumer with the earliest goes first.
	turn time.Duration

	// isNew is true until it has had an upstream consumer, or its basic.consume has been handled.
	isNew bool
	// owedConsumeOk is true until something has been sent to the broker whose answer stands for consume-ok.
	owedConsumeOk bool
	// owedCancelOk is true if the worker is to get cancel-ok once the last upstream consumer has gone.
	owedCancelOk bool
	// cancelledByBroker is set once the worker has been told so.
	cancelledByBroker bool
}

func newConsumer(c *channel, request codec.Consume) *consumer {
	return &consumer{
		source:        c.conn.source(request.Queue, request.NoAck),
		channel:       c,
		tag:           request.Tag,
		request:       request,
		askedPrefetch: c.qos.asked.perConsumer,
		lastGrant:     c.pod.now - minGrantInterval,
		turn:          c.pod.now,
		isNew:         true,
		owedConsumeOk: !request.NoWait,
	}
}

// terms are what the settings and the worker's requests make of a consumer. An upstream consumer keeps
// the terms that it was started on, and is replaced when they change.
type terms struct {
	isWork, sharesConcurrency bool
	// prefetch is the most that the consumer may hold, and channelWidePrefetch one that the broker is
	// left to keep. In both, 0 is unlimited.
	prefetch, channelWidePrefetch uint16
	// raisedBy is what the worker has added to an enforced prefetch.
	raisedBy int
	// limitedOnlyByGate is true if the consumer has no prefetch, but the gate's room is limited.
	limitedOnlyByGate bool
	// ackMode is empty unless it is enforced.
	ackMode contract.AckMode
	// ackTimeout is here because from RabbitMQ 4.3 a consumer keeps the one that it started with.
	ackTimeout time.Duration
}

func (c *consumer) terms() terms {
	pod, qos := c.channel.pod, &c.channel.qos
	enforced := pod.settings.Enforces()
	gated := c.isWork() && pod.allocator.isLimited()
	t := terms{isWork: c.isWork(), sharesConcurrency: c.sharesConcurrency()}
	switch {
	case c.noAck:
		// The broker limits no such consumer.
		if enforced && c.isWork() {
			t.ackMode = contract.AckAuto
		}
	case enforced && c.isWork():
		t.prefetch = pod.settings.ConsumerPrefetch()
		t.raisedBy = qos.raisedBy()
		t.ackMode = pod.settings.AckMode
	case enforced || gated:
		// The broker must not get a channel-wide limit, so the consumer gets the lower of the two.
		t.prefetch = cmp.Or(min(c.askedPrefetch, qos.asked.channelWide), c.askedPrefetch, qos.asked.channelWide)
	default:
		t.prefetch = c.askedPrefetch
		t.channelWidePrefetch = qos.asked.channelWide
	}
	t.limitedOnlyByGate = gated && t.prefetch == 0
	if c.isWork() && !c.noAck {
		t.ackTimeout = c.work.settings.AckTimeout
	}
	return t
}

// supersede reports whether an upstream consumer on the old terms must go. Those of queues that hold
// no work are left as they began.
func (t terms) supersede(old terms) bool {
	if t.channelWidePrefetch != 0 {
		t.channelWidePrefetch = old.channelWidePrefetch // the worker's own basic.qos keeps that up to date
	}
	return (t.isWork || old.isWork) && t != old
}

// arguments tell the operator, through the broker, whose a consumer is and what is in force for it.
func (t terms) arguments(pod string) []codec.Entry {
	if !t.isWork {
		return nil
	}
	entries := []codec.Entry{{Name: contract.ArgPod, Value: codec.StringValue(pod)}}
	if t.ackMode == "" {
		return entries
	}
	return append(entries,
		codec.Entry{Name: contract.ArgPrefetch, Value: codec.Int32Value(int32(t.prefetch))},
		codec.Entry{Name: contract.ArgAckMode, Value: codec.StringValue(string(t.ackMode))},
	)
}

// sharesConcurrency reports whether the consumer has a part of the pod's concurrency in the place of a prefetch.
func (c *consumer) sharesConcurrency() bool {
	settings := c.channel.pod.settings
	statesNoPrefetch := settings.Enforces() && settings.Prefetch == nil
	return statesNoPrefetch && c.acksWork()
}

func (c *consumer) acksWork() bool { return c.isWork() && !c.noAck }

// active counts the messages that the worker holds and has not deferred.
func (c *consumer) active() int { return c.held - c.deferred }

// limit is the most that the consumer may hold, or gate.Unlimited.
func (c *consumer) limit() int {
	prefetch := c.terms().prefetch
	switch {
	case prefetch == 0 || !c.isWork():
		return gate.Unlimited
	case c.sharesConcurrency():
		return c.claim.Share + c.extraRoom()
	}
	return min(int(prefetch), c.buffer.limit()) + c.extraRoom()
}

// extraRoom is the consumer's part of what the worker has added to its channel's prefetch.
func (c *consumer) extraRoom() int {
	if !c.channel.pod.settings.Enforces() {
		return 0
	}
	return c.deferred + c.unusedExtraRoom()
}

// unusedExtraRoom is what the worker has added with no message to defer. It goes to the channel's
// first consumer of work.
func (c *consumer) unusedExtraRoom() int {
	unused := c.channel.qos.raisedBy() - c.channel.qos.deferred
	if unused <= 0 {
		return 0
	}
	first := max(slices.IndexFunc(c.channel.consumers, (*consumer).acksWork), 0)
	if c != c.channel.consumers[first] {
		return 0
	}
	return unused
}

// credit is how many more messages the broker may send, or gate.Unlimited.
func (c *consumer) credit() int {
	sum := 0
	for _, u := range c.upstreams {
		sum = min(sum+u.credit, gate.Unlimited)
	}
	return sum
}

// need is the prefetch of the further upstream consumer that it could use now, or gate.Unlimited.
func (c *consumer) need() int {
	mustWait := c.channel.isRecovering() || c.channel.pod.waitsForDeadLettering
	if c.isWork() && mustWait {
		return 0
	}
	limit := c.limit()
	if limit == gate.Unlimited {
		if len(c.upstreams) > 0 && !c.terms().limitedOnlyByGate {
			return 0
		}
		return gate.Unlimited
	}

	// The ack of a message whose upstream consumer has been closed renews no credit, and so adds to the need.
	unrenewed := c.active()
	hasOpenUpstream := false
	for _, u := range c.upstreams {
		if u.state == upstreamOpen {
			hasOpenUpstream = true
			unrenewed -= u.held
		} else if u.credit > 0 {
			return 0 // what it has left is about to be free too
		}
	}
	need := limit - c.held - c.credit()
	// While more such acks are to come, wait for a few, so that each does not start an upstream consumer of its own.
	willGrow := hasOpenUpstream && unrenewed > 0
	if willGrow && need < (limit-c.deferred)/maxFragments {
		return 0
	}
	return need
}

func (c *consumer) closeUpstreams() {
	for _, u := range c.upstreams {
		u.close()
	}
}

func (c *consumer) cancelUpstreams() {
	for _, u := range c.upstreams {
		u.cancel()
	}
}
