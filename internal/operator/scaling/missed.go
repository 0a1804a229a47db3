package scaling

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A cause is why messages wait.
type cause int

const (
	causeStarts cause = iota
	causeMaxReplicas
	causeRate
	causeSingleActive
	causePrefetch
	causePause
	// From here on, more pods are no remedy.
	causeCannotRun
	causeFailures
	causeNothingEnds
	causes
)

// missed names the first queue whose wait is beyond its target by more than the measurement can be off.
func (m *Memory) missed(e estimate) (missed problem.Problem) {
	if m.paused || e.Paused {
		m.paused, m.pausedAt = e.Paused, e.now
	}
	// The waits of a pause were asked for.
	if e.MessagesPerPod > 0 || e.now.Sub(m.pausedAt) < waitWindow {
		return missed
	}
	present := e.cause(m)
	for i, q := range e.queues {
		if m.queues[i].waits == nil {
			continue
		}
		record := m.queues[i].waits.blamed(e.now, present, q)
		m.queues[i].waits = record
		worst := slices.Max(record.blame[:])
		if missed.Exists() || worst == 0 || record.p95 <= q.target+max(q.target*15/100, time.Second) {
			continue
		}
		why := cause(slices.Index(record.blame[:], worst))
		// Such a fault is named from when it begins until it is mended.
		if q.waiting > 0 && max(why, present) >= causeCannotRun {
			why = present
		}
		where := ""
		if len(e.queues) > 1 {
			where = " of " + key(q.Name, q.Pattern)
		}
		missed = problem.New(v1alpha1.ReasonTargetMissed, "The 95th percentile of the wait%s is %s, and the target is %s, because %s",
			where, words(record.p95), words(q.target), e.explain(why))
	}
	return missed
}

// cause is why a message would be waiting at this moment.
func (e estimate) cause(m *Memory) cause {
	coming := e.Replicas > e.taking+e.idle || e.Replicas == 0
	switch ending := e.now.Sub(m.endedAt) < max(3*m.jobTime(), 3*counterPeriod); {
	case e.limit.cause >= causePause:
		return e.limit.cause
	case e.CannotGrow != "" || e.idle > 0:
		return causeCannotRun
	case coming && e.taking <= e.starting, coming && e.taking == 0:
		return causeStarts
	case e.limit.sheds && e.Replicas >= e.limit.pods:
		return e.limit.cause
	case e.Replicas < e.Max:
		return causeStarts
	case !ending:
		return causeNothingEnds
	}
	return causeMaxReplicas
}

func (r *waitRecord) blamed(now time.Time, why cause, q queueEstimate) *waitRecord {
	if q.waiting+q.buffered == 0 {
		return r
	}
	next, elapsed := *r, max(now.Sub(r.blamedAt), 0)
	for i := range next.blame {
		next.blame[i] *= math.Exp(-2 * elapsed.Seconds() / waitWindow.Seconds())
	}
	// Decisions come at least each second while messages wait.
	seconds := min(elapsed, time.Second).Seconds()
	next.blame[why] += float64(q.waiting) * seconds
	next.blame[causePrefetch] += float64(q.buffered) * seconds
	next.blamedAt = now
	return &next
}

// explain ends a sentence, and adds one with the field that would help.
func (e estimate) explain(why cause) string {
	// Such a job keeps its slot for the whole timeout and gets nothing done, however many pods there are.
	if e.AckTimeouts && (why == causeMaxReplicas || why == causeNothingEnds) {
		return "jobs outlast the ack timeout. Set spec.queue.ackTimeout above your longest job."
	}
	switch why {
	case causeMaxReplicas:
		return fmt.Sprintf("the pods are at their limit of %d. Raise spec.scaling.maxReplicas.", e.Max)
	case causeRate:
		return "of the rate limit. Raise spec.workers.rateLimit, or spec.scaling.targetWait."
	case causeSingleActive:
		return "the queue has a single active consumer, so one pod does all its work. Raise spec.workers.concurrency, if the order of jobs allows."
	case causePrefetch:
		return "messages wait inside pods, where no new pod can take them. Lower spec.workers.prefetch."
	case causeCannotRun:
		return "pods cannot run (" + cmp.Or(e.CannotGrow, "some did not start, or took no work") + "). Look at the conditions WorkersConfigured and Flowing."
	case causeFailures:
		return "most jobs fail, and so no pod is added. Look at the workers' logs."
	case causeNothingEnds:
		return "no job has ended lately. Look at the condition Flowing, and at the workers' logs."
	}
	starts := "messages wait for pods to start."
	if e.start > 0 {
		starts = fmt.Sprintf("pods take about %s to start.", words(max(e.start.Round(time.Second), time.Second)))
	}
	if e.Lookback > 0 {
		return starts + " Such arrivals were not foreseen: raise spec.scaling.anticipate.lookback or spec.scaling.minReplicas."
	}
	return starts + " Set spec.scaling.anticipate: {} to have pods ready, or raise spec.scaling.minReplicas."
}
