package metrics

import (
	"math"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

const (
	// These bound the memory and the work, however many messages wait.
	backlogPoints = 64
	waitGroups    = 40
	maxGroupJobs  = 1e12
	// roundingError keeps the noise of floating point from losing or making a message.
	roundingError = 1e-6
)

// A waitEstimator estimates how long messages wait, without needing timestamps on them. In a FIFO
// queue the nth message to arrive is the nth to start, so its wait is the time between the two
// cumulative counts reaching n.
//
// Arrivals are not counted either. They are the growth of the backlog, plus the deliveries.
type waitEstimator struct {
	// arrivals reaches back to the first message that has not started, and is nil if none waits.
	arrivals curve.Curve
	// started is the count on that curve up to which messages have started.
	started float64

	// These are as of the last observation, whose time is zero before the first.
	observedAt time.Time
	ready      float64
	guessed    float64

	// unreported messages have left the queue, but no pod has reported them yet.
	unreported float64
	// leastUnreported is the lowest that unreported has been since periodBegan. If that many stay
	// unreported for a whole period, they were purged or taken by another consumer.
	leastUnreported float64
	periodBegan     time.Time
}

// observe returns the messages that have arrived since the last call, and the waits of those that have started.
// isGuessing is true if some deliveries are to silent pods.
func (e *waitEstimator) observe(now time.Time, queue *Queue, reported, jobSeconds float64, isGuessing bool) (float64, []Wait) {
	isFirst := e.observedAt.IsZero()
	arrived := e.countArrivals(now, queue, reported, jobSeconds)
	e.writeOffUnreported(now, isGuessing)

	notStarted := float64(queue.Waiting) + float64(queue.Buffered)
	if isFirst {
		// Nothing says when those came that are there already.
		e.add(notStarted, now)
		return 0, nil
	}
	e.add(arrived, now)
	return arrived, e.startAllBut(notStarted, now)
}

func (e *waitEstimator) countArrivals(now time.Time, queue *Queue, reported, jobSeconds float64) float64 {
	// Silent pods were delivered what they now run more than before, and one message for each job time that they were busy.
	delivered := reported + (queue.Guessed - e.guessed)
	if jobSeconds > 0 {
		delivered += e.guessed * max(now.Sub(e.observedAt).Seconds(), 0) / jobSeconds
	}
	ready := float64(queue.Waiting)
	balance := ready - e.ready + delivered - e.unreported

	e.observedAt = now
	e.ready = ready
	e.guessed = queue.Guessed
	e.unreported = max(-balance, 0)
	return max(balance, 0)
}

// writeOffUnreported stops waiting for deliveries that no pod will report, which would hide as many arrivals.
func (e *waitEstimator) writeOffUnreported(now time.Time, isGuessing bool) {
	period := config.ReportSkew
	if isGuessing {
		period = config.BrokerViewAge
	}
	e.leastUnreported = min(e.leastUnreported, e.unreported)
	if now.Sub(e.periodBegan) >= period {
		e.unreported -= e.leastUnreported
		e.leastUnreported = e.unreported
		e.periodBegan = now
	}
}

func (e *waitEstimator) add(messages float64, now time.Time) {
	if messages > 0 {
		e.arrivals = e.arrivals.Plus(messages, curve.Seconds(now), config.ProbePeriod.Seconds()).Thinned(backlogPoints)
	}
}

// startAllBut takes whole messages off the front until so many remain, and returns their waits.
func (e *waitEstimator) startAllBut(remaining float64, now time.Time) []Wait {
	if e.arrivals == nil {
		return nil
	}
	from, all := e.started, e.arrivals.Last().Count
	e.started += math.Floor(max(all-remaining-from, 0) + roundingError)
	// On average they started half a probe's period before it showed.
	waits := e.waitsBetween(from, e.started, now.Add(-config.ProbePeriod/2))

	left := all - e.started
	switch {
	case left < roundingError:
		e.arrivals = nil
		e.started = 0
	case remaining == 0:
		// What is left is a fraction of a guessed message, whose age must not pass to the next one.
		at := curve.Seconds(now)
		e.arrivals = curve.Curve{{At: at}, {At: at, Count: left}}
		e.started = 0
	default:
		if rest := e.arrivals.Since(e.arrivals.TimeOf(e.started)); rest != nil {
			e.arrivals = rest
		}
	}
	return waits
}

// stillWaiting returns how long the messages that have not started have waited so far.
func (e *waitEstimator) stillWaiting(now time.Time) []Wait {
	if e.arrivals == nil {
		return nil
	}
	whole := math.Floor(e.arrivals.Last().Count - e.started + roundingError)
	return e.waitsBetween(e.started, e.started+whole, now)
}

// waitsBetween times the messages between two counts of the curve, in groups that each go by their middle one.
func (e *waitEstimator) waitsBetween(from, to float64, until time.Time) []Wait {
	var waits []Wait
	groupSize := math.Ceil((to - from) / waitGroups)
	for ; from+0.5 < to && len(waits) < waitGroups; from += groupSize {
		jobs := math.Round(min(groupSize, to-from))
		arrivedAt := curve.Time(e.arrivals.TimeOf(from + jobs/2))
		waits = append(waits, Wait{Time: max(until.Sub(arrivedAt), 0), Jobs: int64(min(jobs, maxGroupJobs))})
	}
	return waits
}
