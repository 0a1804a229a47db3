package deadletter

import (
	"errors"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/transfer"
)

// headerRedrive has the ID of the last redrive that moved a message.
const headerRedrive = "x-workqueue-redrive"

// RedriveOptions say where messages go back to, and how to recognise those that failed after the
// redrive began. A redrive leaves those, or a message that always fails could go round for ever.
type RedriveOptions struct {
	WorkQueue string
	// ID marks the moved messages, so that a redrive that is resumed does not move them again.
	// Each redrive needs a short one of its own.
	ID string
	// StartedAt, if it is set, leaves the messages that failed after that second. That compares the
	// broker's clock with the caller's, so set it only if the Scanner's Limit may be too high.
	StartedAt time.Time
}

func (o RedriveOptions) failedSinceStart(m failure.Message) bool {
	if id, _ := m.Headers[headerRedrive].(string); id == o.ID {
		return true
	}
	// The broker records whole seconds.
	return !o.StartedAt.IsZero() && m.Failure.Time.Unix() > o.StartedAt.Unix()
}

func (o RedriveOptions) copyForWorkQueue(m failure.Message) transfer.Copy {
	message := m.CopyForFirstAttempt()
	message.Headers[headerRedrive] = o.ID
	return transfer.Copy{Queue: o.WorkQueue, Message: message}
}

func redriveAction(scanner Scanner, conn *client.Conn, options RedriveOptions) action {
	r := redriver{scanner: scanner, options: options, publisher: transfer.NewPublisher(conn)}
	return action{apply: r.publish, isNew: options.failedSinceStart, close: r.publisher.Close}
}

// A redriver stores copies of dead-lettered messages in the work queue.
type redriver struct {
	scanner   Scanner
	options   RedriveOptions
	publisher *transfer.Publisher
}

func (r redriver) publish(messages []failure.Message) []outcome {
	copies := make([]transfer.Copy, len(messages))
	for i, m := range messages {
		copies[i] = r.options.copyForWorkQueue(m)
	}

	outcomes := make([]outcome, len(messages))
	for i, err := range r.publisher.Publish(copies) {
		outcomes[i] = outcomeOfPublish(err)
		if outcomes[i].kind == refused && r.scanner.HasDeliveryLimit {
			outcomes[i] = r.moveToBack(messages[i], err)
		}
	}
	return outcomes
}

// moveToBack avoids holding a message until the work queue has room. The broker would requeue it at
// each ack timeout, and in the end drop it at the delivery limit.
func (r redriver) moveToBack(m failure.Message, refusal error) outcome {
	err := r.publisher.PublishOne(transfer.Copy{Queue: r.scanner.Queue, Message: m.CopyForDeadLetterQueue()})
	if err != nil {
		return outcomeOfPublish(err)
	}
	return outcome{kind: movedToBack, err: refusal}
}

func outcomeOfPublish(err error) outcome {
	switch {
	case err == nil:
		return outcome{kind: removable}
	case errors.Is(err, client.ErrRefused):
		return outcome{kind: refused, err: err}
	case errors.Is(err, transfer.ErrUnpublishable):
		return outcome{kind: unpublishable, err: err}
	default:
		return outcome{kind: failed, err: err}
	}
}
