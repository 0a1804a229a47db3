package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A Publisher's errors wrap one of these, or are the *amqp.Error with which the broker closed its channel.
var (
	ErrRefused     = errors.New("it is full, or unavailable")
	ErrNoQueue     = errors.New("does not exist")
	ErrUnconfirmed = errors.New("did not confirm a message")
)

// An Outgoing is a message for a queue, by way of the default exchange.
type Outgoing struct {
	Queue   string
	Message amqp.Publishing
}

// A Publisher sends messages, and says of each whether its queue has stored it. It has a channel of
// its own, because the broker closes that over a message which it will not take.
// It is not safe for concurrent use.
type Publisher struct {
	Conn *amqp.Connection
	// MaxBatch is the most messages that Publish will be given at once.
	MaxBatch int
	// Timeout limits the wait for a batch's confirms, as from a queue that has lost its majority. It also
	// limits each write, which a broker's alarm blocks, by closing the connection. Zero is no limit.
	Timeout time.Duration
	// IgnoreMissingQueue is for a caller that has no memory for the message that the broker would send back.
	IgnoreMissingQueue bool

	// channel is nil until it is needed.
	channel  *amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

// Publish sends a whole batch before it waits. It gives an error for each message, which is nil once
// that message is stored. A message that has an error may have been stored all the same.
func (p *Publisher) Publish(batch []Outgoing) []error {
	results := make([]error, len(batch))
	if err := p.open(); err != nil {
		for i := range results {
			results[i] = err
		}
		return results
	}
	confirms := make([]*amqp.DeferredConfirmation, len(batch))
	for i, outgoing := range batch {
		confirms[i], results[i] = p.send(outgoing)
	}

	ctx := context.Background()
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}
	for i, confirm := range confirms {
		if confirm != nil {
			results[i] = p.awaitConfirm(ctx, confirm, batch[i].Queue)
		}
	}
	p.explainClosedChannel(results)
	p.failReturned(batch, results)
	return results
}

// Close closes the publisher's channel. It opens another if it is used again.
func (p *Publisher) Close() {
	if p.channel != nil {
		_ = p.channel.Close() // it fails only if it has closed
		p.channel = nil
	}
}

func (p *Publisher) open() error {
	if p.channel != nil && !p.channel.IsClosed() {
		return nil
	}
	channel, err := p.Conn.Channel()
	if err != nil {
		return err
	}
	p.channel = channel
	// The library drops a notice that finds no room.
	p.returned = channel.NotifyReturn(make(chan amqp.Return, p.MaxBatch))
	p.closed = channel.NotifyClose(make(chan *amqp.Error, 1))
	return channel.Confirm(false)
}

func (p *Publisher) send(outgoing Outgoing) (*amqp.DeferredConfirmation, error) {
	if p.Timeout > 0 {
		giveUp := time.AfterFunc(p.Timeout, func() { _ = p.Conn.CloseDeadline(time.Now()) })
		defer giveUp.Stop()
	}
	mandatory := !p.IgnoreMissingQueue
	return p.channel.PublishWithDeferredConfirm("", outgoing.Queue, mandatory, false, outgoing.Message)
}

func (p *Publisher) awaitConfirm(ctx context.Context, confirm *amqp.DeferredConfirmation, queue string) error {
	stored, err := confirm.WaitContext(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("queue %q %w within %s", queue, ErrUnconfirmed, p.Timeout)
	case !stored:
		return fmt.Errorf("queue %q refuses messages: %w", queue, ErrRefused)
	}
	return nil
}

// explainClosedChannel corrects the results on a channel that has closed, which the library gives as refusals.
func (p *Publisher) explainClosedChannel(results []error) {
	if !p.channel.IsClosed() {
		return
	}
	cause := <-p.closed
	if cause == nil {
		cause = amqp.ErrClosed
	}
	for i := range results {
		if results[i] != nil {
			results[i] = cause
		}
	}
}

// failReturned corrects the results for a missing queue. The broker confirms those messages too,
// having returned them first.
func (p *Publisher) failReturned(batch []Outgoing, results []error) {
	for len(p.returned) > 0 {
		missing := (<-p.returned).RoutingKey
		for i, outgoing := range batch {
			if outgoing.Queue == missing {
				results[i] = fmt.Errorf("queue %q %w", missing, ErrNoQueue)
			}
		}
	}
}
