package simulation

import (
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
)

// A handler is a model of package handler.
type handler struct {
	*sidecar
	ready, checking    bool
	notBefore, backoff time.Duration
	consumers          []*handlerConsumer
	buffer             []*delivery
	hangUps            []*func()
}

type handlerConsumer struct {
	queue   string
	channel *clientChannel
	tag     string
	round   int
}

func startHandler(s *sidecar) *handler {
	h := &handler{sidecar: s}
	for _, q := range s.broker.queues {
		c := &handlerConsumer{queue: q.name}
		h.consumers = append(h.consumers, c)
		h.connect(c)
	}
	h.check()
	return h
}

func (h *handler) connect(c *handlerConsumer) {
	if h.stopped || h.draining {
		return
	}
	c.channel, c.tag = nil, ""
	again := func() {
		c.channel, c.tag = nil, ""
		h.after(2*time.Second, func() { h.connect(c) })
	}
	conn := dial(h.pod, true, again)
	if conn == nil {
		again()
		return
	}
	c.channel = conn.openChannel()
	c.channel.onLost = func() { conn.close(); again() }
	c.channel.onDelivery = func(d *delivery) {
		h.buffer = append(h.buffer, d)
		h.sync()
	}
	h.sync()
}

func (h *handler) check() {
	if h.stopped || h.ready || h.checking {
		return
	}
	wait := h.notBefore - h.now
	if wait <= 0 && h.listeningTarget() == nil {
		h.backoff = 0
		h.setHandlerTrouble("nothing accepts connections")
		wait = 500 * time.Millisecond
	}
	if wait > 0 {
		h.checking = true
		h.after(wait, func() { h.checking = false; h.check() })
		return
	}
	if h.backoff == 0 {
		h.setHandlerTrouble("")
	}
	h.ready = true
	h.sync()
}

func (h *handler) sync() {
	takes := h.ready && !h.draining
	for _, c := range h.consumers {
		switch {
		case c.channel == nil:
		case takes && c.tag == "":
			c.round++
			c.tag = fmt.Sprint("handler-", c.round)
			c.channel.send(c.channel.Consume(c.queue, c.tag, 0))
		case !takes && c.tag != "":
			c.channel.send(c.channel.Cancel(c.tag, 0))
			c.tag = ""
		}
	}
	h.buffer = slices.DeleteFunc(h.buffer, func(d *delivery) bool { return d.channel.closed })
	for len(h.buffer) > 0 && (!takes || len(h.hangUps) < int(h.flow.Settings().Concurrency)) {
		d := h.buffer[0]
		h.buffer = h.buffer[1:]
		if takes {
			h.run(d)
		} else {
			h.giveBack(d)
		}
	}
}

func (h *handler) giveBack(d *delivery) {
	if !h.scenario.broker.quorum && d.queue == 0 {
		d.settle(codec.BasicNack, codectest.NackRequeue)
	} else if !d.channel.closed {
		h.broker.queues[d.queue].publish(d.message, 1)
		d.settle(codec.BasicNack, 0)
	}
}

func (h *handler) refused(why answer) {
	if h.ready {
		h.backoff = min(max(2*h.backoff, 250*time.Millisecond), 5*time.Second)
		h.ready = false
	}
	h.notBefore = h.now + h.backoff
	h.setHandlerTrouble(string(why))
	h.check()
}

func (h *handler) run(d *delivery) {
	hangUp := new(func())
	h.hangUps = append(h.hangUps, hangUp)
	settle := func(method codec.Method) {
		if h.ready {
			h.backoff = 0
			h.setHandlerTrouble("")
		}
		d.settle(method, 0)
	}
	*hangUp = h.call(d.message, func(a answer) {
		remove(&h.hangUps, hangUp)
		switch {
		case a == answerDone:
			settle(codec.BasicAck)
		case a == answerRefused || a == answerUnavailable:
			h.refused(a)
			h.sync()
			h.giveBack(d)
		case a == answerBrokeOff && h.listeningTarget() == nil:
			if !d.channel.closed {
				d.channel.client.lose()
			}
			h.refused(a)
		default:
			settle(codec.BasicReject)
		}
		h.sync()
	})
	h.after(h.flow.Settings().Handler.Timeout, func() {
		if remove(&h.hangUps, hangUp) {
			h.log("the handler in %s gives up on %s", h.pod, d.message)
			(*hangUp)()
			settle(codec.BasicReject)
			h.sync()
		}
	})
}

func (h *handler) drain() { h.sync() }

func (h *handler) stop() {
	for _, hangUp := range h.hangUps {
		(*hangUp)()
	}
	h.hangUps = nil
}
