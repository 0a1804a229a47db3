package scaling

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// unknownStart is what a start is allowed until one has been timed.
	unknownStart = time.Minute
	// startsKept is few enough to follow a new image, and enough to ignore a pod that waited for a node.
	startsKept = 16
	// stampError is how far a creation time, which is in whole seconds and by another clock, may be off.
	stampError = 2 * time.Second
)

// A podMemory follows one pod from its creation.
type podMemory struct {
	bornAt time.Time
	// workedAt is when it was last seen to take work, and zero while it has not been.
	workedAt time.Time
	report   *contract.Report
}

// A census is what the pods' pasts add to their present.
type census struct {
	// starting pods have yet to take work, and have spent headStart on that in all.
	starting  int32
	headStart time.Duration
	// idle pods are ready, and should be taking work, but are not.
	idle int32
	// news is by the queue's key.
	news    map[string]news
	crashes int64
}

// news is what the reports have counted since the last decision.
type news struct {
	delivered, acked, rejected, timed float64
	jobTime                           time.Duration
}

// follow times the pods' starts, and reads their counters.
func (m *Memory) follow(at moment, w work) (c census) {
	before, working := m.pods, workingPods(at, w)
	if m.pods = nil; len(at.Pods) > 0 {
		m.pods, c.news = make(map[string]podMemory, len(at.Pods)), map[string]news{}
	}
	for _, pod := range at.Pods {
		last, seen := before[pod.Name]
		next := podMemory{last.bornAt, last.workedAt, pod.Report}
		if !seen && (pod.CreatedAt.IsZero() || at.now.Sub(pod.CreatedAt) < stampError) {
			next.bornAt = at.now
		} else if !seen {
			next.bornAt = pod.CreatedAt
		}
		age, fresh := at.now.Sub(next.bornAt), seen && last.workedAt.IsZero()
		switch {
		case pod.Terminating:
		case working[pod.Name]:
			// One that was there before the operator may have worked and stopped.
			if next.workedAt = at.now; fresh && !pod.CreatedAt.IsZero() && !next.bornAt.Before(m.since.Add(-unknownStart)) {
				m.starts = m.starts.with(age)
			}
		case pod.Ready && pod.Known && pod.Unacked == 0 && pod.gate() != contract.GateSpent && m.overdue(next, at.now):
			c.idle++
		case next.workedAt.IsZero():
			c.starting, c.headStart = c.starting+1, c.headStart+min(age, m.starts.usual())
		}
		if m.pods[pod.Name] = next; pod.Report != nil && pod.Report != last.report {
			c.read(at, last.report, pod.Report, fresh)
		}
	}
	return c
}

func (m *Memory) overdue(pod podMemory, now time.Time) bool {
	if !pod.workedAt.IsZero() {
		return now.Sub(pod.workedAt) > podViewAge
	}
	return now.Sub(pod.bornAt) > 2*m.starts.lead()+podViewAge
}

// workingPods takes the consumers that the broker's view of the pods does not show yet to be on the
// oldest of the rest.
func workingPods(at moment, w work) map[string]bool {
	working := make(map[string]bool, len(at.Pods))
	var others []Pod
	for _, pod := range at.Pods {
		switch {
		case pod.Terminating:
		case pod.TakesWork:
			working[pod.Name] = true
		case pod.Ready && pod.Report == nil && at.Probe.Consumers > 0:
			others = append(others, pod)
		}
	}
	slices.SortStableFunc(others, func(a, b Pod) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, pod := range others[:min(max(int(w.taking)-len(working), 0), len(others))] {
		working[pod.Name] = true
	}
	return working
}

// read adds the difference between two reports. The first from a pod that was working already tells
// how long jobs take, but not when they ran.
func (c *census) read(at moment, last, next *contract.Report, fresh bool) {
	timely := last != nil || fresh
	if last == nil || last.Run != next.Run {
		last = &contract.Report{}
	}
	grown := func(from, to int64) float64 { return float64(max(to-from, 0)) }
	for _, q := range next.Queues {
		var was contract.QueueReport
		if i := slices.IndexFunc(last.Queues, func(was contract.QueueReport) bool { return was.Name == q.Name && was.Pattern == q.Pattern }); i >= 0 {
			was = last.Queues[i]
		}
		key := at.keyOf(q)
		n := c.news[key]
		// The difference is right even if JobTime has overflowed between the two reports.
		elapsed := q.JobTime - was.JobTime
		if timed := grown(was.Timed, q.Timed); timed > 0 && elapsed >= 0 {
			n.timed += timed
			n.jobTime = max(n.jobTime+elapsed, n.jobTime)
		}
		if timely {
			n.delivered += grown(was.Delivered, q.Delivered) - grown(was.Returned, q.Returned)
			n.acked, n.rejected = n.acked+grown(was.Acked, q.Acked), n.rejected+grown(was.Rejected, q.Rejected)
		}
		c.news[key] = n
	}
	if timely {
		c.crashes += int64(min(grown(last.Crashes, next.Crashes), failureMemory))
	}
}

// keyOf puts what matches no extra queue down to the main one.
func (at moment) keyOf(q contract.QueueReport) string {
	if i := slices.IndexFunc(at.Queues, func(c QueueCounts) bool { return c.Name == q.Name && c.Pattern == q.Pattern }); i > 0 {
		return key(q.Name, q.Pattern)
	}
	return ""
}
