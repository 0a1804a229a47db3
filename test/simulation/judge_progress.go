package simulation

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	// trickleGap is the time between the good messages that follow a poison one.
	trickleGap = 20 * time.Second

	detailLonePoison = "It is the only kind left"
)

// A progressWatch has what the judge remembers to check that the work gets done, and to end the run.
type progressWatch struct {
	// calmAt is the end of the scenario's last fault, or its last message if that is later.
	calmAt time.Duration
	// workedAt is when there was last no reason to expect more of the workers than they did.
	// succeededAt is the same, but for jobs that end well.
	workedAt, succeededAt time.Duration
	// lastGoodAt is when a good message was last unfinished, and trickledAt when one was last added.
	lastGoodAt, trickledAt time.Duration
	// settledAt is when the last message was done or dead, and givenUpAt when a waiver said that it never would be.
	settledAt, givenUpAt time.Duration
}

func newProgressWatch(s *scenario) progressWatch {
	watch := progressWatch{settledAt: never, givenUpAt: never}
	for _, m := range s.messages {
		watch.calmAt = max(watch.calmAt, m.publishAt, m.notBefore)
	}
	for _, f := range s.faults {
		watch.calmAt = max(watch.calmAt, f.at+f.lasts)
	}
	return watch
}

func (j *judge) checkProgress() {
	good, poison := j.unfinished()
	waiting := j.waitingGoodMessage()
	if waiting == nil || j.now < j.faultsUntil+lookPeriod {
		j.workedAt = j.now
		j.succeededAt = j.now
	}
	if j.runsAGoodJob() {
		j.workedAt = j.now
	}
	if good != nil || j.now <= j.calmAt {
		j.lastGoodAt = j.now
	}

	j.streamPastHungJobs()

	switch {
	case j.givenUpAt != never:
		// The run goes on only until the status has had its chance to say so.
		if !j.operator.isReady() || j.now-j.givenUpAt > j.readyTimeout() {
			j.finish()
		}
	case good != nil || poison != nil:
		j.settledAt = never
		if v := j.findOverdue(good, poison, waiting); v != nil && j.report(*v) {
			j.givenUpAt = j.now
		}
		j.trickleBehind(poison)
	case j.now > j.calmAt:
		j.checkRecovery()
	}
}

// findOverdue gives nil while the unfinished messages still have time.
func (j *judge) findOverdue(good, poison, waiting *message) *Violation {
	isOverdue := j.now > j.calmAt+j.timeForAllWork()
	switch {
	case j.now-j.workedAt > j.longestStandstill():
		return &Violation{Promise: goodOnesGetDone, Detail: "Good messages wait, and none is worked on", message: waiting}
	case j.now-j.succeededAt > 2*(j.longestStandstill()+j.timeForOneJob()):
		return &Violation{Promise: goodOnesGetDone, Detail: "Good jobs start, but none is done", message: waiting}
	case !j.scenario.traffic.goesOn && j.now-j.lastGoodAt > j.timeForPoison():
		return &Violation{Promise: poisonOnesDie, Detail: detailLonePoison, message: poison}
	case isOverdue && poison != nil:
		return &Violation{Promise: poisonOnesDie, Detail: "It is still in its queue, although others get done", message: poison}
	case isOverdue:
		return &Violation{Promise: goodOnesGetDone, Detail: "Jobs run, but it stays in its queue", message: good}
	}
	return nil
}

// trickleBehind gives a poison message some traffic to be contrasted with, once all else is done.
func (j *judge) trickleBehind(poison *message) {
	t := j.scenario.traffic
	onlyPoisonIsLeft := j.lastGoodAt < j.now
	if t.goesOn && onlyPoisonIsLeft && j.now-j.trickledAt >= max(trickleGap, t.jobTime) {
		j.trickledAt = j.now
		j.publishAnother(poison.queue)
	}
}

// streamPastHungJobs keeps messages that expire coming while a job hangs, so that the queue's count keeps
// rising and falling although nothing finishes.
func (j *judge) streamPastHungJobs() {
	hangsForGood := func(running *job) bool { return running.hangs && running.poison }
	if j.scenario.traffic.ttl > 0 && !j.hasJobTimeout() && j.anyJob(hangsForGood) && j.now < j.calmAt+reactionTime {
		j.after(j.random.upTo(lookPeriod), func() { j.publishAnother(0) })
	}
}

// waitingGoodMessage gives one that could be worked on now, or nil.
func (j *judge) waitingGoodMessage() *message {
	for _, m := range j.messages {
		isDue := !m.awaitsRetry && m.notBefore <= j.now
		if !m.poison && m.copies > 0 && isDue {
			return m
		}
	}
	return nil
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
	case j.deployment.isRollingOut() && !slices.ContainsFunc(j.deployment.pods, j.hasGivenUp):
		// A new pod that will never ask for work holds a guarded rollout, as one that is never ready holds any.
		if j.now-j.settledAt > recoveryTime+v1alpha1.DefaultRolloutMaxWait+j.timeToRollOut() {
			j.report(Violation{Promise: goodReleasesGoOn, Detail: "The queues are empty, and old pods are left"})
			j.finish()
		}
	case j.operator.isReady() || j.deployment.isRollingOut():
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
