package simulation

import (
	"fmt"
	"slices"
	"time"
)

// A podWatch has what the judge remembers to check how pods are treated, and how many there are.
type podWatch struct {
	streaks map[*pod]streak
	// wronglyReplacedAt has the time of the first replacement of a healthy pod in each release.
	wronglyReplacedAt map[*replicaSet]time.Duration
	hasReplacedAPod   bool
	// keptUpAt is when there was last no reason to add a pod, and replicas are those at the last look.
	keptUpAt time.Duration
	replicas int
}

// A streak is the jobs that have gone wrong in one pod since an outage began.
type streak struct {
	since time.Duration
	tries int
}

func newPodWatch() podWatch {
	return podWatch{streaks: map[*pod]streak{}, wronglyReplacedAt: map[*replicaSet]time.Duration{}}
}

func (j *judge) workerTerminated(p *pod) {
	for _, running := range p.jobs {
		outlastsDrain := j.now-running.startedAt >= p.gracePeriod() && running.lostItsMessage()
		if !running.timedOut && !running.hangs && !outlastsDrain {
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
	j.hasReplacedAPod = true
	// A pod that is still busy with a job that has lost its message takes no work, and its drain waits for that job.
	if !j.isHealthy(p) || slices.ContainsFunc(p.jobs, (*job).lostItsMessage) {
		return
	}
	if returned := j.broker.returnedAt; returned > 0 && j.now-returned < timeToReconnect {
		j.report(Violation{Promise: podsMayReconnect, Detail: "It was replaced at once", pod: p})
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

// operatorRestarted allows for the idle timeout that the operator had learned, and keeps only in memory.
func (j *judge) operatorRestarted() { clear(j.wronglyReplacedAt) }

// checkSlots is for a handler, which starts the jobs itself. An AMQP worker has only so many threads.
func (j *judge) checkSlots(started *job) {
	p := started.pod
	slots := max(p.replicaSet.concurrency, j.deployment.newest().concurrency)
	if j.scenario.worker.style.isHandler() && len(p.jobs) > slots {
		const detail = "A pod runs more jobs than its concurrency"
		j.report(Violation{Promise: slotsStayTaken, Detail: detail, message: started.message, pod: p, job: p.jobs[0]})
	}
}

// checkBackoff counts a job that has ended. A worker that rejects its jobs is obeyed, and not slowed down.
func (j *judge) checkBackoff(p *pod, succeeded bool) {
	isSuspicion := !succeeded && j.scenario.worker.failure != rejects
	if !isSuspicion || !j.dependencyIsDown() {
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
	// A pod that backs off, or has just been in a crash loop, is a sign that more of them would not help.
	isTroubled := func(p *pod) bool {
		return p.backsOff() || p.backoff > minRestartBackoff && j.now-p.programStarted < time.Minute
	}
	isCalm := j.now > j.faultsUntil && !slices.ContainsFunc(j.deployment.pods, isTroubled)
	wouldHelp := waiting >= 2 && !j.database.excusesFewPods(j.now)
	if !wouldHelp || !couldGrow || !isCalm || !j.runsAGoodJob() {
		j.keptUpAt = j.now
	}
	j.replicas = replicas
	if j.now-j.keptUpAt > j.scalingTimeout() {
		j.keptUpAt = j.now
		j.log("the operator's decision is: %s", j.workQueue.Status.Decision)
		j.report(Violation{Promise: podsAreAdded, Detail: "The replicas stay below maxReplicas"})
	}
}
