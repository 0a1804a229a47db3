package sidecar

import (
	"cmp"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

const (
	// leaseGap is the least time between a consumer's leases under a rate limit, so that a high
	// rate is not granted a message at a time.
	leaseGap = 20 * time.Millisecond
	// turnGap is how long a consumer whose queue was empty leaves scarce room to the others.
	turnGap = 2 * time.Second
	// spreadGap, for each consumer, is the least time between spreads that messages call for, so
	// that thousands of consumers do not make each message dear.
	spreadGap = 100 * time.Microsecond
	// pieces is about the most leases that a consumer gathers while older messages leave it. It is
	// below maxConsumersPerChannel, so that a busy consumer's leases seldom have to replace each other.
	pieces = 8
	// mergeAfter is how long a consumer is idle before its leases are made one.
	mergeAfter = time.Second
)

// obey has the broker do as the gate says. It keeps two things true: the credit of all leases is
// within the gate's room, and each consumer's credit and held messages are within its prefetch.
// While the gate is open and steady it is not due, and acks renew the leases as they would anywhere.
func (p *pod) obey() {
	if !p.due && p.now < p.wake {
		return
	}
	var state contract.Gate
	p.room, state = p.gate.Room(p.now, p.running)
	p.wake = p.gate.Next(p.now)
	p.spread()
	settled := p.settleWithoutWorker()

	shut := p.room == 0 && state != contract.GateRate && state != contract.GateCautious
	current := true
	for _, from := range p.consumers {
		current = from.trim(shut) && current
	}
	p.takeBack()
	p.grant()
	for _, from := range p.consumers {
		from.cancelClosing()
	}
	for _, c := range settled {
		c.release()
		c.nudge()
	}
	// The operator acts on a reported revision, so the broker must have heard of it.
	if current && p.free() >= 0 {
		p.tally.Revision = p.policy.Revision
	}
	p.due = false
}

// settleWithoutWorker makes the settlements that new settings or the time call for, and gives the
// channels that have some to send.
func (p *pod) settleWithoutWorker() (settled []*channel) {
	if p.now >= p.nextSettlement {
		p.nextSettlement = gate.Never
		for _, t := range p.trackers {
			for c := range t.open {
				// In a transaction the worker could roll the sidecar's settlements back.
				if c.ledger.transactional {
					continue
				}
				c.releaseWithheld()
				c.failOverdueJobs()
				if len(c.settlements) > 0 {
					settled = append(settled, c)
				}
			}
		}
	}
	p.wakeAt(p.nextSettlement)
	return settled
}

func (p *pod) wakeAt(t time.Duration) { p.wake = min(p.wake, t) }

// spread shares the pod's concurrency among the consumers that have no prefetch of their own.
func (p *pod) spread() {
	var claims []*gate.Claim
	reviewing, wanted := p.now >= p.review, false
	for _, from := range p.consumers {
		if from.shares() {
			claims = append(claims, &from.claim)
			wanted = !reviewing || from.claim.Review(from.held-from.parked) || wanted
		}
	}
	if reviewing {
		p.review = p.now + gate.Window
	}
	if wanted && len(claims) > 1 {
		p.wakeAt(p.review)
	}
	if p.respread || reviewing {
		gate.Spread(int(p.policy.Concurrency), claims)
		p.respread, p.spreadAt = false, p.now
	}
}

// free is the gate's room less what the broker may already send.
func (p *pod) free() int {
	if p.room == gate.Unlimited {
		return p.room
	}
	free := p.room - p.polling
	for _, t := range p.trackers {
		for c := range t.open {
			for _, l := range c.leases {
				switch {
				case !l.consumer.work():
				case l.terms.global != 0:
					return -gate.Unlimited // RabbitMQ 4.3 has taken that for the lease's size
				default:
					free = max(free-l.credit, -gate.Unlimited)
				}
			}
		}
	}
	return free
}

// takeBack closes leases whose credit the gate cannot afford, or that another consumer waits for.
// It begins with those that an ack is about to renew, since that credit has not yet been given.
func (p *pod) takeBack() {
	if p.room == gate.Unlimited {
		return
	}
	waiting := gate.Never
	for _, from := range p.consumers {
		if from.work() && from.credit() == 0 && from.need() > 0 {
			waiting = min(waiting, from.turn)
		}
	}
	free := p.free()
	wanted := waiting <= p.now && free <= 0
	for l := range p.openLeases {
		if l.renewed > 0 && (free < 0 || wanted) {
			free += l.renewed
			l.close()
		}
	}
	for l := range p.openLeases {
		switch {
		case l.credit == 0:
		case free < 0:
			l.close()
		case free > 0:
		case wanted && l.unused(lull):
			l.consumer.turn = p.now + turnGap
			l.cancel()
		case l.answered:
			p.wakeAt(max(waiting, l.granted+lull))
		}
	}
}

func (p *pod) openLeases(yield func(*lease) bool) {
	for _, from := range p.consumers {
		for _, l := range from.leases {
			if from.work() && l.state == leaseOpen && !yield(l) {
				return
			}
		}
	}
}

// grant gives what room there is to the consumers that can use it, in turn.
func (p *pod) grant() {
	var needy []*consumer
	p.short = false
	// spare is what is left of the concurrency. An idle consumer's one credit does not count.
	spare := int(p.policy.Concurrency) - p.running
	for _, from := range p.consumers {
		if from.shares() && from.held+from.credit() > from.parked+1 {
			spare = max(spare-max(from.credit()-from.unusedExtra(), 0), -gate.Unlimited)
		}
		if from.need() > 0 {
			needy = append(needy, from)
		}
	}
	slices.SortStableFunc(needy, func(a, b *consumer) int { return cmp.Compare(a.turn, b.turn) })
	free := p.free()
	for _, from := range needy {
		need := from.need()
		if !from.work() || need == gate.Unlimited && free == gate.Unlimited {
			from.lease(from.terms().prefetch)
			continue
		}
		size := min(need, free, math.MaxUint16)
		if from.shares() {
			part := max(spare+from.unusedExtra(), 1+from.extra()-from.held-from.credit())
			size, p.short = min(size, part), p.short || part < need
		}
		switch next := from.leased + leaseGap; {
		case size <= 0:
		case p.policy.Rate != nil && p.now < next:
			p.wakeAt(next)
		case !from.canAddLease():
			from.replaceLease()
		default:
			if size == free {
				// Otherwise a slow worker would gather a lease for each message that it holds.
				from.closeLeases(func(l *lease) bool { return l.credit == 0 })
			}
			from.lease(uint16(size))
			if spare -= size; free != gate.Unlimited {
				free -= size
			}
		}
	}
}
