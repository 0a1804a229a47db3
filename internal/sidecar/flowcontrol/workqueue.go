package flowcontrol

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/suspect"
)

// A workQueue is what a pod knows of one entry in the settings' Queues. It outlasts the entry,
// because the worker may still hold its messages and because the pod's counters never fall.
type workQueue struct {
	// settings are the entry's latest.
	settings contract.Queue
	// removed is whether the present settings no longer have the entry.
	removed bool
	report  contract.QueueReport
	// lastAskedWithoutAcks is whether the worker's last basic.consume or basic.get here had no-ack.
	lastAskedWithoutAcks bool
	// wasFoundEmpty is whether the broker had no message when it was last asked, by a basic.get or by credit
	// that has since passed to another consumer.
	wasFoundEmpty bool
	suspects      suspect.List
	// lastCloseReason is the cause for a message that is blamed for a channel that the broker has closed.
	lastCloseReason string
	// nearsDeliveryLimit is whether a message has come that the broker would soon drop.
	nearsDeliveryLimit bool
	observed           observedAckTimeout
}

func newWorkQueue(entry contract.Queue) *workQueue {
	return &workQueue{
		settings: entry,
		report:   contract.QueueReport{Name: entry.Name, Pattern: entry.Pattern},
	}
}

func (q *workQueue) isFor(entry contract.Queue) bool {
	return q.settings.Name == entry.Name && q.settings.Pattern == entry.Pattern
}

// follow takes the queue's entry from new settings, if they still have one.
func (q *workQueue) follow(settings *Settings) {
	i := slices.IndexFunc(settings.Queues, q.isFor)
	q.removed = i < 0
	if !q.removed {
		q.settings = settings.Queues[i]
	}
	if !q.dropsFailures() {
		q.nearsDeliveryLimit = false
	}
}

// key is how contract.Evidence names the queue.
func (q *workQueue) key() string { return cmp.Or(q.settings.Name, q.settings.Pattern) }

// inherit takes the evidence of other pods that is about this queue, and was not among the earlier.
func (q *workQueue) inherit(settings *Settings, earlier []contract.Evidence, now time.Duration) {
	for _, e := range settings.Evidence {
		if e.Queue == q.key() && !slices.Contains(earlier, e) {
			q.suspects.Inherit(e.ValidFor(settings.Template), now)
		}
	}
}

func (q *workQueue) blameRules() suspect.Rules {
	// While failures are dropped, a message that is blamed is withheld instead of being rejected.
	mayBlame := (q.settings.RejectPoison || q.settings.HoldRejects) && !q.removed
	return suspect.Rules{MayBlame: mayBlame, DeliveryLimit: q.settings.DeliveryLimit, Ordered: q.settings.Ordered}
}

// dropsFailures reports whether the queue should keep its failed messages, but the broker would drop them.
func (q *workQueue) dropsFailures() bool { return q.settings.HoldRejects && !q.removed }

// A source is where deliveries come from: a consumer, or one basic.get.
type source struct {
	queue string
	// work is nil for a queue that the settings do not name. Its messages are neither limited nor counted.
	work *workQueue
	// noAck is the worker's own choice, with which it never says that a job has ended.
	noAck bool
	// autoAck is the ack mode Auto: a delivery is acked whatever the worker does with it.
	autoAck bool
}

func (s source) isWork() bool { return s.work != nil }

// running counts the queue's messages that the worker holds and has not deferred.
func (q *workQueue) running() int { return int(q.report.Held - q.report.Deferred) }
