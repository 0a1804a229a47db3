package flowcontrol

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
	"workqueue.dev/operator/internal/sidecar/suspect"
)

// mishaps follows the jobs that go wrong without a verdict. It tells each queue's suspect.List, which says
// whether a message is to blame, and the gate, which slows the pod down.
type mishaps struct {
	pod *Pod
	// lastCrashAt is when the worker last lost a channel. They end one by one, but that is one crash.
	lastCrashAt time.Duration
	// lastAlone is the fingerprint of the last message that went wrong alone.
	lastAlone uint64
	// troubledQueues are those in which a message that was no suspect has gone wrong since the pod's last success.
	troubledQueues []*workQueue
}

// requeued is for the deliveries that one settlement of the worker's sends back.
func (m *mishaps) requeued(c *channel, deliveries []*delivery) {
	kind := contract.MishapRequeued
	if c.conn.options.IsHandler && len(deliveries) > 0 {
		switch deliveries[0].explanation.Kind {
		case Refused:
			kind = contract.MishapRefused
		case BrokeOff:
			kind = contract.MishapCrashed
		default:
			return
		}
	}
	m.wentWrong(c, deliveries, kind)
}

// wentWrong takes the deliveries that one event has ended. It sets the failure of one that is to blame.
func (m *mishaps) wentWrong(c *channel, deliveries []*delivery, kind contract.Mishap) {
	p := m.pod
	var jobs []*delivery
	for _, d := range deliveries {
		if canHaveGoneWrong(d) {
			d.mishap = kind
			jobs = append(jobs, d)
		}
	}
	if len(jobs) == 0 {
		return
	}

	event := mishapEvent{kind: kind, oldest: jobs[0], channelHasWorked: c.settledByWorker > 0}
	event.alone = len(jobs) == 1 && (!event.kind.IsCrash() || p.jobs.alone == event.oldest)
	event.wasSuspect = event.alone && event.oldest.work.suspects.IsSuspect(event.oldest.message.Fingerprint)
	// In a terminating pod it may be the kubelet that has ended the worker, so no new suspicion begins there.
	if p.gate.Draining() && !event.wasSuspect {
		return
	}
	for _, d := range jobs {
		event.hasRedelivery = event.hasRedelivery || d.message.Redelivered
		if d.message.Redelivered && d.work.suspects.Knows(d.message.Fingerprint) {
			event.isRepeat = true
		}
	}
	// Some workers exit after every so many jobs. By then they have been sent the next message, which has done nothing wrong.
	hasJustEndedAJob := event.channelHasWorked && !p.trials.workerIsAtRest()
	mayBePlannedExit := event.kind.IsCrash() && hasJustEndedAJob && !c.conn.options.IsHandler
	for _, d := range jobs {
		// Nothing is held against a message that was still waiting behind others.
		hasStarted := d == event.oldest || p.jobs.slots.isRunning(d)
		if d.comesBack() && hasStarted {
			mishap := suspect.Mishap{Message: d.message, Kind: kind, Alone: event.alone && !mayBePlannedExit, StartedAt: d.startedAt}
			mishap.OtherQueuesGoWrong = slices.ContainsFunc(m.troubledQueues, func(q *workQueue) bool { return q != d.work })
			d.failure = d.work.suspects.WentWrong(mishap, d.work.blameRules(), p.now)
		}
	}
	if event.alone && !event.wasSuspect && !slices.Contains(m.troubledQueues, event.oldest.work) {
		m.troubledQueues = append(m.troubledQueues, event.oldest.work)
	}
	m.restrainPod(event)
}

// canHaveGoneWrong is false for a message that is no job, or whose job has had another end.
func canHaveGoneWrong(d *delivery) bool {
	// Many workers exit when the broker cancels their consumer, as it does at the ack timeout.
	brokerEndedIt := d.upstream != nil && d.upstream.consumer.cancelledByBroker
	return d.isJob() && !d.hasFailed() && !brokerEndedIt
}

// A mishapEvent is one thing that has happened to one or more jobs.
type mishapEvent struct {
	kind   contract.Mishap
	oldest *delivery
	// alone is true if only that message can have caused it, and wasSuspect if it was a suspect by then.
	alone      bool
	wasSuspect bool
	// isRepeat is true if one of the messages has gone wrong in this pod before.
	isRepeat         bool
	hasRedelivery    bool
	channelHasWorked bool
}

// restrainPod counts an event in the report and the gate.
func (m *mishaps) restrainPod(event mishapEvent) {
	p, d := m.pod, event.oldest
	// A worker that has done some jobs and then closes in good order has usually just been sent the next ones.
	if event.kind == contract.MishapClosed && event.channelHasWorked && !event.isRepeat {
		return
	}
	if event.kind.IsCrash() {
		if p.report.Crashes > 0 && d.deliveredAt <= m.lastCrashAt && !event.alone {
			return
		}
		m.lastCrashAt = p.now
		p.report.Crashes++
	}
	if !event.hasRedelivery {
		p.report.FirstMishaps++
	}
	p.report.Mishap = event.kind
	p.allocator.invalidate()

	// A suspect's trials say nothing about the other messages, so they do not open the breaker.
	if !event.wasSuspect {
		p.gate.Failed(p.now)
	}
	isSameMessage := event.alone && d.message.Redelivered && d.message.Fingerprint == m.lastAlone
	isAnotherMessage := !isSameMessage || !canWithholdSuspect(d)
	p.gate.WentWrong(gate.Mishap{DeliveredAt: d.deliveredAt, IsCrash: event.kind.IsCrash(), IsAnotherMessage: isAnotherMessage}, p.now)
	if event.alone {
		m.lastAlone = d.message.Fingerprint
	}
	if event.kind.IsCrash() || !event.alone {
		p.gate.BeCautious(p.now-d.deliveredAt, event.isRepeat && !event.alone)
	}
}
