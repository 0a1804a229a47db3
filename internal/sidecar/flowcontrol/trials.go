package flowcontrol

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/sidecar/suspect"
)

// A suspect is withheld when it arrives, so that other messages pass it. The sidecar keeps no body, so for
// its trial it goes back to the head of its queue, and is passed on when it arrives again. Package suspect
// has the rules.

const (
	// maxWithheldSuspects is for each queue. Further ones go to the worker.
	maxWithheldSuspects = 100
	// reviewInterval is how often the withheld suspects are looked at.
	reviewInterval = 250 * time.Millisecond
	// emptyAfter is how long a queue must leave credit unused before it is taken to have no other message.
	emptyAfter = time.Second
	// restAfterSuccess is how long a worker that exits after its last job may take to do so.
	restAfterSuccess = time.Second
	// maxSuspectHold is when a suspect goes back without a trial, since the fault may be this pod's and
	// another could do the job.
	maxSuspectHold = 30 * time.Second
)

// trials decides when the withheld suspects of a pod go back to their queues.
type trials struct {
	pod *Pod
	// needsEmptyPod is set during a review in which a suspect is waiting to run alone.
	needsEmptyPod bool
	// lastTrialAt is when a suspect was last sent back for a trial.
	lastTrialAt time.Duration
	restsUntil  time.Duration
}

func canWithholdSuspect(d *delivery) bool {
	return d.comesBack() && !d.work.settings.Ordered && d.work.report.Suspects < maxWithheldSuspects
}

// admit reports whether a message that has just arrived goes to the worker.
func (t *trials) admit(d *delivery, standing suspect.Standing) bool {
	if !standing.IsSuspect || !canWithholdSuspect(d) {
		return true
	}
	hasItsPlace := !standing.Isolate || t.podIsEmpty() && t.workerIsAtRest()
	if !standing.Released && (!standing.IsDue || !hasItsPlace) {
		return false
	}
	d.work.suspects.BeginTrial()
	if standing.Isolate {
		t.pod.gate.BeCautious(standing.Took, false)
		t.pod.allocator.invalidate()
	}
	return true
}

// review reports whether a withheld suspect is to go back to its queue now.
func (t *trials) review(m *withheldMessage) (goesBack bool) {
	p := t.pod
	p.scheduleSweep(p.now + reviewInterval)
	standing := m.queue.suspects.Standing(m.fingerprint, p.now)
	if !standing.IsSuspect || p.gate.Draining() || m.queue.removed {
		return true
	}

	// New messages go first, since only they can show whether anything works.
	hasItsTurn := standing.HasWaited && t.hasNoOtherMessage(m.queue) && t.hasWaitedLongest(m.queue, standing)
	if m.dueAt == 0 && (standing.IsDue || hasItsTurn) {
		m.queue.suspects.BeginTrial()
		m.dueAt = p.now
		t.lastTrialAt = p.now
	}
	if m.dueAt == 0 {
		return p.now >= m.withheldAt+maxSuspectHold
	}

	if standing.Isolate {
		// A worker that waits for a full batch never lets its pod become empty.
		waitedInVain := p.now >= m.dueAt+max(maxSuspectHold, 2*p.jobs.longest)
		isReady := t.podIsEmpty() && t.workerIsAtRest()
		if !isReady && !waitedInVain {
			t.needsEmptyPod = true
			return false
		}
		p.gate.BeCautious(standing.Took, false)
	}
	m.queue.suspects.Release(m.fingerprint)
	t.lastTrialAt = p.now
	return true
}

// interrupted is for a withheld message whose channel has ended. If it was waiting to run alone, it is now at
// the head of its queue, so the worker's next channel begins with one message.
func (t *trials) interrupted(m withheldMessage) {
	standing := m.queue.suspects.Standing(m.fingerprint, t.pod.now)
	if m.dueAt != 0 && standing.Isolate {
		// It keeps the turn that it had been given.
		m.queue.suspects.Release(m.fingerprint)
		t.pod.gate.BeCautious(standing.Took, false)
	}
}

// endReview must follow the reviews of all channels.
func (t *trials) endReview() {
	t.pod.gate.SetEmptying(t.needsEmptyPod)
	t.needsEmptyPod = false
}

// hasNoOtherMessage is true for only one suspect at a time, so that a new message never waits behind many.
func (t *trials) hasNoOtherMessage(queue *workQueue) bool {
	if t.pod.now < t.lastTrialAt+emptyAfter {
		return false
	}
	for u := range t.pod.allocator.openWorkUpstreams {
		hasSentCredit := u.credit > 0 && u.unsentCredit == 0
		if u.consumer.work == queue && hasSentCredit && u.creditUnusedFor(emptyAfter) {
			return true
		}
	}
	return queue.wasFoundEmpty
}

// hasWaitedLongest has the suspects take turns. After an outage they may be all that a queue has, and a
// poison message among them must not get every trial.
func (t *trials) hasWaitedLongest(queue *workQueue, standing suspect.Standing) bool {
	for c := range t.pod.channels {
		for _, m := range c.withheld.messages {
			if m.why == isSuspect && m.queue == queue && queue.suspects.Standing(m.fingerprint, t.pod.now).Turn < standing.Turn {
				return false
			}
		}
	}
	return true
}

// workerIsAtRest reports whether the worker has lived on for a moment since its last success.
// One that exits after so many jobs would otherwise seem to be killed by the suspect that is let in after each.
func (t *trials) workerIsAtRest() bool {
	return t.pod.now >= t.restsUntil
}

func (t *trials) jobSucceeded() { t.restsUntil = t.pod.now + restAfterSuccess }

// podIsEmpty reports whether the worker holds no message, and none can be on its way.
func (t *trials) podIsEmpty() bool {
	p := t.pod
	hasCredit := slices.ContainsFunc(p.consumers, func(c *consumer) bool { return c.isWork() && c.credit() > 0 })
	return p.jobs.active == 0 && p.allocator.pendingGets == 0 && !hasCredit
}
