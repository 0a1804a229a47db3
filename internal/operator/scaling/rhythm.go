package scaling

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// A burst is arrivals that outrun burstRate times the mean, by at least burstShare of the largest such lead.
	burstRate, burstShare = 1.5, 0.3
	// beatsJudged is how many gaps must be alike. From provenGaps on, a rhythm outlasts missedBeats.
	beatsJudged, provenGaps, missedBeats = 8, 3, 2
	// shortGap is in seconds.
	shortGap = 150
)

// A burst's times are in Unix seconds.
type burst struct{ start, end, jobs, lead float64 }

// A rhythm is bursts that come at even gaps. Its times are in seconds.
type rhythm struct {
	bursts []burst
	period float64
	// jitter is how far off a burst may come, length how long it may last, and lead how long pods take to start.
	jitter, length, lead float64
	// betweenRate and betweenLoad are the jobs a second and the busy slots outside the bursts.
	betweenRate, betweenLoad float64
	pods                     int32
}

func (r rhythm) exists() bool { return r.period > 0 }

func (r rhythm) latest() burst { return r.bursts[len(r.bursts)-1] }

func findBursts(past curve, now float64) (bursts []burst) {
	rate := burstRate * (past.last().count - past[0].count) / max(now-past[0].at, 1)
	var lead, largest float64
	var from point
	for i, p := range past[1:] {
		if lead == 0 {
			from = past[i]
			bursts = append(bursts, burst{start: from.at})
		}
		lead = max(lead+p.count-past[i].count-rate*(p.at-past[i].at), 0)
		if b := &bursts[len(bursts)-1]; lead > b.lead {
			b.end, b.jobs, b.lead, largest = p.at, p.count-from.count, lead, max(largest, lead)
		}
	}
	return slices.DeleteFunc(bursts, func(b burst) bool { return b.lead <= burstShare*largest })
}

// findRhythm asks more of a few bursts than of many, since chance makes a few look alike.
func findRhythm(past curve, now time.Time, lookback, podStart time.Duration) rhythm {
	bursts := findBursts(past, unix(now))
	r := rhythm{bursts: bursts, lead: podStart.Seconds()}
	// The lookback's edge may have cut the first.
	whole := past[0].at <= unix(now.Add(time.Second-lookback))
	if whole && len(bursts) > 0 && bursts[0].start <= past[0].at {
		bursts = bursts[1:]
	}
	bursts = bursts[max(len(bursts)-1-beatsJudged, 0):]
	if len(bursts) < 2 || whole && len(bursts) < 3 {
		return rhythm{}
	}
	gaps, fewest, most := make([]float64, len(bursts)-1), math.Inf(1), 0.0
	for i, b := range bursts {
		fewest, most, r.length = min(fewest, b.jobs), max(most, b.jobs), max(r.length, b.end-b.start)
		if i > 0 {
			gaps[i-1] = b.start - bursts[i-1].start
		}
	}
	r.period = slices.Sorted(slices.Values(gaps))[(len(gaps)-1)/2]
	// One beat may have been left out.
	if longest := slices.Index(gaps, slices.Max(gaps)); len(gaps) > provenGaps+1 && gaps[longest] > 1.5*r.period {
		gaps[longest] -= r.period
	}
	r.jitter = max(slices.Max(gaps)-r.period, r.period-slices.Min(gaps))
	between, seconds := past.last().count-past[0].count, unix(now)-past[0].at
	for _, b := range r.bursts {
		between, seconds = between-b.jobs, seconds-(b.end-b.start)
	}
	r.betweenRate = max(between, 0) / max(seconds, 1)
	// One gap is trusted only if a mistake would soon show, or if it is one that a timer would keep.
	likely := r.period <= shortGap || math.Abs(math.Remainder(r.period, 60)) <= 2
	switch n := float64(len(gaps)); {
	case n == 1 && (!likely || most > 1.5*fewest || r.length > r.period/10 || between > fewest/5),
		n == 2 && (most > 2*fewest || between > fewest || r.jitter > 1+r.period/20),
		r.jitter > 1+r.period*min(n, 5)/20:
		return rhythm{}
	}
	// The fewer gaps have been seen, the less they tell of the next.
	r.jitter += 1 + max(r.jitter, r.period/20)/float64(len(gaps))
	// Pods that could go only briefly might as well stand.
	if unproven := r.unprovenUntil(); !unproven.IsZero() && !now.Before(unproven) || r.lead+r.jitter+r.length > 0.7*r.period {
		return rhythm{}
	}
	return r
}

// window is when pods are kept for a burst, counting from the latest.
func (r rhythm) window(beat int) (opens, closes time.Time) {
	due := r.latest().start + float64(beat)*r.period
	if beat == 0 {
		return fromUnix(due), fromUnix(due + r.length + 1)
	}
	return fromUnix(due - r.jitter - r.lead), fromUnix(due + 2*r.jitter + r.length + planPeriod.Seconds())
}

// unprovenUntil is when a rhythm of few bursts is given up if the next has not come. It is zero for one of many.
func (r rhythm) unprovenUntil() time.Time {
	if !r.exists() || len(r.bursts) > provenGaps {
		return time.Time{}
	}
	_, closes := r.window(1)
	return closes
}

func (r rhythm) floor(now time.Time) step {
	for beat := 0; beat <= missedBeats && r.exists(); beat++ {
		if opens, closes := r.window(beat); !now.Before(opens) && now.Before(closes) {
			return step{r.pods, fmt.Sprintf("ready for a burst that comes every %s", words(time.Duration(math.Round(r.period))*time.Second))}
		}
	}
	return step{}
}

func (r rhythm) opensAt(now time.Time) time.Time {
	for beat := 1; beat <= missedBeats && r.exists(); beat++ {
		if opens, _ := r.window(beat); opens.After(now) {
			return opens
		}
	}
	return time.Time{}
}
