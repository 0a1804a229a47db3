package scaling

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// An estimate is what is believed of the work at one moment, before any pod is counted.
type estimate struct {
	moment
	work
	census
	queues []queueEstimate
	// perPod is how many jobs a pod has room for.
	perPod int64
	// load is the slots that arrivals keep busy, and spare those for arrivals that come together by chance.
	load, spare float64
	// start is how long a pod takes to start, or 0.
	start time.Duration
	// waits are those of the jobs that have just started.
	waits []Wait
	// limit is what keeps more pods from helping, if anything does.
	limit limit
}

func (m *Memory) estimate(at moment) estimate {
	e := estimate{moment: at, queues: queuesOf(at)}
	full := !at.Paused && at.Rate == 0 && slices.ContainsFunc(e.queues, func(q queueEstimate) bool {
		return q.waiting > 0 && q.Probe.Consumers > 0 && !q.SingleActive
	})
	e.work = measure(at, full)
	e.census = m.follow(at, e.work)
	e.slots = max(e.slots-int64(min(e.idle, e.silent))*at.Concurrency, min(e.slots, e.running))
	if e.taking > 0 && e.slots > 0 && e.idle == 0 {
		m.perPod = (e.slots + int64(e.taking) - 1) / int64(e.taking)
	}
	e.perPod, e.start = min(cmp.Or(m.perPod, at.Concurrency), at.Concurrency), m.starts.usual()

	memories := make([]queueMemory, len(e.queues))
	var implied int64
	for i, q := range e.queues {
		memories[i] = m.queue(q.key)
		implied += memories[i].jobs.implied(at.now)
	}
	if m.queues = memories; e.autoAck {
		more := max(min(implied, e.slots)-e.running, 0)
		e.running, e.guessed = e.running+more, e.guessed+more
	}
	e.spreadOverQueues()
	for i := range e.queues {
		m.observe(&e, &e.queues[i], &m.queues[i])
	}
	m.noteActivity(e)
	m.forecast = m.forecast.with(e, m.starts)
	if e.byWait() {
		for _, q := range e.queues {
			e.load += q.load
		}
		e.load = tenths(m.forecast.withoutBurst(e))
		// Chance makes the jobs in progress swing by about √load. Half of that gets pods, and the rest waits.
		e.spare = tenths(math.Sqrt(e.load) / 2)
	}
	e.limit = e.findLimit(m)
	return e
}

func (at moment) loadWindow(target time.Duration) time.Duration {
	return max(at.ScaleDownDelay, target, shortestWindow)
}

func (m *Memory) noteActivity(e estimate) {
	m.failures.add(e.now, 0, float64(e.crashes))
	if e.waiting+e.unacked > 0 {
		m.activeAt = latest(m.activeAt, e.now)
	}
	if e.waiting > 0 && (!e.Paused || e.Probe.Consumers > 0) {
		m.takingAt = e.now
	}
}

// byWait is false until some job time is known, and in the mode that needs none.
func (e estimate) byWait() bool {
	return e.MessagesPerPod == 0 && slices.ContainsFunc(e.queues, func(q queueEstimate) bool { return q.jobSeconds > 0 })
}

// backlog is the slot-seconds that wait. It is not known while a queue without a job time has messages.
func (e estimate) backlog() (seconds float64, known bool) {
	for _, q := range e.queues {
		if q.waiting > 0 && q.jobSeconds == 0 {
			return 0, false
		}
		seconds += float64(q.waiting) * q.slotSeconds
	}
	return seconds, true
}

func (e estimate) expectedWait() *time.Duration {
	if e.waiting == 0 {
		return new(time.Duration(0))
	}
	if backlog, known := e.backlog(); known && e.slots > 0 && !e.Paused {
		wait := backlog / float64(e.slots)
		if e.Rate > 0 {
			wait = max(wait, float64(e.waiting)/e.Rate)
		}
		return new(rounded(wait))
	}
	return nil
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }
