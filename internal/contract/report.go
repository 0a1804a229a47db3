package contract

import "time"

const (
	// ReportsPath, on DrainPort, is an endless answer with one Report of JSON on each line.
	ReportsPath = "/reports"
	// A report is sent at once, on change at most every ReportGap, and at least every ReportPeriod.
	ReportGap    = 250 * time.Millisecond
	ReportPeriod = 5 * time.Second
	// MaxReportBytes is the longest line that is read.
	MaxReportBytes = 64 << 10
	// BrokerUnreachable begins a Report.Refusal for which the broker gave no answer at all.
	BrokerUnreachable = "cannot reach the broker"
)

// A Report is the whole state of one sidecar. Its counters only grow, and it holds no body, header
// or password. It has no times of day, since clocks differ. The JSON names must not change, since the
// operator also reads the sidecars of earlier releases.
type Report struct {
	// Pod is "namespace/name". An address may have passed to another pod.
	Pod string `json:"pod"`
	// Run is new for each start of the sidecar, with which the counters start again.
	Run string `json:"run"`
	// Uptime is the sidecar's own clock.
	Uptime time.Duration `json:"uptime"`

	// Revision is that of the Settings in force; a sidecar with none is paused. Unusable is why later ones are not, or "".
	Revision string `json:"revision"`
	Unusable string `json:"unusable,omitempty"`

	Gate Gate `json:"gate"`
	// Connections are the worker's that are open, and Connects counts all that it has opened.
	Connections int   `json:"connections,omitempty"`
	Connects    int64 `json:"connects,omitempty"`
	// Queues has an entry for each of Settings.Queues that the worker has used. Those that
	// would not fit a line are added up in a last one with no name.
	Queues []QueueReport `json:"queues,omitempty"`

	// AskedPrefetch is what the worker last asked of basic.qos, if anything, and Prefetch the most
	// that one consumer may hold under an open gate. In both, 0 is unlimited.
	AskedPrefetch *int `json:"askedPrefetch,omitempty"`
	Prefetch      int  `json:"prefetch,omitempty"`

	// Refusal is why the broker last ended or refused a channel or connection of the worker, until
	// it consumes again. Refusals counts them.
	Refusal  string `json:"refusal,omitempty"`
	Refusals int64  `json:"refusals,omitempty"`
	// VhostRefused is true once the sidecar has refused one of the worker's vhost names, which it then does for good.
	VhostRefused bool `json:"vhostRefused,omitempty"`
	// Crashes counts the times that the worker went away holding work, and DeadLettered the messages
	// that were rejected for it.
	Crashes      int64 `json:"crashes,omitempty"`
	DeadLettered int64 `json:"setAside,omitempty"`
	// HandlerTrouble is why the handler takes no job at present, or "".
	HandlerTrouble string `json:"handlerTrouble,omitempty"`
}

// Gate is what most limits the messages that a pod takes.
type Gate string

// The states of the gate.
const (
	GateOpen Gate = "Open"
	// GateRate is a pod that waits for its share of the rate limit.
	GateRate Gate = "Rate"
	// GateCautious takes one message at a time, after a crash.
	GateCautious Gate = "Cautious"
	GateBreaker  Gate = "Breaker"
	GatePaused   Gate = "Paused"
	// GateExhausted has taken its JobsPerPod.
	GateExhausted Gate = "Spent"
	GateDraining  Gate = "Draining"
	// GateDrained is a terminating pod that holds nothing, so its worker has been sent SIGTERM.
	GateDrained Gate = "Drained"
)

// A QueueReport is the use of one entry of Settings.Queues.
type QueueReport struct {
	Name    string `json:"name,omitempty"`
	Pattern string `json:"pattern,omitempty"`

	// Consumers are those that the worker believes it has, whether or not the gate holds them back.
	Consumers int `json:"consumers,omitempty"`
	// NoAck is true if the worker takes messages with no-ack, so that nothing says when a job ends.
	NoAck bool `json:"noAck,omitempty"`
	// Held messages are unsettled. Deferred are those of them that the worker has put off, and made
	// room for by raising its prefetch.
	Held     int64 `json:"held,omitempty"`
	Deferred int64 `json:"parked,omitempty"`

	// HeldRejects are messages that the sidecar withholds from the broker because of Queue.HoldRejects:
	// the worker has rejected them, or they are near their delivery limit. They are unacknowledged at the
	// broker, but not part of Held, since nobody is working on them.
	HeldRejects int64 `json:"heldRejects,omitempty"`
	// AckTimeouts counts the jobs that outlasted the broker's ack timeout.
	AckTimeouts int64 `json:"ackTimeouts,omitempty"`

	// Polls counts basic.get, with or without a message.
	Polls     int64 `json:"polls,omitempty"`
	Delivered int64 `json:"delivered,omitempty"`
	Acked     int64 `json:"acked,omitempty"`
	// Rejected counts the worker's rejects and nacks, with or without requeue, and the jobs that the
	// sidecar has failed for the ack timeout.
	Rejected int64 `json:"rejected,omitempty"`

	// Returned counts the deliveries that a handler gave back unstarted.
	Returned int64 `json:"returned,omitempty"`
	// Timed counts the acked jobs whose time is known, and JobTime adds that up. It leaves out deferred
	// messages, and the time that a message spent in the worker's buffer.
	Timed   int64         `json:"timed,omitempty"`
	JobTime time.Duration `json:"jobTime,omitempty"`

	// AskedArguments are the names in the worker's own declaration, which went up as passive.
	AskedArguments []string `json:"askedArguments,omitempty"`
}

// Total adds up the queues.
func (r *Report) Total() (sum QueueReport) {
	for _, q := range r.Queues {
		sum.Consumers += q.Consumers
		sum.NoAck = sum.NoAck || q.NoAck
		sum.Held += q.Held
		sum.Deferred += q.Deferred
		sum.HeldRejects += q.HeldRejects
		sum.AckTimeouts += q.AckTimeouts
		sum.Polls += q.Polls
		sum.Delivered += q.Delivered
		sum.Acked += q.Acked
		sum.Rejected += q.Rejected
		sum.Returned += q.Returned
		sum.Timed += q.Timed
		sum.JobTime += q.JobTime
	}
	return sum
}
