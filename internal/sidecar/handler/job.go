//go:build unix

package handler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/consume"
)

// deathTakes is how long a dying process may go on listening after its connections have closed.
const deathTakes = 50 * time.Millisecond

// A target is what does the jobs.
type target interface {
	// reach says why no job can be handed over, in words for the user.
	reach() error
	// do gives nil for a job that is done. Any error but a notStarted or errLost is a failure.
	do(context.Context, job) error
}

type job struct {
	about about
	body  body
}

// notStarted says why the handler takes no job, and for how long if it has said so.
type notStarted struct {
	error
	wait time.Duration
}

var errLost = errors.New("the handler broke off")

func (e *engine) target() target {
	if h := e.handler.Load(); h.Port != 0 {
		return service{e.web, h.Port, h.Path}
	}
	return command{runner: e.Runner, dir: e.Dir}
}

// A line is one connection to one queue.
type line struct {
	*engine
	queue string
	spool *spool
	log   *slog.Logger
}

// do leaves the errors of settling to the consumer, which finds its channel closed.
func (l line) do(d *amqp.Delivery) (started bool) {
	err := l.attempt(d)
	if refusal, ok := errors.AsType[notStarted](err); ok {
		l.door.refuse(refusal)
		return false
	}
	if (errors.Is(err, errLost) || err != nil && l.jobs.Err() != nil) && l.crashed() {
		return true
	}
	defer l.spool.forget(d)
	l.door.taken()
	if err != nil {
		l.log.Warn("Job failed", "messageID", d.MessageId, "reason", err)
		_ = d.Reject(false)
	} else {
		_ = d.Ack(false)
	}
	return true
}

func (l line) attempt(d *amqp.Delivery) error {
	body, timeout := l.spool.bodyOf(d), l.handler.Load().Timeout
	if body.err != nil {
		return fmt.Errorf("cannot store a body of %d bytes: %w", body.size, body.err)
	}
	ctx, cancel := context.WithTimeout(l.jobs, timeout)
	defer cancel()
	err := l.target().do(ctx, job{aboutOf(l.queue, d), body})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it took longer than the timeout of %s", timeout)
	}
	return err
}

// crashed tells a handler that has died, or whose sidecar is stopping, from one that dropped a single
// job. The proxy is shown a death as it sees any worker's, so that it blames only a message that was alone.
func (l line) crashed() bool {
	if consume.Sleep(l.jobs, deathTakes) {
		err := l.target().reach()
		if err == nil {
			return false
		}
		defer l.door.refuse(notStarted{error: err}) // any sooner, messages would be both copied and requeued
	}
	_ = l.spool.Close()
	return true
}

// handBack sends a copy to any queue that may count deliveries, since a requeue would spend one.
func (l line) handBack(d *amqp.Delivery, must bool) bool {
	requeue := must || slices.Contains(l.handler.Load().Classic, l.queue)
	if !requeue {
		if err := l.copier.send(l.queue, d, l.spool.bodyOf(d)); err != nil {
			l.log.Warn("Keeping a message that has not started, as the queue takes no copy of it", "messageID", d.MessageId, "reason", err)
			return false
		}
	}
	l.spool.forget(d)
	_ = d.Nack(false, requeue)
	return true
}
