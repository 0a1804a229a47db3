package scaling

import (
	"math"
	"time"
)

const (
	// countPeriod is about how long a message is in the queue before a count shows it.
	countPeriod = 200 * time.Millisecond
	// reportSkew is how far a pod's report and the broker's ready count can be apart.
	reportSkew = 2 * time.Second
	// linePoints and waitParts bound the memory and the work, however many messages wait.
	linePoints, waitParts = 64, 40
)

// A Wait is the time from publish to start of so many jobs.
type Wait struct {
	Time time.Duration
	Jobs int64
}

// A line times the messages of a queue without stamps. They leave in the order in which they came,
// so a wait is the gap between the curve of arrivals and that of starts.
type line struct {
	// arrivals reaches back to the first message that has not started, and is nil if none waits.
	arrivals curve
	started  float64

	// These are as of the last look, whose time is zero before the first.
	at             time.Time
	ready, guessed float64
	// owed is the messages that have left the queue, and that no pod has reported yet. What stays owed
	// from settledAt on, which is leastOwed, was purged or taken by another consumer.
	owed, leastOwed float64
	settledAt       time.Time
}

// advance gives the messages that have arrived since the last look, and the waits of those that have
// started. The deliveries to pods that do not report follow from the time that they were busy.
func (l *line) advance(now time.Time, q queueEstimate, delivered, jobSeconds float64, guessing bool) (arrived float64, started []Wait) {
	ready, first := float64(q.waiting), l.at.IsZero()
	if delivered += q.guessed - l.guessed; jobSeconds > 0 && !first {
		delivered += l.guessed * max(now.Sub(l.at).Seconds(), 0) / jobSeconds
	}
	l.at, l.guessed = now, q.guessed
	change := ready - l.ready + delivered - l.owed
	arrived, l.ready, l.owed = max(change, 0), ready, max(-change, 0)

	skew := reportSkew
	if guessing {
		skew = podViewAge
	}
	if l.leastOwed = min(l.leastOwed, l.owed); now.Sub(l.settledAt) >= skew {
		l.owed -= l.leastOwed
		l.leastOwed, l.settledAt = l.owed, now
	}
	if first {
		// Nothing says when those came that are there already.
		l.add(ready+float64(q.buffered), now)
		return 0, nil
	}
	l.add(arrived, now)
	return arrived, l.leave(now, ready+float64(q.buffered))
}

func (l *line) add(messages float64, now time.Time) {
	if messages > 0 {
		l.arrivals = l.arrivals.plus(messages, unix(now), countPeriod.Seconds()).thinned(linePoints)
	}
}

// leave takes all but so many messages off the front.
func (l *line) leave(now time.Time, remaining float64) []Wait {
	if l.arrivals == nil {
		return nil
	}
	from, all := l.started, l.arrivals.last().count
	l.started += math.Floor(max(all-remaining-from, 0) + 1e-6)
	waits := l.between(from, l.started, now.Add(-countPeriod/2))
	if all-l.started < 1e-6 {
		l.arrivals, l.started = nil, 0
	} else if rest := l.arrivals.since(l.arrivals.timeOf(l.started)); rest != nil {
		l.arrivals = rest
	}
	// What is left of a guessed message must not date the next.
	if l.arrivals != nil && remaining == 0 {
		l.arrivals, l.started = curve{{unix(now), 0}, {unix(now), all - l.started}}, 0
	}
	return waits
}

// ages are how long the messages have waited that still do.
func (l *line) ages(now time.Time) []Wait {
	if l.arrivals == nil {
		return nil
	}
	return l.between(l.started, l.started+math.Floor(l.arrivals.last().count-l.started+1e-6), now)
}

func (l *line) between(from, to float64, now time.Time) (waits []Wait) {
	for part := math.Ceil((to - from) / waitParts); from+0.5 < to && len(waits) < waitParts; from += part {
		jobs := math.Round(min(part, to-from))
		waits = append(waits, Wait{max(now.Sub(fromUnix(l.arrivals.timeOf(from+jobs/2))), 0), int64(min(jobs, 1e12))})
	}
	return waits
}
