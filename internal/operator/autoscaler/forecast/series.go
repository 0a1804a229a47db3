package forecast

import (
	"math"
	"slices"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

const (
	// A series is proven once it has provenBursts. A proven series is given up after missedBursts fail to come,
	// and an unproven one after the first.
	provenBursts = 4
	missedBursts = 2
	// The last burstsJudged of a series tell when the next will come, and how large it will be.
	burstsJudged = 8
	// A single gap tells nothing of the jitter, which is then taken to be at most guessedJitter of it.
	guessedJitter = 0.05
	// The next burst may be further off than any so far, by jitterMargin times their range over their number.
	jitterMargin = 1.5
	// A gap that is off by outlierRatio times the usual, as on the day that summer time begins, says nothing of the next.
	outlierRatio = 5
	// Bursts are taken to follow a timer if they stray from its grid by less than gridAdvantage of what their gaps do.
	gridAdvantage = 0.8
	// A burst's pods are sized for aimShare of the target, since its jobs do not come evenly.
	aimShare = 0.9
)

// A series is bursts that come at even gaps, as a cron job's do.
type series struct {
	// bursts are oldest first.
	bursts []burst
	period float64
	// A burst should start between early and late seconds from one period after the last, and last at most length.
	early  float64
	late   float64
	length float64

	// pods are kept in each of the windows until its burst has come. The first window is that of the next burst.
	pods    float64
	windows []window
}

// A window is the time in which pods wait for a burst. It opens before the burst is due, for them to start in.
type window struct{ opens, due, closes float64 }

// newSeries needs at least two bursts.
func newSeries(bursts []burst) series {
	s := series{bursts: bursts}
	judged := s.judged()
	gaps := usualGaps(judged)
	for _, gap := range gaps {
		s.period += gap / float64(len(gaps))
	}

	// A timer's period is whole minutes. If that is within what the gaps can tell, it is the better estimate.
	const minute = 60
	count := float64(len(gaps))
	offMinute := math.Remainder(s.period, minute)
	if math.Abs(offMinute) <= (slices.Max(gaps)-slices.Min(gaps))/count && s.period > minute/2 {
		s.period -= offMinute
	}

	// A timer's bursts stray from a fixed grid, while those of a loop that sleeps stray from the one before.
	var fromGrid, fromPrevious spread
	for _, b := range judged {
		s.length = max(s.length, b.length)
		fromGrid.add(math.Remainder(b.start-s.last().start, s.period))
	}
	for _, gap := range gaps {
		fromPrevious.add(gap - s.period)
	}
	seen := fromPrevious
	if len(judged) == burstsJudged && fromGrid.width() < gridAdvantage*fromPrevious.width() {
		seen = fromGrid
	}

	// A gap's distance from whole minutes is a first guess at the jitter. The more gaps have been seen,
	// the less is added to what they show.
	guess := min(2*math.Abs(offMinute), s.period*guessedJitter)
	margin := max(jitterMargin*seen.width(), guess) / count
	s.early = seen.least - margin
	s.late = seen.most + margin
	return s
}

// usualGaps returns the gaps between bursts, without outliers. One that skips bursts is divided among its periods.
func usualGaps(bursts []burst) []float64 {
	gaps := make([]float64, len(bursts)-1)
	for i := range gaps {
		gaps[i] = bursts[i+1].start - bursts[i].start
	}
	rough := lowerMedian(gaps)
	for i, gap := range gaps {
		gaps[i] = gap / max(math.Round(gap/rough), 1)
	}
	if len(bursts) <= provenBursts {
		return gaps
	}
	usual := lowerMedian(gaps)
	offs := make([]float64, len(gaps))
	for i, gap := range gaps {
		offs[i] = math.Abs(gap - usual)
	}
	limit := outlierRatio * (lowerMedian(offs) + longestBin)
	return slices.DeleteFunc(gaps, func(gap float64) bool { return math.Abs(gap-usual) > limit })
}

func lowerMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}

// A spread is the range of some numbers and zero.
type spread struct{ least, most float64 }

