// Package scaling decides how many pods a WorkQueue needs, and which should go. It does no I/O and
// reads no clock.
package scaling

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// Counts are what the broker shows of the consumed queues. Each is nil while it is unknown.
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
	// SingleActive is true if the broker delivers to one consumer at a time.
	SingleActive bool
}

// key tells the entries of spec.scaling.extraQueues apart.
func key(name, pattern string) string {
	if pattern != "" {
		return "/" + pattern + "/"
	}
	return `"` + name + `"`
}

// A Probe is fresh, but a quorum queue without a leader answers it with 0. So it may add pods, and
// never says that a queue is empty.
type Probe struct {
	Ready, Consumers int64
	// BacklogAt is when a probe last found a message waiting.
	BacklogAt time.Time
}

// A Listing is right, but may be old.
type Listing struct {
	Ready, Unacked int64
	// At is when it arrived, and AsOf the oldest moment that it can be from.
	At, AsOf time.Time
}

// Fleet is the Deployment.
type Fleet struct {
	// Replicas includes the pods that are still starting.
	Replicas int32
	Pods     []Pod
	// RollingOut is true while a rollout makes progress, and Mixed while there are pods of an
	// older template, whether it does or not.
	RollingOut, Mixed bool
	// CannotGrow is why pods that are asked for do not come or take no work (a quota, no node, a crash loop), or "".
	CannotGrow string
	// Crashing is true while most pods are in a crash loop.
	Crashing bool
	// AckTimeouts is true if a job has lately outlasted the broker's ack timeout.
	AckTimeouts bool
}

// A Pod is a worker. What the broker shows of it is up to 8 s old.
type Pod struct {
	Name               string
	Ready, Terminating bool
	// Protected is true if removing it interrupts no job.
	Protected bool
	// Known is true if the fields below say all that it does at the broker.
	Known     bool
	TakesWork bool
	// AutoAck is true if its jobs do not show as unacked.
	AutoAck   bool
	Unacked   int64
	CreatedAt time.Time
	// GracePeriod is how long it gets to terminate, or 0 if that is unknown.
	GracePeriod time.Duration
	// Report is the pod's own, and fresh. With one, the fields above come from it and not from the broker.
	// It is kept until the next decision, so it must not be changed.
	Report *contract.Report
}
