// Package scaling decides how many pods a WorkQueue needs, and which should go. It does no I/O and
// reads no clock.
package scaling

import (
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// The broker's counts.
type (
	Counts      = queuestats.Counts
	QueueCounts = queuestats.QueueCounts
	Probe       = queuestats.Probe
	Listing     = queuestats.Listing
)

// key tells the entries of spec.scaling.extraQueues apart.
func key(name, pattern string) string {
	if pattern != "" {
		return "/" + pattern + "/"
	}
	return `"` + name + `"`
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
