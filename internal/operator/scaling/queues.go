package scaling

import (
	"math"
	"slices"
	"time"
)

// A queueEstimate is the same for one of Counts.Queues.
type queueEstimate struct {
	QueueCounts
	key string
	// forStarts is the part of the target that is left for new pods to start in.
	target, forStarts time.Duration
	// buffered messages wait in a pod, behind its running jobs.
	waiting, buffered int64
	// guessed is the part of running that no pod reports.
	running, guessed float64
	// arrived is the messages since the last decision.
	arrived float64
	// jobSeconds is 0 until it is learned. slotSeconds adds a job's share of the start of a pod that is replaced.
	jobSeconds, slotSeconds float64
	// sustained is the load that has kept up through the last seconds.
	load, sustained float64
}

func queuesOf(at moment) []queueEstimate {
	if len(at.Queues) < 2 {
		only := QueueCounts{Probe: at.Probe, Listing: at.Listing, Finished: at.Finished}
		if len(at.Queues) == 1 {
			only.Name, only.SingleActive = at.Queues[0].Name, at.Queues[0].SingleActive
		}
		return []queueEstimate{{QueueCounts: only, target: at.targetOf(only), waiting: at.Probe.Ready}}
	}
	queues := make([]queueEstimate, len(at.Queues))
	for i, c := range at.Queues {
		queues[i] = queueEstimate{QueueCounts: c, key: queueKey(i, c.Name, c.Pattern), target: at.targetOf(c)}
		if c.Probe != nil {
			queues[i].waiting = c.Probe.Ready
		}
	}
	return queues
}

// spreadOverQueues shares out each pod's running jobs by what it holds of each queue, and those that
// no pod reports by the broker's counts.
func (e *estimate) spreadOverQueues() {
	for _, pod := range e.Pods {
		if pod.Terminating || !pod.reports() {
			continue
		}
		total := pod.Report.Total()
		share := min(float64(e.Concurrency)/float64(max(total.Held-total.Parked, 1)), 1)
		for _, use := range pod.Report.Queues {
			key := e.keyOf(use)
			q := &e.queues[slices.IndexFunc(e.queues, func(q queueEstimate) bool { return q.key == key })]
			held := float64(min(max(use.Held-use.Parked, 0), total.Held))
			q.running, q.buffered = q.running+held*share, q.buffered+int64(math.Round(held*(1-share)))
		}
	}
	weights := make([]float64, len(e.queues))
	var sum float64
	for i, q := range e.queues {
		// The last term decides only while the broker shows nothing at all.
		if weights[i] = float64(min(q.waiting, 1)) + 1e-6; q.Listing != nil {
			weights[i] += max(float64(q.Listing.Unacked)-q.running, 0)
		}
		sum += weights[i]
	}
	for i := range e.queues {
		q := &e.queues[i]
		q.guessed = float64(e.guessed) * (weights[i] / sum)
		q.running += q.guessed
	}
}

func (m *Memory) observe(e *estimate, q *queueEstimate, past *queueMemory) {
	if e.Replicas == 0 || e.Paused {
		// The time without pods says nothing about the load that ends it.
		past.meter = meter{}
	}
	var busy float64
	past.meter, busy = past.meter.observe(e.now, e.loadWindow(q.target), q.running, q.waiting)
	news := e.news[q.key]
	if news.delivered+news.acked+news.rejected > 0 {
		m.activeAt = latest(m.activeAt, e.now)
	}
	if news.delivered > 0 {
		m.deliveredAt = e.now
	}
	if news.acked+news.rejected > 0 {
		m.endedAt = e.now
	}
	m.failures.add(e.now, news.acked, news.rejected)
	if e.reporting > 0 && (e.guessed == 0 || e.running > e.guessed || news.timed > 0) && !e.autoAck {
		past.jobs.hear(e.now, busy, news)
	} else {
		// Auto-acked jobs show only while every slot is taken.
		blind := e.waiting == 0 && (e.autoAck || e.Listing == nil) || e.parked || e.reporting > 0
		if e.parked {
			busy = 0
		}
		if past.jobs.count(e.now, busy, q.running, blind, q.Finished) {
			// Jobs can be too short for any count to catch. Such a sign must last until the next can come.
			m.activeAt, m.endedAt = latest(m.activeAt, e.now.Add(max(2*counterPeriod-e.ScaleDownDelay, -counterPeriod))), e.now
		}
	}

	if q.jobSeconds = rounded(past.jobs.seconds(e.now, q.running)).Seconds(); q.jobSeconds > 0 {
		if q.slotSeconds = q.jobSeconds; e.JobsPerPod > 0 {
			q.slotSeconds += e.start.Seconds() * float64(min(e.perPod, e.JobsPerPod)) / float64(e.JobsPerPod)
		}
		q.load = past.meter.load(q.jobSeconds, q.target) * q.slotSeconds / q.jobSeconds
		q.sustained = past.meter.sustained(q.jobSeconds, max(e.start/2, time.Second))
	}
	// Where pods start much more slowly, no haste would keep the target.
	if e.Lookback == 0 && e.start <= 3*q.target {
		q.forStarts = min(e.start, q.target/5)
	}
	var started []Wait
	q.arrived, started = past.line.advance(e.now, *q, news.delivered, past.jobs.learned(), e.guessed > 0 || e.reporting == 0)
	if !e.Paused || len(started) > 0 {
		past.waits = past.waits.with(e.now, started, past.line.ages(e.now))
	}
	past.waits, e.waits = past.waits.unlessExpired(e.now), append(e.waits, started...)
}
