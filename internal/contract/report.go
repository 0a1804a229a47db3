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
	// WrongProtocol begins a Report.Refusal that is the sidecar's own. A colon and the worker's protocol follow.
	WrongProtocol = "the worker must speak AMQP 0-9-1 to the sidecar, without TLS, but its client speaks"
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
	// HoldsRollout is true while the rollout guard keeps the pod unready.
	HoldsRollout bool `json:"holdsRollout,omitempty"`
	// Client is the product that the worker's AMQP library last named itself as.
	Client string `json:"client,omitempty"`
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
	// Crashes counts the times that the worker lost a channel on which it held work, by its own doing.
	// DeadLettered counts the poison messages that the sidecar has rejected for it.
	Crashes      int64 `json:"crashes,omitempty"`
	DeadLettered int64 `json:"setAside,omitempty"`
	// FirstMishaps counts the mishaps of messages that had never been delivered before. A poison message has only one.
	FirstMishaps int64 `json:"firstMishaps,omitempty"`
	// Mishap is how a job last went wrong without a verdict, until a job succeeds.
	Mishap Mishap `json:"mishap,omitempty"`
	// LostJobs may still be running, although their messages went back to the queue with a connection
	// or a channel that the worker did not close. They are not part of any queue's Held.
	LostJobs int64 `json:"lostJobs,omitempty"`
	// KeptSlots are free, but are kept for urgent queues, and so take no job of a slow one.
	KeptSlots int64 `json:"keptSlots,omitempty"`
	// OnlyOverdueJobs is true if jobs are overdue, and whatever else the worker holds waits behind them.
	OnlyOverdueJobs bool `json:"onlyOverdueJobs,omitempty"`
	// Evidence is of the messages that have lately gone wrong.
	Evidence []Evidence `json:"evidence,omitempty"`
	// HandlerTrouble is why the handler takes no job at present, or "".
	HandlerTrouble string `json:"handlerTrouble,omitempty"`
}

// A Mishap is a way for a job to go wrong that says nothing of whether its message is bad.
type Mishap string

// The mishaps.
const (
	// MishapCrashed is a worker that went away, or a handler that dropped the connection, during a job.
	MishapCrashed Mishap = "Crashed"
	// MishapClosed is a channel that the worker closed during a job, or that the broker closed over a request of the worker's.
	MishapClosed Mishap = "Closed"
	// MishapRequeued is a message that the worker gave back.
	MishapRequeued Mishap = "Requeued"
	// MishapRefused is a handler that answered "not now".
	MishapRefused Mishap = "Refused"
)

// IsCrash reports whether it ends the worker's other jobs too.
func (m Mishap) IsCrash() bool { return m == MishapCrashed || m == MishapClosed }

// Gate is what most limits the messages that a pod takes.
type Gate string

// The states of the gate.
const (
	GateOpen Gate = "Open"
	// GateRate is a pod that waits for its share of the rate limit.
	GateRate Gate = "Rate"
	// GateCautious takes one message at a time, to find out which one crashes the worker.
	GateCautious Gate = "Cautious"
	// GateBackoff tries one message now and then, since every job goes wrong, as in a dependency's outage.
	GateBackoff Gate = "Backoff"
	GateBreaker Gate = "Breaker"
	GatePaused  Gate = "Paused"
	// GateTimedOut takes no message, since a job has passed its timeout and has not ended.
	GateTimedOut Gate = "TimedOut"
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

	// Overdue are those of Held whose jobs have passed their timeout. They have failed, but the broker
	// hears so only when they end or the worker does.
	Overdue int64 `json:"overdue,omitempty"`
	// Suspects are messages that keep going wrong, and that the sidecar withholds from the worker for a
	// while so that others can pass. They are unacknowledged at the broker, but not part of Held.
	Suspects int64 `json:"suspects,omitempty"`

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
	// Rejected counts the jobs that did not succeed, other than by a crash: the worker's rejects and nacks,
	// a handler's errors and refusals, and the jobs that timed out. Requeued are those of them whose
	// messages went back to the queue, and so used no attempt.
	Rejected int64 `json:"rejected,omitempty"`
	Requeued int64 `json:"requeued,omitempty"`

	// Returned counts the deliveries that went back without a job having gone wrong, such as those that a
	// handler was never offered.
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
		sum.Overdue += q.Overdue
		sum.Suspects += q.Suspects
		sum.HeldRejects += q.HeldRejects
		sum.AckTimeouts += q.AckTimeouts
		sum.Polls += q.Polls
		sum.Delivered += q.Delivered
		sum.Acked += q.Acked
		sum.Rejected += q.Rejected
		sum.Requeued += q.Requeued
		sum.Returned += q.Returned
		sum.Timed += q.Timed
		sum.JobTime += q.JobTime
	}
	return sum
}
