package health

import (
	"fmt"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

// A flowCheck looks for one reason why work does not get done. live are the pods that are not terminating.
type flowCheck func(in Input, live pods.List, timers *progress) problem.Problem

// flowChecks go from the most specific cause to the most general symptom.
var flowChecks = []flowCheck{
	outage,
	workerRefused,
	handlerUnavailable,
	breakersHoldUpWork,
	allJobsFail,
	workerCrashing,
	queueLeftOut,
	notConsuming,
	stalled,
}

func whyStuck(in Input, timers *progress) problem.Problem {
	live := in.State.Pods.Live()
	for _, check := range flowChecks {
		if found := check(in, live, timers); found.Exists() {
			return found
		}
	}
	return problem.Problem{}
}

// whyImpaired finds what is wrong although work is not stuck.
func whyImpaired(in Input) problem.Problem {
	live := in.State.Pods.Live()
	return describeRefusal(mostlyCutOff(in, live)).
		And(breakersOpen(in, live)).
		And(jobTimedOut(in, live)).
		And(manyJobsFail(in))
}

func handlerUnavailable(in Input, live pods.List, _ *progress) problem.Problem {
	troubled := live.Majority(func(p *pods.Pod) bool {
		return p.Report != nil && p.Report.HandlerTrouble != "" && pods.Lasted(p.TroubledSince, startTimeout(in)/2, in.Now)
	})
	if troubled == nil || in.Now.Sub(in.State.Outcomes.SucceededAt) < reconnectTime {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonHandlerUnavailable, "The handler in pod %s takes no job: %s. No retry is used up meanwhile.",
		troubled[0].Name, asClause(troubled[0].Report.HandlerTrouble))
}

// breakersHoldUpWork leaves out empty queues, since only a job can close a breaker.
func breakersHoldUpWork(in Input, live pods.List, timers *progress) problem.Problem {
	if timers.isQuiet(in.Now) {
		return problem.Problem{}
	}
	return breakersOpen(in, live)
}

func breakersOpen(in Input, live pods.List) problem.Problem {
	breaker := in.Spec.Failures.Breaker
	working := live.Where(func(p *pods.Pod) bool { return p.JudgedFromReport && p.TakesWork })
	open := working.Majority(func(p *pods.Pod) bool { return p.Gate == contract.GateBreaker })
	if breaker == nil || open == nil {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonBreakerOpen,
		"Jobs keep failing, so most pods try only one every %s, and go on by themselves once one succeeds. "+
			"See the workers' log, and what their jobs depend on.",
		breaker.ProbeInterval.Or(v1alpha1.DefaultProbeInterval))
}

func manyJobsFail(in Input) problem.Problem {
	if !in.State.Outcomes.HighRecentFailureRate {
		return problem.Problem{}
	}
	if recent := in.State.Outcomes.Recent; recent.Requeued == recent.Failed {
		return problem.New(v1alpha1.ReasonJobsFailing,
			"Most of the last minute's jobs went wrong, and their messages went back to the queue, which uses up no retry. "+
				"See the workers' log, and check what the jobs depend on.")
	}
	return problem.New(v1alpha1.ReasonJobsFailing, "Most of the last minute's jobs failed. See the workers' log.%s", breakerAdvice(in))
}

func jobTimedOut(in Input, live pods.List) problem.Problem {
	timedOut := live.Where(func(p *pods.Pod) bool { return p.Gate == contract.GateTimedOut })
	if len(timedOut) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonJobTimedOut,
		"A job in %s has passed its timeout of %s. Such a pod takes no message, and is replaced once its other jobs have ended. "+
			"If the job was healthy, raise %s.", timedOut, in.Spec.Workers.EffectiveJobTimeout(), timeoutField(in.Spec.Workers))
}

func timeoutField(workers *v1alpha1.Workers) string {
	if workers.Handler != nil && workers.Handler.Timeout != "" {
		return "spec.workers.handler.timeout"
	}
	return "spec.workers.jobTimeout"
}

func seemsToAckEarly(in Input) string {
	const (
		fewestJobs = 3
		instant    = 20 * time.Millisecond
	)
	recent := in.State.Outcomes.Recent
	// A handler's jobs are acked by the sidecar, and a worker that rejects any has run it first.
	mayAckFirst := in.Spec.Workers.Handler == nil && recent.Failed == 0
	if mayAckFirst && recent.Timed >= fewestJobs && recent.MeanTime() < instant {
		return v1alpha1.RemarkEarlyAcks
	}
	return ""
}

func breakerAdvice(in Input) string {
	if in.Spec.Failures.Breaker != nil {
		return ""
	}
	return " If something that they depend on is down, set spec.workers.paused, or spec.failures.breaker, " +
		"to spare the messages their retries."
}

func workerCrashing(in Input, live pods.List, timers *progress) problem.Problem {
	if !pods.Lasted(timers.stillSince, shortestStall/2, in.Now) {
		return problem.Problem{}
	}
	looping := live.Majority(func(p *pods.Pod) bool { return p.Crashing })
	if looping == nil {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonWorkerCrashing, "No job ends, and pod %s %s. See kubectl logs --previous %[1]s.%[3]s",
		looping[0].Name, looping[0].Failing, looping[0].Advice())
}

