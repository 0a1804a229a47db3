package scaling

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

// Memory is what one decision leaves for the next. Its size is bounded, and Decide never changes
// one in place.
type Memory struct {
	// since is when the operator began to scale this Deployment.
	since time.Time
	// unknownSince is when the counts were last whole, and zero while they are.
	unknownSince time.Time
	// activeAt is when there was last any work, and the others when a job was last seen to begin and to end.
	activeAt, deliveredAt, endedAt time.Time
	// fullAt is when there was last work for every slot.
	fullAt time.Time
	// takingAt is when a waiting message could last have been handed to a pod.
	takingAt time.Time
	// pausedAt is the last decision under a pause, or the first after it.
	pausedAt time.Time
	paused   bool
	// perPod is how many jobs a pod was last seen to have room for, or 0.
	perPod   int64
	peaks    []peak
	queues   []queueMemory
	pods     map[string]podMemory
	starts   startTimes
	failures failures
	// forecast is nil without arrivals to go by.
	forecast *forecast
}

// A queueMemory is about one of Counts.Queues. The main queue's key is "".
type queueMemory struct {
	key   string
	meter meter
	jobs  jobTimer
	line  line
	// waits is nil while no wait is known.
	waits *waitRecord
}

// NewMemory starts from a job time that was learned before, or from 0.
func NewMemory(now time.Time, jobTime time.Duration) Memory {
	return Memory{since: now, queues: []queueMemory{{jobs: newJobTimer(jobTime)}}}
}

// Recall starts from what Record has left in a status.
func Recall(now time.Time, status *v1alpha1.WorkQueueStatus) Memory {
	m := NewMemory(now, status.JobDuration.Or(0))
	for i, q := range status.Queues {
		if jobs := newJobTimer(q.JobDuration.Or(0)); i == 0 {
			m.queues[0].jobs = jobs
		} else {
			m.queues = append(m.queues, queueMemory{key: key(q.Name, q.Pattern), jobs: jobs})
		}
	}
	if start := status.PodStartDuration.Or(0); start > 0 {
		m.starts = startTimes{start}
	}
	if p95 := status.WaitP95.Or(-1); p95 >= 0 {
		m.queues[0].waits = &waitRecord{at: now, p95: p95}
	}
	m.forecast = recallForecast(status.Arrivals, now)
	return m
}

// Record puts what has been learned into a status, whose Queues are those of the last Counts.
func (m Memory) Record(status *v1alpha1.WorkQueueStatus) {
	status.JobDuration = duration(m.jobTime())
	status.Learned = v1alpha1.Learned{PodStartDuration: duration(m.starts.usual())}
	if p95, known := m.waitP95(); known {
		status.WaitP95 = v1alpha1.Duration(p95.String())
	}
	if m.forecast != nil {
		status.Arrivals = m.forecast.stored
	}
	for i := range status.Queues {
		q := &status.Queues[i]
		q.JobDuration = duration(rounded(m.queue(queueKey(i, q.Name, q.Pattern)).jobs.learned()))
	}
}

// Resumed keeps what was learned, but removes no pod for a while, as after an adoption.
func (m Memory) Resumed(now time.Time) Memory {
	m.since = now
	return m
}

func queueKey(index int, name, pattern string) string {
	if index == 0 {
		return ""
	}
	return key(name, pattern)
}

func (m Memory) queue(key string) queueMemory {
	if i := slices.IndexFunc(m.queues, func(q queueMemory) bool { return q.key == key }); i >= 0 {
		return m.queues[i]
	}
	return queueMemory{key: key}
}

// jobTime is the mean over all queues, or 0.
func (m Memory) jobTime() time.Duration {
	var all jobTimer
	for _, q := range m.queues {
		all.busy, all.finished = all.busy+q.jobs.busy, all.finished+q.jobs.finished
	}
	return rounded(all.learned())
}

// loseTrack drops what is measured from one count to the next.
func (m *Memory) loseTrack(now time.Time) {
	m.pods = nil
	for i := range m.queues {
		q := &m.queues[i]
		q.meter, q.line, q.jobs.counter, q.waits = meter{}, line{}, nil, q.waits.unlessExpired(now)
	}
}

// A peak is a demand that nothing since has reached.
type peak struct {
	at   time.Time
	pods int32
}

// withPeak keeps the peaks of the last period, highest and oldest first.
func withPeak(peaks []peak, latest peak, period time.Duration) []peak {
	return append(slices.DeleteFunc(slices.Clone(peaks), func(p peak) bool {
		return p.pods <= latest.pods || latest.at.Sub(p.at) >= period
	}), latest)
}