func (s *spread) add(x float64) {
	s.least = min(s.least, x)
	s.most = max(s.most, x)
}

func (s *spread) width() float64 { return s.most - s.least }

func (s *series) last() burst { return s.bursts[len(s.bursts)-1] }

func (s *series) judged() []burst { return s.bursts[max(len(s.bursts)-burstsJudged, 0):] }

func (s *series) isProven() bool { return len(s.bursts) >= provenBursts }

func (s *series) jobsSince(at float64) float64 {
	var jobs float64
	for _, b := range s.bursts {
		if b.start >= at {
			jobs += b.jobs
		}
	}
	return jobs
}

// provide sets the windows and the pods. otherLoad is the slots that other jobs keep busy.
func (s *series) provide(c *conditions, otherLoad float64) {
	// Waiting a little longer costs nothing unless the burst is late, and then no more than starting the pods anew.
	grace := max(s.late-s.early, c.startLead)
	for _, periods := range s.expectedGaps(c) {
		due := s.last().start + periods*s.period
		s.windows = append(s.windows, window{opens: due + s.early - c.startLead, due: due + s.early, closes: due + s.late + grace})
	}

	podsFor := func(wait float64) float64 { return c.podsFor(s.slotsToStartWithin(wait, c.jobTime) + otherLoad) }
	allowance := c.startAllowance()
	newPodsSuffice := allowance > 0 && podsFor(c.target-allowance) <= c.maxPods
	if !newPodsSuffice {
		s.pods = min(podsFor(c.target*aimShare), c.maxPods)
	}
}

// expectedGaps are the numbers of periods after which the next burst may come. A series that has paused
// before, as over a night or a weekend, may do so again.
func (s *series) expectedGaps(c *conditions) []float64 {
	// The next plan comes when a burst has ended, which can be too late for the pods of the one after.
	canPlanBetween := s.length+burstPause+c.startLead-s.early < s.period
	if !s.isProven() && canPlanBetween {
		return []float64{1}
	}
	var gaps []float64
	for periods := range missedBursts {
		gaps = append(gaps, float64(periods+1))
	}
	for i := 1; i < len(s.bursts); i++ {
		periods := math.Round((s.bursts[i].start - s.bursts[i-1].start) / s.period)
		if periods > missedBursts && !slices.Contains(gaps, periods) {
			gaps = append(gaps, periods)
		}
	}
	return gaps
}

// slotsToStartWithin is the slots with which no job of the last bursts would have waited longer.
func (s *series) slotsToStartWithin(wait, jobTime float64) float64 {
	var slots float64
	for _, b := range s.judged() {
		// A slot starts one job at once, and on average its last is half done when the time is up.
		jobsPerSlot := max((b.length+wait)/jobTime+0.5, 1)
		needed := b.jobs / jobsPerSlot
		// The longer a burst lasts, the more it is like a steady load, whose jobs come together by chance.
		spare := math.Sqrt(needed) * config.SpareShare * b.length / (b.length + wait)
		slots = max(slots, min(needed+spare, b.jobs))
	}
	return slots
}

// expects tells whether a burst, which may still be growing, is one of the next of the series.
func (s *series) expects(b burst) bool {
	return slices.ContainsFunc(s.windows, func(w window) bool { return s.fills(w, b) })
}

func (s *series) fills(w window, b burst) bool {
	earliest := w.due - periodTolerance*s.period
	// A long burst shows by its rate well before it has its jobs.
	resembles := b.isLike(s.last()) || b.isAsIntenseAs(s.last())
	return resembles && b.end() >= earliest && b.start < w.closes
}

// needsPods tells whether a burst is due, or is the current one and may still be arriving.
func (s *series) needsPods(current burst, now float64) bool {
	if now < s.last().start+s.length {
		return true // a slow burst can seem to have ended in a lull
	}
	// The current burst shows to have grown only when a bin is complete.
	const lag = 2
	return slices.ContainsFunc(s.windows, func(w window) bool {
		if s.fills(w, current) {
			return now < max(current.start+s.length, current.end())+lag
		}
		return now >= w.opens && now < w.closes
	})
}
