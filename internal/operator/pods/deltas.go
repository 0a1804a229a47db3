package pods

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A pod's counters have no upper bound, but what one report adds to them has, so that no claim can
// overflow the sums. Both bounds are far beyond any real pod.
const (
	maxCountGrowth = 1 << 40
	maxTimeGrowth  = time.Duration(1 << 56)
)

// Jobs counts how jobs have ended.
type Jobs struct {
	// Done were acked, and Failed were rejected. Requeued are those of Failed that went back to their queue.
	Done     int64
	Failed   int64
	Requeued int64
	// Crashed counts the times that a worker died holding work, and DeadLettered the messages that were rejected for that.
	Crashed      int64
	DeadLettered int64
	// FirstMishaps are the crashes and requeues of messages that had never been delivered before.
	FirstMishaps int64
	// Timed of the done jobs took Time in all.
	Timed int64
	Time  time.Duration
}

// MeanTime is how long a timed job took on average, or 0 if none was timed.
func (j *Jobs) MeanTime() time.Duration {
	if j.Timed == 0 {
		return 0
	}
	return j.Time / time.Duration(j.Timed)
}

// Add counts more jobs.
func (j *Jobs) Add(more Jobs) {
	j.Done += more.Done
	j.Failed += more.Failed
	j.Requeued += more.Requeued
	j.Crashed += more.Crashed
	j.DeadLettered += more.DeadLettered
	j.FirstMishaps += more.FirstMishaps
	j.Timed += more.Timed
	if sum := j.Time + more.Time; sum > j.Time { // it stops short of an overflow
		j.Time = sum
	}
}

func (j *Jobs) wentWrong() bool { return j.Failed > 0 || j.Crashed > 0 }

// FailurePercent counts each crash as one failed job. It is nil if no job has ended.
func (j *Jobs) FailurePercent() *int32 {
	failed := j.Failed + j.Crashed
	ended := j.Done + failed
	if ended == 0 {
		return nil
	}
	return new(int32((100*failed + ended/2) / ended))
}

// A QueueDelta is what happened to the messages of one queue, or of one pattern, between two observations.
// One with neither a name nor a pattern is for messages whose queue is not known.
type QueueDelta struct {
	Name    string
	Pattern string
	// Delivered is the deliveries minus the messages that were given back unstarted. It can be negative,
	// since a message may be delivered in one observation and given back in a later one.
	Delivered int64
	// Ended has no crashes, which belong to no queue.
	Ended Jobs
}

// A reportDelta is the difference between two reports of one pod.
type reportDelta struct {
	queues []QueueDelta
	// ended adds up the queues, and has the crashes.
	ended Jobs
	// polled names the queues on which the worker has used basic.get.
	polled []string
	// These say whether the counter of that name has grown.
	delivered   bool
	ackTimedOut bool
	refused     bool
}

// subtract is the only place where reports are differenced. before is nil for a pod's first report.
func subtract(before, after *contract.Report) reportDelta {
	if before == nil || before.Run != after.Run {
		before = &contract.Report{} // each run of a sidecar counts from zero
	}
	var delta reportDelta
	delta.refused = after.Refusals > before.Refusals
	delta.ended.Crashed = growth(before.Crashes, after.Crashes)
	delta.ended.FirstMishaps = growth(before.FirstMishaps, after.FirstMishaps)
	delta.ended.DeadLettered = growth(before.DeadLettered, after.DeadLettered)

	earlier, later := before.Queues, after.Queues
	if wereRegrouped(earlier, later) {
		earlier = []contract.QueueReport{before.Total()}
		later = []contract.QueueReport{after.Total()}
	}
	for _, is := range later {
		var was contract.QueueReport
		if i := slices.IndexFunc(earlier, func(q contract.QueueReport) bool { return sameQueue(q, is) }); i >= 0 {
			was = earlier[i]
		}
		queue := subtractQueue(was, is)
		delta.queues = append(delta.queues, queue)
		delta.ended.Add(queue.Ended)
		if is.Polls > was.Polls {
			delta.polled = append(delta.polled, is.Name)
		}
		delta.delivered = delta.delivered || is.Delivered > was.Delivered
		delta.ackTimedOut = delta.ackTimedOut || is.AckTimeouts > was.AckTimeouts
	}
	return delta
}

func subtractQueue(was, is contract.QueueReport) QueueDelta {
	delta := QueueDelta{
		Name:      is.Name,
		Pattern:   is.Pattern,
		Delivered: growth(was.Delivered, is.Delivered) - growth(was.Returned, is.Returned),
		Ended:     Jobs{Done: growth(was.Acked, is.Acked), Failed: growth(was.Rejected, is.Rejected)},
	}
	delta.Ended.Requeued = min(growth(was.Requeued, is.Requeued), delta.Ended.Failed)
	// The difference is right even if JobTime has overflowed between the two reports.
	elapsed := is.JobTime - was.JobTime
	timed := growth(was.Timed, is.Timed)
	if timed > 0 && elapsed >= 0 && elapsed <= maxTimeGrowth {
		delta.Ended.Timed = timed
		delta.Ended.Time = elapsed
	}
	return delta
}

// wereRegrouped tells whether counts may have moved between entries, so that only the totals can be compared.
// A sidecar adds up the queues that its settings no longer list in an entry without a name.
func wereRegrouped(earlier, later []contract.QueueReport) bool {
	if len(earlier) == 0 || slices.EqualFunc(earlier, later, sameQueue) {
		return false
	}
	nameless := func(q contract.QueueReport) bool { return q.Name == "" && q.Pattern == "" }
	return slices.ContainsFunc(earlier, nameless) || slices.ContainsFunc(later, nameless)
}

func sameQueue(a, b contract.QueueReport) bool { return a.Name == b.Name && a.Pattern == b.Pattern }

func growth(from, to int64) int64 { return min(max(to-from, 0), maxCountGrowth) }

// changes adds up the deltas of all pods in one observation.
type changes struct {
	queues []QueueDelta
	// latest is the jobs that are known to have ended just now.
	latest Jobs
}

func (c *changes) addLatest(ended Jobs) {
	// However many crashes one pod claims, they can at most replace the outcomes that are remembered.
	ended.Crashed = min(ended.Crashed, weighedOutcomes)
	c.latest.Add(ended)
}

func (c *changes) add(delta reportDelta) {
	for _, queue := range delta.queues {
		c.addQueue(queue)
	}
}

// addJobTimes takes only how long the jobs took.
func (c *changes) addJobTimes(delta reportDelta) {
	for _, queue := range delta.queues {
		times := Jobs{Timed: queue.Ended.Timed, Time: queue.Ended.Time}
		c.addQueue(QueueDelta{Name: queue.Name, Pattern: queue.Pattern, Ended: times})
	}
}

func (c *changes) addQueue(more QueueDelta) {
	if more.Delivered == 0 && more.Ended == (Jobs{}) {
		return
	}
	i := slices.IndexFunc(c.queues, func(q QueueDelta) bool { return q.Name == more.Name && q.Pattern == more.Pattern })
	if i < 0 {
		c.queues = append(c.queues, more)
		return
	}
	c.queues[i].Delivered += more.Delivered
	c.queues[i].Ended.Add(more.Ended)
}
