package forecast

import (
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

// All times in this file are in seconds.
const (
	// A burst is arrivals that outrun burstRate times the mean rate. Its excess over that must be
	// burstShare of the largest one's, or it is only noise.
	burstRate  = 1.5
	burstShare = 0.3

	// gapsJudged is how many of the last gaps between bursts must be alike.
	gapsJudged = 8
	// After provenGaps, pods are still got ready for missedBursts that do not come. Before, the first miss ends it.
	provenGaps   = 3
	missedBursts = 2
	// A gap of more than skippedGap periods has a burst missing in it.
	skippedGap = 1.5
	// Gaps may differ by one part in jitterDivisor of the period for each gap seen, up to mostJitterParts.
	jitterDivisor   = 20
	mostJitterParts = 5
	// Pods that would be kept for more than mostDutyCycle of the period might as well stay warm.
	mostDutyCycle = 0.7

	// A single gap is trusted only if a mistake would soon show (shortGap), or if it is within
	// timerError of whole minutes, as a timer's is.
	shortGap   = 150
	timerError = 2
	// Its two bursts must also be alike in size and brief, with few jobs between them.
	twoBurstsSizeRatio      = 1.5
	twoBurstsLengthDivisor  = 10
	twoBurstsBetweenDivisor = 5
	// Three bursts may differ more in size.
	threeBurstsSizeRatio = 2
)

// A burst is a stretch of fast arrivals.
type burst struct {
	start float64
	end   float64
	jobs  float64
	// excess is by how many jobs it outran the threshold rate.
	excess float64
}

// findBursts fills a leaky bucket with the arrivals. A burst lasts from when the bucket was empty to when it is fullest.
func findBursts(arrivals curve.Curve, now float64) []burst {
	leak := burstRate * arrivals.Growth() / max(now-arrivals[0].At, 1)
	var bursts []burst
	var level, highest float64
	var emptyAt curve.Point
	for i := 1; i < len(arrivals); i++ {
		from, to := arrivals[i-1], arrivals[i]
		if level == 0 {
			emptyAt = from
			bursts = append(bursts, burst{start: from.At})
		}
		level = max(level+to.Count-from.Count-leak*(to.At-from.At), 0)
		if current := &bursts[len(bursts)-1]; level > current.excess {
			current.end = to.At
			current.jobs = to.Count - emptyAt.Count
			current.excess = level
			highest = max(highest, level)
		}
	}
	return slices.DeleteFunc(bursts, func(b burst) bool { return b.excess <= burstShare*highest })
}

// periodicBursts are bursts that come at even gaps. The zero value is none.
type periodicBursts struct {
	seen   []burst
	period float64
	// jitter is how far off its time a burst may come, and length how long it may last.
	jitter float64
	length float64
	// startLead is how long before a burst its pods are asked for.
	startLead float64
	pods      int32
	// These are the jobs a second, and the busy slots, outside the bursts.
	rateBetween float64
	loadBetween float64
}

func findPeriodicBursts(arrivals curve.Curve, now time.Time, lookback, startLead time.Duration) periodicBursts {
	seen := findBursts(arrivals, curve.Seconds(now))
	judged := burstsToJudge(seen, arrivals, now, lookback)
	if judged == nil {
		return periodicBursts{}
	}
	p := periodicBursts{seen: seen, startLead: startLead.Seconds()}
	p.measure(judged)

	jobsBetween, secondsBetween := arrivals.Growth(), curve.Seconds(now)-arrivals[0].At
	for _, b := range seen {
		jobsBetween -= b.jobs
		secondsBetween -= b.end - b.start
	}
	p.rateBetween = max(jobsBetween, 0) / max(secondsBetween, 1)
	if !p.areBeyondChance(judged, jobsBetween) {
		return periodicBursts{}
	}

	// The fewer gaps have been seen, the less they tell of the next.
	gaps := float64(len(judged) - 1)
	p.jitter += arrivalResolution.Seconds() + max(p.jitter, p.period/jitterDivisor)/gaps

	hasExpired := !p.expiresAt().IsZero() && !now.Before(p.expiresAt())
	savesLittle := p.startLead+p.jitter+p.length > mostDutyCycle*p.period
	if hasExpired || savesLittle {
		return periodicBursts{}
	}
	return p
}

// burstsToJudge returns the latest whole bursts, or nil if they are too few.
func burstsToJudge(bursts []burst, arrivals curve.Curve, now time.Time, lookback time.Duration) []burst {
	fewest := 2
	if fillsLookback := arrivals[0].At <= curve.Seconds(now.Add(arrivalResolution-lookback)); fillsLookback {
		// There has been time for more, and the lookback's edge may have cut the first.
		fewest = 3
		if len(bursts) > 0 && bursts[0].start <= arrivals[0].At {
			bursts = bursts[1:]
		}
	}
	if len(bursts) < fewest {
		return nil
	}
	return bursts[max(len(bursts)-1-gapsJudged, 0):]
}

// measure finds the period, the jitter and the length.
func (p *periodicBursts) measure(judged []burst) {
	var gaps []float64
	for i, b := range judged {
		p.length = max(p.length, b.end-b.start)
		if i > 0 {
			gaps = append(gaps, b.start-judged[i-1].start)
		}
	}
	slices.Sort(gaps)
	p.period = gaps[(len(gaps)-1)/2]
	// Among many bursts, one may have been left out.
	if longest := &gaps[len(gaps)-1]; len(gaps) > provenGaps+1 && *longest > skippedGap*p.period {
		*longest -= p.period
	}
	p.jitter = max(slices.Max(gaps)-p.period, p.period-slices.Min(gaps))
}

// areBeyondChance asks more of a few bursts than of many, since chance makes a few look alike.
func (p *periodicBursts) areBeyondChance(judged []burst, jobsBetween float64) bool {
	smallest, largest := math.Inf(1), 0.0
	for _, b := range judged {
		smallest = min(smallest, b.jobs)
		largest = max(largest, b.jobs)
	}
	jitterIsWithin := func(parts int) bool {
		return p.jitter <= arrivalResolution.Seconds()+p.period*float64(parts)/jitterDivisor
	}
	gaps := len(judged) - 1
	switch gaps {
	case 1:
		likelyPeriod := p.period <= shortGap || math.Abs(math.Remainder(p.period, time.Minute.Seconds())) <= timerError
		alike := largest <= twoBurstsSizeRatio*smallest
		distinct := p.length <= p.period/twoBurstsLengthDivisor && jobsBetween <= smallest/twoBurstsBetweenDivisor
		return likelyPeriod && alike && distinct
	case 2:
		alike := largest <= threeBurstsSizeRatio*smallest
		return alike && jobsBetween <= smallest && jitterIsWithin(1)
	}
	return jitterIsWithin(min(gaps, mostJitterParts))
}

func (p *periodicBursts) exist() bool { return p.period > 0 }

func (p *periodicBursts) latest() burst { return p.seen[len(p.seen)-1] }

// window is when pods are kept for the nth burst after the latest. That one itself is number 0.
func (p *periodicBursts) window(n int) (opens, closes time.Time) {
	due := p.latest().start + float64(n)*p.period
	if n == 0 {
		return curve.Time(due), curve.Time(due + p.length + arrivalResolution.Seconds())
	}
	// It stays open until a plan can have seen a burst that came late.
	return curve.Time(due - p.jitter - p.startLead), curve.Time(due + 2*p.jitter + p.length + config.PlanPeriod.Seconds())
}

// expiresAt is when a pattern of few bursts is dropped if the next has not come. It is zero for a proven one.
func (p *periodicBursts) expiresAt() time.Time {
	if !p.exist() || len(p.seen) > provenGaps {
		return time.Time{}
	}
	_, closes := p.window(1)
	return closes
}

func (p *periodicBursts) areDue(now time.Time) bool {
	if !p.exist() {
		return false
	}
	for n := 0; n <= missedBursts; n++ {
		if opens, closes := p.window(n); !now.Before(opens) && now.Before(closes) {
			return true
		}
	}
	return false
}

// nextWindowAt is zero if no further burst is expected.
func (p *periodicBursts) nextWindowAt(now time.Time) time.Time {
	if !p.exist() {
		return time.Time{}
	}
	for n := 1; n <= missedBursts; n++ {
		if opens, _ := p.window(n); opens.After(now) {
			return opens
		}
	}
	return time.Time{}
}
