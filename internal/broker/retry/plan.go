package retry

import (
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/transfer"
)

// retryHeaderBytes is the most that the mover and a delay queue add to a message's headers.
const retryHeaderBytes = 2 << 10

// A Route names a work queue and its auxiliary queues, which the caller declares.
type Route struct {
	Work string
	// Failed is where the broker puts the messages that fail in Work.
	Failed string
	// Dead is the dead-letter queue, or "" if a message that has failed for good is to be dropped.
	Dead string
	// Delays has the delay queue for the first rejection, then that for the second, and so on.
	Delays []string
}

// Destination is where a failed message was moved to. Its values suit a metric's label.
type Destination string

// The destinations.
const (
	Retry     Destination = "retry"
	Dead      Destination = "dead"
	Discarded Destination = "discarded"
)

// A move is the plan for one delivery: store the copy, and then ack the tag.
type move struct {
	tag         uint64
	destination Destination
	// copy is empty for a message that is discarded.
	copy transfer.Copy
}

// planMove decides where a delivery from the failed queue goes. A frameSize of 0 means no limit.
func planMove(route Route, frameSize int, d *client.Delivery) move {
	m := failure.Read(d)
	switch {
	case shouldRetry(route, frameSize, m):
		delayQueue := route.Delays[m.Failure.Origin.Attempt-1]
		return move{tag: d.Tag, destination: Retry, copy: transfer.Copy{Queue: delayQueue, Message: m.CopyForNextAttempt()}}
	case route.Dead == "":
		return move{tag: d.Tag, destination: Discarded}
	default:
		return move{tag: d.Tag, destination: Dead, copy: transfer.Copy{Queue: route.Dead, Message: m.CopyForDeadLetterQueue()}}
	}
}

func shouldRetry(route Route, frameSize int, m failure.Message) bool {
	// An expired message is no longer wanted, and one over the delivery limit has had its attempts.
	if m.Failure.Reason != failure.Rejected {
		return false
	}
	if m.Failure.Origin.Attempt > len(route.Delays) {
		return false
	}
	// A worker's client closes its connection over headers that have outgrown a frame.
	headerBytes := m.Weight - m.Size
	return frameSize == 0 || headerBytes+retryHeaderBytes <= frameSize
}
