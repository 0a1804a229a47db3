package sidecar

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// A consumer is the worker's. The broker knows only its leases.
type consumer struct {
	channel *channel
	source
	// What the worker's basic.consume said, and the prefetch that it had asked for by then.
	tag       string
	flags     byte
	arguments []byte
	asked     uint16

	leases       []*lease
	held, parked int
	claim        gate.Claim
	// leased is when it last got a lease, and turn its place in the line for scarce room.
	leased, turn time.Duration

	// greeted is set once the broker has been asked something whose answer stands for consume-ok.
	greeted bool
	// owedCancelOk is for the worker, once the last lease has gone.
	owedCancelOk bool
	// revoked is set once the worker has been told that the broker cancelled it.
	revoked bool
}

// terms are what a lease is made under. When they change, it is replaced.
type terms struct {
	work, shares bool
	// ackMode is empty unless it is enforced.
	ackMode contract.AckMode
	// prefetch is the consumer's, 0 for none. global is the channel's, for the broker to keep.
	prefetch, global uint16
	// metered is set where only the gate's room gives the lease a size.
	metered bool
	added   int
	// ackTimeout is here because from RabbitMQ 4.3 a consumer keeps the one that it started with.
	ackTimeout time.Duration
}

func (from *consumer) terms() terms {
	p, asked := from.channel.pod, &from.channel.prefetch
	t := terms{work: from.work(), shares: from.shares(), prefetch: from.asked}
	if t.work && !from.noAck {
		t.ackTimeout = from.use.settings.AckTimeout
	}
	t.metered = t.work && p.room != gate.Unlimited
	switch enforce := p.policy.Mode == contract.Enforce; {
	case from.noAck:
		t.prefetch = 0 // the broker limits no such consumer
		if enforce && t.work {
			t.ackMode = contract.AckAuto
		}
	case enforce && t.work:
		t.prefetch, t.ackMode, t.added = p.policy.prefetch(), p.policy.AckMode, asked.added()
	case enforce || t.metered:
		t.prefetch = cmp.Or(min(from.asked, asked.global), from.asked, asked.global)
	default:
		t.global = asked.global
	}
	t.metered = t.metered && t.prefetch == 0
	return t
}

// outdate tells whether a lease on the old terms must go. Those of other queues are left as they began.
func (t terms) outdate(old terms) bool {
	if t.global != 0 {
		t.global = old.global // the worker's own basic.qos keeps that up
	}
	return (t.work || old.work) && t != old
}

// stated tells the operator whose a consumer is, and what is in force for it.
func (t terms) stated(pod string) []entry {
	switch {
	case !t.work:
		return nil
	case t.ackMode == "":
		return []entry{textEntry(contract.ArgPod, pod)}
	}
	return []entry{textEntry(contract.ArgPod, pod), numberEntry(contract.ArgPrefetch, t.prefetch), textEntry(contract.ArgAckMode, string(t.ackMode))}
}

// shares tells whether the consumer has a part of the pod's concurrency in the place of a prefetch.
func (from *consumer) shares() bool {
	policy := from.channel.pod.policy
	return from.work() && !from.noAck && policy.Mode == contract.Enforce && policy.Prefetch == nil
}

// limit is the most that the consumer may hold.
func (from *consumer) limit() int {
	switch prefetch := from.terms().prefetch; {
	case prefetch == 0 || !from.work():
		return gate.Unlimited
	case from.shares():
		return from.claim.Share + from.extra()
	default:
		return int(prefetch) + from.extra()
	}
}

// extra is the consumer's part of what the worker has added to its channel's prefetch.
func (from *consumer) extra() int {
	if from.channel.pod.policy.Mode != contract.Enforce {
		return 0
	}
	return from.parked + from.unusedExtra()
}

// unusedExtra is what was added with no message to park. It goes to the channel's first consumer.
func (from *consumer) unusedExtra() int {
	c := from.channel
	unused := c.prefetch.added() - c.prefetch.parked
	if unused > 0 && from == c.consumers[max(slices.IndexFunc(c.consumers, func(o *consumer) bool { return o.work() && !o.noAck }), 0)] {
		return unused
	}
	return 0
}

// credit is how many more messages the broker may send.
func (from *consumer) credit() (sum int) {
	for _, l := range from.leases {
		sum = min(sum+l.credit, gate.Unlimited)
	}
	return sum
}

// need is the size of the lease that the consumer could use now.
func (from *consumer) need() int {
	limit, terms := from.limit(), from.terms()
	c := from.channel
	if from.work() && (len(c.recovers) > 0 || c.pod.withholdsTooMany()) {
		return 0
	}
	if limit == gate.Unlimited {
		if len(from.leases) > 0 && !terms.metered {
			return 0
		}
		return limit
	}
	need, old := limit-from.held-from.credit(), from.held-from.parked
	open := false
	for _, l := range from.leases {
		if l.state == leaseOpen {
			open, old = true, old-l.held
		} else if l.credit > 0 {
			return 0 // what it has left is about to be free too
		}
	}
	if open && old > 0 && need < (limit-from.parked)/pieces {
		return 0
	}
	return need
}

// trim closes the leases that the consumer should not have, and tells whether all are on present terms.
func (from *consumer) trim(shut bool) (current bool) {
	p, terms, limit := from.channel.pod, from.terms(), from.limit()
	reach, open, latest := from.held, 0, time.Duration(0)
	current = true
	for _, l := range from.leases {
		if terms.outdate(l.terms) {
			current = false
			l.close()
		}
		if l.state == leaseOpen {
			reach, open, latest = reach+l.credit, open+1, max(latest, l.granted)
		}
	}
	idle := open > 1 && from.held == from.parked
	if from.work() && (shut || limit != gate.Unlimited && reach > limit || idle && p.now >= latest+mergeAfter) {
		from.closeLeases(func(*lease) bool { return true })
	} else if idle {
		p.wakeAt(latest + mergeAfter)
	}
	return current
}

func (from *consumer) closeLeases(which func(*lease) bool) {
	for _, l := range from.leases {
		if which(l) {
			l.close()
		}
	}
}
