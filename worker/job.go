package worker

import (
	"errors"
	"fmt"
	"runtime/debug"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errExited = errors.New("the handler ended its goroutine without returning")

// run does one job and settles its message, however the handler ends.
func (w *worker) run(d *amqp.Delivery, mode AckMode) {
	if mode == Auto && d.Ack(false) != nil {
		return // the channel has closed, so the message is back in the queue
	}
	m, err := newMessage(d), errExited
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		if err != nil {
			w.Logger.Error("Job failed", "messageID", m.MessageID, "attempt", m.Attempt, "error", err)
		}
		if mode == Manual {
			w.settle(d, err)
		}
	}()
	err = w.handle(w.jobCtx, m)
}

func (w *worker) settle(d *amqp.Delivery, outcome error) {
	var err error
	if outcome == nil {
		err = d.Ack(false)
	} else {
		// A job that the worker cut short is not the message's fault, and uses up no attempt.
		err = d.Reject(w.jobCtx.Err() != nil)
	}
	if err != nil {
		w.Logger.Warn("The channel closed during a job, so its message will be delivered again", "messageID", d.MessageId, "error", err)
	}
}
