package flowcontrol

import (
	"slices"
	"strings"
)

// A worker that puts a message off until later, as Celery does a task with an ETA, makes room for another by
// raising its channel-wide prefetch. Such a deferred message is no running job, and must not take the place of one.

// raisedBy is how many messages the worker has made room for.
func (q *qos) raisedBy() int { return max(int(q.asked.channelWide)-int(q.base), 0) }

// markDeferred marks as many deliveries as the worker has made room for. The worker does not say which
// they are. Those with the latest ETA are taken, and else the newest. A wrong mark passes to another when
// its message is settled.
func (q *qos) markDeferred() {
	ledger, jobs := &q.channel.ledger, &q.channel.pod.jobs
	wanted := min(q.raisedBy(), ledger.workCount)
	if q.deferred == wanted {
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(ledger.deliveries), func(d *delivery) bool {
		return !d.isWork() || d.deferred == (q.deferred < wanted)
	})
	// Celery writes all of them in one format and time zone, so their texts are in the order of their times.
	slices.SortStableFunc(candidates, func(a, b *delivery) int { return strings.Compare(a.eta, b.eta) })
	for q.deferred < wanted {
		q.deferred++
		jobs.setDeferred(candidates[len(candidates)-1], true)
		candidates = candidates[:len(candidates)-1]
	}
	for q.deferred > wanted {
		q.deferred--
		jobs.setDeferred(shift(&candidates), false)
	}
}

// marksAreGuessed reports whether a delivery is marked that has no ETA, so that any other may be the deferred one.
func (q *qos) marksAreGuessed() bool {
	return q.deferred > 0 && q.channel.ledger.oldest(func(d *delivery) bool { return d.deferred && d.eta == "" }) != nil
}

// setDeferred notes that the worker has put a message off until later, or has taken it up again.
// Its job is timed from then.
func (j *jobs) setDeferred(d *delivery, deferred bool) {
	j.countDeferred(d, deferred)
	if deferred {
		j.slots.leave(d, j.pod.now)
	} else {
		j.awaitSlot(d)
	}
	// Which jobs are sure to be running may have changed.
	j.pod.scheduleSweep(j.pod.now)
}

func (j *jobs) countDeferred(d *delivery, deferred bool) {
	if d.deferred == deferred {
		return
	}
	d.deferred = deferred
	change := 1
	if !deferred {
		change = -1
	}
	d.work.report.Deferred += int64(change)
	j.active -= change
	if d.upstream != nil {
		d.upstream.consumer.deferred += change
	}
	j.pod.allocator.invalidate()
}
