package flowcontrol

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
)

const (
	// maxWithheld is how many messages a pod withholds before it takes no more. Some hosted brokers
	// close a connection that has over 1,000 unacknowledged messages.
	maxWithheld = 500
	// A quorum queue drops a message after 20 returns, by default. From riskyDeliveryCount on, the message is
	// withheld. Even then it is returned each time that the worker loses its channel, as when another message
	// crashes it. So from criticalDeliveryCount on, the pod takes no more work at all.
	riskyDeliveryCount    = 10
	criticalDeliveryCount = 14
)

// withheldMessages are those of a channel that the sidecar keeps the broker from dropping.
//
// While a queue's dead-lettering is not in force, the broker drops a message that is rejected, and a
// quorum queue also drops one that reaches its delivery limit. The sidecar withholds such a message:
// it stays unacknowledged at the broker, but no longer takes one of the worker's places. Once the
// settings say that failures are kept, the sidecar settles it. The message goes back to its queue if
// the channel ends before that, or if the ack timeout comes near, over which the broker would close
// the channel under the running jobs.
type withheldMessages struct {
	channel  *channel
	messages []withheldMessage
}

type withheldMessage struct {
	tag       uint64
	queue     *workQueue
	onRelease releaseAction
	// requeueAt is shortly before its ack timeout.
	requeueAt time.Duration
}

type releaseAction int

const (
	deadLetterOnRelease releaseAction = iota
	requeueOnRelease
)

func failuresAreDropped(d *delivery) bool { return d.isWork() && d.work.dropsFailures() }

// wouldDrop reports whether a settlement asks for dead-lettering that is not in force.
func wouldDrop(s codec.Settlement, d *delivery) bool {
	return s.Method != codec.BasicAck && !s.Requeue && failuresAreDropped(d)
}

// mustWithholdOnArrival reports whether a message keeps coming back, because the worker requeues it or
// crashes on it. It would block its queue, or soon be dropped, so the worker is not given it.
func mustWithholdOnArrival(d *delivery, headers messageHeaders) bool {
	canComeBackAgain := !d.noAck && !d.autoAck
	if !d.redelivered || !canComeBackAgain || !failuresAreDropped(d) {
		return false
	}
	return headers.deliveryCount >= riskyDeliveryCount || slices.Contains(d.work.poison, fingerprintOf(headers.content))
}

// A fingerprint recognises a message that is delivered again, before its body has come. Messages with the
// same size and properties share one. That can only delay a good message which has been redelivered too.
type fingerprint struct {
	bodySize   uint64
	properties uint32
}

func fingerprintOf(content codec.ContentHeader) fingerprint {
	headers, laterProperties := content.SplitAtHeaders()
	sum := crc32.ChecksumIEEE(laterProperties)
	for name, value := range headers.All() {
		if string(name) != deliveryCountHeader && string(name) != acquiredCountHeader {
			sum = crc32.Update(sum, crc32.IEEETable, value)
		}
	}
	return fingerprint{bodySize: content.BodySize, properties: sum}
}

func (w *withheldMessages) isEmpty() bool { return len(w.messages) == 0 }

func (w *withheldMessages) contains(tag uint64) bool {
	return slices.ContainsFunc(w.messages, func(m withheldMessage) bool { return m.tag == tag })
}

// addOnArrival withholds a message that the worker has not been given.
func (w *withheldMessages) addOnArrival(d *delivery, headers messageHeaders) {
	if headers.deliveryCount >= criticalDeliveryCount {
		d.work.nearsDeliveryLimit = true
	}
	w.add(d, requeueOnRelease)
}

func (w *withheldMessages) add(d *delivery, onRelease releaseAction) {
	timeout := cmp.Or(d.work.settings.AckTimeout, d.work.observed.confirmed, defaultAckTimeout)
	requeueAt := justBefore(d.deliveredAt, timeout)
	w.messages = append(w.messages, withheldMessage{tag: d.tag, queue: d.work, onRelease: onRelease, requeueAt: requeueAt})
	w.count(d.work, +1)
	w.channel.pod.scheduleOwnSettlement(requeueAt)
	stopRenewingCreditOf(d)
}

// release settles the messages that need not, or cannot, be withheld any longer.
func (w *withheldMessages) release() {
	if !w.channel.canSettle() {
		return
	}
	p := w.channel.pod
	var remaining []withheldMessage
	for _, m := range w.messages {
		if m.queue.dropsFailures() && p.now < m.requeueAt {
			remaining = append(remaining, m)
			p.scheduleOwnSettlement(m.requeueAt)
			continue
		}
		failuresAreKept := !m.queue.dropsFailures() && !m.queue.removed
		deadLetter := failuresAreKept && m.onRelease == deadLetterOnRelease
		w.channel.settlements.add(codec.Settlement{Method: codec.BasicNack, Tag: m.tag, Requeue: !deadLetter})
		w.count(m.queue, -1)
	}
	w.messages = remaining
}

// forget is for when the broker has requeued all of the channel's messages.
func (w *withheldMessages) forget() {
	for _, m := range w.messages {
		w.count(m.queue, -1)
	}
	w.messages = nil
}

func (w *withheldMessages) count(queue *workQueue, change int) {
	queue.report.HeldRejects += int64(change)
	w.channel.pod.checkWithheld()
}
