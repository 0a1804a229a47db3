package contract

import "time"

// KeySettings is the key of the workers' Secret that holds the Settings, as JSON.
const KeySettings = "settings.json"

// SettingsVersion is raised when a sidecar that ignored a new field would do harm. A sidecar refuses
// settings of a later version, and keeps the last good ones.
const SettingsVersion = 1

// Settings are what the operator tells all sidecars of a Deployment.
type Settings struct {
	Version int `json:"version"`
	// Revision changes with the rest. A Report names the one in force.
	Revision string `json:"revision"`

	// Queues hold the work; the first is the main one. Consumers of any other are neither changed nor drained.
	Queues  []Queue `json:"queues"`
	Mode    Mode    `json:"mode"`
	AckMode AckMode `json:"ackMode"`
	// Concurrency is the jobs that a pod runs at once, and without Prefetch the messages that it holds.
	Concurrency uint16 `json:"concurrency"`
	// Prefetch is for each consumer; 0 is unlimited.
	Prefetch *uint16 `json:"prefetch,omitempty"`

	// JobTimeout is how long a job may run, or 0 for no limit.
	JobTimeout time.Duration `json:"jobTimeout,omitempty"`
	// DrainTimeout is the longest that a job is waited for when nothing says whether it has ended.
	DrainTimeout time.Duration `json:"drainTimeout,omitempty"`

	Paused  bool     `json:"paused,omitempty"`
	Rate    *Rate    `json:"rate,omitempty"`
	Breaker *Breaker `json:"breaker,omitempty"`
	// Rollout is nil without the rollout guard.
	Rollout *Rollout `json:"rollout,omitempty"`
	// JobsPerPod is 0 for no limit.
	JobsPerPod int      `json:"jobsPerPod,omitempty"`
	Handler    *Handler `json:"handler,omitempty"`

	// Evidence is what other pods know against messages.
	Evidence []Evidence `json:"evidence,omitempty"`
}

// Mode says how much the sidecar changes.
type Mode string

// The modes.
const (
	Enforce   Mode = "Enforce"
	DrainOnly Mode = "DrainOnly"
)

// A Queue is one work queue, or all that match a pattern and are no auxiliary queue.
type Queue struct {
	Name    string `json:"name,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// Declared is true if the operator declares it, so that a worker's own declaration need not count.
	Declared bool `json:"declared,omitempty"`
	// RejectPoison is true if the sidecar may reject a poison message, since the spec says what then becomes of it.
	RejectPoison bool `json:"setAside,omitempty"`
	// DeliveryLimit is how often a message may go wrong and come back, if the spec says. The sidecar keeps
	// it in the broker's place, so that an outage does not use it up.
	DeliveryLimit *int32 `json:"deliveryLimit,omitempty"`
	// Ordered is true for a queue with a single active consumer, where no message may pass another.
	Ordered bool `json:"ordered,omitempty"`
	// HoldRejects is true while the queue's failures should be kept but the broker would drop them.
	// The sidecar then leaves a rejected message unacknowledged, and passes the reject on once this is false.
	HoldRejects bool `json:"holdRejects,omitempty"`
	// AckTimeout is the ack timeout that the operator's policy has put in force, or 0 if it sets none.
	// From RabbitMQ 4.3 a consumer keeps the timeout that it started with, so the sidecar restarts
	// its consumers when this changes.
	AckTimeout time.Duration `json:"ackTimeout,omitempty"`
	// TargetWait is how long its messages should wait, which says how urgent it is. It is 0 if all queues have the same.
	TargetWait time.Duration `json:"targetWait,omitempty"`
}

// Rate shares a limit on job starts.
type Rate struct {
	// Shares are starts a second, by the pod's name without its namespace. A pod with none starts no job.
	Shares map[string]float64 `json:"shares"`
	// Fallback is the share of a pod that has not been named by a minute after its start, as when
	// the operator is away.
	Fallback float64 `json:"fallback,omitempty"`
}

// Breaker opens after so many Failures in a row, and then lets one job through each Probe.
type Breaker struct {
	Failures int           `json:"failures"`
	Probe    time.Duration `json:"probe"`
}
