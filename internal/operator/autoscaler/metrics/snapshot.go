// Package metrics measures a WorkQueue's work for the autoscaler. It does no I/O and reads no clock.
//
// A [Collector] has all of the autoscaler's measuring memory. It is given the pod tracker's state and
// the broker's counts, and returns a [Snapshot] of plain values. Each estimate has a file:
//
//	capacity.go    what runs now, and how many slots there are
//	podstarts.go   how long a pod takes to start, and which pods are starting or not consuming
//	byqueue.go     how the running jobs and the deltas divide among the queues
//	queue.go       what is kept for each queue, which is the next four
//	jobtime.go     how long a job takes
//	load.go        how many slots the arrivals keep busy
//	waits.go       how many messages have arrived, and how long each waited
//	percentile.go  the 95th percentile of those waits
//	bottleneck.go  what the detector of a saturated dependency is told
//
// # Terms
//
// The broker's counts are defined in [queuestats], and the state of a pod in [pods.Pod].
//
//	slot       a pod's room for one job
//	silent     a pod whose reports do not show its jobs
//	probe      a queue's ready messages and consumers, from a passive declare: fresh, but can wrongly be 0
//	BacklogAt  when a probe last found a message waiting
//	listing    a queue's ready and unacked messages, from the management API: right, but seconds old
//	At, AsOf   when a listing arrived, and the oldest moment that it can be from
//	held       the messages that are unacked on a pod, apart from those that are withheld
//	withheld   the rejects and the suspects that a sidecar keeps unacked, and that nobody works on
//	deferred   the held messages that the worker has put off until later
//	protected  a pod that drains, so that removing it interrupts no job
//	exhausted  a pod that has taken its jobsPerPod, and takes no more
//	gate       what most limits the messages that a pod takes, such as a pause or an open circuit breaker
package metrics

import (
	"math"
	"strconv"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/bottleneck"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/forecast"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// Input is what the operator has read.
type Input struct {
	Now        time.Time
	Deployment Deployment
	State      pods.State
	Counts     queuestats.Counts
}

// Deployment is the workers' Deployment.
type Deployment struct {
	// Replicas includes the pods that are still starting.
	Replicas int32
	// RollingOut is true while a rollout makes progress.
	RollingOut bool
	// KeepsOldPodsAt is the fewest replicas that leave an old pod while the rollout guard holds a rollout, or 0.
	KeepsOldPodsAt int32
	// MixedTemplates is true while there are pods of an older template, even if the rollout has stalled.
	MixedTemplates bool
	// CannotGrow is why pods that are asked for do not come or take no work (a quota, no node, a crash loop), or "".
	CannotGrow string
	// Crashing is true while most pods are in a crash loop.
	Crashing bool
	// AckTimeouts is true if a job has lately outlasted the broker's ack timeout.
	AckTimeouts bool
}

// A Snapshot is all that a decision is made from, besides the policy.
type Snapshot struct {
	Now        time.Time
	Deployment Deployment
	Pods       pods.List
	// Counts leave out the withheld messages. UnknownFor is how long a part of them has been missing.
	Counts     queuestats.Counts
	UnknownFor time.Duration

	// JobTime is the mean over all queues, and PodStart the usual time from a pod's creation to its
	// taking work. Each is 0 until it is learned.
	JobTime  time.Duration
	PodStart time.Duration
	// StartLead is how long before they are needed several pods must be asked for.
	StartLead    time.Duration
	MostJobsFail bool
	Forecast     forecast.Forecast
	History      History
	// WaitsExpireAt is when a queue's WaitP95 is next forgotten, or zero.
	WaitsExpireAt time.Time

	// The rest is zero while Counts.Probe is nil.

	Capacity Capacity
	// Outage is true while pods back off because every job goes wrong, which a new pod would do too.
	Outage bool
	// Bottleneck limits the pods while more of them get no more done, or while that is being tried.
	Bottleneck bottleneck.Limit
	// Queues begins with the main one.
	Queues []Queue
	// Load is the slots that arrivals keep busy, and Spare those for arrivals that come together by chance.
	Load  float64
	Spare float64
	// Waits are those of the jobs that have started since the last snapshot.
	Waits []Wait
}

// KnowsJobTime tells whether some queue's job time has been learned.
func (s *Snapshot) KnowsJobTime() bool {
	for i := range s.Queues {
		if s.Queues[i].JobSeconds > 0 {
			return true
		}
	}
	return false
}

// History is when things last happened. A time is zero if its event has not.
type History struct {
	// ScalingSince is when the operator began to scale this Deployment.
	ScalingSince time.Time
	// ActiveAt is when there was last any work. It can be in the future, where the scale-down delay
	// would otherwise run out between two increases of the broker's ack counter.
	ActiveAt time.Time
	// JobBeganAt and JobEndedAt are when a job was last seen to begin and to end.
	JobBeganAt time.Time
	JobEndedAt time.Time
	// DeliverableAt is when a waiting message could last have been handed to a pod.
	DeliverableAt time.Time

	// These two are of earlier decisions, as told to Collector.Remember.

	// SaturatedAt is when there was last work for every slot.
	SaturatedAt time.Time
	// PeakDemand is the most pods that the work has called for within the scale-down delay.
	PeakDemand int32
}

// A Queue is what is measured of one named queue, or of all that match one pattern.
type Queue struct {
	Counts queuestats.QueueCounts
	Target time.Duration

	// Waiting messages are at the broker. Buffered ones wait in a pod, behind its running jobs.
	Waiting  int64
	Buffered int64
	Running  float64
	// Guessed is the part of Running that no pod reports.
	Guessed float64

	// JobSeconds is 0 until it is learned. SlotSeconds adds a job's share of the start of a pod that
	// is replaced after its jobsPerPod.
	JobSeconds  float64
	SlotSeconds float64
	// RunningSeconds is about how long the running jobs have run. It is set only while JobSeconds is 0.
	RunningSeconds float64

	// Load is the slots that arrivals keep busy, and SustainedLoad what has kept up through the last seconds.
	Load          float64
	SustainedLoad float64

	// WaitP95 is nil while no wait is known.
	WaitP95 *time.Duration
}

// MissesTarget tells whether the measured wait is beyond the target by more than the measurement can be off.
func (q *Queue) MissesTarget() bool {
	tolerance := max(q.Target*config.MissPercent/100, config.LeastMiss)
	return q.WaitP95 != nil && *q.WaitP95 > q.Target+tolerance
}

// A Wait is the time from publish to start of so many jobs.
type Wait struct {
	Time time.Duration
	Jobs int64
}

// Rounded converts seconds to a duration of three digits, which is more than an estimate is good for.
func Rounded(seconds float64) time.Duration {
	const (
		digits         = 3
		longestSeconds = 1e9 // well within what a Duration holds
	)
	exact := time.Duration(min(seconds, longestSeconds) * float64(time.Second))
	surplusDigits := max(len(strconv.FormatInt(int64(exact), 10))-digits, 0)
	return exact.Round(time.Duration(math.Pow10(surplusDigits)))
}
