package gate

import (
	"cmp"
	"slices"
	"time"
)

// spreadSlow sets the shares of the slow queues' claims, and returns how many slots those take, and
// whether that is all that they may.
//
// A slow job keeps its slot for long, and one that waits in the worker's buffer takes the next slot whoever
// needs it. So these claims have no share to go on with. Each slot is given out anew when it comes free.
func (p *Priorities) spreadSlow(total int, slow, others []*Claim, now time.Duration) (taken int, isFull bool) {
	// A queue's jobs are counted, not its claims', since a job outlasts a consumer that is cancelled.
	takenBy := map[*Queue]int{}
	for _, q := range p.queues {
		if q.isSlow {
			takenBy[q] = q.running
			taken += q.running
		}
	}
	give := func(c *Claim, slots int) {
		c.Share += slots
		takenBy[c.Queue] += slots
		taken += slots
	}

	var waiting, empty []*Claim
	for _, c := range slow {
		c.Share = c.Held
		if c.mayHaveBacklog(now) {
			give(c, c.Credit) // those messages may be on their way
			waiting = append(waiting, c)
		} else {
			empty = append(empty, c)
		}
	}

	room := p.roomForSlowJobs(total, others)
	for taken < room && len(waiting) > 0 {
		give(slices.MinFunc(waiting, moreAtRisk), 1)
	}
	// Nothing starves: a queue that has gone without a slot for its whole target gets one of those that are kept.
	slices.SortStableFunc(waiting, moreAtRisk)
	for _, c := range waiting {
		waitingSince := max(c.attendedAt, c.Queue.ranAt)
		if takenBy[c.Queue] == 0 && now >= waitingSince+c.Queue.target {
			give(c, 1)
		}
	}

	// Only credit shows when an empty queue has work again. Until then it uses no slot.
	if taken < max(room, 1) {
		for _, c := range empty {
			c.Share++
		}
	}
	return taken, taken >= room
}

// roomForSlowJobs is how many of them may run at once.
func (p *Priorities) roomForSlowJobs(total int, others []*Claim) int {
	if room := total - p.slotsToKeep(); room > 0 {
		return room
	}
	// The urgent queues need the whole pod, as they always do at concurrency 1. They give up a slot once they are empty.
	hasUrgentBacklog := slices.ContainsFunc(others, func(c *Claim) bool { return !c.isEmpty && p.isUrgent(c.Queue) })
	if hasUrgentBacklog {
		return 0
	}
	return 1
}

// moreAtRisk puts first the claims that have no slot, by when they are due. The others get slots in
// inverse proportion to their targets.
func moreAtRisk(a, b *Claim) int {
	return cmp.Or(
		cmp.Compare(float64(a.Share)/a.weight(), float64(b.Share)/b.weight()),
		cmp.Compare(a.dueAt(), b.dueAt()),
	)
}

// dueAt leaves half of the target for a slot to come free.
func (c *Claim) dueAt() time.Duration { return c.attendedAt + c.Queue.target/2 }

// mayHaveBacklog is also true once it is too long ago that the queue was seen to be empty.
func (c *Claim) mayHaveBacklog(now time.Duration) bool { return !c.isEmpty || now >= c.dueAt() }
