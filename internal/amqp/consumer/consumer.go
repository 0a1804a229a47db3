// Package consumer runs jobs from a queue, for package worker and for the sidecar's handlers.
//
// A [Consumer] connects, and connects again whenever that fails. Each connection is a session, which
// starts a job for each message once [Slots] has room for it. A session outlives its consumer until its
// last job ends, because a message can be acked only on the channel that delivered it.
package consumer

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

	// WaitUntilReady, if set, waits until jobs can be started, and gives a context that ends when they no
	// longer can. Both end with the context that it is given.
	WaitUntilReady func(context.Context) context.Context
	// IsFatal, if set, picks the errors of the first connection that end Run.
	IsFatal func(error) bool
}

// A Source is one connection, and what is done with its messages.
type Source struct {
	Conn      *amqp.Connection
	Prefetch  int
	Arguments amqp.Table
	// Enforced is true if a sidecar puts a prefetch of its own in the place of Prefetch.
	Enforced bool

	// Do runs a job and settles its message, or reports that the message is to be handed back.
	Do func(*amqp.Delivery) (settled bool)
	// Return hands back a message that has not started. Unless it must, it may decline, and Do is
	// then offered the message when jobs can next be started.
	Return func(d *amqp.Delivery, must bool) (returned bool)
}

// Run consumes until ctx ends. It then hands back what has not started, and waits for the rest.
func (c *Consumer) Run(ctx context.Context) error {
	// A connection that has failed stays until its last job ends.
	var sessions sync.WaitGroup
	defer sessions.Wait()
	backoff := minBackoff
	for isFirst := true; ; isFirst = false {
		lasted, err := c.runSession(ctx, &sessions)
		if ctx.Err() != nil {
			break
		}
		if isFirst && c.IsFatal != nil && c.IsFatal(err) {
			return err
		}
		if lasted > maxBackoff {
			backoff = minBackoff
		}
		// The jitter keeps the pods that lost their broker from coming back all at once.
		wait := backoff/2 + rand.N(backoff/2)
		c.Log.Warn("Cannot consume; will try again", "in", wait.Round(time.Millisecond), "error", err)
		backoff = min(2*backoff, maxBackoff)
		if !Sleep(ctx, wait) {
			break
		}
	}
	c.Log.Info("Stopping once the running jobs end", "running", c.Slots.Used())
	return nil
}

// runSession consumes on one connection until that fails or ctx ends. It closes it in the background.
func (c *Consumer) runSession(ctx context.Context, sessions *sync.WaitGroup) (lasted time.Duration, err error) {
	source, err := c.Connect(ctx)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	s := newSession(c, source)
	err = s.serve(ctx)
	sessions.Go(s.close)
	return time.Since(began), err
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
