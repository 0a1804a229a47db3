// Package forecast says how many pods to keep ready for work that has not arrived yet. It is the
// predictive scaling behind spec.scaling.anticipate, and does no I/O and reads no clock.
//
// A [Forecaster] records the arrivals of the lookback as a curve. Every few seconds it makes a plan:
//
//  1. A backtest plays those arrivals against a model of the autoscaler, and finds the fewest warm pods
//     that would have kept the target (backtest.go).
//  2. If the arrivals come in periodic bursts (bursts.go), that many pods are kept only around each
//     burst, and a second backtest finds how many are needed in between.
//  3. The warm pods go once a silence has lasted so long that the work must have ended (silence.go).
//
// The curve is kept in the WorkQueue's status, so that it outlasts a restart (stored.go).
package forecast

import (
	"math"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

// arrivalResolution is how often arrivals are added to the curve.
const arrivalResolution = time.Second

// A Sample is what has been measured since the last one.
type Sample struct {
	Now    time.Time
	Queues []QueueSample
	// HasWork is true if jobs wait or run, and the queue is not paused.
	HasWork     bool
	SlotsPerPod int64
	// PodStart is the usual time, or 0. StartLead is how long before they are needed pods must be asked for.
	PodStart  time.Duration
	StartLead time.Duration
}

// A QueueSample is one queue's part of a Sample.
type QueueSample struct {
	Target  time.Duration
	Arrived float64
	// SlotSeconds is how long a job takes up a slot at present, or 0 if that is unknown.
	SlotSeconds float64
	// TimedJobs have taken up slots for TimedSeconds in all.
	TimedJobs    float64
	TimedSeconds float64
}

// A Forecast is the pods to keep at one moment.
type Forecast struct {
	// Active is true if there are arrivals to go by. Otherwise the rest is zero.
	Active bool
	Warm   WarmPods
	// BurstPods is 0 unless a burst is due or under way. One comes each BurstPeriod.
	BurstPods   int32
	BurstPeriod time.Duration
	// ChangesAt is when the forecast may change although nothing arrives.
	ChangesAt time.Time
}

// WarmPods are kept all the time.
type WarmPods struct {
	Pods int32
	// LateWithFewer is the share of jobs that one pod fewer would have made late.
	LateWithFewer float64
}

// A Forecaster remembers the arrivals of one WorkQueue. Its zero value is ready for use.
type Forecaster struct {
	active   bool
	arrivals curve.Curve
	// stored is the arrivals as of the last plan, in the form for the status.
	stored string
	// pending arrivals are not in the curve yet. unplanned is true if the curve has some that the plan has not seen.
	pending   float64
	unplanned bool

	// timedSeconds over timedJobs is the mean job time of the lookback, as of sampledAt. The arrivals
	// of a whole lookback must be priced with that, and not with the job time of the last minute.
	timedSeconds float64
	timedJobs    float64
	sampledAt    time.Time

	// The plan was made at plannedAt, which is zero if there is none, and the next is due at dueAt.
	plannedAt time.Time
	dueAt     time.Time
	warm      WarmPods
	bursts    periodicBursts
	// neededAt is when all the warm pods were last needed, and endsAt when they go if no work comes.
	neededAt time.Time
	endsAt   time.Time
}

// Observe records a sample, and plans again if that is due.
func (f *Forecaster) Observe(policy *config.Policy, sample Sample) {
	if policy.Lookback == 0 {
		*f = Forecaster{}
		return
	}
	urgent, target := urgentQueues(sample)
	var longestJob float64
	for _, queue := range urgent {
		f.active = f.active || queue.Arrived > 0
		longestJob = max(longestJob, queue.SlotSeconds)
	}
	if !f.active {
		return
	}
	f.record(urgent, policy.Lookback, sample.Now)
	if !f.planIsDue(sample.Now) {
		return
	}
	f.arrivals = f.arrivals.Since(curve.Seconds(sample.Now.Add(-policy.Lookback)))
	if f.arrivals == nil && f.pending == 0 {
		*f = Forecaster{}
		return
	}
	meanJob := (f.timedSeconds + config.PriorJobs*longestJob) / (f.timedJobs + config.PriorJobs)
	f.plan(policy, sample, target, meanJob)
}

// urgentQueues returns the queues that cannot wait for new pods, and the shortest target.
func urgentQueues(sample Sample) (urgent []QueueSample, shortest time.Duration) {
	shortest = sample.Queues[0].Target
	for _, queue := range sample.Queues {
		shortest = min(shortest, queue.Target)
	}
	for _, queue := range sample.Queues {
		if queue.Target <= max(shortest, config.RelaxedStarts*sample.PodStart) {
			urgent = append(urgent, queue)
		}
	}
	return urgent, shortest
}

func (f *Forecaster) record(queues []QueueSample, lookback time.Duration, now time.Time) {
	kept := math.Exp(-max(now.Sub(f.sampledAt), 0).Seconds() / lookback.Seconds())
	f.timedSeconds *= kept
	f.timedJobs *= kept
	f.sampledAt = now
	for _, queue := range queues {
		f.pending += queue.Arrived
		f.timedSeconds += queue.TimedSeconds
		f.timedJobs += queue.TimedJobs
	}

	at, resolution := curve.Seconds(now), arrivalResolution.Seconds()
	pointIsDue := f.arrivals == nil || at-f.arrivals.Last().At >= resolution
	if f.pending > 0 && pointIsDue {
		f.arrivals = f.arrivals.Plus(f.pending, at, resolution).Thinned(config.ArrivalPoints)
		f.pending = 0
		f.unplanned = true
	}
}

func (f *Forecaster) planIsDue(now time.Time) bool {
	if f.arrivals == nil {
		return false
	}
	hasNewsForIt := f.unplanned && now.Sub(f.plannedAt) >= config.PlanPeriod
	return hasNewsForIt || !now.Before(f.dueAt)
}

// plan works out the warm pods and the bursts. meanJob is in seconds, and 0 if it is unknown.
func (f *Forecaster) plan(policy *config.Policy, sample Sample, target time.Duration, meanJob float64) {
	now, previous := sample.Now, f.warm
	// In a silence the plan changes only because older jobs are forgotten, which is no reason for more pods.
	// But there may be no plan to keep yet, or warm pods may have to replace a pattern of bursts that expires.
	workWasSeen := f.unplanned || sample.HasWork
	hasNoPlan := f.plannedAt.IsZero()
	burstsAreUnproven := !f.bursts.expiresAt().IsZero()
	hasNews := workWasSeen || hasNoPlan || burstsAreUnproven

	f.warm = WarmPods{}
	f.bursts = periodicBursts{}
	f.plannedAt = now
	if f.arrivals == nil {
		return
	}
	if hasNews {
		f.endsAt = endOfWork(f.arrivals, policy.Lookback)
	}
	if f.unplanned {
		f.stored = encode(f.arrivals)
		f.unplanned = false
	}
	if meanJob == 0 {
		// No plan can be made until a job has been timed.
		f.plannedAt = time.Time{}
		f.dueAt = now.Add(config.DecisionPeriod)
		return
	}

	test := newBacktest(policy, sample, f.arrivals, target, meanJob)
	warm := test.fewestWarmPods()
	f.bursts = findPeriodicBursts(f.arrivals, now, policy.Lookback, sample.StartLead)
	if f.bursts.exist() {
		f.bursts.pods = warm.Pods
		f.bursts.loadBetween = f.bursts.rateBetween * meanJob
		test.provideForBursts(f.bursts.seen, warm.Pods)
		warm = test.fewestWarmPods()
	}
	f.adopt(warm, previous, hasNews, policy.Lookback, now)
	f.dueAt = f.nextPlanAt(policy.Lookback, sample)
}

// adopt takes the backtest's answer, unless that would only make the number of pods flap.
func (f *Forecaster) adopt(proposed, previous WarmPods, hasNews bool, lookback time.Duration, now time.Time) {
	allNeeded := proposed.Pods >= previous.Pods
	if allNeeded {
		f.neededAt = now
	}
	oneFewer := proposed.Pods > 0 && proposed.Pods == previous.Pods-1
	barelySpare := oneFewer && now.Sub(f.neededAt) < lookback/config.BarelySpareDivisor
	switch {
	case !now.Before(f.endsAt):
		f.warm = WarmPods{}
	case barelySpare, allNeeded && !hasNews:
		f.warm = previous
	default:
		f.warm = proposed
	}
}

func (f *Forecaster) nextPlanAt(lookback time.Duration, sample Sample) time.Time {
	now := sample.Now
	routine := now.Add(config.PlanPeriod)
	if !sample.HasWork {
		allForgottenAt := curve.Time(f.arrivals.Last().At + arrivalResolution.Seconds()).Add(lookback)
		routine = Earliest(now, now.Add(lookback/config.PlansPerLookback), allForgottenAt)
	}
	return Earliest(now, routine, f.bursts.expiresAt(), f.endsAt)
}

// At is the forecast for a moment.
func (f *Forecaster) At(now time.Time) Forecast {
	if !f.active {
		return Forecast{}
	}
	forecast := Forecast{Active: true, Warm: f.warm, ChangesAt: Earliest(now, f.dueAt, f.bursts.nextWindowAt(now))}
	if f.unplanned || f.pending > 0 {
		forecast.ChangesAt = now.Add(arrivalResolution)
	}
	if f.bursts.areDue(now) {
		forecast.BurstPods = f.bursts.pods
		forecast.BurstPeriod = time.Duration(math.Round(f.bursts.period)) * time.Second
	}
	return forecast
}

// WithoutBurst takes a periodic burst that has ended out of a measured load, since it will not be back for a while.
func (f *Forecaster) WithoutBurst(load float64, policy *config.Policy, now time.Time) float64 {
	if !f.bursts.exist() {
		return load
	}
	showsInLoadFor := policy.LoadWindow(policy.TargetWait) + policy.TargetWait
	if curve.Seconds(now)-f.bursts.latest().end > showsInLoadFor.Seconds() {
		return load
	}
	return min(load, f.bursts.loadBetween)
}

// Stored is the arrivals in the form that Restore reads, or "" if there are none.
func (f *Forecaster) Stored() string { return f.stored }

// Restore starts from stored arrivals. What cannot be read counts as none.
func Restore(stored string, now time.Time) Forecaster {
	arrivals := decode(stored, now)
	if arrivals == nil {
		return Forecaster{}
	}
	return Forecaster{active: true, arrivals: arrivals, stored: stored}
}

// Earliest is the first of the moments that is after now, or zero if none is.
func Earliest(now time.Time, moments ...time.Time) time.Time {
	var first time.Time
	for _, moment := range moments {
		if moment.After(now) && (first.IsZero() || moment.Before(first)) {
			first = moment
		}
	}
	return first
}
