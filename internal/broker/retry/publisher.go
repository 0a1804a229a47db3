package retry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/wire"
)

// confirmTimeout ends the wait for a queue that has lost its majority.
const confirmTimeout = 30 * time.Second

// ErrFull is wrapped by the error for a queue that refuses publishes. Nothing was lost.
var ErrFull = errors.New("it is full, or unavailable")

// ErrUnfit is for a message that the broker takes in no queue, such as one that was stored before
// max_message_size was lowered.
var ErrUnfit = errors.New("the broker will not take a message again")

// A publisher has a channel of its own, because the broker closes it over an unfit message.
type publisher struct {
	conn     *wire.Conn
	channel  *amqp.Channel // nil until it is needed
	returned chan amqp.Return
	closed   chan *amqp.Error
}

// publish gives an outcome for each of at most maxBatch moves: nil if it may be acked.
func (p *publisher) publish(batch []move) []error {
	if len(batch) == 0 {
		return nil
	}
	outcomes := p.pipeline(batch)
	for i, err := range outcomes {
		// A closed channel does not say which message it was closed over.
		if len(batch) > 1 && errors.Is(err, ErrUnfit) {
			outcomes[i] = p.pipeline(batch[i : i+1])[0]
		}
	}
	return outcomes
}

func (p *publisher) pipeline(batch []move) []error {
	outcomes := make([]error, len(batch))
	if err := p.open(); err != nil {
		for i := range outcomes {
			outcomes[i] = err
		}
		return outcomes
	}
	confirms := make([]*amqp.DeferredConfirmation, len(batch))
	for i, m := range batch {
		if m.to != Discarded {
			confirms[i], outcomes[i] = p.send(m)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
	defer cancel()
	for i, confirm := range confirms {
		if confirm != nil {
			outcomes[i] = awaitConfirm(ctx, confirm, batch[i].queue)
		}
	}
	p.explainClosure(outcomes)
	p.failReturned(batch, outcomes)
	return outcomes
}

func (p *publisher) send(m move) (*amqp.DeferredConfirmation, error) {
	packed, err := Pack(p.conn, m.message)
	if err != nil {
		return nil, err
	}
	// A broker alarm blocks a write for as long as it lasts, and others wait for this message's memory.
	defer time.AfterFunc(confirmTimeout, func() { _ = p.conn.CloseDeadline(time.Now()) }).Stop()
	return p.channel.PublishWithDeferredConfirm("", m.queue, true, false, packed)
}

// Pack is wire.Pack for a message that has been moved. Where its own headers leave no room for the
// record of that, it goes without.
func Pack(conn *wire.Conn, m wire.Message) (amqp.Publishing, error) {
	const deliveryCounts = 64
	packed, err := wire.Pack(m)
	if err != nil || conn.Fits(packed, deliveryCounts) {
		return packed, err
	}
	m.Headers = maps.Clone(m.Headers)
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, "x-workqueue-") })
	if packed, err = wire.Pack(m); err == nil && !conn.Fits(packed, 0) {
		err = fmt.Errorf("%w: its headers are larger than the frame_max of %d bytes", ErrUnfit, conn.Config.FrameSize)
	}
	return packed, err
}

func awaitConfirm(ctx context.Context, confirm *amqp.DeferredConfirmation, queue string) error {
	stored, err := confirm.WaitContext(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("queue %q did not confirm a message within %s", queue, confirmTimeout)
	case !stored:
		return fmt.Errorf("queue %q refuses messages: %w", queue, ErrFull)
	default:
		return nil
	}
}

// explainClosure corrects the outcomes on a closed channel, which the library gives as refusals.
func (p *publisher) explainClosure(outcomes []error) {
	if !p.channel.IsClosed() {
		return
	}
	cause := <-p.closed
	var err error = amqp.ErrClosed
	if cause != nil {
		err = cause
		if cause.Code == amqp.PreconditionFailed {
			err = fmt.Errorf("%w: %w", ErrUnfit, cause)
		}
	}
	for i := range outcomes {
		if outcomes[i] != nil {
			outcomes[i] = err
		}
	}
}

// failReturned corrects the outcomes for a missing queue: the broker confirms those messages too,
// having returned them first.
func (p *publisher) failReturned(batch []move, outcomes []error) {
	for len(p.returned) > 0 {
		missing := (<-p.returned).RoutingKey
		for i, m := range batch {
			if m.queue == missing {
				outcomes[i] = fmt.Errorf("queue %q does not exist", missing)
			}
		}
	}
}

func (p *publisher) open() error {
	if p.channel != nil && !p.channel.IsClosed() {
		return nil
	}
	channel, err := p.conn.Channel()
	if err != nil {
		return err
	}
	p.channel = channel
	// The library drops a notice that finds no room.
	p.returned = channel.NotifyReturn(make(chan amqp.Return, maxBatch))
	p.closed = channel.NotifyClose(make(chan *amqp.Error, 1))
	return channel.Confirm(false)
}

func (p *publisher) close() {
	if p.channel != nil {
		_ = p.channel.Close() // it fails only if it has closed
	}
	*p = publisher{conn: p.conn}
}
