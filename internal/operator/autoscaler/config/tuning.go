package config

import "time"

// How late the inputs are. These follow from the broker, the poller and the sidecar.
const (
	// ProbePeriod is about how long a message is in the queue before a count shows it.
	ProbePeriod = 200 * time.Millisecond
	// CounterPeriod is how often the broker's ack counter moves, and CounterLag about how old a move is when it is seen.
	CounterPeriod = 5 * time.Second
	CounterLag    = 3 * time.Second
	// BrokerViewAge is the oldest that the broker's view of a pod can be by the time it is used.
	BrokerViewAge = 10 * time.Second
	// ReportSkew is how far a pod's report and the broker's ready count can be apart.
	ReportSkew = 2 * time.Second
	// FreshListing is how long after it arrives an unacked count may remove pods.
	FreshListing = 3 * time.Second
	// CountsTimeout is how long counts may be missing before that is a fault. A new queue has none for 5 s.
	CountsTimeout = 10 * time.Second
	// CreationTimeError is how far a pod's creation time may be off. It is in whole seconds, and by another clock.
	CreationTimeError = 2 * time.Second
	// DecisionPeriod is the longest between two decisions while there is work to time or a pod to remove.
	DecisionPeriod = time.Second
)

// Measuring jobs, load and pod starts.
const (
	// The job time forgets only when both JobMemoryTime has passed and JobMemoryCount jobs have ended,
	// so that it is steady for jobs of milliseconds and of hours.
	JobMemoryTime  = time.Minute
	JobMemoryCount = 50
	// ShortestJob keeps a job that is too short to be seen running from counting as free.
	ShortestJob = time.Millisecond
	// ShortestLoadWindow holds six of the broker's readings. Fewer would be mostly noise.
	ShortestLoadWindow = 6 * CounterPeriod
	// UnknownPodStart is assumed until a start has been timed: in how early pods are asked for, in when
	// a pod counts as not consuming, and in the backtest. Sizing for a backlog assumes 0 instead.
	// A pod that was created more than this before the operator began to scale is not timed.
	UnknownPodStart = time.Minute
	// PodStartsKept is few enough to follow a new image, and enough to ignore a pod that waited for a node.
	PodStartsKept = 16
	// PodStartPrecision is all that a start can be timed to.
	PodStartPrecision = 100 * time.Millisecond
)

// Sizing.
const (
	// SpareShare gives the spare slots: SpareShare × √load. By chance, the number of jobs in progress
	// varies by about √load. This share of that gets pods, and the rest waits.
	SpareShare = 0.5
	// A backlog is sized to clear within the target less an allowance for new pods to start in, which is
	// min(pod start, target / StartAllowanceDivisor). The allowance is 0 where pod start > HopelessStart × target,
	// since new pods would miss the target however many there were.
	StartAllowanceDivisor = 5
	HopelessStart         = 3
	// RateHeadroom lets pods use their shares of a rate limit although their jobs differ in length.
	RateHeadroom = 1.2
	// DrainMargin is how many mean job times must fit into a drain before a busy pod may be removed.
	// Some jobs take many times the mean, and all must end in time.
	DrainMargin = 10
	// ScheduleMargin is added to the pods' start time, since a schedule's window is worth a few early seconds.
	ScheduleMargin = 5 * time.Second
)

// Judging the wait.
const (
	// WaitPercentile is the share of jobs that are to start within the target.
	WaitPercentile = 0.95
	// WaitWindow is how far back status.waitP95 reaches. It forgets a WaitSlice at a time.
	WaitWindow = 5 * time.Minute
	WaitSlice  = 15 * time.Second
	// A target counts as missed only beyond what the measurement can be off: MissPercent of it, and at least LeastMiss.
	MissPercent = 15
	LeastMiss   = time.Second
	// QuietJobTimes is how many job times may pass without a job ending before more pods are no longer advised.
	QuietJobTimes = 3
)
