package simulation

import (
	"slices"
	"time"
)

// timeToNoticeCapacity is how long the operator may take to add pods once a saturated dependency has room again.
const timeToNoticeCapacity = 2 * time.Minute

// A database serves only so many jobs at once, and the others wait inside their pods. Its zero value has no limit.
type database struct {
	// freeAt has, for each of its connections, the end of the last job that uses it or waits for it.
	freeAt       []time.Duration
	limitedUntil time.Duration
}

// serve gives the time at which a job that starts now will end.
func (d *database) serve(now, jobTime time.Duration) time.Duration {
	if now >= d.limitedUntil {
		return now + jobTime
	}
	first := slices.Index(d.freeAt, slices.Min(d.freeAt))
	d.freeAt[first] = max(d.freeAt[first], now) + jobTime
	return d.freeAt[first]
}

// excusesFewPods reports whether more pods would get no more done, or the operator cannot know yet that they would.
func (d *database) excusesFewPods(now time.Duration) bool {
	return d.limitedUntil > 0 && now < d.limitedUntil+timeToNoticeCapacity
}
