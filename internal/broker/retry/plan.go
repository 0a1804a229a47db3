package retry

import (
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
)

const (
	// headerRedrive names the last redrive that moved the message.
	headerRedrive = "x-workqueue-redrive"
	// retryHeaders is the most that a move and a delay queue add to a message's headers.
	retryHeaders = 2 << 10
)

// A move is a delivery to ack once message is stored in queue, or at once if it is Discarded.
type move struct {
	tag     uint64
	queue   string
	to      Destination
	message client.Message
}

// planMove decides where a delivery from the failed queue goes. Only a rejection is retried: an
// expired message is no longer wanted, and one over the delivery limit has had its attempts. Nor is
// one whose headers could outgrow a frame, over which clients close their connection.
func planMove(route Route, frameSize int, d *client.Delivery) move {
	m := Describe(d)
	crowded := frameSize > 0 && d.Weight-d.Size+retryHeaders > frameSize
	switch next := m.Failure.Origin; {
	case m.Failure.Reason == Rejected && next.Attempt <= len(route.Delays) && !crowded:
		next.Attempt++
		return move{tag: d.Tag, queue: route.Delays[m.Failure.Attempt-1], to: Retry, message: rewrite(d.Message, next)}
	case route.Dead == "":
		return move{tag: d.Tag, to: Discarded}
	default:
		return planBurial(route.Dead, m)
	}
}

func planBurial(dead string, m DeadMessage) move {
	message := rewrite(m.Message, m.Failure.Origin)
	message.Headers[origin.HeaderReason] = string(m.Failure.Reason)
	if !m.Failure.Time.IsZero() {
		message.Headers[origin.HeaderFailedAt] = m.Failure.Time
	}
	return move{tag: m.Tag, queue: dead, to: Dead, message: message}
}

func planRedrive(work, id string, m DeadMessage) move {
	message := m.Revived()
	message.Headers[headerRedrive] = id
	return move{tag: m.Tag, queue: work, message: message}
}

// Revived is the message for a new first attempt.
func (m DeadMessage) Revived() client.Message {
	first := m.Failure.Origin
	first.Attempt = 1
	return rewrite(m.Message, first)
}

// rewrite leaves out two properties. The broker refuses another user's user_id, and an expiration
// would cut a delay short or empty the dead queue.
func rewrite(m client.Message, from origin.Origin) client.Message {
	m.Headers = origin.Headers(m.Headers, m.UserID, from)
	m.UserID, m.Expiration = "", ""
	return m
}
