package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
)

// ErrSlow is wrapped by the error of a request that the broker has not answered in time. The
// connection may be well: a queue whose node is down blocks only its own channel.
var ErrSlow = errors.New("no answer in time")

// A Connection makes requests over one AMQP connection, which it opens and reopens as needed. Unlike
// the library's calls, each has a timeout. It is for one goroutine.
type Connection struct {
	client  *Client
	purpose string
	timeout time.Duration
	conn    *amqp.Connection
	channel *amqp.Channel
}

// Connect makes sure of a connection and a channel. The broker closes the channel with any refusal.
func (c *Connection) Connect(ctx context.Context) (err error) {
	if !c.Connected() {
		c.channel = nil
		c.conn, err = c.client.Dial(ctx, c.purpose)
		if err != nil {
			return err
		}
	}
	if c.channel == nil || c.channel.IsClosed() {
		c.channel, err = withTimeout(ctx, connectTimeout, c.conn.Channel)
		if err != nil {
			c.Close()
			return dialError(c.client.Endpoint, err)
		}
	}
	return nil
}

// Connected tells whether the connection has outlasted the last request.
func (c *Connection) Connected() bool { return c.conn != nil && !c.conn.IsClosed() }

// Close ends the connection. The next request opens another.
func (c *Connection) Close() {
	if c.conn != nil {
		Hangup(c.conn)
	}
	c.conn = nil
	c.channel = nil
}

// Inspect gives a queue's ready messages and consumers, fresh, by a passive declare.
func (c *Connection) Inspect(ctx context.Context, queue string) (amqp.Queue, error) {
	return request(ctx, c, queue, func(ch *amqp.Channel) (amqp.Queue, error) {
		return ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	})
}

// DeclareQueue creates a durable queue.
func (c *Connection) DeclareQueue(ctx context.Context, queue topology.Declaration) error {
	return c.do(ctx, queue.Name, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(queue.Name, true, false, false, false, queue.Arguments.Table())
		return err
	})
}

// DeleteQueue removes a queue with its messages, if it exists.
func (c *Connection) DeleteQueue(ctx context.Context, queue string) error {
	return c.do(ctx, queue, func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(queue, false, false, false)
		return err
	})
}

// DeclareExchange creates a durable exchange.
func (c *Connection) DeclareExchange(ctx context.Context, exchange topology.Exchange) error {
	return c.do(ctx, exchange.Name, func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(exchange.Name, exchange.Type, true, false, false, false, nil)
	})
}

// Bind creates a binding, and first the failures exchange if the binding is to that.
func (c *Connection) Bind(ctx context.Context, b topology.Binding) error {
	return c.do(ctx, b.Queue, func(ch *amqp.Channel) error {
		if b.Exchange == contract.FailuresExchange {
			if err := ch.ExchangeDeclare(b.Exchange, amqp.ExchangeHeaders, true, false, false, false, nil); err != nil {
				return err
			}
		}
		return ch.QueueBind(b.Queue, b.RoutingKey, b.Exchange, false, b.Arguments().Table())
	})
}

// Unbind removes a binding, if it exists.
func (c *Connection) Unbind(ctx context.Context, b topology.Binding) error {
	return c.do(ctx, b.Queue, func(ch *amqp.Channel) error {
		return ch.QueueUnbind(b.Queue, b.RoutingKey, b.Exchange, b.Arguments().Table())
	})
}

// consumeTemporaryQueue starts a consumer on a new classic queue, which ends with the connection.
func (c *Connection) consumeTemporaryQueue(ctx context.Context, queue string) error {
	return c.do(ctx, queue, func(ch *amqp.Channel) error {
		if _, err := ch.QueueDeclare(queue, false, true, true, false, amqp.Table{"x-queue-type": topology.Classic}); err != nil {
			return err
		}
		_, err := ch.Consume(queue, "", false, false, false, false, nil)
		return err
	})
}

// do is request for a call that has no result.
func (c *Connection) do(ctx context.Context, queue string, call func(*amqp.Channel) error) error {
	_, err := request(ctx, c, queue, func(ch *amqp.Channel) (struct{}, error) { return struct{}{}, call(ch) })
	return err
}

// request makes a call on the channel. The queue is the one to blame if there is no answer.
func request[T any](ctx context.Context, c *Connection, queue string, call func(*amqp.Channel) (T, error)) (result T, err error) {
	if err := c.Connect(ctx); err != nil {
		return result, err
	}
	channel := c.channel
	result, err = withTimeout(ctx, c.timeout, func() (T, error) { return call(channel) })
	if err != nil {
		return result, c.handleFailure(ctx, queue, err)
	}
	return result, nil
}

// handleFailure gives up whatever a failed request has left unusable, and explains the failure.
func (c *Connection) handleFailure(ctx context.Context, queue string, err error) error {
	refusal, _ := errors.AsType[*amqp.Error](err)
	if refusal != nil && refusal.Server && refusal.Code != amqp.ConnectionForced {
		return amqpRefusalError(c.client.Endpoint, refusal)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		c.Close()
		return connectionLostError(c.client.Endpoint)
	}
	go c.channel.Close() // It returns with the blocked call, or with the connection.
	c.channel = nil
	// A new channel tells a stuck queue from a stuck broker.
	if err := c.Connect(ctx); err != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrSlow, QueueUnavailableError(queue))
}

// withTimeout leaves a call running if it outlasts the timeout.
func withTimeout[T any](ctx context.Context, timeout time.Duration, call func() (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		result, err := call()
		done <- outcome{result: result, err: err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Hangup closes a connection without waiting long for a broker that hangs. Calls that block on it return.
func Hangup(conn *amqp.Connection) { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
