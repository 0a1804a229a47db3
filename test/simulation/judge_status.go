package simulation

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A statusWatch has what the judge remembers to check the WorkQueue's status.
type statusWatch struct {
	// excusedAt is when there was last no reason for Ready to be false.
	excusedAt time.Duration
	// longestJob includes any time for which a job waited for its dependency.
	longestJob time.Duration
	// hiddenSince is since when a pod has been held back without the status saying so, or never.
	hiddenSince time.Duration
}

func newStatusWatch(s *scenario) statusWatch {
	return statusWatch{longestJob: s.traffic.longestJob, hiddenSince: never}
}

func (j *judge) checkReady() {
	messagesWait := slices.ContainsFunc(j.broker.queues, func(q *queue) bool { return q.ready() > 0 })
	cannotKnow := j.operator.state == nil || j.broker.down
	// A job that has just timed out has finished, and its pod is about to be replaced.
	isTimedOut := slices.ContainsFunc(j.deployment.pods, func(p *pod) bool { return p.gate() == contract.GateTimedOut })
	if !messagesWait || cannotKnow || isTimedOut || j.spec().Workers.Paused || j.runsAGoodJob() {
		j.excusedAt = j.now
	}
	if j.operator.isReady() && j.now-j.excusedAt > j.readyTimeout() {
		j.excusedAt = j.now
		j.report(Violation{Promise: readyTurnsFalse, Detail: "Ready is true, with the reason " + j.operator.ready.Reason})
	}
}

// faultEnded gives the status its full time after a fault that kept the operator from judging the work.
func (j *judge) faultEnded(kind faultKind) {
	if kind == pause || kind == brokerOutage || kind == blockedReports {
		j.excusedAt = j.now
	}
}

func (j *judge) checkRestraints() {
	canKnow := j.operator.state != nil && j.now >= j.reportsBlockedUntil
	hidden := slices.IndexFunc(j.deployment.pods, func(p *pod) bool {
		isShown := func(s v1alpha1.PodStatus) bool { return s.Name == p.name && s.Restraint != "" }
		return p.isHeldBack() && !slices.ContainsFunc(j.workQueue.Status.Pods, isShown)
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

// checkVerdicts follows each pass of the operator.
func (j *judge) checkVerdicts() {
	for _, revision := range j.workQueue.Status.Revisions {
		rs := j.deployment.replicaSets[revision.Revision-1]
		if revision.Verdict == rs.verdict {
			continue
		}
		rs.verdict = revision.Verdict
		j.log("the guard's verdict on release %d is %s: %s", rs.revision, revision.Verdict, revision.Message)
		switch {
		case rs.verdict == v1alpha1.VerdictHalted && !rs.bad:
			j.report(Violation{Promise: goodReleasesGoOn, Detail: "It was halted"})
		case rs.verdict == v1alpha1.VerdictPassed && rs.bad:
			j.report(Violation{Promise: badReleasesStop, Detail: "It passed"})
		}
	}
}
