package flowcontrol

import (
	"cmp"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

const (
	// maxDeliveryTime is the longest that a message is taken to need from its credit to the sidecar. It is
	// also the longest that acks wait for a closing upstream consumer, once the broker has confirmed its start.
	maxDeliveryTime = 300 * time.Millisecond
	// reclaimAfter is how long credit goes unused before it is given to another consumer that waits for room.
	reclaimAfter = 100 * time.Millisecond
	// emptyQueueBackoff is how long a consumer whose credit went unused leaves scarce room to the others.
	emptyQueueBackoff = 2 * time.Second
	// minGrantInterval is the least time between a consumer's upstream consumers under a rate limit, so
	// that a high rate is not granted a message at a time.
	minGrantInterval = 20 * time.Millisecond
	// maxFragments is about the most upstream consumers that a busy consumer's prefetch is split among. See
	// consumer.need. It is below maxConsumersPerChannel, so that they seldom have to replace each other.
	maxFragments = 8
	// mergeAfter is how long a consumer is idle before its upstream consumers are made one again.
	mergeAfter = time.Second
)

// farTooMuch is the room that is left when more credit is out than can be counted.
const farTooMuch = -gate.Unlimited

// An allocator turns the gate's room and the consumers' prefetch into upstream consumers. The package
// comment says what it keeps true.
type allocator struct {
	pod *Pod
	// stale is set by whatever may call for other upstream consumers. So does the time nextRun.
	stale   bool
	nextRun time.Duration

	// room is how many more messages the gate allowed at the last run, or gate.Unlimited.
	room int
	// pendingGets counts the basic.gets for work that the broker has yet to answer. Each uses up room.
	pendingGets int

	shares shares
	// concurrencyIsShort is whether a consumer waits for a part of the concurrency that others still use.
	concurrencyIsShort bool
}

func (a *allocator) invalidate() { a.stale = true }

// invalidateIfLimited is for a change in how much of the gate's room is used.
func (a *allocator) invalidateIfLimited() {
	if a.isLimited() {
		a.invalidate()
	}
}

// invalidateShares is for a change in the settings, or in which consumers there are.
func (a *allocator) invalidateShares() {
	a.shares.stale = true
	a.invalidate()
}

func (a *allocator) isLimited() bool { return a.room != gate.Unlimited }

func (a *allocator) runAgainAt(t time.Duration) { a.nextRun = min(a.nextRun, t) }

// admitGet reports whether there is room for one basic.get.
func (a *allocator) admitGet() bool {
	a.invalidateIfLimited()
	a.run()
	return a.freeRoom() > 0 && !a.pod.waitsForDeadLettering
}

func (a *allocator) run() {
	p := a.pod
	if !a.stale && p.now < a.nextRun {
		return
	}
	settledChannels := p.sweep() // first, since a failed job can open the breaker
	var state contract.Gate
	a.room, state = p.room()
	a.nextRun = p.gate.Next(p.now)
	a.shares.update()
	a.runAgainAt(p.nextSweep)

	// Under a rate limit, and after a crash, room comes and goes with every job.
	opensSoon := state == contract.GateRate || state == contract.GateCautious
	gateIsShut := (a.room == 0 && !opensSoon) || p.waitsForDeadLettering
	allOnPresentTerms := true
	for _, c := range p.consumers {
		if a.closeSuperseded(c) {
			allOnPresentTerms = false
		}
		a.closeSurplus(c, gateIsShut)
	}
	a.reclaimRoom()
	a.grantRoom()
	for _, c := range p.consumers {
		a.cancelClosed(c)
	}
	for _, c := range settledChannels {
		c.settlements.flushIfAllowed()
		c.conn.options.NotifyToBroker()
	}
	a.shares.watchCredit()

	// The operator acts on a reported revision, so the broker must have heard of it.
	if allOnPresentTerms && a.freeRoom() >= 0 {
		p.report.Revision = p.settings.Revision
	}
	// The run has taken its own changes into account. The broker's answers to them make it stale again.
	a.stale = false
}

// closeSuperseded closes the upstream consumers whose terms have changed, and reports whether any are left.
func (a *allocator) closeSuperseded(c *consumer) (found bool) {
	terms := c.terms()
	for _, u := range c.upstreams {
		if terms.supersede(u.terms) {
			found = true
			u.close()
		}
	}
	return found
}

// closeSurplus closes all of a consumer's upstream consumers if together they allow too much, or if it
// is idle and has several. grantRoom then starts one of the right size.
func (a *allocator) closeSurplus(c *consumer, gateIsShut bool) {
	open, couldHold := 0, c.held
	var mergeAt time.Duration
	for _, u := range c.upstreams {
		if u.state == upstreamOpen {
			open++
			couldHold += u.credit
			mergeAt = max(mergeAt, u.creditSentAt+mergeAfter)
		}
	}
	limit := c.limit()
	isOverLimit := limit != gate.Unlimited && couldHold > limit
	isFragmented := open > 1 && c.active() == 0
	mergeIsDue := isFragmented && a.pod.now >= mergeAt
	mustClose := gateIsShut || isOverLimit || mergeIsDue
	if c.isWork() && mustClose {
		c.closeUpstreams()
	} else if isFragmented {
		a.runAgainAt(mergeAt)
	}
}

// freeRoom is the gate's room less what the broker may already send. It is negative if that is too much.
func (a *allocator) freeRoom() int {
	if !a.isLimited() {
		return gate.Unlimited
	}
	free := a.room - a.pendingGets
	for c := range a.pod.channels {
		for _, u := range c.upstreams {
			if !u.consumer.isWork() {
				continue
			}
			if u.terms.channelWidePrefetch != 0 {
				return farTooMuch // RabbitMQ 4.3 has taken that for its prefetch, so its credit is unknown
			}
			free = max(free-u.credit, farTooMuch)
		}
	}
	return free
}

// reclaimRoom closes the upstream consumers whose credit the gate cannot afford, or that another
// consumer is waiting for.
func (a *allocator) reclaimRoom() {
	if !a.isLimited() {
		return
	}
	p := a.pod
	nextTurn := gate.Never
	for _, c := range p.consumers {
		if c.isWork() && c.credit() == 0 && c.need() > 0 {
			nextTurn = min(nextTurn, c.turn)
		}
	}
	free := a.freeRoom()
	anotherWaits := nextTurn <= p.now && free <= 0

	// Credit that has not been sent yet is the cheapest to take back.
	for u := range a.openWorkUpstreams {
		if u.unsentCredit > 0 && (free < 0 || anotherWaits) {
			free += u.unsentCredit
			u.close()
		}
	}
	if free > 0 {
		return
	}
	for u := range a.openWorkUpstreams {
		switch {
		case u.credit == 0:
			// It uses no room.
		case free < 0:
			u.close()
		case anotherWaits && u.creditUnusedFor(reclaimAfter):
			u.consumer.turn = p.now + emptyQueueBackoff
			u.consumer.claim.FoundEmpty(p.now)
			u.consumer.work.wasFoundEmpty = true
			u.cancel()
		case u.started:
			a.runAgainAt(max(nextTurn, u.creditSentAt+reclaimAfter))
		}
	}
}

func (a *allocator) openWorkUpstreams(yield func(*upstream) bool) {
	for _, c := range a.pod.consumers {
		for _, u := range c.upstreams {
			if c.isWork() && u.state == upstreamOpen && !yield(u) {
				return
			}
		}
	}
}

// grantRoom gives what room there is to the consumers that can use it, in turn.
func (a *allocator) grantRoom() {
	a.concurrencyIsShort = false
	free := a.freeRoom()
	spareConcurrency := a.spareConcurrency()
	for _, c := range a.consumersInNeed() {
		need := c.need()
		hasNoLimit := need == gate.Unlimited && free == gate.Unlimited
		if !c.isWork() || hasNoLimit {
			startUpstream(c, c.terms().prefetch)
			continue
		}

		prefetch := min(need, free, math.MaxUint16)
		if c.sharesConcurrency() {
			// A consumer with a share may always hold one message, or it would never learn that its queue has work.
			guaranteed := 1 + c.extraRoom() - c.held - c.credit()
			available := max(spareConcurrency+c.unusedExtraRoom(), guaranteed)
			prefetch = min(prefetch, available)
			if available < need {
				a.concurrencyIsShort = true
			}
		}
		if prefetch <= 0 || !a.prepareGrant(c) {
			continue
		}
		if prefetch == free {
			// Otherwise a slow worker would gather an upstream consumer for each message that it holds.
			closeExhaustedUpstreams(c)
		}
		startUpstream(c, uint16(prefetch))
		spareConcurrency -= prefetch
		if free != gate.Unlimited {
			free -= prefetch
		}
	}
}

func (a *allocator) consumersInNeed() []*consumer {
	var consumers []*consumer
	for _, c := range a.pod.consumers {
		if c.need() > 0 {
			consumers = append(consumers, c)
		}
	}
	slices.SortStableFunc(consumers, func(a, b *consumer) int { return cmp.Compare(a.turn, b.turn) })
	return consumers
}

// spareConcurrency is what running jobs and credit leave of it. An idle consumer's one credit does not count.
func (a *allocator) spareConcurrency() int {
	p := a.pod
	spare := int(p.settings.Concurrency) - p.jobs.active
	for _, c := range p.consumers {
		if c.sharesConcurrency() && c.active()+c.credit() > 1 {
			reserved := max(c.credit()-c.unusedExtraRoom(), 0)
			spare = max(spare-reserved, farTooMuch)
		}
	}
	return spare
}

// prepareGrant reports whether the consumer can have a further upstream consumer now. If not, it sees
// to it that a later run can grant one.
func (a *allocator) prepareGrant(c *consumer) (ready bool) {
	earliest := c.lastGrant + minGrantInterval
	if a.pod.settings.Rate != nil && a.pod.now < earliest {
		a.runAgainAt(earliest)
		return false
	}
	if !hasPlaceForUpstream(c) {
		freePlaceForUpstream(c)
		return false
	}
	return true
}

func closeExhaustedUpstreams(c *consumer) {
	for _, u := range c.upstreams {
		if u.credit == 0 {
			u.close()
		}
	}
}

// cancelClosed cancels the closing upstream consumers that can have no message under way.
func (a *allocator) cancelClosed(c *consumer) {
	for _, u := range c.upstreams {
		if u.state != upstreamClosing {
			continue
		}
		// One with no prefetch never runs out of credit, so there is nothing to wait for.
		if u.credit == 0 || u.prefetch == 0 || u.creditUnusedFor(maxDeliveryTime) {
			u.cancel()
			c.channel.settlements.flushIfAllowed()
		} else if u.started {
			a.runAgainAt(u.creditSentAt + maxDeliveryTime)
		}
	}
}
