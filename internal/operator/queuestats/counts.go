// Package queuestats holds the broker's counts of the queues that a WorkQueue's pods consume. The
// poller produces them, and the pod tracker, the health checks and the autoscaler read them.
//
// The broker has two ways to count. A [Probe] is fresh but can be wrong, and a [Listing] is right
// but some seconds old.
package queuestats

import "time"

// Counts add up all the consumed queues. Each part is nil while it is unknown.
type Counts struct {
	Probe   *Probe
	Listing *Listing
	// Finished counts acks and auto-acks. It is up to 9 s old, and can reset.
	Finished *int64
	// Queues has the same for each named queue and each pattern, in the spec's order.
	Queues []QueueCounts
}

// QueueCounts are those of one queue, or the sum of those that match a pattern.
type QueueCounts struct {
	Name, Pattern string
	Probe         *Probe
	Listing       *Listing
	Finished      *int64
	// SingleActive is true if the broker delivers to one consumer at a time. For a pattern, that holds of every match.
	SingleActive bool

	// The rest is only for a pattern.

	// MatchesWithMessages is how many of its queues may have messages.
	MatchesWithMessages int64
	// Unattended are its queues in which messages wait, while none is unacked and no consumer shows. They are sorted by name.
	Unattended []Backlog
}

// A Backlog is the messages that wait in one queue.
type Backlog struct {
	Queue string
	Ready int64
}

// A Probe is the answer to a passive declare. It is fresh, but a quorum queue without a leader
// answers with 0. So it may add pods, and never proves that a queue is empty.
type Probe struct {
	Ready, Consumers int64
	// BacklogAt is when a probe last found a message waiting.
	BacklogAt time.Time
}

// A Listing is the management API's statistics of a queue. It is right, but may be old.
type Listing struct {
	Ready, Unacked int64
	// At is when it arrived, and AsOf the oldest moment that it can be from.
	At, AsOf time.Time
}
