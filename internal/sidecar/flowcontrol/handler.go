package flowcontrol

import "workqueue.dev/operator/internal/amqp/codec"

// An AMQP worker leaves the sidecar to guess when its jobs start, why they go wrong, and whether they still run
// after their channel has closed. The sidecar's own consumer, which runs a handler's jobs, says all three.

// StartJob says that the handler is about to run a delivery's job. finish must be called when the job has
// ended, and before the delivery is settled. A delivery that is not settled then may be started again.
//
// If the channel has closed, ok is false and the job must not run, since the broker has requeued its message.
func (conn *Connection) StartJob(channel uint16, tag uint64) (finish func(), ok bool) {
	d := conn.findDelivery(channel, tag)
	if d == nil {
		return nil, false
	}
	p := conn.pod
	d.explanation = Explanation{}
	d.finished = false
	if d.isWork() {
		p.jobs.slots.leave(d, p.now) // in case it has run before
		p.jobs.slots.start(d, p.now)
		p.jobs.watchTimeout()
	}
	return func() {
		d.finished = true
		p.lost.remove(d)
	}, true
}

// Explain is for a delivery that is about to be settled. It does nothing if the channel has closed.
func (conn *Connection) Explain(channel uint16, tag uint64, explanation Explanation) {
	if d := conn.findDelivery(channel, tag); d != nil {
		d.explanation = explanation
	}
}

// findDelivery is nil for one that has been settled, or whose channel has closed.
func (conn *Connection) findDelivery(channel uint16, tag uint64) *delivery {
	c := conn.channels[channel]
	if c == nil {
		return nil
	}
	from, to := c.ledger.find(codec.Settlement{Tag: tag})
	if from == to {
		return nil
	}
	return c.ledger.deliveries[from]
}

// isHandlers reports whether it went to the sidecar's own consumer.
func (d *delivery) isHandlers() bool { return d.channel.conn.options.IsHandler }

// An Explanation is what the sidecar's own consumer knows of a handler's job, and AMQP cannot say.
// It comes before the settlement that it is about.
type Explanation struct {
	Kind ExplanationKind
	// Text is the cause in words, such as a status and the start of the reply.
	Text string
	// Copied is true if the message has been published again, so that the broker is to get an ack in
	// the place of a requeue.
	Copied bool
}

// An ExplanationKind says what a settlement means.
type ExplanationKind uint8

// The first two go with a reject, and the others with a requeue.
const (
	// Failed is the handler's verdict.
	Failed ExplanationKind = iota + 1
	// FailedForGood is a verdict that also skips the retries.
	FailedForGood
	// Refused is a handler that answered "not now", which it may do for every message or only for this one.
	Refused
	// BrokeOff is a job that got no answer. Any of the jobs that were running may have caused that.
	BrokeOff
	// NotOffered is a message that the handler has not seen, so nothing has gone wrong with it.
	NotOffered
)
