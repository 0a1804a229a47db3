package scaling

import (
	"math"
	"time"
)

const (
	// counterPeriod is how often the broker's counters move, and counterLag about how old a move is when it is seen.
	counterPeriod, counterLag = 5 * time.Second, 3 * time.Second
	// The estimate forgets only when both this time has passed and this many jobs have ended, so
	// that it is steady for jobs of milliseconds and of hours.
	jobMemoryTime  = time.Minute
	jobMemoryCount = 50
)

// A jobTimer learns how long a job takes: from the pods' own timing, or else as busy slot-seconds
// over the jobs that the broker has counted.
type jobTimer struct {
	busy, finished float64

	// counter is the broker's, as of its last move, and nil after a gap or while pods report.
	counter  *int64
	reported bool
	movedAt  time.Time
	// rate is the jobs a second that led to that move.
	rate float64
	// pending is the busy slot-seconds since then, and blind is true if some could not be seen.
	pending float64
	blind   bool
}

func newJobTimer(learned time.Duration) jobTimer {
	if learned <= 0 {
		return jobTimer{}
	}
	return jobTimer{busy: learned.Seconds(), finished: 1}
}

// hear adds a stretch of busy slot-seconds, and what the pods have reported of it.
func (t *jobTimer) hear(now time.Time, busy float64, n news) {
	if !t.reported {
		t.counter, t.reported, t.movedAt, t.pending = nil, true, now, 0
	}
	if t.pending += busy; n.timed > 0 {
		t.learn(now, n.jobTime.Seconds(), n.timed)
	}
	if n.timed+n.acked+n.rejected > 0 || busy == 0 && t.pending == 0 {
		t.movedAt, t.pending = now, 0
	}
}

// count adds a stretch of busy slot-seconds, and the broker's counter. It tells whether jobs have finished.
func (t *jobTimer) count(now time.Time, busy, running float64, blind bool, counter *int64) bool {
	t.pending, t.blind, t.reported = t.pending+busy, t.blind || blind, false
	switch {
	case counter == nil:
		t.counter = nil
		return false
	case t.counter == nil:
		// The next move may count jobs whose time was not seen: those that are running already, or
		// all of a past that the broker had stopped showing.
		t.counter, t.movedAt, t.pending, t.blind, t.rate = counter, now, running*counterLag.Seconds(), blind || busy > 0 || t.finished > 0, 0
		return false
	case *counter == *t.counter:
		return false
	}
	finished := float64(*counter - *t.counter)
	// The jobs of the last seconds will be in the next move.
	uncounted := min(running*counterLag.Seconds(), t.pending/2)
	if finished > 0 && !t.blind {
		counted := t.pending - uncounted
		if t.finished == 0 {
			// A few jobs can come and go between two counts, which does not show that they take no time.
			counted = max(counted, counterPeriod.Seconds()/2)
		}
		t.learn(now, counted, finished)
	}
	if finished > 0 {
		t.rate = finished / max(now.Sub(t.movedAt), counterPeriod).Seconds()
	}
	// A counter that has fallen may have been missing, and then comes back with all its past.
	t.counter, t.movedAt, t.pending, t.blind = counter, now, uncounted, blind || finished < 0
	return finished > 0
}

func (t *jobTimer) learn(now time.Time, seconds, jobs float64) {
	kept := math.Exp(-min(max(now.Sub(t.movedAt), 0).Seconds()/jobMemoryTime.Seconds(), jobs/jobMemoryCount))
	// A move counts for no more than the one before: the counter also jumps when a queue is added to the sum.
	weight := min(max(jobMemoryCount, t.rate*counterPeriod.Seconds())/jobs, 1)
	t.busy, t.finished = t.busy*kept+seconds*weight, t.finished*kept+jobs*weight
}

// implied is how many jobs are running, to go by the counter alone.
func (t jobTimer) implied(now time.Time) int64 {
	if t.counter == nil || now.Sub(t.movedAt).Seconds() > max(t.learned(), 2*counterPeriod.Seconds()) {
		return 0
	}
	return int64(min(math.Ceil(t.rate*t.learned()), math.MaxInt32))
}

// learned is in seconds, and 0 until something is.
func (t jobTimer) learned() float64 {
	if t.finished == 0 {
		return 0
	}
	// A job too short to be seen running is still not free.
	return max(t.busy/t.finished, time.Millisecond.Seconds())
}

// seconds is the learned time, unless jobs have run for long with none ending, which is evidence too.
func (t jobTimer) seconds(now time.Time, running float64) float64 {
	grace := max(2*counterPeriod.Seconds(), 2*t.learned())
	if t.finished > 0 && running > 0 && (t.counter != nil || t.reported) && now.Sub(t.movedAt).Seconds() > grace {
		return max(t.learned(), t.pending-grace*running)
	}
	return t.learned()
}
