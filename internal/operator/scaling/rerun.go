package scaling

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

const (
	// mayBeLate is the share of jobs that a 95th percentile leaves out.
	mayBeLate = 0.05
	// mostTicks bounds the work of a rerun at the longest lookback.
	mostTicks = 7200
)

// A rerun plays past arrivals against a floor of pods, with a model of the scaling above it. Its
// times are in seconds.
type rerun struct {
	jobSeconds, target, start float64
	window                    float64
	perPod                    float64
	most                      int32
	// arrived is the count at each tick from begin on.
	begin, tick float64
	arrived     []float64
	// bursts get pods of their own.
	bursts []burst
	// several is true if the past has more than two bursts.
	several bool
	// allowed is the share of jobs that may be late.
	allowed float64
}

func (r *rerun) prepare(e estimate, past curve) {
	r.window, r.perPod, r.most = e.loadWindow(e.TargetWait).Seconds(), float64(e.perPod), e.Max
	// Jobs differ in length, which the model leaves out.
	r.target -= min(r.jobSeconds/2, r.target/4)
	r.begin, r.several = past[0].at, len(findBursts(past, unix(e.now))) > 2
	// A short past has not shown its worst yet, so it is allowed less.
	r.allowed = mayBeLate * min((past.last().at-r.begin)/e.Lookback.Seconds(), 1)
	span := min(past.last().at-r.begin, e.Lookback.Seconds()) + r.target
	r.tick = max(r.target/16, 0.25, span/mostTicks)
	r.arrived = make([]float64, int(span/r.tick)+3)
	for i := range r.arrived {
		r.arrived[i] = past.countAt(r.begin+float64(i)*r.tick) - past[0].count
	}
}

// smallestFloor is the fewest standing pods that would have kept the target, given so many in each burst.
func (r *rerun) smallestFloor(inBursts int32) step {
	allowed := r.allowed
	if best := r.late(r.most, inBursts); best > mayBeLate {
		// No floor would have. One is still worth keeping if it does most of the way.
		if best > r.late(0, inBursts)/2 {
			return step{}
		}
		allowed = best + mayBeLate/5
	} else {
		allowed = max(allowed, best+1e-6)
	}
	pods := int32(sort.Search(int(r.most), func(floor int) bool { return r.late(int32(floor), inBursts) <= allowed }))
	if pods == 0 {
		return step{}
	}
	return step{pods, fmt.Sprintf("%d standing (%d would have made %.0f%% late)", pods, pods-1, math.Ceil(100*r.late(pods-1, inBursts)))}
}

// late is the share of jobs that would have waited beyond the target.
func (r *rerun) late(floor, inBursts int32) float64 {
	started, asked := make([]float64, len(r.arrived)), make([]float64, len(r.arrived))
	lag, bursts := max(r.jobSeconds, r.tick), r.bursts
	slack := 2*r.tick + 1
	var ready float64
	for i := 1; i < len(r.arrived); i++ {
		now := r.begin + float64(i)*r.tick
		standing := floor
		for len(bursts) > 0 && now > bursts[0].end+r.target+slack {
			bursts = bursts[1:]
		}
		if len(bursts) > 0 && now >= bursts[0].start-slack {
			standing = max(floor, inBursts)
		}
		ready = min(asked[i-1], max(ready, r.before(asked, i, max(r.start, r.tick))))
		// A slot is free again one job time after it was taken.
		freed := r.before(started, i, lag)
		slots := max(float64(standing), ready) * r.perPod
		started[i] = min(r.arrived[i], max(started[i-1], freed+slots*lag/r.jobSeconds))

		load := (r.arrived[i] - r.before(r.arrived, i, r.window)) * r.jobSeconds / r.window
		keep := load + math.Sqrt(load)/2
		if waiting := r.arrived[i] - started[i]; waiting >= 0.5 {
			atOnce := waiting + (started[i]-freed)*r.jobSeconds/lag
			asked[i] = max(asked[i-1], math.Ceil(min(max(waiting*r.jobSeconds/r.target, load), atOnce)/r.perPod))
		} else {
			asked[i] = min(asked[i-1], math.Ceil(keep/r.perPod))
		}
		asked[i] = min(asked[i], float64(r.most))
		// Pods that are still starting go first, and must start again.
		for j := i - 1; j >= 0 && float64(i-j-1)*r.tick <= r.start && asked[j] > asked[i]; j-- {
			asked[j] = asked[i]
		}
	}
	return r.lateJobs(started) / max(r.arrived[len(r.arrived)-1], 1)
}

// lateJobs leaves out the worst spell where there are several bursts. The worst
// of many is seldom repeated, and would set the cost of a whole lookback.
func (r *rerun) lateJobs(started []float64) (late float64) {
	spells, lastLate := []float64{0}, math.Inf(-1)
	for i := 1; i < len(r.arrived); i++ {
		jobs := min(r.arrived[i]-r.arrived[i-1], r.arrived[i]-r.before(started, i, -r.target))
		if jobs <= 1e-9 {
			continue
		}
		if now := float64(i) * r.tick; now-lastLate > r.start {
			spells = append(spells, 0)
		}
		spells[len(spells)-1], late, lastLate = spells[len(spells)-1]+jobs, late+jobs, float64(i)*r.tick
	}
	if r.several {
		late -= slices.Max(spells)
	}
	return late
}

// before is a series' value so many seconds before tick i.
func (r *rerun) before(series []float64, i int, seconds float64) float64 {
	at := min(max(float64(i)-seconds/r.tick, 0), float64(len(series)-1))
	whole := int(at)
	return series[whole] + (series[min(whole+1, len(series)-1)]-series[whole])*(at-float64(whole))
}
