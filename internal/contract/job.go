package contract

import "time"

// A Job is one attempt at a message. Unlike a Report it holds users' data, so it never goes into a
// status, an event or a metric.
type Job struct {
	Queue string `json:"queue"`
	// MessageID is the message's message-id, or else its correlation-id, which is where Celery puts a task's id.
	MessageID  string `json:"messageID,omitempty"`
	RoutingKey string `json:"routingKey,omitempty"`
	// Fingerprint is codec.Fingerprint of the message, which dead-lettering does not change.
	Fingerprint uint64 `json:"fingerprint,string"`
	// Attempt counts from 1, and rises with each retry.
	Attempt int `json:"attempt"`
	// Redelivered is true if this attempt has been delivered before.
	Redelivered bool `json:"redelivered,omitempty"`

	// StartedAt is by the sidecar's uptime. Duration is how long the job ran, or has run so far.
	StartedAt time.Duration `json:"startedAt"`
	Duration  time.Duration `json:"duration"`
	// Buffered is how long the message waited in the worker's buffer before that.
	Buffered time.Duration `json:"buffered,omitempty"`

	Outcome Outcome `json:"outcome"`
	// Reason is set for the outcome Failed. Error says more about that or about a Requeued job, where more is known.
	Reason FailureReason `json:"reason,omitempty"`
	Error  string        `json:"error,omitempty"`
	// Permanent is true for a failure that is to skip its retries.
	Permanent bool `json:"permanent,omitempty"`
}

// An Outcome is how a job has ended, or why it has not.
type Outcome string

// The outcomes.
const (
	OutcomeRunning Outcome = "running"
	// OutcomeBuffered waits in the worker's buffer, and OutcomeDeferred has been put off until later by the worker.
	OutcomeBuffered Outcome = "buffered"
	OutcomeDeferred Outcome = "deferred"
	// OutcomeOverdue has passed its timeout, and still runs.
	OutcomeOverdue Outcome = "overdue"

	OutcomeDone Outcome = "done"
	// OutcomeFailed has used up an attempt: the message goes to a retry or to the dead-letter queue.
	OutcomeFailed Outcome = "failed"
	// OutcomeRequeued has used no attempt: the message is back in its queue.
	OutcomeRequeued Outcome = "requeued"
)

// A FailureReason is a value of HeaderReason that only a sidecar can know. To the broker they are all rejects.
type FailureReason string

// The reasons.
const (
	// ReasonRejected is the worker's own verdict.
	ReasonRejected FailureReason = "rejected"
	// ReasonCrashed and ReasonRequeued are for a poison message, by what it kept making the worker do.
	ReasonCrashed  FailureReason = "crashed"
	ReasonRequeued FailureReason = "requeued"
	ReasonTimeout  FailureReason = "timeout"
	// ReasonDeliveryLimit is for a message that has passed Queue.DeliveryLimit.
	ReasonDeliveryLimit FailureReason = "delivery_limit"
)
