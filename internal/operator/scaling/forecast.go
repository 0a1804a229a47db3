package scaling

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// These bound the arrivals that are kept in memory and in the status, whatever the lookback.
	pastPoints, storedPoints = 512, 160
	// A plan is made this often while there is work, and plansPerLookback times while there is none.
	planPeriod, plansPerLookback = 5 * time.Second, 30
	// Work is taken to have ended only after fewestSilences have been seen, and one of shortestEnd.
	fewestSilences, shortestSilence, shortestEnd = 10, 2 * time.Second, 3 * time.Minute
)

// A forecast is the arrivals of the lookback, and the pods that they call for.
type forecast struct {
	past curve
	// stored is past for the status.
	stored string
	// pending arrivals are added to past once a second.
	pending float64
	// work over jobs is the mean job time of the lookback, which is steadier than that of the last minute.
	work, jobs float64
	seenAt     time.Time

	plannedAt, dueAt time.Time
	// neededAt is when all the standing pods last were, and endsAt when they go if no work comes.
	neededAt, endsAt time.Time
	// stale is true if there have been arrivals since the plan.
	stale    bool
	standing step
	rhythm   rhythm
}

// with returns a copy that has seen one more moment, or nil if there is nothing to remember.
func (f *forecast) with(e estimate, starts startTimes) *forecast {
	target := slices.MinFunc(e.queues, func(a, b queueEstimate) int { return int(a.target - b.target) }).target
	// A queue that can wait for new pods needs none kept.
	urgent := slices.DeleteFunc(slices.Clone(e.queues), func(q queueEstimate) bool { return q.target > max(target, 2*e.start) })
	if e.Lookback == 0 || f == nil && !slices.ContainsFunc(urgent, func(q queueEstimate) bool { return q.arrived > 0 }) {
		return nil
	}
	next := forecast{}
	if f != nil {
		next = *f
	}
	next.add(e, urgent)
	jobSeconds := next.jobSeconds(urgent)
	if next.past != nil && (!e.now.Before(next.dueAt) || next.stale && e.now.Sub(next.plannedAt) >= planPeriod) {
		if next.past = next.past.since(unix(e.now.Add(-e.Lookback))); next.past == nil && next.pending == 0 {
			return nil
		}
		next.plan(e, rerun{jobSeconds: jobSeconds, target: target.Seconds(), start: cmp.Or(starts.usual(), unknownStart).Seconds()}, starts.lead())
	}
	return &next
}

func (f *forecast) add(e estimate, queues []queueEstimate) {
	kept := math.Exp(-max(e.now.Sub(f.seenAt), 0).Seconds() / e.Lookback.Seconds())
	f.work, f.jobs, f.seenAt = f.work*kept, f.jobs*kept, e.now
	for _, q := range queues {
		f.pending += q.arrived
		if n := e.news[q.key]; n.timed > 0 {
			f.work, f.jobs = f.work+n.jobTime.Seconds()+n.timed*(q.slotSeconds-q.jobSeconds), f.jobs+n.timed
		} else if q.jobSeconds > 0 && e.reporting == 0 {
			f.work, f.jobs = f.work+q.arrived*q.slotSeconds, f.jobs+q.arrived
		}
	}
	if now := unix(e.now); f.pending > 0 && (f.past == nil || now-f.past.last().at >= 1) {
		f.past, f.pending, f.stale = f.past.plus(f.pending, now, 1).thinned(pastPoints), 0, true
	}
}

// jobSeconds leans on the queues' own job times while few jobs have been seen, as after a restart.
func (f *forecast) jobSeconds(queues []queueEstimate) float64 {
	const weight = 10
	longest := slices.MaxFunc(queues, func(a, b queueEstimate) int { return int(math.Copysign(1, a.slotSeconds-b.slotSeconds)) })
	return (f.work + weight*longest.slotSeconds) / (f.jobs + weight)
}

func (f *forecast) floors(now time.Time) []step {
	if f == nil {
		return nil
	}
	return []step{f.standing, f.rhythm.floor(now)}
}

func (f *forecast) changesAt(now time.Time) time.Time {
	switch {
	case f == nil:
		return time.Time{}
	case f.stale || f.pending > 0:
		return now.Add(time.Second)
	}
	return now.Add(soonest(now, f.dueAt, f.rhythm.opensAt(now)))
}

// withoutBurst is the load to keep pods for. That of a burst which will not be back for a while is left out.
func (f *forecast) withoutBurst(e estimate) float64 {
	if f == nil || !f.rhythm.exists() || e.waiting > 0 || unix(e.now)-f.rhythm.latest().end > (e.loadWindow(e.TargetWait)+e.TargetWait).Seconds() {
		return e.load
	}
	return min(e.load, f.rhythm.betweenLoad)
}
