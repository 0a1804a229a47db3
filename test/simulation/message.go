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
	// statesETA is true if a header says so, as with Celery.
	statesETA bool
	// poison is true if its job always fails.
	poison bool

	// The rest is what has become of it.

	// copies counts it in the work queue, unacked or not, and on its way through a retry delay.
	copies      int
	done, dead  bool
	awaitsRetry bool
	// ran is when the job ran that got it done.
	ran interval
	// lastPod is the one that it was last delivered to.
	lastPod *pod
	// verdicts counts the rejects, error statuses and timeouts that it has earned, and has not yet been failed for.
	verdicts int
	// waitsForExit is true from when a worker that is about to exit leaves it in its buffer, until it is started.
	waitsForExit bool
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
	// lastFailure is why the attempt before this one failed, if the operator knew.
	lastFailure contract.FailureReason

	redelivered bool
	// returns counts all the times that it came back, and countedReturns those that count toward the delivery limit.
	returns, countedReturns int
}

func (m *storedMessage) contentHeader(kind brokerKind) codec.ContentHeader {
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
	return codec.ContentHeader{
		BodySize:   uint64(len(m.body)),
		Properties: codec.Encoder{}.Short(flags).Raw(properties.Bytes()).Bytes(),
	}
}

func (m *storedMessage) fingerprint() uint64 {
	return codec.Fingerprint(m.contentHeader(brokerKind{}), []byte(m.body))
}

// appendContent appends the header frame and the body frame.
func (m *storedMessage) appendContent(frames []byte, channel uint16, kind brokerKind) []byte {
	frames = m.contentHeader(kind).Append(frames, channel)
	if m.body != "" {
		frames = codec.AppendFrame(frames, codec.FrameBody, channel, []byte(m.body))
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
	if m.statesETA {
		table = table.ShortString("eta").Raw(codec.StringValue(epoch.Add(m.notBefore).Format(time.RFC3339)))
	}
	if m.lastFailure != "" {
		table = table.ShortString(contract.HeaderReason).Raw(codec.StringValue(string(m.lastFailure)))
	}
	if kind.quorum && kind.version == rabbitMQ43 && m.returns > 0 {
		addCount("x-acquired-count", m.returns)
	}
	if kind.quorum && m.countedReturns > 0 {
		addCount("x-delivery-count", m.countedReturns)
	}
	return table.Bytes()
}
