package flowcontrol

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

const (
	// maxWithheld is how many messages a pod saves from being dropped before it takes no more. Some hosted
	// brokers close a connection that has over 1,000 unacknowledged messages.
	maxWithheld = 500
	// A quorum queue drops a message after 20 returns, by default. From riskyDeliveryCount on, the message is
	// withheld. Even then it is returned each time that the worker loses its channel, as when another message
	// crashes it. So from criticalDeliveryCount on, the pod takes no more work at all.
	riskyDeliveryCount    = 10
	criticalDeliveryCount = 14
)

// withheldMessages are those of a channel that stay unacknowledged at the broker, but take none of the
// worker's places. They go back to their queue if the channel ends, or if the ack timeout comes near, over
// which the broker would close the channel under the running jobs.
type withheldMessages struct {
	channel  *channel
	messages []withheldMessage
}

type withheldMessage struct {
	tag         uint64
	queue       *workQueue
	fingerprint uint64
	why         withholdReason
	withheldAt  time.Duration
	// requeueAt is shortly before its ack timeout.
	requeueAt time.Duration
	// dueAt is when it was decided that a suspect gets its trial, or 0.
	dueAt time.Duration
}

type withholdReason int

const (
	// While a queue's dead-lettering is not in force, the broker drops a message that is rejected, and a
	// quorum queue also drops one that reaches its delivery limit. Once the settings say that failures are
	// kept, the first is rejected and the second requeued. A message that is blamed on its arrival has
	// failed too, and is rejected at once if failures are kept.
	hasFailed withholdReason = iota
	nearsDeliveryLimit
	// isSuspect is explained in trials.go.
	isSuspect
)

func failuresAreDropped(d *delivery) bool { return d.isWork() && d.work.dropsFailures() }

// wouldDrop reports whether a settlement asks for dead-lettering that is not in force.
func wouldDrop(s codec.Settlement, d *delivery) bool {
	return s.Method != codec.BasicAck && !s.Requeue && failuresAreDropped(d)
}

func (w *withheldMessages) isEmpty() bool { return len(w.messages) == 0 }

func (w *withheldMessages) contains(tag uint64) bool {
	return slices.ContainsFunc(w.messages, func(m withheldMessage) bool { return m.tag == tag })
}

// intercept withholds a message that has just arrived if the worker is not to get it, and reports whether it has.
func (w *withheldMessages) intercept(d *delivery, headers messageHeaders) bool {
	p := w.channel.pod
	if !d.isWork() || !d.comesBack() || w.channel.closed {
		return false
	}
	standing := d.work.suspects.Arrived(d.message, p.now)
	switch {
	case d.work.dropsFailures() && d.message.Redelivered && headers.deliveryCount >= riskyDeliveryCount:
		if headers.deliveryCount >= criticalDeliveryCount {
			d.work.nearsDeliveryLimit = true
		}
		w.add(d, nearsDeliveryLimit)
	case standing.Blamed != "":
		d.failure = standing.Blamed
		d.explanation.Text = d.work.lastCloseReason
		if d.failure == contract.ReasonTimeout {
			d.timeoutText = "the job took longer than the broker's ack timeout"
		}
		p.jobs.rejectedForWorker(d)
		w.add(d, hasFailed)
	case !p.trials.admit(d, standing):
		w.add(d, isSuspect)
	default:
		return false
	}
	return true
}

func (w *withheldMessages) add(d *delivery, why withholdReason) {
	p := w.channel.pod
	timeout := cmp.Or(d.work.settings.AckTimeout, d.work.observed.confirmed, defaultAckTimeout)
	m := withheldMessage{
		tag:         d.tag,
		queue:       d.work,
		fingerprint: d.message.Fingerprint,
		why:         why,
		withheldAt:  p.now,
		requeueAt:   justBefore(d.deliveredAt, timeout),
	}
	w.messages = append(w.messages, m)
	w.count(m, +1)
	p.scheduleSweep(p.now)
	stopRenewingCreditOf(d)
}

// release settles the messages that need not, or cannot, be withheld any longer. It reports whether there were any.
func (w *withheldMessages) release() (released bool) {
	if !w.channel.canSettle() {
		return false
	}
	p := w.channel.pod
	var remaining []withheldMessage
	for _, m := range w.messages {
		mustStay := m.queue.dropsFailures()
		if m.why == isSuspect {
			mustStay = !p.trials.review(&m)
		}
		if mustStay && p.now < m.requeueAt {
			remaining = append(remaining, m)
			p.scheduleSweep(m.requeueAt)
			continue
		}
		deadLetter := m.why == hasFailed && !m.queue.dropsFailures() && !m.queue.removed
		if deadLetter {
			m.queue.suspects.Rejected(m.fingerprint)
		}
		w.channel.settlements.add(codec.Settlement{Method: codec.BasicNack, Tag: m.tag, Requeue: !deadLetter})
		w.count(m, -1)
		released = true
	}
	w.messages = remaining
	return released
}

// forget is for when the broker has requeued all of the channel's messages.
func (w *withheldMessages) forget() {
	for _, m := range w.messages {
		w.count(m, -1)
		w.channel.pod.trials.interrupted(m)
	}
	w.messages = nil
	w.channel.pod.scheduleSweep(w.channel.pod.now) // the pod need not become empty for them any more
}

func (w *withheldMessages) count(m withheldMessage, change int64) {
	if m.why == isSuspect {
		m.queue.report.Suspects += change
	} else {
		m.queue.report.HeldRejects += change
	}
	w.channel.pod.checkWithheld()
}
