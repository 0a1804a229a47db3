package flowcontrol

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/suspect"
)

// A delivery is a message that the worker has yet to settle.
type delivery struct {
	source
	channel *channel
	// upstream is nil for the message of a basic.get.
	upstream *upstream
	tag      uint64

	// These say which message it is, and are set only for work.
	message               suspect.Message
	messageID, routingKey string
	attempt               int

	// deliveredAt is when it passed the sidecar, and startedAt when its job is taken to have started.
	deliveredAt, startedAt time.Duration
	// waited is how long it was in the worker's buffer before a slot was free for it.
	waited time.Duration
	// statedAckTimeout is the one that its queue's settings had when it came, or 0.
	statedAckTimeout time.Duration

	// deferred is whether the worker has put it off until later, as Celery does a task with an ETA.
	deferred bool
	// eta is that time as the message gives it, or "".
	eta string
	// settledAtBroker is whether the sidecar has acked or rejected it without waiting for the worker.
	settledAtBroker bool
	// requeuedFromBuffer is whether it did so because the message had spent too much of the ack timeout waiting for a slot.
	requeuedFromBuffer bool
	// takenBackByBroker is whether the broker has requeued it at the ack timeout, while the worker still holds it.
	takenBackByBroker bool
	// rejectWithheld is whether the worker has rejected it, and the broker is not to hear so yet.
	rejectWithheld bool

	// mishap is how its job went wrong, if it did.
	mishap contract.Mishap
	// failure is set once the sidecar has decided that it has failed, whatever the worker says.
	// rejectedForWorker is whether the sidecar has acted on that.
	failure           contract.FailureReason
	rejectedForWorker bool
	// overdue is whether it is past the job timeout. timeoutText names the timeout that has failed it, if one has.
	overdue     bool
	timeoutText string
	// recorded is whether its end has been passed to Pod.OnJobEnd.
	recorded bool
	// finished is whether a handler has said that the job has ended. It may keep the message for a while longer.
	finished bool
	// explanation is zero unless a handler has given one.
	explanation Explanation
	// A delivery that has a verdict stays in the ledger only until its transaction commits.
	verdict verdict
}

// comesBack reports whether the broker delivers it again unless it is acked or rejected. Even under the
// ack mode Auto that can happen, as when the broker closes the channel.
func (d *delivery) comesBack() bool { return !d.noAck && !d.settledAtBroker }

// hasFailed reports whether the sidecar has decided so. A worker's own reject is a verdict, and does not count.
func (d *delivery) hasFailed() bool { return d.failure != "" }

// isJob reports whether it is work that the worker has neither settled nor put off.
func (d *delivery) isJob() bool { return d.isWork() && d.verdict == unsettled && !d.deferred }

// A verdict is what the worker made of a message.
type verdict uint8

const (
	unsettled verdict = iota
	acked
	rejected
	requeued
)

// A ledger holds a channel's deliveries, in the order of their tags.
type ledger struct {
	deliveries []*delivery
	// onRemove is told of each delivery that leaves.
	onRemove func(*delivery)
	// workCount counts the deliveries from work queues.
	workCount     int
	transactional bool
	// uncommitted is whether the worker has published or settled in its present transaction.
	uncommitted bool
	// incomplete is set once a delivery has come for no known consumer, and so is missing here.
	incomplete bool
}

func (l *ledger) add(d *delivery) {
	l.deliveries = append(l.deliveries, d)
	if d.isWork() {
		l.workCount++
	}
}

// find gives the range of deliveries that a settlement covers, which is empty for an unknown tag.
func (l *ledger) find(s codec.Settlement) (from, to int) {
	if s.Multiple && s.Tag == 0 {
		to = len(l.deliveries)
		for to > 0 && l.deliveries[to-1].verdict != unsettled {
			to--
		}
		return 0, to
	}
	i, found := slices.BinarySearchFunc(l.deliveries, s.Tag, func(d *delivery, tag uint64) int {
		return cmp.Compare(d.tag, tag)
	})
	switch {
	case found && s.Multiple:
		return 0, i + 1
	case found:
		return i, i + 1
	case s.Multiple && l.incomplete:
		return 0, i
	}
	return 0, 0
}

// settle gives a range of deliveries their verdict, and removes them unless that waits for a commit.
func (l *ledger) settle(from, to int, outcome verdict) {
	for _, d := range l.deliveries[from:to] {
		if d.verdict == unsettled {
			d.verdict = outcome
		}
		if !l.transactional {
			l.removed(d)
		}
	}
	l.uncommitted = true
	if !l.transactional {
		removeRange(&l.deliveries, from, to)
	}
}

func (l *ledger) commit() {
	l.uncommitted = false
	l.removeWhere(func(d *delivery) bool { return d.verdict != unsettled })
}

func (l *ledger) rollback() {
	l.uncommitted = false
	for _, d := range l.deliveries {
		d.verdict = unsettled
		d.rejectWithheld = false
	}
}

// removeUnsettled is for when the broker has requeued them.
func (l *ledger) removeUnsettled() {
	l.removeWhere(func(d *delivery) bool { return d.verdict == unsettled })
}

func (l *ledger) removeWhere(matches func(*delivery) bool) {
	l.deliveries = slices.DeleteFunc(l.deliveries, func(d *delivery) bool {
		if !matches(d) {
			return false
		}
		l.removed(d)
		return true
	})
}

func (l *ledger) removed(d *delivery) {
	if d.isWork() {
		l.workCount--
	}
	l.onRemove(d)
}

// oldest gives the first delivery that matches, or nil.
func (l *ledger) oldest(matches func(*delivery) bool) *delivery {
	if i := slices.IndexFunc(l.deliveries, matches); i >= 0 {
		return l.deliveries[i]
	}
	return nil
}
