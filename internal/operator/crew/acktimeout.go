package crew

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

const (
	// brokerAckTimeout is RabbitMQ's default.
	brokerAckTimeout = 30 * time.Minute
	// leastAckTimeoutMemory outlasts the waits that a timed-out job has caused.
	leastAckTimeoutMemory = 15 * time.Minute
)

// AckTimeouts says that a job has lately outlasted the broker's ack timeout. It says so for two
// timeouts, so that it does not come and go while such jobs follow each other, or until the spec
// raises the timeout. It is to be called after each Observe.
func (m *Memory) AckTimeouts(spec *v1alpha1.WorkQueueSpec, now time.Time) problem.Problem {
	jobs := &m.jobs
	timeout := ackTimeoutOf(spec)
	if jobs.ackTimeoutAt.Equal(now) {
		jobs.ackTimeout = timeout
	}
	raised := timeout > jobs.ackTimeout
	if raised || now.Sub(jobs.ackTimeoutAt) >= max(leastAckTimeoutMemory, 2*timeout) {
		return problem.Problem{}
	}
	which := "the broker's ack timeout"
	if spec.Queue.AckTimeout != "" {
		which += " of " + string(spec.Queue.AckTimeout)
	}
	return problem.New(v1alpha1.ReasonAckTimeoutExceeded,
		"A job has outlasted %s, so its message was taken from the worker. Set spec.queue.ackTimeout above your longest job.", which)
}

// RecallAckTimeouts takes over what the status said before the operator was restarted. The pods'
// counters cannot, since they do not say when a job timed out.
func (m *Memory) RecallAckTimeouts(spec *v1alpha1.WorkQueueSpec, now time.Time) {
	m.jobs.ackTimeoutAt = now
	m.jobs.ackTimeout = ackTimeoutOf(spec)
}

// ackTimeoutOf is the timeout that the spec asks for, on a broker with the default one.
func ackTimeoutOf(spec *v1alpha1.WorkQueueSpec) time.Duration {
	return spec.Queue.AckTimeout.Or(max(brokerAckTimeout, spec.Workers.EffectiveDrainTimeout()))
}
