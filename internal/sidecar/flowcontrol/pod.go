package flowcontrol

import (
	"path"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// A Pod is what all of a worker's connections have in common.
type Pod struct {
	// name is "namespace/name".
	name     string
	settings *Settings
	now      time.Duration

	gate      gate.Gate
	allocator allocator
	jobs      jobs
	mishaps   mishaps
	trials    trials
	lost      lostJobs

	connections []*Connection
	// consumers are those that the worker believes it has, of any queue.
	consumers []*consumer
	// queues has each entry of the settings that the worker has ever used.
	queues []*workQueue
	// workVhosts are the vhost names under which the worker has asked for work.
	workVhosts []string
	// refusedVhosts has the error for each vhost name under which a request has been refused.
	refusedVhosts map[string]error
	// lastAskedWithAcks is whether the worker's last request for work was for messages that it acks.
	lastAskedWithAcks bool

	// waitsForDeadLettering is true while the pod takes no more work, until failures are kept again.
	waitsForDeadLettering bool
	// nextSweep is the earliest time at which sweep may have something to do.
	nextSweep time.Duration

	// report has the counters and texts that are not about one queue.
	report contract.Report
}

// NewPod takes no work until it is given settings. The name is "namespace/name".
func NewPod(name string) *Pod {
	p := &Pod{name: name, report: contract.Report{Pod: name}, refusedVhosts: map[string]error{}}
	p.allocator.pod = p
	p.allocator.shares.pod = p
	p.jobs.pod = p
	p.mishaps.pod = p
	p.trials.pod = p
	p.lost.pod = p
	p.Configure(placeholderSettings())
	return p
}

// SetTime gives the pod the sidecar's uptime.
func (p *Pod) SetTime(now time.Duration) { p.now = now }

// Allocate starts and cancels upstream consumers as the settings, the gate and the time call for, and
// makes the sidecar's own settlements that are due. It costs nothing if none of those has changed.
func (p *Pod) Allocate() { p.allocator.run() }

// WakeAt is when Allocate is next due if nothing happens before then, or gate.Never.
func (p *Pod) WakeAt() time.Duration { return p.allocator.nextRun }

// Settings are those that the pod was last given. The caller must not change them.
func (p *Pod) Settings() *Settings { return p.settings }

// Configure changes the settings. Once the broker has been told of them, Report has their revision.
func (p *Pod) Configure(settings *Settings) {
	earlier := p.settings
	p.settings = settings
	p.gate.Configure(settings.Settings, path.Base(p.name), p.now)
	p.gate.FollowRollout(settings.Rollout, path.Base(p.name), settings.Template, p.now)
	p.jobs.slots.resize(int(settings.Concurrency), p.now)
	for _, queue := range p.queues {
		queue.follow(settings)
		queue.inherit(settings, earlier.Evidence, p.now)
	}
	for _, consumer := range p.consumers {
		consumer.source = consumer.channel.conn.source(consumer.queue, consumer.noAck)
	}
	p.checkWithheld()
	p.nextSweep = p.now
	p.allocator.invalidateShares()
}

// Drain stops the flow of work for good.
func (p *Pod) Drain() {
	p.gate.Drain()
	p.scheduleSweep(p.now)
	p.allocator.invalidate()
	p.Allocate()
	for c := range p.channels {
		c.settlements.flushIfAllowed()
	}
}

// HoldsDeliveries reports whether the worker has a delivery of any queue to settle, work or not.
func (p *Pod) HoldsDeliveries() bool {
	for c := range p.channels {
		if len(c.ledger.deliveries) > 0 {
			return true
		}
	}
	return false
}

// HasLostJobs reports whether jobs may be running whose channels have ended. A drain must wait for them too.
func (p *Pod) HasLostJobs() bool { return p.lost.inTime() > 0 }

// NoteRefusal reports why the worker lost a channel or a connection, until it next consumes.
func (p *Pod) NoteRefusal(why error) {
	p.report.Refusal = why.Error()
	p.report.Refusals++
}

// NoteClient reports the name of the worker's AMQP library.
func (p *Pod) NoteClient(product string) { p.report.Client = product }

func (p *Pod) clearRefusal() { p.report.Refusal = "" }

// Report shares no memory that the pod will change.
func (p *Pod) Report() contract.Report {
	report := p.report
	_, report.Gate = p.room()
	report.HoldsRollout = p.gate.HoldsRollout(p.now)
	report.Connections = len(p.connections)
	report.Queues = p.queueReports()
	report.OnlyOverdueJobs = p.jobs.onlyOverdueRun
	report.LostJobs = int64(p.lost.inTime())
	report.KeptSlots = int64(p.allocator.shares.keptSlots())
	for _, queue := range p.queues {
		for _, evidence := range queue.suspects.Evidence(contract.MaxEvidence-len(report.Evidence), p.now) {
			evidence.Queue = queue.key()
			report.Evidence = append(report.Evidence, evidence)
		}
	}
	if p.settings.Enforces() {
		report.Prefetch = int(p.settings.ConsumerPrefetch())
	} else if report.AskedPrefetch != nil {
		report.Prefetch = *report.AskedPrefetch
	}
	return report
}

func (p *Pod) queueReports() []contract.QueueReport {
	consumers := map[*workQueue]int{}
	hasNoAckConsumer := map[*workQueue]bool{}
	workerAcks := p.lastAskedWithAcks || p.jobs.active > 0
	for _, consumer := range p.consumers {
		consumers[consumer.work]++
		if consumer.noAck {
			hasNoAckConsumer[consumer.work] = true
		} else if consumer.isWork() {
			workerAcks = true
		}
	}

	var reports []contract.QueueReport
	for _, queue := range p.queues {
		report := queue.report
		report.Consumers = consumers[queue]
		// A past request without acks, such as one look at the queue, says nothing of a worker that acks.
		report.NoAck = hasNoAckConsumer[queue] || (queue.lastAskedWithoutAcks && !workerAcks)
		reports = append(reports, report)
	}
	return reports
}

// room is how many more messages the pod may take, and what most limits that.
func (p *Pod) room() (int, contract.Gate) {
	taken := p.lost.slotsTaken()
	room, state := p.gate.Room(p.now, p.jobs.active+taken)
	if taken > 0 {
		freeSlots := int(p.settings.Concurrency) - p.jobs.active - taken
		room = min(room, max(freeSlots, 0))
	}
	return room, state
}

// checkWithheld stops the flow of work where withholding more would not be safe.
func (p *Pod) checkWithheld() {
	var count int64
	nearsLimit := false
	for _, queue := range p.queues {
		if queue.dropsFailures() {
			count += queue.report.HeldRejects
			nearsLimit = nearsLimit || queue.nearsDeliveryLimit
		}
	}
	p.waitsForDeadLettering = count >= maxWithheld || nearsLimit
	p.allocator.invalidate()
}

// AdmitVhost returns an error for a vhost name under which a request has been refused before. A worker
// that does not wait for confirms notices a connection that does not open, where it misses a lost publish.
func (p *Pod) AdmitVhost(vhost Vhost) error { return p.refusedVhosts[vhost.Name] }

// refuseVhost ends all of the worker's other connections too. The job whose result has just been refused
// then goes back to its queue, instead of being acked.
func (p *Pod) refuseVhost(conn *Connection, why error) {
	p.refusedVhosts[conn.options.Vhost.Name] = why
	p.report.VhostRefused = true
	p.NoteRefusal(why)
	for _, other := range p.connections {
		other.DisconnectWorker(codec.ReplyNotAllowed, why.Error())
		other.closeBrokerSide(closedBySidecar)
		other.options.NotifyToBroker()
	}
}

// scheduleSweep has sweep called by this time.
func (p *Pod) scheduleSweep(at time.Duration) {
	p.nextSweep = min(p.nextSweep, at)
	p.allocator.runAgainAt(at)
}

// channels yields the open channels of all connections.
func (p *Pod) channels(yield func(*channel) bool) {
	for _, conn := range p.connections {
		for c := range conn.openChannels {
			if !yield(c) {
				return
			}
		}
	}
}

// workQueue gives the pod's record of an entry in the settings.
func (p *Pod) workQueue(entry contract.Queue) *workQueue {
	if i := slices.IndexFunc(p.queues, func(q *workQueue) bool { return q.isFor(entry) }); i >= 0 {
		return p.queues[i]
	}
	queue := newWorkQueue(entry)
	queue.inherit(p.settings, nil, p.now)
	if !p.settings.isPlaceholder() {
		p.queues = append(p.queues, queue)
	}
	return queue
}

// sweep does what new settings or the time call for, without a frame from the worker. It times jobs out,
// forgets lost ones, and settles the messages that are due for it. It returns the channels that now have
// settlements to send.
func (p *Pod) sweep() (waiting []*channel) {
	if p.now < p.nextSweep {
		return nil
	}
	p.nextSweep = gate.Never
	p.jobs.markOverdue()
	p.lost.expire()
	p.gate.SetOverdue(p.jobs.overdue > 0 || p.lost.inTime() < len(p.lost.jobs))
	for c := range p.channels {
		c.sweep()
		if !c.settlements.isEmpty() || p.gate.Draining() {
			waiting = append(waiting, c)
		}
	}
	p.trials.endReview()
	return waiting
}
