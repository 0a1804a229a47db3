package forecast

import (
	"math"
	"slices"
)

const (
	// A burst is arrivals that outrun burstRate times the mean rate, which is taken over shortestMean at least.
	burstRate    = 1.5
	shortestMean = 600
	// It has ended when they have not done so for burstPause.
	burstPause = 20
	// Jobs at its edges are strays if they come at less than coreRate times its own rate.
	coreRate = 0.5
	// Bursts are alike if neither has more than alikeRatio times the jobs of the other.
	alikeRatio = 2.5
	// At most mostBursts are remembered. That reaches back past the last pause of a batch that comes each hour of
	// a working week, or each quarter of an hour of a working day.
	mostBursts = 50
	// burstMemory is the longest that one is remembered, which is ten periods of a daily series.
	burstMemory = (burstsJudged + missedBursts) * longestPeriod
)

// A burst is a stretch of fast arrivals. On a quiet queue a single job is one.
type burst struct {
	start  float64
	length float64
	jobs   float64
}

func (b burst) end() float64 { return b.start + b.length }

func areAlike(a, b float64) bool { return max(a, b) <= alikeRatio*min(a, b) }

func (b burst) isLike(other burst) bool { return areAlike(b.jobs, other.jobs) }

func (b burst) isAsIntenseAs(other burst) bool { return areAlike(b.intensity(), other.intensity()) }

// intensity is about the jobs a second. It allows for the pause at the end, so that it is finite for a burst of no length.
func (b burst) intensity() float64 { return b.jobs / (b.length + burstPause) }

// continues tells whether the lull since an earlier burst was too brief to part the two, as happens in a slow batch.
func (b burst) continues(earlier burst) bool {
	return b.start-earlier.end() < (b.length+earlier.length)/2 && b.isAsIntenseAs(earlier)
}

// A burstDetector pours the arrivals into a leaky bucket. A burst lasts from when the bucket was empty
// to when it is fullest.
type burstDetector struct {
	// current is the burst so far, up to the highest level. It has no jobs between bursts.
	current burst
	highest float64
	// These are as of the last arrival. jobs counts from the start of the burst.
	level  float64
	jobs   float64
	lastAt float64
}

// add takes the last arrival of a history. It returns the burst that this shows to have ended, if any.
func (d *burstDetector) add(arrivals history) (ended burst, found bool) {
	latest := arrivals[len(arrivals)-1]
	leak := burstRate * arrivals.jobs() / max(arrivals.span(), shortestMean)
	d.level -= leak * (latest.at - d.lastAt)
	if d.level <= 0 || latest.at >= d.endsAt() {
		ended, found = d.finish(arrivals)
		d.current.start = latest.at
	}
	d.level += latest.jobs
	d.jobs += latest.jobs
	d.lastAt = latest.at
	if d.level > d.highest {
		d.highest = d.level
		d.current.jobs = d.jobs
		d.current.length = latest.at - d.current.start
	}
	return ended, found
}

func (d *burstDetector) inBurst() bool { return d.current.jobs > 0 }

// endsAt is when the current burst counts as ended, unless it grows.
func (d *burstDetector) endsAt() float64 { return d.current.end() + burstPause }

// finish ends the current burst, and returns it if there is one.
func (d *burstDetector) finish(arrivals history) (burst, bool) {
	ended := d.trimmed(arrivals)
	*d = burstDetector{}
	return ended, ended.jobs > 0
}

// trimmed is the current burst without the stray jobs that came just before and after it. That is the
// stretch which most outruns a part of the burst's own rate.
func (d *burstDetector) trimmed(arrivals history) burst {
	whole := d.current
	own := arrivals.since(whole.start)
	if whole.length == 0 || len(own) == 0 || own[0].at > whole.start {
		return whole // it has no edges, or is longer than the history
	}
	leak := coreRate * whole.intensity()
	var core, stretch burst
	var highest float64
	for _, a := range own[:own.indexAt(whole.end()+storedPrecision/2.0)] {
		if stretch.jobs <= leak*(a.at-stretch.start) {
			stretch = burst{start: a.at}
		}
		stretch.jobs += a.jobs
		stretch.length = a.at - stretch.start
		if level := stretch.jobs - leak*stretch.length; level > highest {
			highest = level
			core = stretch
		}
	}
	return core
}

// remember adds a burst. To make room it drops the oldest of the most common size, so that the large
// burst of each night outlasts the small ones of the day.
func remember(bursts []burst, latest burst) []burst {
	bursts = slices.DeleteFunc(bursts, func(b burst) bool { return b.start < latest.start-burstMemory })
	if last := len(bursts) - 1; last >= 0 && latest.continues(bursts[last]) {
		bursts[last].length = latest.end() - bursts[last].start
		bursts[last].jobs += latest.jobs
		return bursts
	}
	bursts = append(bursts, latest)
	if len(bursts) <= mostBursts {
		return bursts
	}
	// Each size class spans a factor of four.
	var bySize [32]int
	sizeOf := func(b burst) int { return min(max(math.Ilogb(b.jobs), 0)/2, len(bySize)-1) }
	for _, b := range bursts {
		bySize[sizeOf(b)]++
	}
	mostCommon := slices.Index(bySize[:], slices.Max(bySize[:]))
	oldest := slices.IndexFunc(bursts, func(b burst) bool { return sizeOf(b) == mostCommon })
	return slices.Delete(bursts, oldest, oldest+1)
}
