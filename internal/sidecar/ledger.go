package sidecar

import (
	"cmp"
	"slices"
	"time"
)

// A delivery is a message that the worker has yet to settle.
type delivery struct {
	tag uint64
	source
	// lease is nil for a basic.get.
	lease *lease
	// came is when it passed the sidecar, and began when its job is taken to have started.
	came, began time.Duration
	// waited is how long it was in the worker's buffer before a slot was free for it.
	waited time.Duration
	// ackTimeout is the one in the queue's settings when it came.
	ackTimeout          time.Duration
	redelivered, parked bool
	// settledAtBroker is whether the sidecar has acked or rejected it without waiting for the worker.
	settledAtBroker bool
	// timedOut is whether that was because of the ack timeout.
	timedOut bool
	// rejectWithheld is whether the worker has rejected it, and the broker is not to hear so yet.
	rejectWithheld bool
	// With a verdict, it stays only until the transaction commits.
	verdict verdict
}

// A verdict is what the worker made of a message.
type verdict uint8

const (
	unsettled verdict = iota
	acked
	rejected
	// returned is a job that a handler did not start.
	returned
)

// A ledger holds a channel's deliveries, in the order of their tags.
type ledger struct {
	deliveries []*delivery
	// gone is told of each that leaves.
	gone func(*delivery)
	// work counts those from work queues.
	work          int
	transactional bool
	// partial is set once a delivery has come for no known consumer, and so is missing here.
	partial bool
}

func (l *ledger) add(d *delivery) {
	l.deliveries = append(l.deliveries, d)
	if d.work() {
		l.work++
	}
}

// find gives the range of deliveries that a settlement covers, which is empty for an unknown tag.
func (l *ledger) find(tag uint64, multiple bool) (from, to int) {
	if multiple && tag == 0 {
		to = len(l.deliveries)
		for to > 0 && l.deliveries[to-1].verdict != unsettled {
			to--
		}
		return 0, to
	}
	i, found := slices.BinarySearchFunc(l.deliveries, tag, func(d *delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	switch {
	case !found && multiple && l.partial:
		return 0, i
	case !found:
		return 0, 0
	case multiple:
		return 0, i + 1
	}
	return i, i + 1
}

func (l *ledger) settle(from, to int, v verdict) {
	for _, d := range l.deliveries[from:to] {
		if d.verdict = cmp.Or(d.verdict, v); !l.transactional {
			l.leave(d)
		}
	}
	if !l.transactional {
		cut(&l.deliveries, from, to)
	}
}

func (l *ledger) commit()     { l.remove(func(d *delivery) bool { return d.verdict != unsettled }) }
func (l *ledger) requeueAll() { l.remove(func(d *delivery) bool { return d.verdict == unsettled }) }

func (l *ledger) rollback() {
	for _, d := range l.deliveries {
		d.verdict = unsettled
		d.rejectWithheld = false
	}
}

func (l *ledger) remove(which func(*delivery) bool) {
	l.deliveries = slices.DeleteFunc(l.deliveries, func(d *delivery) bool {
		if which(d) {
			l.leave(d)
		}
		return which(d)
	})
}

func (l *ledger) leave(d *delivery) {
	if d.work() {
		l.work--
	}
	l.gone(d)
}
