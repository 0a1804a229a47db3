package retry

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
)

// confirmTimeout ends the wait for a queue that has lost its majority.
const confirmTimeout = 30 * time.Second

// ErrFull is wrapped by the error for a queue that refuses publishes. Nothing was lost.
var ErrFull = client.ErrRefused

// ErrUnfit is for a message that the broker takes in no queue, such as one that was stored before
// max_message_size was lowered.
var ErrUnfit = errors.New("the broker will not take a message again")

// A publisher sends the copies of moved messages.
type publisher struct {
	conn *client.Conn
	out  *client.Publisher
}

func newPublisher(conn *client.Conn) *publisher {
	return &publisher{conn: conn, out: &client.Publisher{Conn: conn.Connection, MaxBatch: maxBatch, Timeout: confirmTimeout}}
}

// publish gives an outcome for each of at most maxBatch moves: nil if it may be acked.
func (p *publisher) publish(batch []move) []error {
	outcomes := p.publishTogether(batch)
	for i, err := range outcomes {
		// A closed channel does not say which message it was closed over.
		if len(batch) > 1 && errors.Is(err, ErrUnfit) {
			outcomes[i] = p.publishTogether(batch[i : i+1])[0]
		}
	}
	return outcomes
}

func (p *publisher) publishTogether(batch []move) []error {
	outcomes := make([]error, len(batch))
	var copies []client.Outgoing
	var copied []int // the index in batch of each of copies
	for i, m := range batch {
		if m.to == Discarded {
			continue
		}
		packed, err := Pack(p.conn, m.message)
		if err != nil {
			outcomes[i] = err
			continue
		}
		copies = append(copies, client.Outgoing{Queue: m.queue, Message: packed})
		copied = append(copied, i)
	}
	if len(copies) == 0 {
		return outcomes
	}
	for i, err := range p.out.Publish(copies) {
		if closed, ok := errors.AsType[*amqp.Error](err); ok && closed.Code == amqp.PreconditionFailed {
			err = fmt.Errorf("%w: %w", ErrUnfit, err)
		}
		outcomes[copied[i]] = err
	}
	return outcomes
}

func (p *publisher) close() { p.out.Close() }

// Pack is client.Pack for a message that has been moved. Where its own headers leave no room for the
// record of that, it goes without.
func Pack(conn *client.Conn, m client.Message) (amqp.Publishing, error) {
	const deliveryCounts = 64
	packed, err := client.Pack(m)
	if err != nil || conn.Fits(packed, deliveryCounts) {
		return packed, err
	}
	m.Headers = maps.Clone(m.Headers)
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, "x-workqueue-") })
	if packed, err = client.Pack(m); err == nil && !conn.Fits(packed, 0) {
		err = fmt.Errorf("%w: its headers are larger than the frame_max of %d bytes", ErrUnfit, conn.Config.FrameSize)
	}
	return packed, err
}
