package metrics

import (
	"math"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// A jobTimer learns how long a queue's jobs take. Pods that report time their own jobs. For the
// others it divides the time that slots were busy by the jobs that the broker has counted.
type jobTimer struct {
	// The estimate is seconds over jobs. Both fade as new jobs are learned.
	seconds float64
	jobs    float64

	// endedAt is when jobs were last seen to end.
	endedAt time.Time
	// busySinceLastEnd is the slot-seconds spent on jobs that have not been seen to end yet.
	busySinceLastEnd float64
	// byReports is true while the reports time the jobs.
	byReports bool

	// counter is the broker's count of ended jobs, as of endedAt. It is nil after a gap, and while byReports.
	counter *int64
	// rate is the jobs a second that led to the counter's last increase.
	rate float64
	// incomplete is true if busySinceLastEnd misses some of the jobs that the next counter increase will count.
	incomplete bool
}

// newJobTimer starts from a job time that was learned before, or from 0.
func newJobTimer(learned time.Duration) jobTimer {
	if learned <= 0 {
		return jobTimer{}
	}
	return jobTimer{seconds: learned.Seconds(), jobs: 1}
}

// observeReports takes the busy slot-seconds since the last call, and what the pods have reported of them.
func (t *jobTimer) observeReports(now time.Time, busySeconds float64, activity queueActivity) {
	if !t.byReports {
		t.byReports = true
		t.counter = nil
		t.restart(now, 0)
	}
	t.busySinceLastEnd += busySeconds
	if activity.timed > 0 {
		t.learn(now, activity.timedSeconds, activity.timed)
	}
	jobsEnded := activity.timed+activity.ended > 0
	if jobsEnded || t.busySinceLastEnd == 0 {
		t.restart(now, 0)
	}
}

// observeCounter takes the broker's counter, and the busy slot-seconds since the last call, which
// may be incomplete. It tells whether jobs have ended.
func (t *jobTimer) observeCounter(now time.Time, counter *int64, busySeconds, running float64, incomplete bool) bool {
	t.byReports = false
	t.busySinceLastEnd += busySeconds
	t.incomplete = t.incomplete || incomplete
	// The counter is late, so the last seconds of work will be in its next increase.
	notYetCounted := running * config.CounterLag.Seconds()

	switch {
	case counter == nil:
		t.counter = nil
		return false
	case t.counter == nil:
		t.counter = counter
		t.rate = 0
		t.restart(now, notYetCounted)
		// The next increase may count jobs whose time was not seen: those that are running already, or
		// all of a past that the broker had stopped showing.
		t.incomplete = incomplete || busySeconds > 0 || t.jobs > 0
		return false
	case *counter == *t.counter:
		return false
	}

	ended := float64(*counter - *t.counter)
	notYetCounted = min(notYetCounted, t.busySinceLastEnd/2)
	if ended > 0 {
		t.learnFromIncrease(now, t.busySinceLastEnd-notYetCounted, ended)
	}
	t.counter = counter
	t.restart(now, notYetCounted)
	// A counter that has fallen may have been missing, and then comes back with all its past.
	t.incomplete = incomplete || ended < 0
	return ended > 0
}

func (t *jobTimer) learnFromIncrease(now time.Time, seconds, jobs float64) {
	if t.jobs == 0 {
		// A few jobs can come and go between two counts, which does not show that they take no time.
		seconds = max(seconds, config.CounterPeriod.Seconds()/2)
	}
	if !t.incomplete {
		t.learn(now, seconds, jobs)
	}
	t.rate = jobs / max(now.Sub(t.endedAt), config.CounterPeriod).Seconds()
}

func (t *jobTimer) restart(now time.Time, busySinceLastEnd float64) {
	t.endedAt = now
	t.busySinceLastEnd = busySinceLastEnd
}

func (t *jobTimer) learn(now time.Time, seconds, jobs float64) {
	agedByTime := max(now.Sub(t.endedAt), 0).Seconds() / config.JobMemoryTime.Seconds()
	agedByJobs := jobs / config.JobMemoryCount
	kept := math.Exp(-min(agedByTime, agedByJobs))

	// The counter also jumps when a queue is added to the sum. So a sample weighs no more than the last
	// rate would give in one period, or JobMemoryCount jobs if that is more. The cap applies to reports too.
	credibleJobs := max(config.JobMemoryCount, t.rate*config.CounterPeriod.Seconds())
	weight := min(credibleJobs/jobs, 1)

	t.seconds = t.seconds*kept + seconds*weight
	t.jobs = t.jobs*kept + jobs*weight
}

// mean is the learned job time in seconds, or 0.
func (t *jobTimer) mean() float64 {
	if t.jobs == 0 {
		return 0
	}
	return max(t.seconds/t.jobs, config.ShortestJob.Seconds())
}

// estimate is the mean, unless jobs have run for long with none ending, which is evidence too.
func (t *jobTimer) estimate(now time.Time, running float64) float64 {
	mean := t.mean()
	wouldSeeAnEnd := t.counter != nil || t.byReports
	if mean == 0 || running == 0 || !wouldSeeAnEnd {
		return mean
	}
	usualGap := 2 * max(config.CounterPeriod.Seconds(), mean)
	if now.Sub(t.endedAt).Seconds() <= usualGap {
		return mean
	}
	// A job time is slot-seconds divided by the jobs that ended in them. None has, so this divides by 1,
	// as if one ended now. It is the total over all slots on purpose: the more jobs run without any
	// ending, the longer they must be.
	overdueSlotSeconds := t.busySinceLastEnd - usualGap*running
	return max(mean, overdueSlotSeconds)
}

// runningFor is about how many seconds the running jobs have run.
func (t *jobTimer) runningFor(now time.Time, running float64) float64 {
	switch {
	case running == 0:
		return 0
	case t.byReports:
		// The reports of a job's start and of its end can each be late.
		return max(now.Sub(t.endedAt)-2*contract.ReportGap, 0).Seconds()
	}
	return t.busySinceLastEnd / running
}

// impliedRunning is how many jobs are running by Little's law, to go by the broker's counter alone.
func (t *jobTimer) impliedRunning(now time.Time) int64 {
	rateIsOld := now.Sub(t.endedAt).Seconds() > max(t.mean(), 2*config.CounterPeriod.Seconds())
	if t.counter == nil || rateIsOld {
		return 0
	}
	return int64(min(math.Ceil(t.rate*t.mean()), math.MaxInt32))
}
