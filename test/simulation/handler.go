package simulation

import (
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/handler/outcome"
)

const (
	// handlerProbeDelay is how long the handler takes to notice that its target has come or gone.
	handlerProbeDelay     = 50 * time.Millisecond
	handlerReconnectDelay = 2 * time.Second
	// troubleMemory is how long a refusal is reported if no other follows.
	troubleMemory = 45 * time.Second
)

// A handler does the I/O of package handler: it consumes through the sidecar, and calls the target.
// What each answer means is up to the real package outcome, and all else to the real flow control.
type handler struct {
	*sidecar
	consumers []*handlerConsumer
	// ready is whether the target takes jobs, as far as the handler has noticed.
	ready     bool
	refusedAt time.Duration
	// buffer has the messages that wait for a slot.
	buffer []*delivery
	calls  []*handlerCall
}

// A handlerConsumer is the connection for one queue.
type handlerConsumer struct {
	queue string
	// channel is nil while it is not connected, and tag is "" while it does not consume.
	channel *clientChannel
	tag     string
	rounds  int
}

// A handlerCall is a job that the target has yet to answer.
type handlerCall struct {
	delivery *delivery
	hangUp   func()
	// finish tells the flow control that it has ended.
	finish func()
}

func startHandler(s *sidecar) *handler {
	h := &handler{sidecar: s}
	for _, q := range s.broker.queues {
		c := &handlerConsumer{queue: q.name}
		h.consumers = append(h.consumers, c)
		h.connect(c)
	}
	h.probe()
	return h
}

func (h *handler) connect(c *handlerConsumer) {
	if h.stopped || h.draining {
		return
	}
	reconnect := func() {
		c.channel = nil
		c.tag = ""
		h.after(handlerReconnectDelay, func() { h.connect(c) })
	}
	conn := dial(h.pod, true, reconnect)
	if conn == nil {
		reconnect()
		return
	}
	ch := conn.openChannel()
	c.channel = ch
	ch.onLost = func() {
		if c.channel == ch {
			conn.onLost = func() {}
			h.closeWhenIdle(ch)
			reconnect()
		}
	}
	ch.onDelivery = func(d *delivery) {
		h.buffer = append(h.buffer, d)
		h.startCalls()
	}
	h.startCalls()
}

// closeWhenIdle keeps a connection whose consumer has ended until its jobs have, since they are settled on it.
func (h *handler) closeWhenIdle(ch *clientChannel) {
	if slices.ContainsFunc(h.calls, func(call *handlerCall) bool { return call.delivery.channel == ch }) {
		h.after(time.Second, func() { h.closeWhenIdle(ch) })
	} else {
		ch.client.close()
	}
}

// probe looks at the target's port, and runs the container's readiness probe.
func (h *handler) probe() {
	if h.stopped {
		return
	}
	listens := h.listeningTarget() != nil
	passesProbe := h.loaded || !h.scenario.worker.hasReadinessProbe
	h.ready = listens && passesProbe
	switch {
	case !listens:
		h.setHandlerTrouble("nothing accepts connections")
	case !passesProbe:
		h.setHandlerTrouble("the container's readiness probe does not pass yet")
	default:
		h.setHandlerTrouble("")
	}
	h.startCalls()
}

// startCalls consumes and fills the slots while the target takes jobs, and otherwise gives all back.
func (h *handler) startCalls() {
	takesJobs := h.ready && !h.draining
	for _, c := range h.consumers {
		switch {
		case c.channel == nil:
		case takesJobs && c.tag == "":
			c.rounds++
			c.tag = fmt.Sprint("handler-", c.rounds)
			c.channel.send(c.channel.Consume(c.queue, c.tag, 0))
		case !takesJobs && c.tag != "":
			c.channel.send(c.channel.Cancel(c.tag, 0))
			c.tag = ""
		}
	}
	for len(h.buffer) > 0 {
		if takesJobs && len(h.calls) >= int(h.flow.Settings().Concurrency) {
			return
		}
		d := h.buffer[0]
		h.buffer = h.buffer[1:]
		switch {
		case d.channel.closed:
		case takesJobs:
			h.startCall(d)
		default:
			h.settle(d, outcome.NotOffered(""))
		}
	}
}

func (h *handler) startCall(d *delivery) {
	call := &handlerCall{delivery: d}
	var started bool
	h.tell(d, func(conn *flowcontrol.Connection, channel uint16) {
		call.finish, started = conn.StartJob(channel, d.tag)
	})
	if !started {
		return
	}
	h.calls = append(h.calls, call)
	call.hangUp = h.call(d.message, func(a answer) { h.endCall(call, h.outcomeOf(a)) })
	if h.scenario.worker.style == webService {
		return // a request is never abandoned
	}
	timeout := h.flow.Settings().JobTimeout
	h.after(timeout, func() {
		if slices.Contains(h.calls, call) {
			h.log("the handler in %s kills the command for %s", h.pod, d.message)
			call.hangUp()
			h.endCall(call, outcome.TimedOut(timeout, ""))
		}
	})
}

func (h *handler) outcomeOf(a answer) outcome.Outcome {
	switch {
	case a == answerRefused:
		h.probe()
		return outcome.NotOffered("nothing accepts connections")
	case a == answerBrokeOff:
		// The real handler also looks at the port before it settles.
		if h.listeningTarget() == nil {
			h.probe()
		}
		return outcome.BrokeOff("EOF")
	case h.scenario.worker.style == command:
		return outcome.OfExit(a.exitCode, "")
	}
	return outcome.OfStatus(a.status, "", 0)
}

func (h *handler) endCall(call *handlerCall, o outcome.Outcome) {
	remove(&h.calls, call)
	h.update(call.finish)
	switch {
	case !h.ready:
	case o.Trouble != "":
		h.noteRefusal(o.Trouble)
	case o.Settlement != outcome.Requeue:
		h.setHandlerTrouble("")
	}
	if !call.delivery.channel.closed {
		h.settle(call.delivery, o)
	}
	h.startCalls()
}

func (h *handler) noteRefusal(trouble string) {
	h.setHandlerTrouble(trouble)
	h.refusedAt = h.now
	h.after(troubleMemory, func() {
		if h.ready && h.now-h.refusedAt >= troubleMemory {
			h.setHandlerTrouble("")
		}
	})
}

// settle never publishes a copy, since the operator declares all of a scenario's queues.
func (h *handler) settle(d *delivery, o outcome.Outcome) {
	if o.Settlement == outcome.Ack {
		d.settle(codec.BasicAck, 0)
		return
	}
	h.tell(d, func(conn *flowcontrol.Connection, channel uint16) { conn.Explain(channel, d.tag, o.Explanation) })
	if o.Settlement == outcome.Reject {
		d.settle(codec.BasicReject, 0)
	} else {
		d.settle(codec.BasicNack, codectest.NackRequeue)
	}
}

// tell calls the flow control of the connection that a message came on, unless that has ended.
func (h *handler) tell(d *delivery, call func(conn *flowcontrol.Connection, channel uint16)) {
	for _, session := range h.sessions {
		if session.worker.peer == d.channel.client.socket {
			h.update(func() { call(session.conn, uint16(d.channel.Channel)) })
		}
	}
}

func (h *handler) stop() {
	for _, call := range h.calls {
		call.hangUp()
	}
	h.calls = nil
}
