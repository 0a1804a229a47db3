package failure

import (
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
)

// A Message is a delivery from a failed queue or a dead-letter queue, with the record of its failure.
// Its text is the publisher's, so quote it before it goes to a terminal.
type Message struct {
	*client.Delivery
	Failure Record
}

// Read finds the record of a delivery's failure.
func Read(d *client.Delivery) Message {
	return Message{Delivery: d, Failure: readRecord(d)}
}

// ReadNew is Read for a message that the broker has just dead-lettered, whose cause is yet to be found.
// One that it carries is that of an earlier attempt, even if both failed in the same second.
func ReadNew(d *client.Delivery) Message {
	if died, hasDied := readDeath(d); hasDied {
		return Message{Delivery: d, Failure: died}
	}
	return Read(d)
}

// CopyForNextAttempt returns the copy that goes to a delay queue. It records the failure.
func (m Message) CopyForNextAttempt() client.Message {
	copied := m.copyForAttempt(m.Failure.Origin.Attempt + 1)
	m.Failure.writeTo(copied.Headers)
	return copied
}

// CopyForFirstAttempt returns the copy that goes back to the work queue, with all its retries ahead of it.
func (m Message) CopyForFirstAttempt() client.Message {
	return m.copyForAttempt(1)
}

// CopyForDeadLetterQueue returns a copy that records why and when the message failed.
func (m Message) CopyForDeadLetterQueue() client.Message {
	copied := m.copyForAttempt(m.Failure.Origin.Attempt)
	m.Failure.writeTo(copied.Headers)
	return copied
}

// CopyWithDeaths is CopyForDeadLetterQueue with the broker's own x-death headers left on it.
func (m Message) CopyWithDeaths() client.Message {
	copied := m.CopyForDeadLetterQueue()
	for _, name := range origin.DeathHeaders {
		if value, found := m.Headers[name]; found {
			copied.Headers[name] = value
		}
	}
	return copied
}

// copyForAttempt returns a copy with headers of its own, which the caller may change.
func (m Message) copyForAttempt(attempt int) client.Message {
	from := m.Failure.Origin
	from.Attempt = attempt

	copied := m.Message
	copied.Headers = origin.Headers(m.Headers, m.UserID, from)
	// The broker refuses a message with another user's user_id, so that is now in a header.
	copied.UserID = ""
	// An expiration would cut a retry delay short, or remove the message from the dead-letter queue.
	copied.Expiration = ""
	return copied
}
