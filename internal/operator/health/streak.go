package health

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

const (
	// An outage is named once mishapsForOutage jobs in a row have gone wrong, and outageDelay has passed
	// since. The delay is enough for a sidecar to let other messages pass a poison one.
	mishapsForOutage = 2
	outageDelay      = 15 * time.Second
	// Where jobs are long, fewSlowFailures in a row that span slowFailurePeriod count as much as pods.FailuresForAlarm.
	fewSlowFailures   = 3
	slowFailurePeriod = 2 * time.Minute
)

// A streak is what has gone wrong since a job last succeeded. It is kept here and not read from the
// pods' gates, so that it outlasts the pods that are replaced during an outage.
type streak struct {
	// failures are the jobs that got a verdict, between firstFailedAt and lastFailedAt.
	failures      int64
	firstFailedAt time.Time
	lastFailedAt  time.Time

	// mishaps are the jobs that went wrong without one. mishap is how the last did, and detail what a sidecar said of it.
	mishaps int64
	mishap  contract.Mishap
	detail  string
	// sawRestraint is true once a sidecar has been seen to hold messages back.
	sawRestraint bool
	// outageSince is since when all the evidence points to an outage.
	outageSince time.Time
}

// observe takes what has gone wrong. isIdle is true if no message has waited or been held for a moment.
func (s *streak) observe(in Input, isIdle bool) {
	latest := in.State.Outcomes.Latest
	if failed := latest.Failed - latest.Requeued; failed > 0 {
		s.failures += failed
		s.firstFailedAt = pods.Since(s.firstFailedAt, true, in.Now)
		s.lastFailedAt = in.Now
	}
	s.mishaps += latest.Crashed + latest.Requeued
	if latest.DeadLettered > 0 {
		s.mishaps = 0 // a poison message explains them
	}

	live := in.State.Pods.Live()
	s.describeMishap(live, latest)
	s.sawRestraint = s.sawRestraint || live.Any(holdsMessagesBack)
	working := live.Where(func(p *pods.Pod) bool { return p.JudgedFromReport && p.TakesWork })
	mostBackOff := working.Majority(backsOff) != nil
	someGoWrong := s.mishaps >= mishapsForOutage || live.Any(func(p *pods.Pod) bool { return backsOff(p) || p.Suspects > 0 })
	isOutage := mostBackOff || someGoWrong && !live.Any(outlastsFailures)
	s.outageSince = pods.Since(s.outageSince, isOutage && !isIdle, in.Now)
}

// backsOff leaves out a pod whose present try seems to go well, since the gate opens only once that has ended.
func backsOff(pod *pods.Pod) bool { return pod.Gate == contract.GateBackoff && !pod.OutlastsFailures }

func holdsMessagesBack(pod *pods.Pod) bool {
	return pod.Gate == contract.GateBackoff || pod.Suspects > 0
}

func outlastsFailures(pod *pods.Pod) bool { return pod.OutlastsFailures }

// describeMishap keeps the last description while no pod has one, as between a pod and its successor.
func (s *streak) describeMishap(live pods.List, latest pods.Jobs) {
	if s.mishap == "" && latest.Crashed > 0 {
		s.mishap = contract.MishapCrashed
	}
	for _, pod := range live {
		if pod.Report == nil || pod.Report.Mishap == "" {
			continue
		}
		s.mishap = pod.Report.Mishap
		switch {
		case pod.Report.HandlerTrouble != "" && s.detail == "":
			s.detail = pod.Report.HandlerTrouble
		case pod.Report.Refusal != "" && !isLostConnection(pod.Report.Refusal):
			s.detail = pod.Report.Refusal
		}
		return
	}
}

// outage finds jobs that all go wrong without a verdict, as when something that they depend on is down.
func outage(in Input, _ pods.List, timers *progress) problem.Problem {
	s := &timers.streak
	if !pods.Lasted(s.outageSince, outageDelay, in.Now) {
		return problem.Problem{}
	}
	reason := v1alpha1.ReasonJobsFailing
	how := "the worker gives their messages back"
	log := "the workers' log"
	switch s.mishap {
	case contract.MishapCrashed:
		reason = v1alpha1.ReasonWorkerCrashing
		how = "the worker goes away in the middle of them"
		log = "kubectl logs, with --previous if the container has restarted"
	case contract.MishapClosed:
		how = "the worker's channel is closed in the middle of them"
	case contract.MishapRefused:
		reason = v1alpha1.ReasonHandlerUnavailable
		how = "the handler turns them down"
	}
	if s.detail != "" {
		how += " (" + asClause(s.detail) + ")"
	}
	found := problem.New(reason, "The latest jobs have all gone wrong: %s. See %s, and check what the jobs depend on.", how, log)
	if !s.sawRestraint {
		return found
	}
	return found.And(problem.New(reason,
		"The pods back off and try one message now and then, and no retry is used up. They go on by themselves once a job succeeds. "+
			"If only a few messages are left, they may be poison messages, which fail once others succeed."))
}

func allJobsFail(in Input, live pods.List, timers *progress) problem.Problem {
	s := &timers.streak
	count := int64(pods.FailuresForAlarm)
	if s.failures < count && s.lastFailedAt.Sub(s.firstFailedAt) >= slowFailurePeriod {
		count = fewSlowFailures
	}
	// A job that hangs must not hide that the others go on failing.
	seemsOver := live.Any(outlastsFailures) && in.Now.Sub(s.lastFailedAt) >= quietTime
	if s.failures < count || seemsOver {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonJobsFailing, "Every job fails: at least the last %d did. See the workers' log.%s",
		count, breakerAdvice(in))
}
