package scaling

import (
	"slices"
	"time"
)

func (f *forecast) plan(e estimate, r rerun, lead time.Duration) {
	before, unproven := f.standing, f.rhythm.unprovenUntil()
	// A floor does not rise in a silence just because older jobs are forgotten, and its wording stays.
	news := f.stale || !unproven.IsZero() || f.plannedAt.IsZero() || e.waiting+e.running > 0 && !e.Paused
	f.standing, f.rhythm, f.plannedAt = step{}, rhythm{}, e.now
	if f.past == nil {
		return
	}
	f.dueAt = e.now.Add(soonest(e.now, e.now.Add(e.Lookback/plansPerLookback), fromUnix(f.past.last().at+1).Add(e.Lookback)))
	if e.waiting+e.running > 0 && !e.Paused {
		f.dueAt = e.now.Add(planPeriod)
	}
	if news {
		f.endsAt = f.endOfWork(e.Lookback)
	}
	if f.stale {
		f.stored, f.stale = store(f.past), false
	}
	if r.jobSeconds == 0 {
		f.dueAt, f.plannedAt = e.now.Add(time.Second), time.Time{}
		return
	}

	r.prepare(e, f.past)
	f.standing = r.smallestFloor(0)
	if f.rhythm = findRhythm(f.past, e.now, e.Lookback, lead); f.rhythm.exists() {
		f.rhythm.pods, f.rhythm.betweenLoad, r.bursts = f.standing.pods, f.rhythm.betweenRate*r.jobSeconds, f.rhythm.bursts
		f.standing, f.dueAt = r.smallestFloor(f.rhythm.pods), e.now.Add(soonest(e.now, f.dueAt, f.rhythm.unprovenUntil()))
	}
	if f.standing.pods >= before.pods {
		f.neededAt = e.now
	}
	// A pod that is only just spare would soon be started again.
	barely := f.standing.pods > 0 && f.standing.pods == before.pods-1 && e.now.Sub(f.neededAt) < e.Lookback/3
	if barely || f.standing.pods >= before.pods && !news {
		f.standing = before
	}
	if f.dueAt = e.now.Add(soonest(e.now, f.dueAt, f.endsAt)); !e.now.Before(f.endsAt) {
		f.standing = step{}
	}
}

// endOfWork is when the present silence has lasted so much longer than any before it that the work
// must have ended. The fewer there were, the longer that takes.
func (f *forecast) endOfWork(lookback time.Duration) time.Time {
	var silences []float64
	for i, heard := 2, f.past[min(1, len(f.past)-1)]; i < len(f.past); i++ {
		if f.past[i].count-heard.count >= 0.5 {
			silences, heard = append(silences, f.past[i-1].at-heard.at), f.past[i]
		}
	}
	longest := slices.Max(append(silences, 0))
	seen := len(slices.DeleteFunc(silences, func(seconds float64) bool { return seconds < shortestSilence.Seconds() }))
	if seen < fewestSilences {
		return fromUnix(f.past.last().at).Add(lookback)
	}
	return fromUnix(f.past.last().at + max(longest*(1+fewestSilences/float64(2*seen)), shortestEnd.Seconds(), lookback.Seconds()/4))
}
