package forecast

import (
	"math"
	"slices"
)

// mostPeaks bounds the memory for the peaks, however slowly the work declines.
const mostPeaks = 48

// A rule says how many pods to keep warm, given the recent work. The zero value keeps none. The same
// rule is applied to the past, to see what it would have bought, and to the present.
type rule struct {
	// keep is how long work counts. After a silence of that length no pod is warm.
	keep float64
	// peakPods is the most pods that stay for the busiest moment within keep. They serve bursts that come again.
	peakPods float64
	// spareSlots are kept free beside the present work. They serve jobs that come one by one.
	spareSlots float64
	// releasesIdle lets idle pods go at once, where they would otherwise stay for the scale-down delay.
	releasesIdle bool
}

// pods returns what each of the rule's two parts asks for. load is the slots that arrivals keep busy.
func (r rule) pods(c *conditions, recent peaks, load, now float64) (forPeak, withSpare float64) {
	peak := recent.highestSince(now - r.keep)
	if peak == 0 {
		return 0, 0
	}
	forPeak = min(c.podsFor(max(peak-c.jobsThatCanQueue(), 1)), r.peakPods)
	if r.spareSlots == 0 {
		return forPeak, 0
	}
	busy := math.Round(load)
	if c.jobsAreLong() {
		// A pod that has just come free is worth keeping for as long as another would take to start.
		busy = recent.highestSince(now - c.podStart)
	}
	return forPeak, c.podsFor(busy + r.spareSlots)
}

// A peak is the jobs that were waiting or running, until a time.
type peak struct {
	jobs  float64
	until float64
}

// peaks are those that nothing since has reached, highest and oldest first.
type peaks []peak

func (p peaks) with(jobs, now float64) peaks {
	if jobs <= 0 {
		return p
	}
	for len(p) > 0 && p[len(p)-1].jobs <= jobs {
		p = p[:len(p)-1]
	}
	if len(p) >= mostPeaks {
		p = p.withoutLeastTelling()
	}
	return append(p, peak{jobs: jobs, until: now})
}

// withoutLeastTelling drops the peak that outlasts the one before it by the shortest time.
func (p peaks) withoutLeastTelling() peaks {
	least := 1
	for i := 2; i < len(p); i++ {
		if p[i].until-p[i-1].until < p[least].until-p[least-1].until {
			least = i
		}
	}
	p[least-1].until = p[least].until
	return slices.Delete(p, least, least+1)
}

func (p peaks) since(at float64) peaks {
	for i := range p {
		if p[i].until >= at {
			return p[i:]
		}
	}
	return nil
}

func (p peaks) highestSince(at float64) float64 {
	if recent := p.since(at); len(recent) > 0 {
		return recent[0].jobs
	}
	return 0
}
