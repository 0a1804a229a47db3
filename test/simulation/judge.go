package simulation

import (
	"slices"
	"time"
)

const lookPeriod = 5 * time.Second

// A judge holds the product to its promises, and ends the run. It is told of what happens as it
// happens, and looks at the whole world every lookPeriod. Its checks are in the files judge_*.go.
type judge struct {
	*world
	violation *Violation
	waived    []string
	finished  bool

	progressWatch
	podWatch
	statusWatch
}

func newJudge(w *world) *judge {
	return &judge{world: w, progressWatch: newProgressWatch(w.scenario), podWatch: newPodWatch(), statusWatch: newStatusWatch(w.scenario)}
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

func (j *judge) watch() {
	j.after(lookPeriod, j.watch)
	j.checkReady()
	j.checkRestraints()
	j.checkScaling()
	j.checkProgress()
}

func (j *judge) jobStarted(started *job) {
	j.timeJob(started)
	j.checkSlots(started)
}

func (j *judge) jobEnded(ended *job, succeeded bool) {
	if succeeded {
		j.workedAt = j.now
		j.succeededAt = j.now
		j.excusedAt = j.now
		j.longestJob = max(j.longestJob, j.now-ended.startedAt)
	} else {
		j.keptUpAt = j.now
	}
	j.checkBackoff(ended.pod, succeeded)
}

func (j *judge) unknownTag(p *pod, tag uint64) {
	j.log("%s settles tag %d, which the broker does not know", p, tag)
	j.report(Violation{Promise: runsOn, Detail: "The broker got an unknown delivery tag", pod: p})
}

// runsAGoodJob reports whether some job is on its way to being done, even in a pod that terminates.
func (j *judge) runsAGoodJob() bool {
	return j.anyJob(func(running *job) bool { return !running.doomed && !running.hangs })
}

func (j *judge) anyJob(matches func(*job) bool) bool {
	return slices.ContainsFunc(j.deployment.pods, func(p *pod) bool { return slices.ContainsFunc(p.jobs, matches) })
}

// isHealthy reports whether the pod would go on working if it were left alone.
func (j *judge) isHealthy(p *pod) bool {
	isStuck := j.hasGivenUp(p) || slices.ContainsFunc(p.jobs, func(running *job) bool { return running.hangs || running.timedOut })
	return p.program != nil && !isStuck && !p.batchTimedOut && !p.replicaSet.bad
}

func (j *judge) hasGivenUp(p *pod) bool {
	w, isWorker := p.program.(*worker)
	return isWorker && w.gaveUp
}
