package scaling

import (
	"fmt"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// failureMemory is how many outcomes count, and failureExpiry for how long after the last.
	failureMemory, failureExpiry = 20, 5 * time.Minute
	// Jobs are failing when this share of at least fewestFailures have. Below that, a worker that
	// rejects much as a matter of course must still get its pods.
	failingShare, fewestFailures = 0.8, 3
	// rateHeadroom lets pods use their shares of a rate limit although their jobs differ in length.
	rateHeadroom = 1.2
)

// A limit is a ceiling above which pods would do no good.
type limit struct {
	step
	cause cause
	// sheds is true if it also lets pods go while messages wait.
	sheds bool
}

func (e estimate) findLimit(m *Memory) limit {
	switch present := max(e.Replicas, 1); {
	case e.Paused:
		return limit{step{0, "paused"}, causePause, true}
	case e.Crashing:
		return limit{step{present, "no pod is added while most keep crashing"}, causeCannotRun, false}
	case 2*e.breakers > e.taking:
		return limit{step{present, "no pod is added while most breakers are open"}, causeFailures, false}
	case m.failures.most(e.now):
		return limit{step{present, "no pod is added while most jobs fail"}, causeFailures, false}
	case !slices.ContainsFunc(e.queues, func(q queueEstimate) bool { return !q.SingleActive }):
		return limit{step{int32(len(e.queues)), "the queue has a single active consumer"}, causeSingleActive, true}
	case e.Rate > 0:
		return limit{e.withinRate(m), causeRate, true}
	}
	return limit{step: step{pods: math.MaxInt32}}
}

// withinRate is the pods that the rate limit keeps busy. Until a job has ended, its age stands for its time.
func (e estimate) withinRate(m *Memory) step {
	var longest float64
	for i, q := range e.queues {
		seconds := q.slotSeconds
		if timer := m.queues[i].jobs; seconds == 0 && q.running > 0 && timer.reported {
			seconds = (e.now.Sub(timer.movedAt) - 2*contract.ReportGap).Seconds()
		} else if seconds == 0 && q.running > 0 {
			seconds = timer.pending / q.running
		}
		if q.waiting > 0 || q.running > 0 || e.waiting+e.running == 0 {
			longest = max(longest, seconds)
		}
	}
	return step{max(podsFor(e.Rate*longest*rateHeadroom, e.perPod), 1), fmt.Sprintf("the rate limit of %.4g a second keeps no more busy", e.Rate)}
}

// failures are the last outcomes that pods have reported.
type failures struct {
	failed, all float64
	at          time.Time
}

func (f *failures) add(now time.Time, done, failed float64) {
	if done+failed == 0 {
		return
	}
	kept := math.Exp(-(done + failed) / failureMemory)
	if now.Sub(f.at) >= failureExpiry {
		kept = 0
	}
	*f = failures{f.failed*kept + failed, f.all*kept + done + failed, now}
}

func (f failures) most(now time.Time) bool {
	return now.Sub(f.at) < failureExpiry && math.Round(f.failed) >= fewestFailures && f.failed >= failingShare*f.all
}
