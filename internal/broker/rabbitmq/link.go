package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// ErrSlow is wrapped by the error of a request that the broker has not answered in time. The
// connection may be well: a queue whose node is down blocks only its own channel.
var ErrSlow = errors.New("no answer in time")

// A Link makes requests over one AMQP connection, which it opens and reopens as needed. Unlike the
// library's calls, each has a time limit. It is for one goroutine.
type Link struct {
	client  *Client
	purpose string
	limit   time.Duration
	conn    *amqp.Connection
	channel *amqp.Channel
}

// NewLink gives each request the limit.
func (c *Client) NewLink(purpose string, limit time.Duration) *Link {
	return &Link{client: c, purpose: purpose, limit: limit}
}

// Close ends the connection. The link can be used again.
func (l *Link) Close() {
	if l.conn != nil {
		Hangup(l.conn)
	}
	l.conn, l.channel = nil, nil
}

// Connect makes sure of a connection and a channel, since any refusal closes the channel.
func (l *Link) Connect(ctx context.Context) (err error) {
	if l.conn == nil || l.conn.IsClosed() {
		l.channel = nil
		if l.conn, err = l.client.Dial(ctx, l.purpose); err != nil {
			return err
		}
	}
	if l.channel == nil || l.channel.IsClosed() {
		if l.channel, err = within(ctx, Patience, l.conn.Channel); err != nil {
			l.Close()
			return l.client.Endpoint.explainDial(err)
		}
	}
	return nil
}

// Inspect gives a queue's ready messages and consumers, fresh.
func (l *Link) Inspect(ctx context.Context, queue string) (amqp.Queue, error) {
	return request(ctx, l, queue, func(ch *amqp.Channel) (amqp.Queue, error) {
		return ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	})
}

// DeclareQueue makes a durable queue.
func (l *Link) DeclareQueue(ctx context.Context, queue topology.Declaration) error {
	return l.do(ctx, queue.Name, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(queue.Name, true, false, false, false, queue.Arguments.Table())
		return err
	})
}

// DeleteQueue removes a queue with its messages, if it exists.
func (l *Link) DeleteQueue(ctx context.Context, queue string) error {
	return l.do(ctx, queue, func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(queue, false, false, false)
		return err
	})
}

// DeclareExchange makes a durable exchange.
func (l *Link) DeclareExchange(ctx context.Context, exchange topology.Exchange) error {
	return l.do(ctx, exchange.Name, func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(exchange.Name, exchange.Type, true, false, false, false, nil)
	})
}

// Bind makes a binding, and first the failures exchange if the binding is to that.
func (l *Link) Bind(ctx context.Context, b topology.Binding) error {
	return l.do(ctx, b.Queue, func(ch *amqp.Channel) error {
		if b.Exchange == contract.FailuresExchange {
			if err := ch.ExchangeDeclare(b.Exchange, amqp.ExchangeHeaders, true, false, false, false, nil); err != nil {
				return err
			}
		}
		return ch.QueueBind(b.Queue, b.RoutingKey, b.Exchange, false, b.Arguments().Table())
	})
}

// Unbind removes a binding, if it exists.
func (l *Link) Unbind(ctx context.Context, b topology.Binding) error {
	return l.do(ctx, b.Queue, func(ch *amqp.Channel) error {
		return ch.QueueUnbind(b.Queue, b.RoutingKey, b.Exchange, b.Arguments().Table())
	})
}

func (l *Link) do(ctx context.Context, queue string, call func(*amqp.Channel) error) error {
	_, err := request(ctx, l, queue, func(ch *amqp.Channel) (struct{}, error) { return struct{}{}, call(ch) })
	return err
}

func request[T any](ctx context.Context, l *Link, queue string, call func(*amqp.Channel) (T, error)) (result T, err error) {
	if err := l.Connect(ctx); err != nil {
		return result, err
	}
	channel := l.channel
	result, err = within(ctx, l.limit, func() (T, error) { return call(channel) })
	refusal, _ := errors.AsType[*amqp.Error](err)
	switch {
	case err == nil:
		return result, nil
	case refusal != nil && refusal.Server && refusal.Code != amqp.ConnectionForced:
		return result, l.client.Endpoint.explainRefusal(refusal)
	case errors.Is(err, context.DeadlineExceeded):
		l.channel = nil
		go channel.Close() // it returns with the blocked call, or with the connection
		// A new channel tells a stuck queue from a stuck broker.
		if err := l.Connect(ctx); err != nil {
			return result, err
		}
		return result, fmt.Errorf("%w: %w", ErrSlow, topology.Unavailable(queue))
	}
	l.Close()
	return result, problem.New(v1alpha1.ReasonBrokerUnreachable,
		"The connection to the broker at %s was lost. Check that it runs.", l.client.Endpoint.Address)
}

// within leaves a call that outlasts the limit running.
func within[T any](ctx context.Context, limit time.Duration, call func() (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		result, err := call()
		done <- outcome{result, err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Connected tells whether the connection has outlasted the last request.
func (l *Link) Connected() bool { return l.conn != nil && !l.conn.IsClosed() }
