package flowcontrol

import (
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
)

// A closeCause is how the worker's side of a channel came to be closed.
type closeCause int

const (
	closedBySidecar closeCause = iota
	closedCleanly
	workerDied
)

// A worker may close a channel cleanly while it holds work, with none settled. Once is its right. Several
// times in a row is a worker that closes its connection as it dies, as with a defer or a finally.
const (
	cleanClosesForCrash = 2
	cleanClosesForBlame = 3
)

// A crashDetector finds the poison message that kills a worker.
//
// After a crash the gate lets the pod take one message at a time. If the worker then dies while it holds
// only a message that has been delivered before, the sidecar rejects that message, so that it goes through
// the retry delays to the dead-letter queue. While a reject would drop it, it is withheld when it next comes.
type crashDetector struct {
	// lastCrash is when the worker last died. Its connections end one by one, but that is one crash.
	lastCrash time.Duration
	// cleanCloses counts the channels in a row that were closed cleanly on work, with none settled.
	cleanCloses int
}

func (cd *crashDetector) workerSettled() { cd.cleanCloses = 0 }

// channelClosing decides whether the worker has crashed, and rejects the message that did it.
func (cd *crashDetector) channelClosing(c *channel, how closeCause) {
	p := c.pod
	oldest := c.ledger.oldest(func(d *delivery) bool { return d.isWork() && !d.deferred })
	if oldest == nil || how == closedBySidecar {
		return
	}
	alreadyCounted := p.report.Crashes > 0 && oldest.deliveredAt <= cd.lastCrash
	if alreadyCounted {
		return
	}

	// A program that exits after exactly one job has often been sent the next message, and never began it.
	messageIsSuspect := c.settledByWorker != 1
	if how == closedCleanly {
		if c.settledByWorker > 0 {
			return
		}
		cd.cleanCloses++
		if cd.cleanCloses < cleanClosesForCrash {
			return
		}
		messageIsSuspect = cd.cleanCloses >= cleanClosesForBlame
	}
	cd.lastCrash = p.now
	p.report.Crashes++
	p.gate.Crashed(p.now - oldest.deliveredAt)

	failedAgainAlone := oldest.redelivered && p.jobs.active == 1
	switch {
	case !messageIsSuspect || !failedAgainAlone:
	case failuresAreDropped(oldest):
		oldest.work.poison = append(oldest.work.poison, oldest.fingerprint)
	case canRejectAfterCrash(c, oldest):
		p.report.DeadLettered++
		c.settlements.add(codec.Settlement{Method: codec.BasicReject, Tag: oldest.tag})
	}
}

func canRejectAfterCrash(c *channel, d *delivery) bool {
	switch {
	case !d.work.settings.RejectPoison:
		return false
	case d.autoAck || d.settledAtBroker:
		return false
	case c.pod.gate.Draining():
		return false // the kubelet may have killed the worker
	case c.toBroker.publishing || c.ledger.transactional:
		return false // the reject would never take effect
	}
	return c.canSettle()
}