// queueLeftOut finds a queue that stands still while the others may flow.
func queueLeftOut(in Input, _ pods.List, timers *progress) problem.Problem {
	for _, queue := range in.Counts.Queues {
		if pods.Lasted(timers.unconsumedSince[queue.Name], startTimeout(in), in.Now) {
			return problem.New(v1alpha1.ReasonNotConsuming,
				"Messages wait in queue %q, but the workers consume only others. Have them consume it, or take it out of the spec.",
				queue.Name)
		}
	}
	return problem.Problem{}
}

// notConsuming finds messages that wait while no pod holds any.
func notConsuming(in Input, live pods.List, timers *progress) problem.Problem {
	timeout := startTimeout(in) + rateLimitGap(in) + timers.longestPause
	if live.Any(func(p *pods.Pod) bool { return p.TakesWork && p.JobsUntracked }) {
		timeout = jobTimeout(in, false) // such a pod may be running a job that shows nowhere
	}
	standsStill := pods.Lasted(timers.stillSince, timeout, in.Now) && pods.Lasted(timers.emptySince, reconnectTime, in.Now)
	if !in.messagesWait() || !standsStill {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonNotConsuming, "Messages wait, and no pod takes any. %s", whyNotConsuming(in, live))
}

func whyNotConsuming(in Input, live pods.List) string {
	switch {
	case in.Replicas == 0 && in.Spec.Scaling == nil:
		return "The Deployment has no replicas. Give it some, or set spec.scaling."
	case in.CannotGrow != "":
		return fmt.Sprintf("The Deployment's %s: see the condition WorkersConfigured.", in.CannotGrow)
	case live.Majority((*pods.Pod).WorkerHasCrashed) != nil:
		return "The workers crashed during a job, and have not come back. See kubectl logs --previous."
	case !live.Any((*pods.Pod).Ready):
		return "No pod is ready. See kubectl describe pod."
	case live.Any(func(p *pods.Pod) bool { return p.HeldRejects > 0 }):
		return "The pods hold rejected messages, which the broker would drop. See the condition QueueDeclared."
	case in.FailuresDropped && live.Any(func(p *pods.Pod) bool { return p.JudgedFromReport && p.TakesWork }):
		return "The sidecars stop taking messages that the broker would soon drop. See the condition QueueDeclared."
	case live.Any(func(p *pods.Pod) bool { return p.LostJobs > 0 }):
		return "The pods may still be running jobs whose connection was lost, and go on once those have ended."
	case live.Any(func(p *pods.Pod) bool { return p.TakesWork }):
		return "The pods ask for messages, but get none. See that they consume the queues in which those wait."
	}
	return "The pods are ready, but ask for no message. See their log, and that they consume this queue."
}

// stalled finds pods that hold messages while no job ends.
func stalled(in Input, live pods.List, timers *progress) problem.Problem {
	var starved pods.List
	if in.Spec.Workers.Handler == nil {
		starved = live.Where(func(p *pods.Pod) bool { return p.Held > 0 }).Majority(getsLessThanItAskedFor)
	}
	timeout := jobTimeout(in, starved != nil)
	// Messages that expire can leave the queue empty for a moment, which does not end a stall.
	stillHoldsUp := timers.stalled && in.Now.Sub(timers.waitedAt) < quietTime
	if !in.messagesWait() && !stillHoldsUp {
		// A long job then holds nothing up. Only a report tells it from a message that is kept for later.
		if !live.Any(func(p *pods.Pod) bool { return p.JudgedFromReport && p.Held > p.Deferred }) {
			return problem.Problem{}
		}
		timeout = max(timeout, in.Spec.Workers.EffectiveDrainTimeout())
	}
	heldTooLong := pods.Lasted(timers.holdingSince, timeout, in.Now)
	if !timers.holdingSince.IsZero() && live.Any(func(p *pods.Pod) bool { return p.TakesWork && !p.JudgedFromReport }) {
		// Without a report, messages that are taken and given back again and again show only in that none finishes.
		heldTooLong = heldTooLong || pods.Lasted(timers.stillSince, timeout+startTimeout(in), in.Now)
	}
	if !pods.Lasted(timers.stillSince, timeout, in.Now) || !heldTooLong {
		return problem.Problem{}
	}
	found := problem.New(v1alpha1.ReasonStalled,
		"Pods hold messages, but no job has ended for longer than one should take. "+
			"No pod is stopped for that, unless its job passes %s.", timeoutField(in.Spec.Workers))
	if starved == nil {
		return found.And(problem.New(v1alpha1.ReasonStalled, "See the workers' log: they may hang, or never ack."))
	}
	report := starved[0].Report
	asked := "no limit"
	if !askedForNoLimit(report) {
		asked = fmt.Sprint("a prefetch of ", *report.AskedPrefetch)
	}
	return found.And(problem.New(v1alpha1.ReasonStalled,
		"The worker asked for %s, and %d is enforced. If it acks in batches or keeps messages for later, raise spec.workers.prefetch. "+
			"If it leaves a failed message unacked, make it reject that.", asked, report.Prefetch))
}

func getsLessThanItAskedFor(p *pods.Pod) bool {
	if !p.JudgedFromReport || p.Report.Prefetch == 0 {
		return false
	}
	return askedForNoLimit(p.Report) || *p.Report.AskedPrefetch > p.Report.Prefetch
}

func askedForNoLimit(report *contract.Report) bool {
	return report.AskedPrefetch == nil || *report.AskedPrefetch == 0
}

// asClause fits a pod's words into a sentence of ours.
func asClause(text string) string { return strings.TrimRight(text, ". ") }
