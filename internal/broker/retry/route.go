// Package retry moves failed messages: on to a delay queue or the dead queue, and back again.
//
// A move is a mandatory, confirmed publish and only then an ack, so a crash duplicates at worst.
package retry

// A Route names a work queue and its helper queues, which the caller declares.
type Route struct {
	Work, Failed string
	// Dead is "" if a message that has failed for good is to be dropped.
	Dead string
	// Delays[i] is the delay queue for the (i+1)th rejection.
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
