// Package consume runs jobs from a queue, over lost connections, for package worker and for the
// sidecar's handlers.
package consume

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The wait before connecting again doubles from the first of these to the second.
const (
	minBackoff = 200 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// A Consumer takes the messages of one queue.
type Consumer struct {
	Queue   string
	Connect func(context.Context) (Source, error)
	Slots   *Slots
	Log     *slog.Logger

	// Turn, if set, waits until messages may be taken, and gives a context that ends when they no
	// longer may. Both end with the context that it is given.
	Turn func(context.Context) context.Context
	// Hopeless, if set, picks the errors of the first connection that end Run.
	Hopeless func(error) bool
}

// A Source is one connection, and what is done with its messages.
type Source struct {
	Conn      *amqp.Connection
	Prefetch  int
	Arguments amqp.Table
	// Enforced is true if a sidecar puts a prefetch of its own in the place of Prefetch.
	Enforced bool

	// Do runs a job and settles its message, or reports that it could not start.
	Do func(*amqp.Delivery) (started bool)
	// Return hands back a message that has not started. Unless it must, it may decline, and Do is
	// then offered the message in the next turn.
	Return func(d *amqp.Delivery, must bool) (returned bool)
}

// Run consumes until ctx ends. It then hands back what has not started, and waits for the rest.
func (c *Consumer) Run(ctx context.Context) error {
	// A connection that has failed stays until its last job ends.
	var sessions sync.WaitGroup
	defer sessions.Wait()
	backoff := minBackoff
	for first := true; ; first = false {
		source, err := c.Connect(ctx)
		if err == nil {
			s, began := newSession(c, source), time.Now()
			err = s.serve(ctx)
			sessions.Go(s.close)
			if time.Since(began) > maxBackoff {
				backoff = minBackoff
			}
		}
		if ctx.Err() == nil {
			if first && c.Hopeless != nil && c.Hopeless(err) {
				return err
			}
			// The jitter keeps a fleet that lost its broker from coming back all at once.
			wait := backoff/2 + rand.N(backoff/2)
			c.Log.Warn("Cannot consume; will try again", "in", wait.Round(time.Millisecond), "error", err)
			backoff = min(2*backoff, maxBackoff)
			if Sleep(ctx, wait) {
				continue
			}
		}
		c.Log.Info("Stopping once the running jobs end", "running", c.Slots.Used())
		return nil
	}
}

// Sleep reports whether all of d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
