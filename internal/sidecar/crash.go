package sidecar

import "time"

// An ending is how a channel came to be closed.
type ending int

const (
	// imposed is by the broker or the sidecar, and says nothing of the worker.
	imposed ending = iota
	orderly
	abrupt
)

// crashes is what a pod remembers of workers that went away.
type crashes struct {
	// last is when the worker last died. Its connections end one by one, but that is one crash.
	last time.Duration
	// walkouts counts the channels in a row that were closed in good order on work, with none
	// settled. One is a worker's right. More are a worker that closes as it dies, as by a defer.
	walkouts int
}

// judge decides whether a channel that is ending has crashed, and sets aside the message that did it.
func (c *channel) judge(how ending) {
	var oldest *delivery
	for _, d := range c.ledger.deliveries {
		if d.work() && !d.parked {
			oldest = d
			break
		}
	}
	if oldest == nil || how == imposed || c.pod.tally.Crashes > 0 && oldest.came <= c.pod.crashes.last {
		return
	}
	// A program that does one job and exits may leave the next untouched.
	suspect := c.settled != 1
	if how == orderly {
		if c.settled > 0 {
			return
		}
		if c.pod.crashes.walkouts++; c.pod.crashes.walkouts < 2 {
			return
		}
		suspect = c.pod.crashes.walkouts > 2
	}
	p := c.pod
	p.crashes.last = p.now
	p.tally.Crashes++
	p.gate.Crashed(p.now - oldest.came)

	// A reject would be lost in the middle of a publish, or in a transaction.
	possible := !c.publishing && !c.ledger.transactional && c.canSettle()
	settings := oldest.use.settings
	kept := settings.SetAside && !settings.HoldRejects
	awaited := !oldest.auto && !oldest.settledAtBroker
	if possible && kept && awaited && suspect && oldest.redelivered && p.running == 1 && !p.gate.Draining() {
		p.tally.SetAside++
		c.settlement(basicReject, oldest.tag, 0)
	}
}
