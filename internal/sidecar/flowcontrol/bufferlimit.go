package flowcontrol

import (
	"time"

	"workqueue.dev/operator/internal/sidecar/gate"
)

// A bufferLimit keeps a consumer from holding more messages than its worker gets through within the ack
// timeout. It begins once a message has waited out that timeout in the worker's buffer.
//
// The worker still runs its copy of such a message, although that has gone back to the queue. At the full
// prefetch each new message would wait behind those copies and time out in its turn, and no ack would ever count.
type bufferLimit struct {
	// jobs took jobTime in all, from the first such copy on.
	jobs    int
	jobTime time.Duration
	// messages is the limit, or 0 before it has begun.
	messages int
}

// noteJob takes the time of a job that has ended, and reports whether the limit has changed.
func (b *bufferLimit) noteJob(d *delivery, took time.Duration, concurrency int) (changed bool) {
	timeout := ackTimeoutOf(d)
	hasBegun := b.messages > 0 || d.requeuedFromBuffer
	if !hasBegun || timeout == 0 {
		return false
	}
	b.jobs++
	b.jobTime += took
	meanJobTime := max(b.jobTime/time.Duration(b.jobs), time.Millisecond)

	// Half of the timeout is left for jobs that take longer than the mean.
	jobsPerSlot := max(int(timeout/2/meanJobTime), 1)
	before := b.messages
	b.messages = jobsPerSlot * concurrency
	return b.messages != before
}

func (b *bufferLimit) limit() int {
	if b.messages == 0 {
		return gate.Unlimited
	}
	return b.messages
}
