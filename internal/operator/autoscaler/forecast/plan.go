package forecast

import (
	"math"
	"slices"
	"time"
)

const (
	// Work has ended after a silence of silenceMargin times the longest before it, and of shortestEnd at least.
	silenceMargin = 1.25
	shortestEnd   = 180
	// The jobs of periodic bursts are meant to be in time, which lets more of the others be late.
	// Some are late all the same, so only periodicCredit of them count for that.
	periodicCredit = 0.3
)

// A plan is how to provide for the coming work. The zero value provides nothing.
type plan struct {
	conditions conditions
	series     []series

	// The rest is about the jobs outside the series, which keep otherLoad slots busy.
	otherLoad float64
	warm      choice
	// endOfWork is the silence after which no pod stays warm, whatever the rule.
	endOfWork float64
	// judgedJobs are those that the rule was chosen by. It is 0 if their history was not mature.
	judgedJobs float64
}

// chooseWarmPods returns the peaks that the arrivals would have left under the rule that it has chosen.
func (p *plan) chooseWarmPods(others history, present rule, budget *lateBudget, now float64) peaks {
	if len(others) == 0 {
		return nil
	}
	c := &p.conditions
	var periodicJobs float64
	for i := range p.series {
		periodicJobs += p.series[i].jobsSince(others[0].at - p.series[i].period)
	}
	test := &backtest{conditions: *c, arrivals: others, tick: c.binWidth() / 2}
	p.warm = chooseRule(test, present, budget, periodicJobs*periodicCredit)
	p.otherLoad = others.jobs() * c.jobTime / max(now-others[0].at, c.loadWindow)
	p.endOfWork = max(others.longestSilence()*silenceMargin, shortestEnd)
	if maturity(others) == 1 {
		p.judgedJobs = others.jobs()
	}
	test.play(p.warm.rule, unlimited)
	return test.run.peaks
}

func (p *plan) warmPods(recent peaks, load, now float64) WarmPods {
	if len(recent) == 0 || now > recent[len(recent)-1].until+p.endOfWork {
		return WarmPods{}
	}
	forPeak, withSpare := p.warm.pods(&p.conditions, recent, load, now)
	pods := WarmPods{
		Pods:        int32(min(max(forPeak, withSpare), p.conditions.maxPods)),
		Keep:        durationOf(p.warm.keep),
		Late:        p.warm.late,
		LateWithout: p.warm.lateWithout,
	}
	if withSpare > forPeak {
		pods.SpareSlots = int64(p.warm.spareSlots)
	}
	return pods
}

// burstPods adds up the series whose bursts are due, and returns the period of the largest.
func (p *plan) burstPods(current burst, now float64) (int32, time.Duration) {
	var pods, largest, period float64
	for i := range p.series {
		s := &p.series[i]
		if !s.needsPods(current, now) {
			continue
		}
		pods += s.pods
		if s.pods > largest {
			largest = s.pods
			period = s.period
		}
	}
	return int32(min(pods, p.conditions.maxPods)), durationOf(math.Round(period))
}

// expects tells whether a burst is one of the next of some series.
func (p *plan) expects(b burst) bool {
	return slices.ContainsFunc(p.series, func(s series) bool { return s.expects(b) })
}

// mayBeInBurst tells whether the present work may be that of a series.
func (p *plan) mayBeInBurst(now float64) bool {
	c := &p.conditions
	return slices.ContainsFunc(p.series, func(s series) bool {
		next := s.windows[0]
		isDue := now >= next.opens && now < next.closes+s.length
		lastOneIsServed := now < s.last().end()+c.target+2*c.jobTime
		return isDue || lastOneIsServed
	})
}

func (p *plan) withoutBurst(load float64, current burst, now float64) float64 {
	c := &p.conditions
	for i := range p.series {
		s := &p.series[i]
		latest := s.last()
		if s.expects(current) {
			latest = current
		}
		endedAt := latest.start + s.length
		showsInLoad := now < endedAt+c.target+c.jobTime+c.loadWindow
		if now > endedAt && showsInLoad {
			return min(load, p.otherLoad)
		}
	}
	return load
}
