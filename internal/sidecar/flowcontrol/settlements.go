package flowcontrol

import "workqueue.dev/operator/internal/amqp/codec"

// A settlementBuffer holds a channel's acks, nacks and rejects on their way to the broker. Each of them
// lets the broker send another message, so none may go before the allocator has run, and before any
// upstream consumer that it has closed is cancelled. Usually that is at the end of the same batch.
type settlementBuffer struct {
	channel *channel
	frames  []byte
	// renewed are the upstream consumers to which these settlements will give credit.
	renewed []*upstream
	// closingUpstreams counts the channel's upstream consumers that must be cancelled first.
	closingUpstreams int
	// endsInAckOfOldest is whether the last frame is an ack that left nothing older unsettled.
	endsInAckOfOldest bool
	// scheduled is whether the channel is in its connection's toFlush.
	scheduled bool
}

func (b *settlementBuffer) isEmpty() bool { return len(b.frames) == 0 }

func (b *settlementBuffer) add(s codec.Settlement) {
	b.frames = s.Append(b.frames, b.channel.id)
	b.endsInAckOfOldest = false
	b.scheduleFlush()
}

// addAckOfOldest makes one ack of those that were read together and are in order. That saves the
// broker about as much work as the sidecar costs, and delays none of them.
func (b *settlementBuffer) addAckOfOldest(ack codec.Settlement) {
	if b.endsInAckOfOldest {
		b.frames = b.frames[:len(b.frames)-codec.SettlementSize]
		ack.Multiple = true
	}
	b.add(ack)
	b.endsInAckOfOldest = true
}

func (b *settlementBuffer) addCommit(commit codec.Frame) {
	b.frames = append(b.frames, commit...)
	b.endsInAckOfOldest = false
}

// scheduleFlush has flushIfAllowed called at the end of the batch.
func (b *settlementBuffer) scheduleFlush() {
	if !b.scheduled {
		b.scheduled = true
		b.channel.conn.toFlush = append(b.channel.conn.toFlush, b.channel)
	}
}

// flushIfAllowed sends the settlements, unless an upstream consumer is yet to be cancelled. The allocator must have run.
func (b *settlementBuffer) flushIfAllowed() {
	if b.closingUpstreams > 0 {
		return
	}
	c := b.channel
	c.toBroker.sendFrames(b.frames)
	b.frames = b.frames[:0]
	b.endsInAckOfOldest = false
	for _, u := range b.renewed {
		u.creditSent()
	}
	b.renewed = b.renewed[:0]

	// A drain waits until the broker has read the last ack. A broker that blocks publishers reads
	// nothing, and would deliver a finished job again once the pod had gone.
	sentLastAck := c.mayHaveUnreadAcks && !c.holdsUpDrain()
	if sentLastAck && c.pod.gate.Draining() && !c.closed {
		c.mayHaveUnreadAcks = false
		c.startRoundTrip(roundTrip{})
	}
}

// cancelClosingAndFlush is for when the next frame must not overtake the settlements, so they cannot wait.
func (b *settlementBuffer) cancelClosingAndFlush() {
	for _, consumer := range b.channel.consumers {
		for _, u := range consumer.upstreams {
			if u.state == upstreamClosing {
				u.cancel()
			}
		}
	}
	b.flushIfAllowed()
}

func (b *settlementBuffer) discard() { b.frames = nil }
