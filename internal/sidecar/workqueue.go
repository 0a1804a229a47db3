package sidecar

import (
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// A workQueue is what a pod knows of one entry in the settings' Queues. It outlasts the entry,
// because the worker may still hold its messages and because the pod's counters never fall.
type workQueue struct {
	contract.QueueReport
	// settings are the entry's latest.
	settings contract.Queue

	ackTimeout observedAckTimeout
}

// A source is where deliveries come from: a consumer, or one basic.get.
type source struct {
	queue string
	// use is nil for a queue that holds no work.
	use *workQueue
	// noAck is the worker's own choice, with which it never says that a job has ended.
	noAck bool
	// auto is whether a delivery is acked whatever the worker does with it.
	auto bool
}

func (s source) work() bool { return s.use != nil }

// entry finds a queue in the settings. A queue of another vhost is never there, whatever its name.
func (t *tracker) entry(queue string) (entry contract.Queue, found bool) {
	if t.vhost.kind == otherVhost {
		return contract.Queue{}, false
	}
	return t.pod.policy.entry(queue)
}

func (t *tracker) source(queue string, noAck bool) source {
	s := source{queue: queue, noAck: noAck}
	entry, work := t.entry(queue)
	if !work {
		return s
	}
	policy := t.pod.policy
	s.use = t.pod.use(entry)
	s.auto = !noAck && policy.Mode == contract.Enforce && policy.AckMode == contract.AckAuto
	return s
}

// askedForWork is called for each basic.consume and basic.get of a work queue.
func (t *tracker) askedForWork(from source) {
	from.use.NoAck = from.noAck
	t.pod.lastAskedWithAcks = !from.noAck
	t.noteWorkVhost()
}

func (q *workQueue) isEntry(entry contract.Queue) bool {
	return q.Name == entry.Name && q.Pattern == entry.Pattern
}

func (p *pod) use(entry contract.Queue) *workQueue {
	for _, q := range p.queues {
		if q.isEntry(entry) {
			return q
		}
	}
	q := &workQueue{
		QueueReport: contract.QueueReport{Name: entry.Name, Pattern: entry.Pattern},
		settings:    entry,
	}
	if p.policy.Version > 0 {
		p.queues = append(p.queues, q)
	}
	return q
}

// refreshQueues gives each queue its entry in new settings.
func (p *pod) refreshQueues() {
	for _, q := range p.queues {
		if i := slices.IndexFunc(p.policy.Queues, q.isEntry); i >= 0 {
			q.settings = p.policy.Queues[i]
		}
	}
}

func (p *pod) queueReports() []contract.QueueReport {
	consumers := map[*workQueue]int{}
	hasNoAckConsumer := map[*workQueue]bool{}
	workerAcks := p.lastAskedWithAcks || p.running > 0
	for _, from := range p.consumers {
		consumers[from.use]++
		if from.noAck {
			hasNoAckConsumer[from.use] = true
		} else if from.work() {
			workerAcks = true
		}
	}

	var reports []contract.QueueReport
	for _, q := range p.queues {
		r := q.QueueReport
		r.Consumers = consumers[q]
		// A past request without acks, such as one look at the queue, says nothing of a worker that acks.
		r.NoAck = hasNoAckConsumer[q] || q.NoAck && !workerAcks
		reports = append(reports, r)
	}
	return reports
}
