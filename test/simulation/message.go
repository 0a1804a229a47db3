package simulation

import (
	"fmt"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

// A message is what the world knows of one piece of work. The product sees only its id and its body.
type message struct {
	number int
	// queue is an index into queueNames.
	queue     int
	id, body  string
	publishAt time.Duration
	jobTime   time.Duration
	// notBefore is when its job is due, for a worker that holds messages for later.
	notBefore time.Duration
	// poison is true if its job always fails.
	poison bool

	// The rest is what has become of it.

	// copies counts it in the work queue, unacked or not, and on its way through a retry delay.
	copies      int
	done, dead  bool
	awaitsRetry bool
	// lastPod is the one that it was last delivered to.
	lastPod *pod
	// verdicts counts the rejects, error statuses and timeouts that it has earned, and has not yet been failed for.
	verdicts int
}

func (m *message) String() string {
	if m.poison {
		return fmt.Sprintf("poison message %d", m.number)
	}
	return fmt.Sprintf("message %d", m.number)
}

// A storedMessage is a copy of a message at the broker.
type storedMessage struct {
	*message
	// place is its position among all that were ever put into its queue.
	place     int
	attempt   int
	expiresAt time.Duration

	redelivered bool
	// returns counts all the times that it came back, and countedReturns those that count toward the delivery limit.
	returns, countedReturns int
	// crossedCancels counts those of them that came about because a delivery crossed the cancel of its consumer.
	crossedCancels int
}

// appendContent appends the header frame and the body frames.
func (m *storedMessage) appendContent(frames []byte, channel uint16, kind brokerKind) []byte {
	const hasHeaders, hasMessageID = 1 << 13, 1 << 7
	var flags uint16
	var properties codec.Encoder
	if headers := m.headers(kind); len(headers) > 0 {
		flags |= hasHeaders
		properties = properties.LongString(headers)
	}
	if m.id != "" {
		flags |= hasMessageID
		properties = properties.ShortString(m.id)
	}
	header := codec.ContentHeader{
		BodySize:   uint64(len(m.body)),
		Properties: codec.Encoder{}.Short(flags).Raw(properties.Bytes()).Bytes(),
	}
	frames = header.Append(frames, channel)

	// The sidecar's reader may split a body anywhere, so each delivery splits it in another place.
	split := min(m.returns, len(m.body))
	for _, part := range []string{m.body[:split], m.body[split:]} {
		if part != "" {
			frames = codec.AppendFrame(frames, codec.FrameBody, channel, []byte(part))
		}
	}
	return frames
}

func (m *storedMessage) headers(kind brokerKind) codec.Table {
	var table codec.Encoder
	addCount := func(name string, count int) {
		const typeInt64 = 'l'
		table = table.ShortString(name).Octet(typeInt64).LongLong(uint64(count))
	}
	if m.attempt > 1 {
		addCount(contract.HeaderAttempt, m.attempt)
		table = table.ShortString(contract.HeaderExchange).Raw(codec.StringValue(""))
		table = table.ShortString(contract.HeaderRoutingKey).Raw(codec.StringValue(queueNames[m.queue]))
	}
	if kind.quorum && kind.version == rabbitMQ43 && m.returns > 0 {
		addCount("x-acquired-count", m.returns)
	}
	if kind.quorum && m.countedReturns > 0 {
		addCount("x-delivery-count", m.countedReturns)
	}
	return table.Bytes()
}
