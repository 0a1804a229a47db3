package scaling

import (
	"slices"
	"time"
)

const (
	// shortestWindow holds six of the broker's readings. Fewer would be mostly noise.
	shortestWindow = 6 * counterPeriod
	// marksPerWindow bounds the memory, however long the window.
	marksPerWindow = 60
)

// A meter measures the work that arrives: what was done, and what was added to the backlog.
type meter struct {
	last    mark
	running float64
	marks   []mark
}

type mark struct {
	at time.Time
	// busy is slot-seconds so far.
	busy    float64
	waiting int64
}

// observe also gives the busy slot-seconds since the last call.
func (m meter) observe(now time.Time, window time.Duration, running float64, waiting int64) (meter, float64) {
	var busy float64
	if len(m.marks) == 0 {
		m.marks = []mark{{at: now, waiting: waiting}}
	} else {
		busy = m.running * max(now.Sub(m.last.at).Seconds(), 0)
	}
	m.last, m.running = mark{now, m.last.busy + busy, waiting}, running
	if now.Sub(m.marks[len(m.marks)-1].at) >= window/marksPerWindow {
		m.marks = append(slices.Clip(m.marks), m.last)
	}
	for len(m.marks) > 1 && now.Sub(m.marks[1].at) >= window {
		m.marks = m.marks[1:]
	}
	return m, busy
}

// load is the slots that the window's arrivals would keep busy. A burst is spread over the target
// at least, since it may take that long.
func (m meter) load(jobSeconds float64, target time.Duration) float64 {
	first := m.marks[0]
	arrived := m.last.busy - first.busy + float64(m.last.waiting-first.waiting)*jobSeconds
	return max(arrived, 0) / max(m.last.at.Sub(first.at), counterPeriod, target).Seconds()
}

// sustained is the load that has kept up through both halves of a period, which a single burst has not.
func (m meter) sustained(jobSeconds float64, period time.Duration) float64 {
	before := func(age time.Duration) mark {
		i, _ := slices.BinarySearchFunc(m.marks, m.last.at.Add(-age), func(k mark, at time.Time) int { return k.at.Compare(at) })
		return m.marks[max(i-1, 0)]
	}
	between := func(from, to mark) float64 {
		return max(to.busy-from.busy+float64(to.waiting-from.waiting)*jobSeconds, 0) / max(to.at.Sub(from.at), period/2).Seconds()
	}
	middle := before(period / 2)
	return min(between(before(period), middle), between(middle, m.last))
}
