// Package recording turns what can be seen of real traffic into a trace. It does no I/O.
//
// A trace needs the time at which each job arrived. Sidecars see only when it was delivered, and behind
// a backlog that tells the workers' pace, not the traffic's. But in a FIFO queue the nth message to be
// delivered is the nth to have arrived, and the arrivals up to any moment are the deliveries so far plus
// the messages that wait. So samples of a queue's length give the arrival times, to within the time
// between two samples, and need no timestamps on the messages.
//
// That holds as far as the queue is FIFO, and every message that leaves it is seen. Priorities swap the
// arrival times of jobs, and a message that expires or goes to another consumer makes later ones seem
// to have arrived earlier, until the queue is next empty.
package recording

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
)

// maxLag is how much later than the truth a delivery may seem, since its record has to travel.
const maxLag = time.Second

// A Recording collects jobs and samples. All its times count from its start.
type Recording struct {
	queues map[string]*queue
}

type queue struct {
	attempts []attempt
	// samples are in the order of their times.
	samples []sample
}

type attempt struct {
	deliveredAt time.Duration
	took        time.Duration
	fingerprint uint64
	number      int
	outcome     contract.Outcome
}

type sample struct {
	at    time.Duration
	ready int
}

func (r *Recording) queue(name string) *queue {
	if r.queues == nil {
		r.queues = map[string]*queue{}
	}
	if r.queues[name] == nil {
		r.queues[name] = &queue{}
	}
	return r.queues[name]
}

// AddJob takes a job that has ended at this time, or that still runs at the end of the recording.
func (r *Recording) AddJob(job contract.Job, at time.Duration) {
	deliveredAt := at - job.Duration - job.Buffered
	// A requeued message keeps its place, and counts when it is delivered for the last time.
	if deliveredAt < 0 || job.Outcome == contract.OutcomeRequeued {
		return
	}
	q := r.queue(job.Queue)
	q.attempts = append(q.attempts, attempt{
		deliveredAt: deliveredAt,
		took:        job.Duration,
		fingerprint: job.Fingerprint,
		number:      job.Attempt,
		outcome:     job.Outcome,
	})
}

// AddSample takes the number of messages that wait in a queue. The time must be from before the broker was
// asked, so that no message counts as both waiting and delivered.
func (r *Recording) AddSample(queueName string, at time.Duration, ready int) {
	q := r.queue(queueName)
	q.samples = append(q.samples, sample{at: at, ready: ready})
}

// A Result is the trace, and where it falls short of the traffic.
type Result struct {
	Jobs []trace.Job
	// Backlog is the messages that were waiting at the start. They arrive at 0 in the trace.
	Backlog int
	// Unfinished is the messages that were waiting or running at the end. They are not in the trace.
	Unfinished int
	// Unsampled are the queues whose length is unknown. Their jobs arrive when they were delivered.
	Unsampled []string
}

// Result gives the jobs in the order of their arrival.
func (r *Recording) Result() Result {
	var result Result
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		q := r.queues[name]
		jobs, running := q.jobs(name)
		result.Jobs = append(result.Jobs, jobs...)
		result.Unfinished += running
		if len(q.samples) == 0 {
			result.Unsampled = append(result.Unsampled, name)
			continue
		}
		result.Backlog += q.samples[0].ready
		result.Unfinished += q.samples[len(q.samples)-1].ready
	}
	slices.SortStableFunc(result.Jobs, func(a, b trace.Job) int { return cmp.Compare(a.At, b.At) })
	return result
}

// jobs has one for each first attempt that has ended. A retry is no arrival, but adds to its job's rejects.
func (q *queue) jobs(name string) (jobs []trace.Job, running int) {
	slices.SortStableFunc(q.attempts, func(a, b attempt) int { return cmp.Compare(a.deliveredAt, b.deliveredAt) })
	type retry struct {
		fingerprint uint64
		number      int
	}
	// awaited has the indexes of the jobs that each retry may belong to.
	awaited := map[retry][]int{}

	for i, arrivedAt := range q.arrivals() {
		a := q.attempts[i]
		if a.outcome != contract.OutcomeDone && a.outcome != contract.OutcomeFailed {
			running++
			continue
		}
		job := len(jobs)
		this := retry{fingerprint: a.fingerprint, number: a.number}
		switch {
		case a.number <= 1:
			jobs = append(jobs, trace.Job{At: arrivedAt, Takes: a.took, Queue: name})
		case len(awaited[this]) > 0:
			job = awaited[this][0]
			awaited[this] = awaited[this][1:]
		default:
			continue // Its job arrived before the recording.
		}
		if a.outcome == contract.OutcomeFailed {
			jobs[job].Rejects++
			next := retry{fingerprint: a.fingerprint, number: a.number + 1}
			awaited[next] = append(awaited[next], job)
		}
	}
	return jobs, running
}

// arrivals gives the time at which each attempt's message entered the queue. The attempts are sorted.
func (q *queue) arrivals() []time.Duration {
	// arrived has, for each sample, how many messages had entered the queue by then.
	arrived := make([]int, len(q.samples))
	delivered := 0
	for i, s := range q.samples {
		for delivered < len(q.attempts) && q.attempts[delivered].deliveredAt <= s.at {
			delivered++
		}
		arrived[i] = delivered + s.ready
	}

	times := make([]time.Duration, len(q.attempts))
	// next is the first sample that can show the message, and checked the first not yet checked for an empty queue.
	next := 0
	checked := 0
	for n, a := range q.attempts {
		// A message cannot have waited while the queue was empty.
		for ; checked < len(q.samples) && q.samples[checked].at < a.deliveredAt-maxLag; checked++ {
			if q.samples[checked].ready == 0 {
				next = max(next, checked+1)
			}
		}
		for next < len(q.samples) && arrived[next] <= n && q.samples[next].at < a.deliveredAt {
			next++
		}
		times[n] = a.deliveredAt
		if next < len(q.samples) {
			times[n] = min(a.deliveredAt, q.samples[next].at)
		}
	}
	return times
}
