//go:build unix

package handler

import (
	"fmt"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/consumer"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/handler/outcome"
	"workqueue.dev/operator/internal/sidecar/proxy"
)

// exitDelay is how long a dying process may go on listening after its connections have closed.
const exitDelay = 50 * time.Millisecond

// A queueConsumer runs the jobs that come from one queue on one connection.
type queueConsumer struct {
	handler *handler
	queue   string
	// socket leads to the proxy, and is read through the spool.
	socket *proxy.HandlerConn
	spool  *spool
	log    *slog.Logger
}

// runJob runs a job, and reports whether it has settled the message.
func (q *queueConsumer) runJob(d *amqp.Delivery) (settled bool) {
	h := q.handler
	finish, ok := q.socket.StartJob(q.spool.channelNumber(), d.DeliveryTag)
	if !ok {
		return q.returnMessage(d, true)
	}
	result := q.attempt(d)
	finish()
	if h.jobsCtx.Err() != nil && result.Settlement != outcome.Ack {
		// The sidecar is stopping and has cut the job off, which says nothing about the message.
		return q.returnMessage(d, true)
	}
	if cause := result.Explanation.Text; cause != "" {
		q.log.Warn("Job failed", "messageID", d.MessageId, "requeued", result.Settlement == outcome.Requeue, "reason", cause)
	}

	// This comes before the settlement, which lets the next message in.
	h.readiness.jobEnded(result)
	if result.Explanation.Kind == flowcontrol.BrokeOff {
		consumer.Sleep(h.jobsCtx, exitDelay)
		h.readiness.checkReachable()
	}
	if !q.settle(d, result) {
		// The message stays here, where flowcontrol cannot space its tries.
		h.readiness.pause(retryInterval)
		return false
	}
	return true
}

func (q *queueConsumer) attempt(d *amqp.Delivery) outcome.Outcome {
	body := q.spool.bodyOf(d)
	if body.err != nil {
		return outcome.Undeliverable(fmt.Sprintf("cannot store a body of %d bytes: %v", body.size, body.err))
	}
	return q.handler.target().run(q.handler.jobsCtx, job{metadata: metadataOf(q.queue, d), body: body})
}

// returnMessage gives back a message that has not been offered. If it must, it does so without a copy.
func (q *queueConsumer) returnMessage(d *amqp.Delivery, must bool) (returned bool) {
	result := outcome.NotOffered("")
	if must {
		q.send(d, result)
		return true
	}
	return q.settle(d, result)
}

// settle leaves the message unsettled if it needs a copy that its queue does not take.
func (q *queueConsumer) settle(d *amqp.Delivery, result outcome.Outcome) (settled bool) {
	needsCopy := result.Settlement == outcome.Requeue && !result.KeepsPlace(q.handler.isDeclared(q.queue))
	if needsCopy && !isLost(d) {
		if err := q.handler.copier.send(q.queue, d, q.spool.bodyOf(d)); err != nil {
			q.log.Warn("Keeping a message that has not started, as the queue takes no copy of it", "messageID", d.MessageId, "reason", err)
			return false
		}
		result.Explanation.Copied = true
	}
	q.send(d, result)
	return true
}

// send ignores the errors of settling, since package consumer then finds its channel closed.
func (q *queueConsumer) send(d *amqp.Delivery, result outcome.Outcome) {
	defer q.spool.release(d)
	if result.Settlement == outcome.Ack {
		_ = d.Ack(false)
		return
	}
	q.socket.Explain(q.spool.channelNumber(), d.DeliveryTag, result.Explanation)
	if result.Settlement == outcome.Requeue {
		_ = d.Nack(false, true)
	} else {
		_ = d.Reject(false)
	}
}

// isLost reports whether a message's channel has closed, so that the broker has requeued it.
func isLost(d *amqp.Delivery) bool { return d.Acknowledger.(*amqp.Channel).IsClosed() }
