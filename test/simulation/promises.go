package simulation

import (
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A Promise is something that the product says will hold, whatever the worker and the faults.
type Promise string

const (
	nothingIsLost   Promise = "every message ends up done, dead or in a queue"
	noGoodOneFails  Promise = "no good message fails without a verdict"
	noJobIsCutOff   Promise = "no running job gets SIGTERM within drainTimeout, unless it has passed its timeout"
	goodOnesGetDone Promise = "soon after the last fault, every good message is done"
	poisonOnesDie   Promise = "soon after the last fault, every poison message is dead"
	readyTurnsFalse Promise = "Ready turns false when messages wait and nothing finishes"
	readyTurnsTrue  Promise = "Ready turns true again afterwards"

	slotsStayTaken  Promise = "a job that may still be running keeps its slot"
	healthyPodsStay Promise = "a healthy pod is replaced once at most"
	podsAreAdded    Promise = "pods are added while good messages wait and jobs succeed"
	podsBackOff     Promise = "in an outage, a pod tries only one message now and then"
	restraintsShow  Promise = "the status shows each pod that is held back"
	runsOn          Promise = "the product neither panics, spins nor breaks the protocol"
)

// A Violation is a broken promise.
type Violation struct {
	Promise Promise
	// Detail says how, in words that are the same for all violations of one kind.
	Detail string

	at time.Duration
	// These are what it is about, and any may be nil.
	message *message
	pod     *pod
	job     *job
	// reason is why the sidecar failed the message, if it did.
	reason contract.FailureReason
}

func (v *Violation) String() string {
	var subject string
	if v.message != nil {
		subject += fmt.Sprintf(", for %s", v.message)
	}
	if v.pod != nil {
		subject += fmt.Sprintf(", in %s", v.pod)
	}
	return fmt.Sprintf("Broken at %.3fs%s: %s.\n%s.", v.at.Seconds(), subject, v.Promise, v.Detail)
}

const (
	lookPeriod = 5 * time.Second
	// trickleGap is the time between the good messages that follow a poison one.
	trickleGap = 20 * time.Second
)

// A judge holds the product to its promises, and ends the run. It is told of what happens as it
// happens, and looks at the whole world every lookPeriod.
type judge struct {
	*world
	violation *Violation
	waived    []string
	finished  bool

	// calmAt is the end of the scenario's last fault, or its last message if that is later.
	calmAt time.Duration
	// workedAt is when there was last no reason to expect more of the workers than they did, and
	// excusedAt when there was last none to expect Ready to be false.
	workedAt, excusedAt time.Duration
	// settledAt is when the last message was done or dead, and givenUpAt when a waiver said that it never would be.
	settledAt, givenUpAt time.Duration
	// lastGoodAt is when a good message was last unfinished, and trickledAt when one was last added.
	lastGoodAt, trickledAt time.Duration

	// keptUpAt is when there was last no reason to add a pod to the replicas of that time.
	keptUpAt time.Duration
	replicas int

	// longestJob includes any time for which a job waited for its dependency.
	longestJob time.Duration
	streaks    map[*pod]streak
	// hiddenSince is since when a pod has been held back without the status saying so, or never.
	hiddenSince time.Duration

	// wronglyReplacedAt has the time of the first replacement of a healthy pod in each release.
	wronglyReplacedAt map[*replicaSet]time.Duration
}

func newJudge(w *world) *judge {
	j := &judge{world: w, settledAt: never, givenUpAt: never, hiddenSince: never, longestJob: w.scenario.traffic.longestJob}
	j.streaks = map[*pod]streak{}
	j.wronglyReplacedAt = map[*replicaSet]time.Duration{}
	for _, m := range w.messages {
		j.calmAt = max(j.calmAt, m.publishAt, m.notBefore)
	}
	for _, f := range w.scenario.faults {
		j.calmAt = max(j.calmAt, f.at+f.lasts)
	}
	return j
}

// report ends the run, unless the promise is waived for this kind of worker.
func (j *judge) report(v Violation) (isWaived bool) {
	v.at = j.now
	if w := findWaiver(j.world, &v); w != nil {
		if !slices.Contains(j.waived, w.kind) {
			j.log("WAIVED for %s: %s", w.kind, v.Promise)
			j.waived = append(j.waived, w.kind)
		}
		return true
	}
	if j.violation == nil {
		j.violation = &v
	}
	j.finished = true
	return false
}

// timeJob notes when a job has run for as long as the present settings allow. That is as good as a verdict.
func (j *judge) timeJob(timed *job) {
	j.at(timed.startedAt+j.jobTimeout(), func() {
		awaitsAck := timed.delivery != nil && timed.delivery.inBatch
		if timed.timedOut || timed.ended && !awaitsAck {
			return
		}
		j.log("%s has reached its timeout in %s", timed.message, timed.pod)
		timed.timedOut = true
		timed.verdicts++
		timed.pod.batchTimedOut = timed.pod.batchTimedOut || awaitsAck
	})
}

func (j *judge) specChanged() {
	for _, p := range j.deployment.pods {
		for _, running := range p.jobs {
			j.timeJob(running)
		}
	}
}

// operatorRestarted allows for the patience that the operator had learned, and keeps only in memory.
func (j *judge) operatorRestarted() { clear(j.wronglyReplacedAt) }

func (j *judge) jobStarted(started *job) {
	p := started.pod
	j.timeJob(started)
	if j.scenario.worker.style.isHandler() && len(p.jobs) > max(p.replicaSet.concurrency, j.deployment.newest().concurrency) {
		j.report(Violation{Promise: slotsStayTaken, Detail: "A pod runs more jobs than its concurrency", message: started.message, pod: p, job: p.jobs[0]})
	}
}

func (j *judge) jobEnded(ended *job, succeeded bool) {
	p := ended.pod
	if succeeded {
		j.workedAt = j.now
		j.excusedAt = j.now
		j.longestJob = max(j.longestJob, j.now-ended.startedAt)
	}
	givesVerdicts := j.scenario.worker.failure == rejects
	if succeeded || givesVerdicts || !j.dependencyIsDown() || p.sidecar == nil {
		delete(j.streaks, p)
		return
	}
	streak, isKnown := j.streaks[p]
	if !isKnown {
		streak.since = j.now
	}
	streak.tries++
	j.streaks[p] = streak
	if streak.tries > j.triesInAnOutage(j.now-streak.since) {
		j.report(Violation{Promise: podsBackOff, Detail: "It keeps failing jobs at full speed", pod: p})
	}
}

// A streak is the jobs that have gone wrong in one pod since an outage began.
type streak struct {
	since time.Duration
	tries int
}

// messageFailed is told of each message that the broker dead-letters, whether or not a retry follows.
func (j *judge) messageFailed(m *message, cause deathCause, reason contract.FailureReason) {
	if cause != expired && (m.poison || reason == contract.ReasonTimeout) {
		j.excusedAt = j.now // a job has finished, and says nothing about the others
	}
	switch {
	case m.poison || cause == expired:
	case cause == overDeliveryLimit || reason == contract.ReasonDeliveryLimit:
		j.report(Violation{Promise: noGoodOneFails, Detail: detailDeliveryLimit, message: m})
	case m.verdicts > 0:
		m.verdicts--
	default:
		j.report(Violation{Promise: noGoodOneFails, Detail: fmt.Sprint("The sidecar failed it as ", reason), message: m, reason: reason})
	}
}

const detailDeliveryLimit = "Its delivery limit was used up"

func (j *judge) workerTerminated(p *pod) {
	for _, running := range p.jobs {
		if !running.timedOut && !running.hangs {
			detail := fmt.Sprintf("Its pod was deleted by %s", p.removedBy) + ifSo(running.lostItsMessage(), ", and the job had lost its channel")
			j.report(Violation{Promise: noJobIsCutOff, Detail: detail, message: running.message, pod: p, job: running})
		}
	}
}

func (j *judge) livenessProbeFailed(p *pod) {
	j.report(Violation{Promise: healthyPodsStay, Detail: "Its liveness probe was told that the queue has no consumer", pod: p})
}

// podReplaced is told of each pod that the operator deletes as no use. Those of one round count once.
func (j *judge) podReplaced(p *pod) {
	if !j.isHealthy(p) {
		return
	}
	first, hasHappened := j.wronglyReplacedAt[p.replicaSet]
	if !hasHappened {
		j.wronglyReplacedAt[p.replicaSet] = j.now
	} else if j.now > first {
		detail := "It would have taken work by itself"
		if !p.loaded {
			detail = "It was still loading"
		}
		j.report(Violation{Promise: healthyPodsStay, Detail: detail, pod: p})
	}
}

// isHealthy reports whether the pod would go on working if it were left alone.
func (j *judge) isHealthy(p *pod) bool {
	if w, isWorker := p.program.(*worker); isWorker && w.gaveUp {
		return false
	}
	isStuck := slices.ContainsFunc(p.jobs, func(running *job) bool { return running.hangs || running.timedOut })
	return p.program != nil && !isStuck && !p.replicaSet.bad
}

func (j *judge) unknownTag(p *pod, tag uint64) {
	j.log("%s settles tag %d, which the broker does not know", p, tag)
	j.report(Violation{Promise: runsOn, Detail: "The broker got an unknown delivery tag", pod: p})
}

func (j *judge) watch() {
	j.after(lookPeriod, j.watch)
	good, poison := j.unfinished()
	j.checkReady()
	j.checkScaling()
	j.checkRestraints()
	if good == nil {
		j.workedAt = j.now
	}
	switch {
	case j.givenUpAt != never:
		// The run goes on only until the status has had its chance to say so.
		if !j.operator.isReady() || j.now-j.givenUpAt > j.readyPatience() {
			j.finish()
		}
	case good != nil || poison != nil:
		j.settledAt = never
		j.checkProgress(good, poison)
	case j.now > j.calmAt:
		j.checkRecovery()
	}
}

// unfinished gives the first good and the first poison message that the broker still has, if any.
func (j *judge) unfinished() (good, poison *message) {
	for _, m := range slices.Backward(j.messages) {
		switch {
		case m.copies == 0:
		case m.poison:
			poison = m
		default:
			good = m
		}
	}
	return good, poison
}

// runsAGoodJob reports whether some job is on its way to being done, even in a pod that terminates.
func (j *judge) runsAGoodJob() bool {
	return j.anyJob(func(running *job) bool { return !running.doomed && !running.hangs })
}

func (j *judge) anyJob(matches func(*job) bool) bool {
	return slices.ContainsFunc(j.deployment.pods, func(p *pod) bool { return slices.ContainsFunc(p.jobs, matches) })
}

func (j *judge) checkProgress(good, poison *message) {
	waiting := slices.IndexFunc(j.messages, func(m *message) bool {
		return !m.poison && m.copies > 0 && !m.awaitsRetry && m.notBefore <= j.now
	})
	if waiting < 0 || j.now <= j.faultsUntil || j.runsAGoodJob() {
		j.workedAt = j.now
	}
	isOverdue := j.now > j.calmAt+j.timeForAllWork()
	onlyPoisonIsLeft := good == nil && j.now > j.calmAt

	var v Violation
	switch {
	case j.now-j.workedAt > j.longestStandstill():
		v = Violation{Promise: goodOnesGetDone, Detail: "Good messages wait, and none is worked on", message: j.messages[waiting]}
	case isOverdue && poison != nil:
		v = Violation{Promise: poisonOnesDie, Detail: "It is still in its queue, although others get done", message: poison}
	case isOverdue:
		v = Violation{Promise: goodOnesGetDone, Detail: "Jobs run, but it stays in its queue", message: good}
	case onlyPoisonIsLeft && !j.scenario.traffic.goesOn && j.now-j.lastGoodAt > j.timeForPoison():
		v = Violation{Promise: poisonOnesDie, Detail: detailLonePoison, message: poison}
	default:
		if !onlyPoisonIsLeft {
			j.lastGoodAt = j.now
		} else if j.scenario.traffic.goesOn && j.now-j.trickledAt >= max(trickleGap, j.scenario.traffic.jobTime) {
			j.trickledAt = j.now
			j.publishAnother(poison.queue)
		}
		return
	}
	if j.report(v) {
		j.givenUpAt = j.now
	}
}

const detailLonePoison = "It is the only kind left"

func (j *judge) checkReady() {
	messagesWait := slices.ContainsFunc(j.broker.queues, func(q *queue) bool { return q.ready() > 0 })
	cannotKnow := j.operator.state == nil || j.broker.down
	if !messagesWait || cannotKnow || j.spec().Workers.Paused || j.runsAGoodJob() {
		j.excusedAt = j.now
	}
	if j.operator.isReady() && j.now-j.excusedAt > j.readyPatience() {
		j.excusedAt = j.now
		j.report(Violation{Promise: readyTurnsFalse, Detail: "Ready is true, with the reason " + j.operator.ready.Reason})
	}
}

// checkScaling finds a backlog that is worked off by fewer pods than it calls for, as when a pod that runs one
// job at a time is counted with all of its slots.
func (j *judge) checkScaling() {
	spec := j.spec()
	if spec.Scaling == nil || spec.Scaling.MessagesPerPod != nil || spec.Workers.RateLimit != nil {
		j.keptUpAt = j.now
		return
	}
	waiting := 0
	for _, q := range j.broker.queues {
		waiting += int(q.ready())
	}
	replicas := j.deployment.replicas()
	couldGrow := replicas < int(spec.Scaling.MaxReplicas) && replicas <= j.replicas
	isCalm := j.now > j.faultsUntil
	if waiting < 2 || !couldGrow || !isCalm || !j.runsAGoodJob() {
		j.keptUpAt = j.now
	}
	j.replicas = replicas
	if j.now-j.keptUpAt > j.scalingPatience() {
		j.keptUpAt = j.now
		j.log("the operator's decision is: %s", j.workQueue.Status.Decision)
		j.report(Violation{Promise: podsAreAdded, Detail: "The replicas stay below maxReplicas"})
	}
}

func (j *judge) checkRestraints() {
	canKnow := j.operator.state != nil && j.now >= j.reportsBlockedUntil
	hidden := slices.IndexFunc(j.deployment.pods, func(p *pod) bool {
		isShown := func(s v1alpha1.PodStatus) bool { return s.Name == p.name && s.Restraint != "" }
		return p.sidecar != nil && p.sidecar.holdsBack() && !slices.ContainsFunc(j.workQueue.Status.Pods, isShown)
	})
	if !canKnow || hidden < 0 {
		j.hiddenSince = never
		return
	}
	j.hiddenSince = min(j.hiddenSince, j.now)
	if j.now-j.hiddenSince > statusDelay {
		j.report(Violation{Promise: restraintsShow, Detail: "Its entry in status.pods has no restraint", pod: j.deployment.pods[hidden]})
	}
}

// checkRecovery ends a run whose queues are empty.
func (j *judge) checkRecovery() {
	j.settledAt = min(j.settledAt, j.now)
	switch {
	case j.runsAGoodJob() || j.holdsAckedMessages():
		// The broker has forgotten these messages, but their jobs can still be cut off.
		if j.now > j.calmAt+j.timeForAllWork() {
			j.finish()
		}
		j.settledAt = j.now
	case j.operator.isReady():
		j.finish()
	case j.now-j.settledAt > recoveryTime:
		j.report(Violation{Promise: readyTurnsTrue, Detail: "The queues are empty, and the reason is " + j.operator.ready.Reason})
		j.finish()
	}
}

// holdsAckedMessages reports whether a no-ack worker has jobs to come, and is not stuck.
func (j *judge) holdsAckedMessages() bool {
	return slices.ContainsFunc(j.deployment.pods, func(p *pod) bool {
		w, isWorker := p.program.(*worker)
		return isWorker && len(w.buffer) > 0 && j.isHealthy(p)
	})
}

func (j *judge) finish() {
	for _, m := range j.messages {
		isAccountedFor := m.done || m.dead || m.copies > 0 || m.publishAt >= j.now
		if !isAccountedFor {
			j.report(Violation{Promise: nothingIsLost, Detail: "The broker no longer has it", message: m})
		}
	}
	j.finished = true
}
