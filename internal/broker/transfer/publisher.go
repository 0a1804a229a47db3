package transfer

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
)

const (
	// confirmTimeout ends the wait for a queue that has lost its majority.
	confirmTimeout = 30 * time.Second
	// deliveryCountBytes is room for the headers in which a quorum queue counts deliveries.
	deliveryCountBytes = 64
	// ownHeaderPrefix starts the names of the headers that a copy gains.
	ownHeaderPrefix = "x-workqueue-"
)

// ErrUnpublishable is wrapped by the error for a message that the broker takes in no queue, such as
// one that was stored before max_message_size was lowered.
var ErrUnpublishable = errors.New("the broker will not take a message again")

// A Copy is a message to store in a queue.
type Copy struct {
	Queue   string
	Message client.Message
}

// A Publisher stores copies of messages, and says of each whether its original may be acked.
type Publisher struct {
	conn       *client.Conn
	confirming *client.Publisher
}

// NewPublisher returns a publisher that opens a channel when it needs one.
func NewPublisher(conn *client.Conn) *Publisher {
	return &Publisher{
		conn:       conn,
		confirming: &client.Publisher{Conn: conn.Connection, MaxBatch: MaxBatch, Timeout: confirmTimeout},
	}
}

// Close closes the publisher's channel. It opens another if it is used again.
func (p *Publisher) Close() { p.confirming.Close() }

// Publish sends at most MaxBatch copies, and returns an error for each, which is nil once that copy
// is stored. The error wraps client.ErrRefused if the queue is full, and ErrUnpublishable if no queue
// would take the message.
func (p *Publisher) Publish(copies []Copy) []error {
	results := p.publishTogether(copies)
	if len(copies) == 1 {
		return results
	}
	// The broker closes the channel over an unpublishable message, and does not say which one it was.
	for i, err := range results {
		if errors.Is(err, ErrUnpublishable) {
			results[i] = p.PublishOne(copies[i])
		}
	}
	return results
}

// PublishOne is Publish for a single copy.
func (p *Publisher) PublishOne(c Copy) error {
	return p.publishTogether([]Copy{c})[0]
}

func (p *Publisher) publishTogether(copies []Copy) []error {
	results := make([]error, len(copies))
	var outgoing []client.Outgoing
	var indexes []int // For each of outgoing, this has its index in copies.
	for i, c := range copies {
		packed, err := Pack(p.conn, c.Message)
		if err != nil {
			results[i] = err
			continue
		}
		outgoing = append(outgoing, client.Outgoing{Queue: c.Queue, Message: packed})
		indexes = append(indexes, i)
	}
	if len(outgoing) == 0 {
		return results
	}

	for i, err := range p.confirming.Publish(outgoing) {
		if closed, ok := errors.AsType[*amqp.Error](err); ok && closed.Code == amqp.PreconditionFailed {
			err = fmt.Errorf("%w: %w", ErrUnpublishable, err)
		}
		results[indexes[i]] = err
	}
	return results
}

// Pack is client.Pack for a copy. All of a message's headers must fit in one frame, so if the
// publisher's own headers leave no room for the x-workqueue-* ones, the copy goes without those.
func Pack(conn *client.Conn, m client.Message) (amqp.Publishing, error) {
	packed, err := client.Pack(m)
	if err != nil || conn.Fits(packed, deliveryCountBytes) {
		return packed, err
	}

	m.Headers = maps.Clone(m.Headers)
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, ownHeaderPrefix) })
	packed, err = client.Pack(m)
	if err != nil || conn.Fits(packed, 0) {
		return packed, err
	}
	return packed, fmt.Errorf("%w: its headers are larger than the frame_max of %d bytes", ErrUnpublishable, conn.Config.FrameSize)
}
