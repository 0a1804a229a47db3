package sidecar

import (
	"path"
	"slices"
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

	crashes crashes
	// tally has the report's counters, but for those of queues.
	tally  contract.Report
	queues []*contract.QueueReport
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
	for _, from := range p.consumers {
		from.source = p.source(from.queue, from.noAck)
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

// A source is where deliveries come from: a consumer, or one basic.get.
type source struct {
	// use has the counters of a work queue, and is nil for any other.
	use *contract.QueueReport
	// noAck is the worker's own choice, with which it never says that a job has ended.
	noAck bool
	// auto is whether a delivery is acked whatever the worker does with it.
	auto     bool
	setAside bool
}

func (s source) work() bool { return s.use != nil }

func (p *pod) source(queue string, noAck bool) source {
	entry, work := p.policy.entry(queue)
	if !work {
		return source{noAck: noAck}
	}
	use := p.use(entry)
	use.NoAck = use.NoAck || noAck
	auto := !noAck && p.policy.Mode == contract.Enforce && p.policy.AckMode == contract.AckAuto
	return source{use: use, noAck: noAck, auto: auto, setAside: entry.SetAside}
}

func (p *pod) use(entry contract.Queue) *contract.QueueReport {
	i := slices.IndexFunc(p.queues, func(q *contract.QueueReport) bool { return q.Name == entry.Name && q.Pattern == entry.Pattern })
	if i >= 0 {
		return p.queues[i]
	}
	use := &contract.QueueReport{Name: entry.Name, Pattern: entry.Pattern}
	if p.policy.Version > 0 {
		p.queues = append(p.queues, use)
	}
	return use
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
		p.gate.Failed(p.now)
		d.use.Rejected++
		p.due = p.due || p.policy.Breaker != nil
	case returned:
		p.gate.Returned()
		d.use.Returned++
	}
	p.crashes.walkouts = 0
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
	consumers := map[*contract.QueueReport]int{}
	for _, from := range p.consumers {
		consumers[from.use]++
	}
	for _, use := range p.queues {
		q := *use
		q.Consumers = consumers[use]
		r.Queues = append(r.Queues, q)
	}
	return r
}
