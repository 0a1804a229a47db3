package simulation

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A waiver names a kind of worker for which no rules could keep some promises. Such workers are
// simulated like any other, and held to all the other promises.
type waiver struct {
	kind     string
	promises []Promise
	applies  func(w *world, v *Violation) bool
}

// waivers is the whole list. The manual names each of them.
var waivers = []waiver{
	{
		// The broker forgets the message before its job begins, and nothing shows how or when the job ends.
		kind:     "a worker that acks before its job, or consumes with no-ack",
		promises: []Promise{nothingIsLost, noJobIsCutOff, readyTurnsFalse, podsBackOff, badReleasesStop},
		applies: func(w *world, _ *Violation) bool {
			return w.scenario.worker.style == earlyAck || w.scenario.worker.style == noAck
		},
	},
	{
		// It may be running a job for as long as it lives, so its pod is never replaced.
		kind:     "a no-ack worker that stops taking work, and does not exit",
		promises: []Promise{goodOnesGetDone, poisonOnesDie},
		applies: func(w *world, _ *Violation) bool {
			return w.scenario.worker.style == noAck && slices.ContainsFunc(w.deployment.pods, func(p *pod) bool {
				isUsedUp := p.gate() == contract.GateExhausted
				return p.program != nil && (isUsedUp || !w.judge.isHealthy(p))
			})
		},
	},
	{
		// A job is timed from its delivery to its ack. With an early ack, that is the wait behind the job before.
		kind:     "a timeout for a worker that acks before its job",
		promises: []Promise{noGoodOneFails},
		applies: func(w *world, v *Violation) bool {
			return w.scenario.worker.style == earlyAck && v.reason == contract.ReasonTimeout
		},
	},
	{
		// The message has a free slot and gets no answer, exactly like a second job that hangs.
		kind:     "a timeout in a pool that starts no more jobs, and waits for a hung one before it exits",
		promises: []Promise{noGoodOneFails},
		applies: func(w *world, v *Violation) bool {
			return w.scenario.worker.failure == hangs && v.reason == contract.ReasonTimeout && v.message.waitsForExit
		},
	},
	{
		// A job that is done but not acked looks like one that hangs, and the job after it like one that waits.
		kind:     "a timeout that is shorter than a batch of acks",
		promises: []Promise{noJobIsCutOff},
		applies:  func(_ *world, v *Violation) bool { return v.pod.batchTimedOut },
	},
	{
		// The user has asked for each message to be acked, whatever becomes of its job.
		kind:     "ackMode: Auto",
		promises: []Promise{nothingIsLost},
		applies:  func(w *world, _ *Violation) bool { return w.spec().Workers.AckMode == v1alpha1.AckAuto },
	},
	{
		// Nothing stands between the worker and the broker, so nothing can hold a message back, slow
		// the worker down, or tell a failed job from a finished one.
		kind:     "failures without the sidecar",
		promises: []Promise{noGoodOneFails, goodOnesGetDone, poisonOnesDie, readyTurnsFalse, podsBackOff},
		applies:  func(w *world, _ *Violation) bool { return !w.scenario.hasSidecar() },
	},
	{
		// Nothing holds back SIGTERM. A scale-down still spares the pods that the broker shows to be busy.
		kind:     "a running job without the sidecar",
		promises: []Promise{noJobIsCutOff},
		applies: func(w *world, v *Violation) bool {
			const brokerViewAge = 10 * time.Second
			showsAtBroker := w.now-v.job.startedAt > brokerViewAge && !v.job.lostItsMessage()
			return !w.scenario.hasSidecar() && (v.pod.removedBy != removedByScaling || !showsAtBroker)
		},
	},
	{
		// To the broker, the messages that a sidecar withholds and tries look like running jobs.
		kind:     "an outage while the reports are blocked",
		promises: []Promise{readyTurnsFalse},
		applies: func(w *world, _ *Violation) bool {
			return w.now < w.reportsBlockedUntil && slices.ContainsFunc(w.deployment.pods, (*pod).backsOff)
		},
	},
	{
		// What the sidecar knew of the job has died with it.
		kind:     "a job whose sidecar was killed",
		promises: []Promise{noJobIsCutOff, slotsStayTaken},
		applies:  func(_ *world, v *Violation) bool { return v.job.outlivedSidecar },
	},
	{
		// Once the worker has reconnected, nothing shows whether an old thread still runs. The job is
		// protected for twice as long as the pod's longest so far, and for at least a minute.
		kind:     "an unusually long job that has lost its channel, in a worker with several threads",
		promises: []Promise{noJobIsCutOff},
		applies: func(w *world, v *Violation) bool {
			isUnusual := w.now-v.job.startedAt >= max(2*v.pod.longestJob, time.Minute)-time.Second
			return v.job.lostItsMessage() && !w.scenario.worker.style.blocks() && isUnusual
		},
	},
	{
		// Nothing says which of its messages wait and which run, so none is timed while any waits.
		kind:     "a job that hangs, in a worker that holds messages for later without an eta header",
		promises: []Promise{goodOnesGetDone, poisonOnesDie, readyTurnsTrue},
		applies: func(w *world, _ *Violation) bool {
			k := w.scenario.worker
			return k.holdsForLater && !k.usesETAHeader && w.judge.anyJob(func(j *job) bool { return j.hangs })
		},
	},
	{
		// A job that hangs looks like one that is long, and a long one must not be stopped.
		kind:     "a job that hangs, with no timeout",
		promises: []Promise{goodOnesGetDone, poisonOnesDie, readyTurnsTrue},
		applies: func(w *world, v *Violation) bool {
			isAboutToHangAgain := v.Promise == poisonOnesDie && w.scenario.worker.failure == hangs
			return !w.judge.hasJobTimeout() && (isAboutToHangAgain || w.judge.anyJob(func(j *job) bool { return j.hangs }))
		},
	},
	{
		// With no other message to succeed beside it, a poison message looks like an outage. It stays in its queue.
		kind:     "a poison message with no other traffic",
		promises: []Promise{poisonOnesDie},
		applies: func(w *world, v *Violation) bool {
			return v.Detail == detailLonePoison && w.scenario.worker.failure != rejects
		},
	},
	{
		// While the old pods fail too, nothing shows that the new ones are worse.
		kind:     "a bad release during an outage",
		promises: []Promise{badReleasesStop},
		applies: func(w *world, _ *Violation) bool {
			oldPodsAreBad := slices.ContainsFunc(w.deployment.pods, func(p *pod) bool {
				return p.replicaSet.bad && p.replicaSet != w.deployment.newest()
			})
			return w.dependencyDownUntil > w.deployment.newest().releasedAt || oldPodsAreBad
		},
	},
	{
		// The user has said how many returns make a failure, whatever their cause.
		kind:     "a stated deliveryLimit",
		promises: []Promise{noGoodOneFails},
		applies: func(w *world, v *Violation) bool {
			return w.spec().Failures.DeliveryLimit != nil && v.Detail == detailDeliveryLimit
		},
	},
}

// findWaiver gives nil if the promise holds for this run.
func findWaiver(w *world, v *Violation) *waiver {
	for i, candidate := range waivers {
		if slices.Contains(candidate.promises, v.Promise) && candidate.applies(w, v) {
			return &waivers[i]
		}
	}
	return nil
}
