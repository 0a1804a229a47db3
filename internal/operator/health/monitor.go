package health

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

// Input is what the flow of work is judged from.
type Input struct {
	// Now must be the very time that was passed to the pods.Tracker.Observe that returned State.
	// With any other, jobJustSucceeded misses the jobs that the pods report as done.
	Now    time.Time
	Spec   *v1alpha1.WorkQueueSpec
	State  pods.State
	Counts queuestats.Counts
	// Replicas is what the Deployment asks for. CannotGrow is why it does not get them, or "".
	Replicas   int32
	CannotGrow string
	Usual      Durations
	// FailuresDropped is true while the broker would drop a rejected message, so that sidecars withhold those.
	FailuresDropped bool
}

func (in Input) messagesWait() bool { return in.Counts.Probe != nil && in.Counts.Probe.Ready > 0 }

// jobJustSucceeded tells whether the observation that made State learned of a job that was done.
func (in Input) jobJustSucceeded() bool { return in.State.Outcomes.SucceededAt.Equal(in.Now) }

// Durations are how long things usually take. Each is 0 until it is learned.
type Durations struct {
	Job      time.Duration
	PodStart time.Duration
}

// Flow is the verdict on the flow of work.
type Flow struct {
	// Stuck is why work does not get done, and Caveat is for work that does, but badly.
	Stuck  problem.Problem
	Caveat problem.Problem
	// Remark is something that may be no fault at all, or "".
	Remark string
	// Confirmed is true once work has been seen to move, or there was none. Until then, finding no fault proves nothing.
	Confirmed bool
}

// A Monitor holds the timers of one WorkQueue. Its zero value is ready for use.
type Monitor struct {
	progress progress
	replacer replacer
	// outdatedSince has the pods that report other settings than the latest.
	outdatedSince map[types.UID]time.Time
	// ackTimedOutAt is when a job last outlasted the ack timeout, and ackTimeoutThen what the spec asked for at that time.
	ackTimedOutAt  time.Time
	ackTimeoutThen time.Duration
}

// CheckFlow advances the timers, and says whether work gets done.
func (m *Monitor) CheckFlow(in Input) Flow {
	in.Counts = in.State.Pods.WithoutWithheld(in.Counts)
	m.replacer.idleTimeout.observe(in)
	m.progress.observe(in)
	m.progress.longestPause = m.replacer.idleTimeout.longestPause

	stuck := whyStuck(in, &m.progress)
	if stuck.Exists() {
		m.progress.confirmed = false
	}
	m.progress.stalled = stuck.Reason == v1alpha1.ReasonStalled
	flow := Flow{Stuck: stuck, Remark: seemsToAckEarly(in), Confirmed: m.progress.confirmed}
	if !stuck.Exists() {
		flow.Caveat = whyImpaired(in)
	}

	// A job that is too long for the ack timeout is the cause of a stall or of failures, so it comes first.
	timeouts := m.CheckAckTimeouts(in.Spec, in.State.Outcomes, in.Now)
	if stuck.Reason == v1alpha1.ReasonStalled || stuck.Reason == v1alpha1.ReasonJobsFailing {
		flow.Stuck = timeouts.And(flow.Stuck)
	} else {
		flow.Caveat = timeouts.And(flow.Caveat)
	}
	return flow
}

// BeginReplacements returns the pods that the caller must now delete. It must follow CheckFlow.
func (m *Monitor) BeginReplacements(in Input) []Replacement { return m.replacer.begin(in) }

// CheckAckTimeouts says that a job has lately outlasted the broker's ack timeout. The problem stays for
// twice the length of that timeout, and at least shortestAckTimeoutMemory, so that it does not come
// and go while such jobs follow each other. It ends at once if the spec raises the timeout.
func (m *Monitor) CheckAckTimeouts(spec *v1alpha1.WorkQueueSpec, outcomes pods.Outcomes, now time.Time) problem.Problem {
	if outcomes.AckTimedOutAt.After(m.ackTimedOutAt) {
		m.NoteAckTimeout(spec, outcomes.AckTimedOutAt)
	}
	timeout := ackTimeoutOf(spec)
	raised := timeout > m.ackTimeoutThen
	longPast := now.Sub(m.ackTimedOutAt) >= max(shortestAckTimeoutMemory, 2*timeout)
	if raised || longPast {
		return problem.Problem{}
	}
	which := "the broker's ack timeout"
	if spec.Queue.AckTimeout != "" {
		which += " of " + string(spec.Queue.AckTimeout)
	}
	return problem.New(v1alpha1.ReasonAckTimeoutExceeded,
		"A job has outlasted %s, so its message was taken from the worker. Set spec.queue.ackTimeout above your longest job. "+
			"Time that a message waits in the worker counts too: set it above the furthest ETA or countdown of a Celery task, "+
			"and lower spec.workers.prefetch if short jobs wait behind others.", which)
}

// NoteAckTimeout records that a job outlasted the ack timeout. After a restart of the operator only
// the status knows that, since the pods' counters do not say when it happened.
func (m *Monitor) NoteAckTimeout(spec *v1alpha1.WorkQueueSpec, at time.Time) {
	m.ackTimedOutAt = at
	m.ackTimeoutThen = ackTimeoutOf(spec)
}

// CheckSettings says where the pods that are to stay do not do as the spec says. latest may be nil.
func (m *Monitor) CheckSettings(staying pods.List, spec *v1alpha1.WorkQueueSpec, latest *contract.Settings,
	now time.Time,
) problem.Problem {
	outdatedSince := map[types.UID]time.Time{}
	for _, pod := range staying.Live() {
		if latest != nil && pod.Report != nil && pod.Report.Revision != latest.Revision {
			outdatedSince[pod.UID] = pods.Since(m.outdatedSince[pod.UID], true, now)
		}
	}
	m.outdatedSince = outdatedSince
	overdue := staying.Where(func(p *pods.Pod) bool { return pods.Lasted(outdatedSince[p.UID], settingsTimeout, now) })

	return sidecarBypassed(staying, now).
		And(sidecarMissing(staying, spec)).
		And(settingsNotApplied(staying, overdue))
}
