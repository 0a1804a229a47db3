package simulation

import (
	"container/heap"
	"math"
	"time"
)

// never is later than any time in a run.
const never = time.Duration(math.MaxInt64)

// epoch is the time of day at which every run begins.
var epoch = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)

// A clock jumps from one event to the next. Events of the same time happen in the order in which they were scheduled.
type clock struct {
	// now is the time since the run began.
	now       time.Duration
	events    eventHeap
	scheduled int
}

type event struct {
	at     time.Duration
	order  int
	happen func()
}

func (c *clock) timeOfDay() time.Time { return epoch.Add(c.now) }

func (c *clock) after(delay time.Duration, happen func()) { c.at(c.now+delay, happen) }

func (c *clock) at(t time.Duration, happen func()) {
	c.scheduled++
	heap.Push(&c.events, &event{at: max(t, c.now), order: c.scheduled, happen: happen})
}

// step lets the next event happen. There must be one.
func (c *clock) step() {
	next := heap.Pop(&c.events).(*event)
	c.now = next.at
	next.happen()
}

type eventHeap []*event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(*event)) }

func (h eventHeap) Less(i, j int) bool {
	if h[i].at != h[j].at {
		return h[i].at < h[j].at
	}
	return h[i].order < h[j].order
}

func (h *eventHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// An alarm rings once, at the earliest time that it has been set for.
type alarm struct {
	clock *clock
	ring  func()
	due   time.Duration
}

func newAlarm(c *clock, ring func()) *alarm { return &alarm{clock: c, ring: ring, due: never} }

func (a *alarm) setFor(t time.Duration) {
	if t >= a.due {
		return
	}
	a.due = t
	a.clock.at(t, func() {
		if a.due == t {
			a.due = never
			a.ring()
		}
	})
}

// setForNextTick stands in for a ticker. It is called when there is news, so a quiet hour costs nothing.
func (a *alarm) setForNextTick(period time.Duration) {
	a.setFor(a.clock.now.Truncate(period) + period)
}

// An interval is a part of a run.
type interval struct{ from, to time.Duration }
