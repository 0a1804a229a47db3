// Package forecast says how many pods to keep ready for work that has not arrived yet. It is the
// predictive scaling behind spec.scaling.anticipate, and does no I/O and reads no clock.
//
// A [Forecaster] records the latest arrivals (history.go) and, for much longer, the bursts among them
// (bursts.go). When enough is new, it makes a plan (plan.go):
//
//  1. Bursts that come at even gaps are a series (periodic.go), and get their pods just ahead of each (series.go).
//  2. The other arrivals are played against rules for keeping pods warm (rule.go, backtest.go), and the
//     cheapest rule that would have kept the target is followed until the next plan (choose.go).
//  3. The jobs that are really late under that rule correct how strict the next choice is (budget.go).
//
// The arrivals and the bursts are kept in the WorkQueue's status, so that the same plan can be made
// after a restart (stored.go).
//
// A float64 that is a time is in Unix seconds, and one that is a duration is in seconds.
package forecast

import (
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

const (
	// mostArrivals bounds the memory and the work of a backtest, whatever the lookback.
	mostArrivals = 600
	// A plan takes many backtests. So the next is made only when newsShare of the jobs are new, or the
	// conditions have changed, and no sooner than after planGap.
	newsShare = 0.06
	planGap   = 5
	// storeGap is the least time between two changes of the status.
	storeGap = 15

	// The mean job time fades over half the history's span, or over shortestJobMemory if that is longer.
	shortestJobMemory = 900
	// priorJobs is how many jobs the present job time counts for in that mean. It decides while few have
	// been seen, as after a restart.
	priorJobs = 10
	// A queue whose target is beyond relaxedStarts pod starts can wait for new pods, and needs none kept warm.
	relaxedStarts = 2
)

// A Sample is what has been measured since the last one.
type Sample struct {
	Now         time.Time
	Queues      []QueueSample
	SlotsPerPod int64
	// PodStart is the usual time, or 0. StartLead is how long before they are needed pods must be asked for.
	PodStart  time.Duration
	StartLead time.Duration
}

// A QueueSample is one queue's part of a Sample.
type QueueSample struct {
	Target  time.Duration
	Arrived float64
	// Of the jobs that have Started, so many were Late for the target.
	Started float64
	Late    float64
	// Waiting and Running are jobs, and Load is the slots that arrivals keep busy.
	Waiting float64
	Running float64
	Load    float64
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
	// ReleasesIdle is true if pods start so quickly that idle ones need not stay for the scale-down delay.
	ReleasesIdle bool
	// BurstPods is 0 unless a burst is due or under way. One comes each BurstPeriod.
	BurstPods   int32
	BurstPeriod time.Duration
	// ChangesAt is when the next sample is due even if nothing arrives.
	ChangesAt time.Time
}

// WarmPods are kept for work that may come at any time.
type WarmPods struct {
	Pods int32
	// They have SpareSlots beside the present work. If that is 0, they are for the busiest moment within Keep.
	SpareSlots int64
	Keep       time.Duration
	// Late is the share of the past jobs that would have been late this way, and LateWithout with no warm pods.
	Late        float64
	LateWithout float64
}

// A Forecaster remembers the arrivals of one WorkQueue. Its zero value is ready for use.
type Forecaster struct {
	// conditions are as of the last sample.
	conditions conditions
	// timedSeconds over timedJobs is the mean job time of the history, as of timedAt. Its arrivals must
	// be priced with that, and not with the job time of the last minute.
	timedSeconds float64
	timedJobs    float64
	timedAt      float64

	// bin is still being filled. It has no time until it has a job.
	bin      arrival
	arrivals history
	detector burstDetector
	bursts   []burst
	// stored is the arrivals and the bursts as of storedAt, in the form for the status.
	stored        string
	storedAt      float64
	storedIsStale bool

	// peaks and load are what the plan's rule is applied to, and budget is told how that turns out.
	peaks  peaks
	load   float64
	budget lateBudget

	plan      plan
	plannedAt float64
	// newsNeeded counts down the jobs until the next plan is due.
	newsNeeded float64
}

// Restore starts from what Stored has returned. What cannot be read counts as nothing.
func Restore(stored string, now time.Time) Forecaster {
	f := Forecaster{}
	f.arrivals, f.bursts = decode(stored, curve.Seconds(now))
	if !f.isActive() {
		return f
	}
	f.stored = stored
	// The arrivals after the last burst may be part of one that had not ended.
	unseen := 0
	if len(f.bursts) > 0 {
		unseen = f.arrivals.indexAt(f.bursts[len(f.bursts)-1].end() + storedPrecision)
	}
	for i := unseen; i < len(f.arrivals); i++ {
		if ended, found := f.detector.add(f.arrivals[:i+1]); found {
			f.bursts = remember(f.bursts, ended)
		}
	}
	return f
}

// Stored is what has been learned, in a form for the status, or "" if there is nothing.
func (f *Forecaster) Stored() string { return f.stored }

func (f *Forecaster) isActive() bool { return f.bin.at > 0 || f.hasHistory() }

func (f *Forecaster) hasHistory() bool { return len(f.arrivals) > 0 || len(f.bursts) > 0 }

// Observe records a sample, and plans again if that is due.
func (f *Forecaster) Observe(policy *config.Policy, sample Sample) {
	if policy.Lookback == 0 {
		*f = Forecaster{}
		return
	}
	now := curve.Seconds(sample.Now)
	work := urgentWork(sample)
	f.measure(policy, sample, work)
	f.recordArrivals(work.Arrived, now)
	if f.bin.at == 0 && f.hasHistory() && now >= f.forgetsAt() {
		*f = Forecaster{}
		return
	}
	f.recordWork(work, now)
	if f.planIsDue(now) {
		f.makePlan(now)
	}
	if f.storedIsStale && now >= f.storedAt+storeGap {
		f.stored = encode(f.arrivals, f.bursts)
		f.storedAt = now
		f.storedIsStale = false
	}
}

// forgetsAt is when nothing that has been recorded can matter any more.
func (f *Forecaster) forgetsAt() float64 {
	var at float64
	if len(f.arrivals) > 0 {
		at = f.arrivals[len(f.arrivals)-1].at + f.conditions.lookback
	}
	if len(f.bursts) > 0 {
		at = max(at, f.bursts[len(f.bursts)-1].start+burstMemory)
	}
	return at
}

// urgentWork adds up the queues that cannot wait for new pods, with their shortest target and their
// longest job. The other queues count only for the slots that they have taken.
func urgentWork(sample Sample) QueueSample {
	sum := QueueSample{Target: sample.Queues[0].Target}
	for _, queue := range sample.Queues {
		sum.Target = min(sum.Target, queue.Target)
	}
	for _, queue := range sample.Queues {
		sum.Running += queue.Running
		if queue.Target > max(sum.Target, relaxedStarts*sample.PodStart) {
			sum.Load += queue.Running
			continue
		}
		sum.Arrived += queue.Arrived
		sum.Started += queue.Started
		sum.Late += queue.Late
		sum.Waiting += queue.Waiting
		sum.Load += queue.Load
		sum.SlotSeconds = max(sum.SlotSeconds, queue.SlotSeconds)
		sum.TimedJobs += queue.TimedJobs
		sum.TimedSeconds += queue.TimedSeconds
	}
	return sum
}

// measure brings the conditions up to date.
func (f *Forecaster) measure(policy *config.Policy, sample Sample, work QueueSample) {
	if now := curve.Seconds(sample.Now); work.TimedJobs > 0 {
		memory := float64(shortestJobMemory)
		if len(f.arrivals) > 0 {
			memory = max(memory, (now-f.arrivals[0].at)/2)
		}
		kept := math.Exp(-max(now-f.timedAt, 0) / memory)
		f.timedSeconds = f.timedSeconds*kept + work.TimedSeconds
		f.timedJobs = f.timedJobs*kept + work.TimedJobs
		f.timedAt = now
	}
	podStart := sample.PodStart
	if podStart == 0 {
		podStart = config.UnknownPodStart
	}
	f.conditions = conditions{
		jobTime:        (f.timedSeconds + priorJobs*work.SlotSeconds) / (f.timedJobs + priorJobs),
		target:         work.Target.Seconds(),
		podStart:       podStart.Seconds(),
		startLead:      sample.StartLead.Seconds(),
		slotsPerPod:    float64(sample.SlotsPerPod),
		minPods:        float64(policy.Min),
		maxPods:        float64(policy.Max),
		lookback:       policy.Lookback.Seconds(),
		scaleDownDelay: policy.ScaleDownDelay.Seconds(),
		mayReleaseIdle: policy.DefaultScaleDownDelay,
		loadWindow:     policy.LoadWindow(work.Target).Seconds(),
	}
}

func (f *Forecaster) recordArrivals(jobs, now float64) {
	if f.bin.at > 0 && now >= f.bin.at+f.conditions.binWidth() {
		f.closeBin()
	}
	f.bin.jobs += jobs
	// The arrivals of pods that do not report are estimates, whose fractions add up until they make a job.
	if f.bin.at == 0 && f.bin.jobs >= 0.5 {
		f.bin.at = now
		if len(f.arrivals) > 0 {
			f.bin.at = max(now, f.arrivals[len(f.arrivals)-1].at) // a clock may go back
		}
	}
	if f.bin.at == 0 && f.detector.inBurst() && now >= f.detector.endsAt() {
		ended, _ := f.detector.finish(f.arrivals)
		f.recordBurst(ended)
	}
}

func (f *Forecaster) closeBin() {
	whole := math.Round(f.bin.jobs)
	// The burst detector needs its mean rate, however short the lookback is.
	keptFor := max(f.conditions.lookback, shortestMean)
	outdated := max(f.arrivals.indexAt(f.bin.at-keptFor), len(f.arrivals)+1-mostArrivals)
	f.arrivals = append(slices.Delete(f.arrivals, 0, outdated), arrival{at: f.bin.at, jobs: min(whole, mostJobs)})
	f.bin = arrival{jobs: f.bin.jobs - whole}
	f.newsNeeded -= whole
	f.storedIsStale = true
	if ended, found := f.detector.add(f.arrivals); found {
		f.recordBurst(ended)
	}
}

func (f *Forecaster) recordBurst(ended burst) {
	f.bursts = remember(f.bursts, ended)
	f.storedIsStale = true
	isLarge := ended.jobs >= newsShare*f.arrivals.jobs()
	if isLarge || f.plan.expects(ended) {
		f.newsNeeded = 0
	}
}

func (f *Forecaster) recordWork(work QueueSample, now float64) {
	f.load = work.Load
	mayBePeriodic := f.plan.mayBeInBurst(now)
	if work.Started > 0 && f.plan.judgedJobs > 0 {
		started := work.Started
		if mayBePeriodic {
			started *= 1 - periodicCredit // the rest has been credited in the plan
		}
		f.budget.observe(started, work.Late, f.plan.judgedJobs)
	}
	if mayBePeriodic {
		return // the rule is for the other work
	}
	// A short job may have come and gone since the last sample.
	inProgress := max(math.Round(work.Waiting+work.Running), min(work.Arrived, 1))
	f.peaks = f.peaks.with(inProgress, now)
}

func (f *Forecaster) planIsDue(now float64) bool {
	if !f.hasHistory() || f.conditions.jobTime == 0 || now < f.plannedAt+planGap {
		return false
	}
	// A burst that was expected is news only once it has ended.
	if f.plan.expects(f.detector.current) {
		return false
	}
	return f.newsNeeded <= 0 || f.conditions.differFrom(f.plan.conditions)
}

func (f *Forecaster) makePlan(now float64) {
	next := plan{conditions: f.conditions, series: findSeries(f.bursts)}
	if len(next.series) > len(f.plan.series) {
		f.budget.forgiveDebt() // no rule was to blame for the first bursts of a series
	}
	others := f.setSeriesAside(next.series).since(now - f.conditions.lookback)
	backtestPeaks := next.chooseWarmPods(others, f.plan.warm.rule, &f.budget, now)
	for i := range next.series {
		next.series[i].provide(&next.conditions, next.otherLoad)
	}
	// The real peaks are lost in a restart, and include the first bursts of a series.
	if f.plannedAt == 0 || len(next.series) > 0 {
		f.peaks = backtestPeaks
	}
	f.plan = next
	f.plannedAt = now
	f.newsNeeded = max(newsShare*others.jobs(), 1)
}

// setSeriesAside returns the arrivals that belong to no series. Those of a proven one leave the history
// for good, which makes room for the others.
func (f *Forecaster) setSeriesAside(all []series) history {
	// The pods of a burst also take the jobs that come while they work it off.
	served := f.conditions.target + f.conditions.binWidth()
	others := f.arrivals
	for _, s := range all {
		others = others.without(s.bursts, served)
		if s.isProven() {
			f.arrivals = f.arrivals.without(s.bursts, served)
		}
	}
	return others
}

// At is the forecast for a moment.
func (f *Forecaster) At(moment time.Time) Forecast {
	if !f.isActive() {
		return Forecast{}
	}
	now := curve.Seconds(moment)
	forecast := Forecast{
		Active:       true,
		Warm:         f.plan.warmPods(f.peaks, f.WithoutBurst(f.load, moment), now),
		ReleasesIdle: f.plan.warm.releasesIdle,
		ChangesAt:    f.nextChangeAt(now),
	}
	forecast.BurstPods, forecast.BurstPeriod = f.plan.burstPods(f.detector.current, now)
	return forecast
}

// nextChangeAt leaves out when pods may go, since decisions come each second while there are any to remove.
func (f *Forecaster) nextChangeAt(now float64) time.Time {
	next := math.Inf(1)
	consider := func(applies bool, at float64) {
		if applies && at > now {
			next = min(next, at)
		}
	}
	consider(f.hasHistory(), f.forgetsAt())
	consider(f.bin.at > 0, f.bin.at+f.conditions.binWidth())
	consider(f.detector.inBurst(), f.detector.endsAt())
	consider(f.storedIsStale, f.storedAt+storeGap)
	consider(f.newsNeeded <= 0, f.plannedAt+planGap)
	for _, s := range f.plan.series {
		for _, w := range s.windows {
			consider(s.pods > 0, w.opens)
		}
	}
	if math.IsInf(next, 1) {
		return time.Time{}
	}
	return curve.Time(next).Add(time.Millisecond) // which makes up for the rounding
}

// WithoutBurst takes a periodic burst that has ended out of a measured load, since it will not be back for a while.
func (f *Forecaster) WithoutBurst(load float64, now time.Time) float64 {
	return f.plan.withoutBurst(load, f.detector.current, curve.Seconds(now))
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
