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

	"workqueue.dev/operator/internal/amqp/consumer"
)

// exitDelay is how long a dying process may go on listening after its connections have closed.
const exitDelay = 50 * time.Millisecond

// A queueConsumer runs the jobs that come from one queue on one connection.
type queueConsumer struct {
	handler *handler
	queue   string
	spool   *spool
	log     *slog.Logger
}

// runJob runs a job and settles its message, or reports that it did not start. It ignores the errors
// of settling, since package consumer then finds its channel closed.
func (q queueConsumer) runJob(d *amqp.Delivery) (started bool) {
	err := q.attempt(d)
	if refusal, ok := errors.AsType[notStartedError](err); ok {
		q.handler.readiness.jobRefused(refusal)
		return false
	}
	sidecarIsStopping := q.handler.jobsCtx.Err() != nil
	wasCutOff := errors.Is(err, errBrokeOff) || (err != nil && sidecarIsStopping)
	if wasCutOff && q.disconnectIfCrashed() {
		return true
	}

	defer q.spool.release(d)
	q.handler.readiness.jobAccepted()
	if err != nil {
		q.log.Warn("Job failed", "messageID", d.MessageId, "reason", err)
		_ = d.Reject(false)
	} else {
		_ = d.Ack(false)
	}
	return true
}

func (q queueConsumer) attempt(d *amqp.Delivery) error {
	body := q.spool.bodyOf(d)
	if body.err != nil {
		return fmt.Errorf("cannot store a body of %d bytes: %w", body.size, body.err)
	}
	timeout := q.handler.settings.Load().Timeout
	ctx, cancel := context.WithTimeout(q.handler.jobsCtx, timeout)
	defer cancel()
	err := q.handler.target().run(ctx, job{metadata: metadataOf(q.queue, d), body: body})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it took longer than the timeout of %s", timeout)
	}
	return err
}

// disconnectIfCrashed tells a target that has died, or whose sidecar is stopping, from one that dropped
// a single job. After a death it closes the connection, so that the proxy sees what it would see of any
// worker that crashes, and blames only a message that was alone.
func (q queueConsumer) disconnectIfCrashed() (crashed bool) {
	if !consumer.Sleep(q.handler.jobsCtx, exitDelay) {
		_ = q.spool.Close()
		return true
	}
	err := q.handler.target().probe()
	if err == nil {
		return false
	}
	// The connection closes first. Otherwise the waiting messages would be both copied and requeued.
	_ = q.spool.Close()
	q.handler.readiness.jobRefused(notStartedError{error: err})
	return true
}

// returnMessage gives back a message that has not started. A quorum queue would count a requeue toward
// its delivery limit, so any queue that is not known to be classic gets a copy instead, unless it must.
func (q queueConsumer) returnMessage(d *amqp.Delivery, must bool) (returned bool) {
	requeue := must || slices.Contains(q.handler.settings.Load().Classic, q.queue)
	if !requeue {
		if err := q.handler.copier.send(q.queue, d, q.spool.bodyOf(d)); err != nil {
			q.log.Warn("Keeping a message that has not started, as the queue takes no copy of it", "messageID", d.MessageId, "reason", err)
			return false
		}
	}
	q.spool.release(d)
	_ = d.Nack(false, requeue)
	return true
}
