package metrics

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// samplesPerWindow bounds the memory, however long the window.
const samplesPerWindow = 60

// A loadMeter measures the work that arrives, in slots. The work that arrived in a period is what
// was done in it, plus what was added to the backlog.
type loadMeter struct {
	// samples reach back one window, oldest first. latest may be too new to be among them.
	samples []loadSample
	latest  loadSample
	// running is the jobs that were running at the latest sample.
	running float64
}

type loadSample struct {
	at time.Time
	// busySeconds is the slot-seconds of work that have been done so far.
	busySeconds float64
	waiting     int64
}

// observe returns the busy slot-seconds since the last call.
func (m *loadMeter) observe(now time.Time, window time.Duration, running float64, waiting int64) float64 {
	busySeconds := m.running * max(now.Sub(m.latest.at).Seconds(), 0)
	m.latest = loadSample{at: now, busySeconds: m.latest.busySeconds + busySeconds, waiting: waiting}
	m.running = running

	if len(m.samples) == 0 || now.Sub(m.samples[len(m.samples)-1].at) >= window/samplesPerWindow {
		m.samples = append(m.samples, m.latest)
	}
	for len(m.samples) > 1 && now.Sub(m.samples[1].at) >= window {
		m.samples = m.samples[1:]
	}
	return busySeconds
}

// average is the load of the window. A burst is spread over the target at least, since it may take that long.
func (m *loadMeter) average(jobSeconds float64, target time.Duration) float64 {
	return loadBetween(m.samples[0], m.latest, jobSeconds, max(config.CounterPeriod, target))
}

// sustained is the load that has kept up through both halves of a period, which a single burst has not.
func (m *loadMeter) sustained(jobSeconds float64, period time.Duration) float64 {
	half := period / 2
	first, middle := m.olderThan(period), m.olderThan(half)
	return min(loadBetween(first, middle, jobSeconds, half), loadBetween(middle, m.latest, jobSeconds, half))
}

// olderThan returns the newest sample beyond an age, or else the oldest.
func (m *loadMeter) olderThan(age time.Duration) loadSample {
	i, _ := slices.BinarySearchFunc(m.samples, m.latest.at.Add(-age), func(s loadSample, at time.Time) int { return s.at.Compare(at) })
	return m.samples[max(i-1, 0)]
}

// loadBetween spreads the work that arrived between two samples over their distance, or over the shortest period.
func loadBetween(from, to loadSample, jobSeconds float64, shortest time.Duration) float64 {
	arrived := to.busySeconds - from.busySeconds + float64(to.waiting-from.waiting)*jobSeconds
	return max(arrived, 0) / max(to.at.Sub(from.at), shortest).Seconds()
}
