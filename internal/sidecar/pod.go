package sidecar

import (
	"path"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// A pod is what all of a worker's connections have in common. Whoever changes it, or one of its
// trackers, sets now before and calls obey after.
type pod struct {
	// name is "namespace/name".
	name   string
	policy *policy
	gate   gate.Gate
	now    time.Duration

	trackers []*tracker
	// consumers are those that the worker believes it has, of any queue.
	consumers []*consumer
	// running counts the work that is held and not parked, and polling the basic.gets under way for more.
	running, polling int
	slots            slots

	// due is set by whatever may call for other leases. So does the time wake.
	due  bool
	wake time.Duration
	// room is the gate's when it was last obeyed.
	room int
	// short is whether a consumer waits for a part of the concurrency that others hold.
	short bool
	// respread is set when the claims are to be spread again, as last at spreadAt. They are next reviewed at review.
	respread         bool
	spreadAt, review time.Duration

	// withheld counts the channels' withheld messages.
	withheld int
	// nextSettlement is the earliest time at which the sidecar may have to settle a message by itself.
	nextSettlement time.Duration

	crashes crashes
	// tally has the report's counters, but for those of queues.
	tally  contract.Report
	queues []*workQueue
	// lastAskedWithAcks is whether the worker's last request for work was for messages that it acks.
	lastAskedWithAcks bool
	// workVhosts are the vhost names under which the worker has asked for work.
	workVhosts []string
}

func newPod(name string) *pod {
	p := &pod{name: name, tally: contract.Report{Pod: name}}
	p.configure(blindPolicy())
	return p
}

func (p *pod) configure(next *policy) {
	p.policy, p.due, p.respread = next, true, true
	p.gate.Configure(next.Settings, path.Base(p.name), p.now)
	p.slots.resize(int(next.Concurrency), p.now)
	p.refreshQueues()
	p.nextSettlement = p.now
	for _, from := range p.consumers {
		from.source = from.channel.source(from.queue, from.noAck)
	}
}

// drain stops the flow of work for good.
func (p *pod) drain() {
	p.gate.Drain()
	p.due = true
	p.obey()
	for _, t := range p.trackers {
		for c := range t.open {
			c.release()
		}
	}
}

// holding reports whether the worker has a delivery of any queue to settle, work or not.
func (p *pod) holding() bool {
	for _, t := range p.trackers {
		for c := range t.open {
			if len(c.ledger.deliveries) > 0 {
				return true
			}
		}
	}
	return false
}

// took counts a message of a work queue that is on its way to the worker.
func (p *pod) took(d *delivery) {
	p.gate.Took(p.now, d.redelivered)
	p.due = p.due || p.room != gate.Unlimited
	d.use.Delivered++
	if !d.noAck {
		d.use.Held++
		p.running++
		p.slots.enter(d, p.now)
	}
}

// ended counts a message of a work queue that the worker no longer holds.
func (p *pod) ended(d *delivery) {
	p.park(d, false)
	d.use.Held--
	p.running--
	p.due = p.due || p.room != gate.Unlimited
	took, timed := p.slots.leave(d, p.now)
	if d.timedOut {
		return // it has been counted as a failure
	}
	switch d.verdict {
	case unsettled:
		return
	case acked:
		p.gate.Succeeded()
		d.use.Acked++
		if timed {
			d.use.Timed, d.use.JobTime = d.use.Timed+1, d.use.JobTime+took
		}
	case rejected:
		p.failed(d)
	case returned:
		p.gate.Returned()
		d.use.Returned++
	}
	p.crashes.walkouts = 0
}

func (p *pod) failed(d *delivery) {
	p.gate.Failed(p.now)
	d.use.Rejected++
	p.due = p.due || p.policy.Breaker != nil
}

// park notes that the worker has put a message off, or has taken it up again. It is never timed.
func (p *pod) park(d *delivery, parked bool) {
	if d.parked == parked {
		return
	}
	change := 1
	if !parked {
		change = -1
	}
	d.parked, p.due = parked, true
	d.use.Parked += int64(change)
	p.running -= change
	if d.lease != nil {
		d.lease.consumer.parked += change
	}
	p.slots.leave(d, p.now)
}

func (p *pod) refused(why error) {
	p.tally.Refusal = why.Error()
	p.tally.Refusals++
}

// report shares no memory that the pod will change.
func (p *pod) report() contract.Report {
	r := p.tally
	_, r.Gate = p.gate.Room(p.now, p.running)
	r.Connections = len(p.trackers)
	if p.policy.Mode == contract.Enforce {
		r.Prefetch = int(p.policy.prefetch())
	} else if r.AskedPrefetch != nil {
		r.Prefetch = *r.AskedPrefetch
	}
	r.Queues = p.queueReports()
	return r
}
