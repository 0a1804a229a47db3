package sidecar

import (
	"fmt"
	"time"

	"workqueue.dev/operator/internal/sidecar/gate"
)

const (
	// lull is how long credit goes unused before it is given to another consumer.
	lull = 100 * time.Millisecond
	// flight is the longest that a message is taken to need, from its credit to here.
	flight = 300 * time.Millisecond
)

// A lease is a consumer at the broker. Its prefetch is fixed when it starts, and each ack renews
// its credit. So a worker's consumer is given more by a further lease, and less by a cancel that
// goes before the next ack. No message is ever sent back.
type lease struct {
	consumer *consumer
	tag      string
	terms    terms
	// size is its prefetch, or 0 for none.
	size  uint16
	state leaseState
	// credit is how many more messages it may bring. Of that, renewed comes from acks not yet sent.
	credit, renewed int
	held            int
	// granted is when it last got credit.
	granted time.Duration
	// answered is whether it has started, and greets whether the worker waits to be told so.
	answered, greets bool
}

type leaseState int

const (
	leaseOpen leaseState = iota
	// A quorum queue counts a delivery that crosses a cancel toward its limit. So a closing lease
	// first gets time to use its credit, while its channel's acks wait.
	leaseClosing
	leaseCancelled
)

func (from *consumer) lease(size uint16) {
	c := from.channel
	l := &lease{consumer: from, tag: from.tag, terms: from.terms(), size: size, credit: int(size), granted: c.pod.now}
	// Under an old tag, acks of older messages would add to its credit.
	olderMessages := c.ledger.work > 0 || len(c.withheld) > 0
	for reused := from.greeted || from.work() && olderMessages; reused || c.leases[l.tag] != nil; reused = false {
		c.serial++
		l.tag = fmt.Sprintf("%.230s.%d", from.tag, c.serial)
	}
	// RabbitMQ 3.13 ends the connection over a cancel that overtakes a consume-ok, so a probe stands in for that.
	flags := from.flags | consumeNoWait
	if size == 0 {
		l.credit = gate.Unlimited
	} else {
		flags &^= consumeNoAck // the sidecar acks, since the broker would not stop
	}
	l.greets = !from.greeted && from.flags&consumeNoWait == 0
	from.greeted, from.leased, from.leases, c.leases[l.tag] = true, c.pod.now, append(from.leases, l), l

	if flags&consumeNoAck == 0 {
		c.limitNextConsumer(size, l.terms.global)
	}
	arguments := (&decoder{rest: from.arguments}).tableWith(l.terms.stated(c.pod.name)...)
	c.send(c.request(basicConsume).short(0).shortString(from.queue).shortString(l.tag).octet(flags).longString(arguments))
	c.sendProbe(probe{starts: l})
}

// started is for each sign that the broker has accepted the lease.
func (l *lease) started() {
	if l.answered {
		return
	}
	from, c := l.consumer, l.consumer.channel
	l.answered, l.granted, c.pod.due = true, c.pod.now, true
	if l.greets {
		c.answer(basicConsumeOk, from.tag)
	}
	if from.work() {
		c.pod.tally.Refusal = ""
	}
}

// spend is for a message that the lease has brought.
func (l *lease) spend() {
	p := l.consumer.channel.pod
	l.consumer.turn = p.now
	if l.size > 0 {
		l.credit = max(l.credit-1, 0)
	}
	p.due = p.due || l.state != leaseOpen
}

// renew is for one of its messages whose settlement is about to be sent.
func (l *lease) renew() {
	c := l.consumer.channel
	if l.state != leaseOpen {
		c.pod.due = true
	} else if l.size > 0 {
		if l.credit, l.renewed = l.credit+1, l.renewed+1; l.renewed == 1 {
			c.renewed = append(c.renewed, l)
		}
	}
}

// unused tells whether its last credit has been at the broker for so long.
func (l *lease) unused(period time.Duration) bool {
	return l.answered && l.consumer.channel.pod.now >= l.granted+period
}

func (l *lease) close() {
	if l.state == leaseOpen {
		l.state, l.credit, l.renewed = leaseClosing, l.credit-l.renewed, 0
		l.consumer.channel.closing++
	}
}

// retireLease replaces the lease of a delivery whose credit the broker would renew at another time than
// the worker is done with it. A basic.get and a lease with no limit have no credit to get wrong.
func (d *delivery) retireLease() {
	if d.lease != nil && d.lease.size > 0 {
		d.lease.close()
	}
}

func (l *lease) cancel() {
	if l.close(); l.state == leaseClosing {
		c := l.consumer.channel
		l.state, c.closing, c.pod.due = leaseCancelled, c.closing-1, true
		c.send(c.request(basicCancel).shortString(l.tag).octet(0))
	}
}

// cancelClosing cancels the closing leases that can have no message under way.
func (from *consumer) cancelClosing() {
	for _, l := range from.leases {
		switch {
		case l.state != leaseClosing:
		case l.credit == 0 || l.size == 0 || l.unused(flight):
			l.cancel()
			from.channel.release()
		case l.answered:
			from.channel.pod.wakeAt(l.granted + flight)
		}
	}
}

// ended handles the broker's cancel-ok, after which the lease brings nothing.
func (l *lease) ended() {
	from, c := l.consumer, l.consumer.channel
	delete(c.leases, l.tag)
	remove(&from.leases, l)
	c.pod.due = true
	if from.owedCancelOk && len(from.leases) == 0 {
		c.answer(basicCancelOk, from.tag)
	}
}
