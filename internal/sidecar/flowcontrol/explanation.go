package flowcontrol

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

// Explain is for a delivery that is about to be settled. It does nothing if the channel has closed.
// A handler may also keep a message that it has explained as NotOffered. That is not timed, and its job
// starts when the zero Explanation takes that back.
func (conn *Connection) Explain(channel uint16, tag uint64, explanation Explanation) {
	c := conn.channels[channel]
	if c == nil {
		return
	}
	d := c.ledger.oldest(func(d *delivery) bool { return d.tag == tag })
	if d == nil {
		return
	}
	if d.explanation.Kind == NotOffered && explanation == (Explanation{}) {
		d.startedAt = c.pod.now
		c.pod.scheduleOwnSettlement(c.pod.now)
	}
	d.explanation = explanation
}
