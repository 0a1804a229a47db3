package gate

import (
	"math"
	"slices"
	"time"
)

const (
	// QuietAfter is how long slots are kept for a queue after its last job.
	QuietAfter = 5 * time.Minute
	// QuietAfterStart is how long they are kept in a new pod, which cannot know yet whether the queue is in use.
	QuietAfterStart = time.Minute
	// jobTimeMemory is the least time for which a queue's longest job is remembered.
	jobTimeMemory = 5 * time.Minute
	// maxUtilization is how busy the slots of the urgent queues may be before they get another.
	maxUtilization = 0.8
)

// Priorities are what a pod knows of queues whose target waits differ. In the zero value all queues are alike.
//
// A queue is slow while its jobs outlast the target of a more urgent queue that is in use. Since no job can be
// interrupted, such jobs must leave slots free before the urgent message comes.
type Priorities struct {
	queues []*Queue
}

// A Queue is the record of one work queue, or of all that match a pattern.
type Queue struct {
	name   string
	target time.Duration
	// weight is its part of a contested concurrency. That of the most urgent queue is 1.
	weight float64
	isSlow bool

	// running counts the messages that the worker holds, and load is the mean of that up to updatedAt.
	running   int
	load      float64
	updatedAt time.Duration
	// ranAt is when it last had a job, and quietAt when it will have had none for long.
	ranAt, quietAt time.Duration

	// longestJob is the longest since measuredFrom, and earlierLongestJob that of the period before.
	longestJob, earlierLongestJob time.Duration
	measuredFrom                  time.Duration
	hasFinishedJob                bool
}

// A Target is how long the messages of a queue should wait.
type Target struct {
	Queue string
	Wait  time.Duration
}

// Configure keeps what is known of the queues that stay. It keeps nothing unless all have a target, and some differ.
func (p *Priorities) Configure(targets []Target, now time.Duration) {
	shortest, longest := Never, time.Duration(0)
	for _, target := range targets {
		shortest = min(shortest, target.Wait)
		longest = max(longest, target.Wait)
	}
	if shortest <= 0 || shortest >= longest {
		p.queues = nil
		return
	}
	var queues []*Queue
	for _, target := range targets {
		q := p.Queue(target.Queue)
		if q == nil {
			q = &Queue{name: target.Queue, updatedAt: now, ranAt: now, quietAt: now + QuietAfterStart}
		}
		q.target = target.Wait
		q.weight = float64(shortest) / float64(target.Wait)
		queues = append(queues, q)
	}
	p.queues = queues
}

// Queue gives the record with this name, or nil if all queues are alike.
func (p *Priorities) Queue(name string) *Queue {
	if i := slices.IndexFunc(p.queues, func(q *Queue) bool { return q.name == name }); i >= 0 {
		return p.queues[i]
	}
	return nil
}

// HasSlowQueue tells whether the last Spread found one. The shares then depend on each job, and on the time.
func (p *Priorities) HasSlowQueue() bool { return slices.ContainsFunc(p.queues, (*Queue).IsSlow) }

// findSlowQueues brings the records up to date.
func (p *Priorities) findSlowQueues(now time.Duration) {
	urgentTarget := Never
	for _, q := range p.queues {
		q.Runs(q.running, now)
		if !q.IsQuiet(now) {
			urgentTarget = min(urgentTarget, q.target)
		}
	}
	for _, q := range p.queues {
		mayOutlastIt := !q.hasFinishedJob || q.jobTime() > urgentTarget
		q.isSlow = q.target > urgentTarget && mayOutlastIt
	}
}

// isUrgent tells whether slots are kept for the queue.
func (p *Priorities) isUrgent(q *Queue) bool {
	yieldsToIt := func(other *Queue) bool { return other.isSlow && other.target > q.target }
	return !q.isSlow && slices.ContainsFunc(p.queues, yieldsToIt)
}

// slotsToKeep is what the urgent queues need between them.
func (p *Priorities) slotsToKeep() int {
	var load float64
	for _, q := range p.queues {
		if p.isUrgent(q) {
			load += q.load
		}
	}
	return max(int(math.Ceil(load/maxUtilization)), 1)
}

// Runs notes how many of the queue's messages the worker holds from now on.
func (q *Queue) Runs(running int, now time.Duration) {
	// The mean is over about one target, since that is how soon a lack of slots makes messages late.
	remembered := math.Exp(-float64(now-q.updatedAt) / float64(q.target))
	q.load = q.load*remembered + float64(q.running)*(1-remembered)
	q.updatedAt = now
	if q.running > 0 || running > 0 {
		q.ranAt = now
		q.quietAt = now + QuietAfter
	}
	q.running = running
}

// Finished takes the time of a job that has succeeded, and tells whether that changes what is known of the queue's jobs.
func (q *Queue) Finished(took, now time.Duration) (isNews bool) {
	before := q.jobTime()
	if now >= q.measuredFrom+jobTimeMemory {
		q.earlierLongestJob = q.longestJob
		q.longestJob = 0
		q.measuredFrom = now
	}
	q.longestJob = max(q.longestJob, took)
	q.hasFinishedJob = true
	return q.jobTime() != before
}

// jobTime is the longest of late. A mean would hide the rare long jobs, which in time gather in all the slots.
func (q *Queue) jobTime() time.Duration { return max(q.longestJob, q.earlierLongestJob) }

// IsQuiet tells whether the queue has had no job for so long that nothing is kept for it.
func (q *Queue) IsQuiet(now time.Duration) bool { return now >= q.quietAt }

// IsSlow is as the last Spread found it. It is false for nil.
func (q *Queue) IsSlow() bool { return q != nil && q.isSlow }
