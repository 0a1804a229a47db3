package forecast

import "math"

const (
	// The rules that are tried keep work in mind for shortestKeep, and for each keepFactor times that up to the lookback.
	shortestKeep = 600
	keepFactor   = 3
	// peakPodsPrecision is the share to which the fewest pods for a peak are sought.
	peakPodsPrecision = 0.05
	// Another rule replaces the present one only if it saves leastSaving of the cost, so that pods do not flap.
	leastSaving = 0.02
	// Releasing idle pods at once starts many more, which is worth it only if it saves releaseSaving.
	releaseSaving = 0.2

	// A history is mature once it spans matureSpan. Before, it has not shown its worst yet, and fewer jobs
	// may be late in it. So too if it has few arrivals: half as many may be late at fewArrivals.
	matureSpan  = 900
	fewArrivals = 30
	// A spell of late jobs is a one-off if it has oneOffRatio times as many as any other. In a young
	// history it must stand out by more, since there has been little time for another like it.
	oneOffRatio = 5
)

// A choice is a rule, with the shares of the jobs that would have been late with it and with no warm pods.
type choice struct {
	rule
	late        float64
	lateWithout float64
}

// A search looks for the cheapest rule that would have kept the target.
type search struct {
	test *backtest
	best rule
	// limit has the jobs that may be late, and the cost that a rule must beat.
	limit    score
	bestLate float64
}

// A verdict is how a rule compares with the best so far.
type verdict int

const (
	tooLate verdict = iota
	tooCostly
	better
)

func maturity(arrivals history) float64 { return min(arrivals.span()/matureSpan, 1) }

// chooseRule backtests rules on some arrivals. otherJobs came in the same time and are provided for
// otherwise, so a few more of these may be late.
func chooseRule(test *backtest, present rule, budget *lateBudget, otherJobs float64) choice {
	arrivals := test.arrivals
	jobs, count := arrivals.jobs(), float64(len(arrivals))
	experience := maturity(arrivals) * count / (count + fewArrivals)
	mayBeLate := budget.share() * (experience*jobs + otherJobs)

	// What has happened once need not happen again, and the worst of many spells would set the cost of all.
	without := test.play(rule{}, unlimited)
	worst, second := test.run.late.twoWorst()
	isOneOff := maturity(arrivals)*worst >= oneOffRatio*second
	canAffordTheRisk := maturity(arrivals) == 1 && !budget.isOverdrawn()
	test.forgivesWorstSpell = isOneOff || canAffordTheRisk
	without.lateJobs = test.run.late.count(test.forgivesWorstSpell)
	if without.lateJobs <= mayBeLate {
		return choice{rule: chooseWithoutWarmPods(test, score{podSeconds: without.podSeconds, lateJobs: mayBeLate})}
	}

	mostPods := min(test.podsFor(test.run.peaks.highestSince(0)), test.maxPods)
	// By chance, the number of jobs in progress varies by about the root of the load.
	meanLoad := jobs * test.jobTime / max(arrivals.span(), test.loadWindow, test.jobTime)
	mostSpare := min(math.Ceil(2+2*math.Sqrt(meanLoad)), test.maxPods*test.slotsPerPod)
	generous := rule{keep: test.lookback, peakPods: mostPods, spareSlots: mostSpare}
	unavoidable := test.play(generous, unlimited).lateJobs
	allowed := unavoidable + mayBeLate
	// Where maxReplicas does not let any rule keep the target, warm pods must at least halve the late jobs.
	if without.lateJobs <= max(allowed, 2*unavoidable) {
		return choice{}
	}

	s := search{test: test, best: generous, bestLate: unavoidable, limit: score{podSeconds: math.Inf(1), lateJobs: allowed}}
	if s.try(present) == better {
		s.limit.podSeconds *= 1 - leastSaving
	}
	for spare := 0.0; spare <= mostSpare; spare += math.Floor(1 + spare/3) {
		if !s.tryKeeps(spare, mostPods) {
			break
		}
	}
	return choice{rule: s.best, late: s.bestLate / jobs, lateWithout: without.lateJobs / jobs}
}

// chooseWithoutWarmPods lets idle pods go at once if new ones start in time, and that saves enough to be worth the churn.
func chooseWithoutWarmPods(test *backtest, limit score) rule {
	if !test.mayReleaseIdle || test.startAllowance() == 0 {
		return rule{}
	}
	limit.podSeconds *= 1 - releaseSaving
	s := search{test: test, limit: limit}
	s.try(rule{releasesIdle: true})
	return s.best
}

// tryKeeps tries the rules with so many spare slots. It returns false if more of those could only cost more.
func (s *search) tryKeeps(spareSlots, mostPods float64) bool {
	for keep := float64(shortestKeep); ; keep *= keepFactor {
		r := rule{keep: min(keep, s.test.lookback), spareSlots: spareSlots}
		if spareSlots > 0 && s.try(r) != tooLate {
			return keep > shortestKeep
		}
		// For short jobs both parts together fit the accidents of a past, and do worse on the future than either.
		if spareSlots == 0 || s.test.jobsAreLong() {
			mostPods = s.tryPeakPods(r, mostPods)
		}
		if keep >= min(s.test.arrivals.span(), s.test.lookback) {
			return true
		}
	}
}

// tryPeakPods seeks the fewest pods for a peak that keep the target. It returns a number above which
// the rule, and any with a longer keep, only costs more.
func (s *search) tryPeakPods(r rule, most float64) float64 {
	r.peakPods = most
	if s.try(r) == tooLate {
		return most
	}
	tooFew := 0.0
	for most-tooFew > max(1, most*peakPodsPrecision) {
		r.peakPods = math.Floor((tooFew + most) / 2)
		if s.try(r) == tooLate {
			tooFew = r.peakPods
		} else {
			most = r.peakPods
		}
	}
	return most
}

func (s *search) try(r rule) verdict {
	result := s.test.play(r, s.limit)
	switch {
	case result.lateJobs > s.limit.lateJobs:
		return tooLate
	case result.podSeconds >= s.limit.podSeconds:
		return tooCostly
	}
	s.best = r
	s.bestLate = result.lateJobs
	s.limit.podSeconds = result.podSeconds
	return better
}
