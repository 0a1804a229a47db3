package flowcontrol

import (
	"cmp"
	"crypto/rand"
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

// maxAskedArguments is the most names of a declaration's arguments that are reported for a queue.
const maxAskedArguments = 16

// fromWorker handles a frame that the worker sent on an open channel.
func (c *channel) fromWorker(f codec.Frame) error {
	if f.Type() != codec.FrameMethod || c.toBroker.publishing {
		return c.toBroker.forwardContent(f)
	}
	method := f.Method()
	if method == codec.BasicAck || method == codec.BasicNack || method == codec.BasicReject {
		return c.workerSettles(f)
	}
	// Keep the worker's order where that is possible. Acks that wait for a closing upstream consumer are
	// overtaken, for at most maxDeliveryTime.
	if method != codec.ChannelClose && !c.settlements.isEmpty() {
		c.pod.Allocate()
		c.settlements.flushIfAllowed()
	}

	if err := c.conn.options.Vhost.check(method, c.pod.workVhosts); err != nil {
		c.pod.refuseVhost(c.conn, err)
		return err
	}
	switch method {
	case codec.BasicQos:
		return c.qos.fromWorker(f)
	case codec.BasicConsume:
		return c.workerConsumes(f)
	case codec.BasicCancel:
		return c.workerCancels(f)
	case codec.BasicGet:
		return c.workerGets(f)
	case codec.BasicRecover, codec.BasicRecoverAsync:
		return c.workerRecovers(f)
	case codec.QueueDeclare:
		return c.workerDeclares(f)
	case codec.BasicPublish:
		c.ledger.uncommitted = true
		c.toBroker.forwardPublish(f)
		return nil
	case codec.TxCommit:
		c.workerCommits(f)
		return nil
	case codec.TxSelect:
		c.settlements.cancelClosingAndFlush()
		c.ledger.transactional = true
	case codec.TxRollback:
		c.settlements.cancelClosingAndFlush()
		c.ledger.rollback()
		c.pod.scheduleSweep(c.pod.now)
	case codec.ChannelClose:
		c.closeFromWorkerSide(closedCleanly)
	}
	c.conn.forwardToBroker(f)
	fields := f.Fields()
	return codec.CheckFields(f, &fields)
}

// workerConsumes adds a consumer. The broker hears of it only if the allocator starts an upstream consumer.
func (c *channel) workerConsumes(f codec.Frame) error {
	request, err := codec.ReadConsume(f)
	if err != nil {
		return err
	}
	c.cancelConsumer(request.Tag)
	request.Queue = cmp.Or(request.Queue, c.lastQueue)
	request.Tag = cmp.Or(request.Tag, "amq.ctag-"+rand.Text())
	request.Arguments = slices.Clone(request.Arguments)

	consumer := newConsumer(c, request)
	if consumer.isWork() {
		c.qos.consuming = true
		c.conn.noteRequestForWork(consumer.source)
	}
	c.addConsumer(consumer)
	c.pod.Allocate()
	if consumer.owedConsumeOk {
		c.startRoundTrip(roundTrip{reply: codec.Reply{Method: codec.BasicConsumeOk, Tag: consumer.tag}})
	}
	consumer.owedConsumeOk = false
	consumer.isNew = false
	return nil
}

func (c *channel) workerCancels(f codec.Frame) error {
	request, err := codec.ReadCancel(f)
	if err != nil {
		return err
	}
	consumer := c.cancelConsumer(request.Tag)
	if !request.NoWait {
		reply := codec.Reply{Method: codec.BasicCancelOk, Tag: request.Tag}
		c.startRoundTrip(roundTrip{reply: reply, cancelled: consumer})
	}
	return nil
}

// workerGets finds the queue empty if the gate has no room. As at the broker, no prefetch limits it.
func (c *channel) workerGets(f codec.Frame) error {
	request, err := codec.ReadGet(f)
	if err != nil {
		return err
	}
	from := c.conn.source(cmp.Or(request.Queue, c.lastQueue), request.NoAck)
	if from.isWork() {
		from.work.report.Polls++
		c.conn.noteRequestForWork(from)
		if !c.pod.allocator.admitGet() {
			c.startRoundTrip(roundTrip{reply: codec.Reply{Method: codec.BasicGetEmpty}})
			return nil
		}
	}
	c.get(from)
	return nil
}

// get asks the broker for one message.
func (c *channel) get(from source) {
	if from.isWork() {
		c.pod.allocator.pendingGets++
	}
	c.gets = append(c.gets, from)
	c.toBroker.send(codec.Get{Queue: from.queue, NoAck: from.noAck})
}

// workerRecovers always asks the broker for an answer, which marks the last delivery that it has
// requeued. A recover would renew the credit of every upstream consumer, so they are cancelled first.
func (c *channel) workerRecovers(f codec.Frame) error {
	request, err := codec.ReadRecover(f)
	if err != nil {
		return err
	}
	c.cancelWorkUpstreams()
	c.pod.mishaps.wentWrong(c, c.ledger.deliveries, contract.MishapRequeued)
	c.rejectAllFailed()
	c.ackAutoDeliveries()
	c.settlements.cancelClosingAndFlush()
	c.recovers = append(c.recovers, f.Method())
	c.toBroker.send(request)
	return nil
}

// workerDeclares makes the declaration of a queue that the operator declares passive. The worker then
// gets no 406 for naming another type, and cannot create a missing queue with the wrong one.
func (c *channel) workerDeclares(f codec.Frame) error {
	request, err := codec.ReadDeclare(f)
	if err != nil {
		return err
	}
	if request.Queue != "" || !request.Passive {
		c.lastQueue = request.Queue
	}
	entry, _ := c.conn.findQueue(request.Queue)
	if request.Passive || !entry.Declared || !c.pod.settings.Enforces() {
		c.conn.forwardToBroker(f)
		return nil
	}

	var names []string
	for name := range request.Arguments.All() {
		if len(names) < maxAskedArguments {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	c.pod.workQueue(entry).report.AskedArguments = names

	request.Passive = true
	request.Arguments = nil
	c.toBroker.send(request)
	return nil
}

// workerCommits sends the commit as the last of the settlements, since it is what renews the credit.
func (c *channel) workerCommits(f codec.Frame) {
	c.commits = append(c.commits, true)
	c.settlements.addCommit(f)
	c.pod.scheduleSweep(c.pod.now) // the sidecar's own settlements may have been waiting for it
	c.ledger.commit()
	c.qos.markDeferred()
	c.pod.Allocate()
	c.settlements.cancelClosingAndFlush()
}

// commitForSidecar commits the sidecar's own settlements, in a transaction that has none of the worker's.
func (c *channel) commitForSidecar() {
	c.commits = append(c.commits, false)
	c.settlements.addCommit(codec.BeginMethod(nil, c.id, codec.TxCommit).End())
}

// workerSettles handles an ack, a nack or a reject.
func (c *channel) workerSettles(f codec.Frame) error {
	s, err := codec.ReadSettlement(f)
	if err != nil {
		return err
	}
	from, to := c.ledger.find(s)
	covered := c.ledger.deliveries[from:to]
	outcome := verdictOf(s)
	if outcome == requeued {
		c.pod.mishaps.requeued(c, covered)
	}

	coversOldest := from == 0 && len(covered) > 0
	coversAll := s.Multiple && s.Tag == 0
	switch {
	case len(covered) == 0 && c.withheld.contains(s.Tag):
		// A second reject of the same message would drop it.
	case c.mustSettleEach(covered, s):
		c.settleEach(covered, s)
	case coversAll:
		// To the broker, tag 0 would also cover deliveries that are still on their way here.
		if len(covered) > 0 {
			s.Tag = covered[len(covered)-1].tag
			c.settlements.add(s)
		}
	case s.Method == codec.BasicAck && coversOldest && !c.ledger.incomplete:
		c.settlements.addAckOfOldest(s)
	default:
		c.settlements.add(s) // with an unknown tag too, for the broker to refuse
	}
	c.settlements.scheduleFlush()
	c.settledByWorker += len(covered)
	c.lastSettledAt = c.pod.now
	if !c.settlesOutOfOrder && slices.ContainsFunc(c.ledger.deliveries[:from], (*delivery).isJob) {
		c.settlesOutOfOrder = true
		c.pod.scheduleSweep(c.pod.now) // more of its messages are now known to be running
	}
	c.ledger.settle(from, to, outcome)
	c.qos.markDeferred()
	return nil
}

func verdictOf(s codec.Settlement) verdict {
	switch {
	case s.Method == codec.BasicAck:
		return acked
	case s.Requeue:
		return requeued
	}
	return rejected
}

// mustSettleEach reports whether the broker has to hear something else about one of these deliveries
// than the worker said, or whether a settlement of many at once would cover a withheld message.
func (c *channel) mustSettleEach(covered []*delivery, s codec.Settlement) bool {
	for _, d := range covered {
		isSpecial := d.autoAck || d.settledAtBroker || d.rejectWithheld
		isOverruled := d.hasFailed() || d.explanation.Copied
		if isSpecial || isOverruled || wouldDrop(s, d) {
			return true
		}
	}
	return len(covered) > 0 && !c.withheld.isEmpty()
}

// settleEach sends the broker one settlement for each delivery that needs one.
func (c *channel) settleEach(covered []*delivery, s codec.Settlement) {
	for _, d := range covered {
		one := codec.Settlement{Method: s.Method, Tag: d.tag, Requeue: s.Requeue}
		neverStarted := c.conn.options.IsHandler && s.Requeue && d.mishap != contract.MishapCrashed
		switch {
		case d.verdict != unsettled || d.settledAtBroker:
			continue // the broker has been told already
		case d.autoAck && !neverStarted:
			c.ackForWorker(d)
			continue
		case d.explanation.Copied:
			one = codec.Settlement{Method: codec.BasicAck, Tag: d.tag}
		case d.hasFailed():
			one = codec.Settlement{Method: codec.BasicReject, Tag: d.tag}
			c.pod.jobs.rejectedForWorker(d)
		}
		if wouldDrop(one, d) {
			d.rejectWithheld = true
			continue
		}
		if d.rejectedForWorker {
			d.work.suspects.Rejected(d.message.Fingerprint)
		}
		c.settlements.add(one)
	}
}
