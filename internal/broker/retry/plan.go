package retry

import (
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/transfer"
)

const (
	// retryHeaderBytes is the most that the mover and a delay queue add to a message's headers, without a cause.
	retryHeaderBytes = 2 << 10
	// causeHeaderBytes is ample for a cause, so that one never costs a message a later retry.
	causeHeaderBytes = 3 << 10
)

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
	// match is nil if the plan was made without a sidecar's record.
	match *Match
}

// planMove decides where a message from the failed queue goes. The match is nil if no sidecar's record
// of the failure was found. A frameSize of 0 means no limit.
func planMove(route Route, frameSize int, m failure.Message, match *Match) move {
	skipsRetries := false
	if match != nil {
		m.Failure.Reason = match.Reason
		skipsRetries = match.Permanent
		if hasRoom(m, frameSize, retryHeaderBytes+causeHeaderBytes) {
			m.Failure.Cause = match.Cause
		}
	}

	planned := move{tag: m.Tag, match: match}
	switch {
	case !skipsRetries && shouldRetry(route, frameSize, m):
		planned.destination = Retry
		planned.copy = transfer.Copy{Queue: route.Delays[m.Failure.Origin.Attempt-1], Message: m.CopyForNextAttempt()}
	case route.Dead == "":
		planned.destination = Discarded
	case len(route.Delays) == 0:
		// The broker could have put it there by itself, so it has all that a reader would then find.
		planned.destination = Dead
		planned.copy = transfer.Copy{Queue: route.Dead, Message: m.CopyWithDeaths()}
	default:
		planned.destination = Dead
		planned.copy = transfer.Copy{Queue: route.Dead, Message: m.CopyForDeadLetterQueue()}
	}
	return planned
}

func shouldRetry(route Route, frameSize int, m failure.Message) bool {
	switch m.Failure.Reason {
	case failure.Rejected, failure.Crashed, failure.Requeued, failure.Timeout:
	default:
		// An expired message is no longer wanted, and one over the delivery limit has had its attempts.
		return false
	}
	if m.Failure.Origin.Attempt > len(route.Delays) {
		return false
	}
	// A worker's client closes its connection over headers that have outgrown a frame.
	return hasRoom(m, frameSize, retryHeaderBytes)
}

// hasRoom reports whether the message's headers still fit a frame with so many bytes more.
func hasRoom(m failure.Message, frameSize, bytes int) bool {
	headerBytes := m.Weight - m.Size
	return frameSize == 0 || headerBytes+bytes <= frameSize
}
