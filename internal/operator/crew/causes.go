package crew

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// most gives the pods that something is true of, if they are more than half.
func (c Crew) most(is func(Member) bool) Crew {
	if found := c.where(is); 2*len(found) > len(c) {
		return found
	}
	return nil
}

func refused(live Crew, now time.Time) problem.Problem {
	pods := live.where(func(p Member) bool { return p.Report != nil && (p.Report.Refusal != "" || p.TakesWork) }).most(func(p Member) bool {
		return p.Report.Refusal != "" && !p.TakesWork && (p.Report.Refusals > 1 || lasted(p.past.troubledSince, passing, now))
	})
	if pods == nil {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonWorkerRefused, "The broker refuses the worker in pod %s: %s. Mend what it names in the worker or its login.",
		pods[0].Name, sentence(pods[0].Report.Refusal))
}

func (m *Memory) handlerDown(live Crew, w Work, now time.Time) problem.Problem {
	pods := live.most(func(p Member) bool {
		return p.Report != nil && p.Report.HandlerTrouble != "" && lasted(p.past.troubledSince, w.startPatience()/2, now)
	})
	if pods == nil || now.Sub(m.jobs.doneAt) < passing {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonHandlerUnavailable, "The handler in pod %s takes no job: %s. No attempt is spent meanwhile.",
		pods[0].Name, sentence(pods[0].Report.HandlerTrouble))
}

func breakerOpen(live Crew, w Work) problem.Problem {
	breaker := w.Spec.Failures.Breaker
	if breaker == nil || live.where(func(p Member) bool { return p.Reported && p.TakesWork }).most(func(p Member) bool { return p.gate() == contract.GateBreaker }) == nil {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonBreakerOpen,
		"Jobs keep failing, so most pods try only one every %s, and go on by themselves once one succeeds. See the workers' log, and what their jobs depend on.",
		breaker.ProbeInterval.Or(v1alpha1.DefaultProbeInterval))
}

func (m *Memory) failing(w Work) problem.Problem {
	if m.jobs.streak < failingJobs {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonJobsFailing, "Every job fails: at least the last %d did. See the workers' log.%s", failingJobs, breakerAdvice(w))
}

func breakerAdvice(w Work) string {
	if w.Spec.Failures.Breaker != nil {
		return ""
	}
	return " If something that they depend on is down, set spec.workers.paused, or spec.failures.breaker, to spare the messages their retries."
}

func (m *Memory) crashing(live Crew, now time.Time) problem.Problem {
	looping := live.most(func(p Member) bool { return p.Crashing })
	switch {
	case !lasted(m.flow.stillSince, leastPatience/2, now):
	case looping != nil:
		return problem.New(v1alpha1.ReasonWorkerCrashing, "No job ends, and pod %s %s. See kubectl logs --previous %[1]s.", looping[0].Name, looping[0].Failing)
	case m.Recent().Crashed > 1:
		return problem.New(v1alpha1.ReasonWorkerCrashing, "No job ends, and workers keep going away in the middle of one. See their log, with kubectl logs --previous.")
	}
	return problem.Problem{}
}

func (m *Memory) notConsuming(live Crew, w Work, now time.Time) problem.Problem {
	patience := w.startPatience() + w.rateGap()
	if slices.ContainsFunc(live, func(p Member) bool { return p.TakesWork && p.AutoAck }) {
		patience = w.jobPatience(false) // its jobs show nowhere
	}
	if !w.waiting() || !lasted(m.flow.stillSince, patience, now) || !lasted(m.flow.unheldSince, passing, now) {
		return problem.Problem{}
	}
	cause := "The pods are ready, but ask for no message. See their log, and that they consume this queue."
	switch {
	case w.Replicas == 0 && w.Spec.Scaling == nil:
		cause = "The Deployment has no replicas. Give it some, or set spec.scaling."
	case w.CannotGrow != "":
		cause = fmt.Sprintf("The Deployment's %s: see the condition WorkersConfigured.", w.CannotGrow)
	case !slices.ContainsFunc(live, Member.ready):
		cause = "No pod is ready. See kubectl describe pod."
	case slices.ContainsFunc(live, func(p Member) bool { return p.heldRejects() > 0 }):
		cause = "The pods hold rejected messages, which the broker would drop. See the condition QueueDeclared."
	case slices.ContainsFunc(live, func(p Member) bool { return p.TakesWork }):
		cause = "The pods ask for messages, but get none. See that they consume the queues in which those wait."
	}
	return problem.New(v1alpha1.ReasonNotConsuming, "Messages wait, and no pod takes any. %s", cause)
}

// neglected finds a queue that stands still while the others may flow.
func (m *Memory) neglected(live Crew, w Work, now time.Time) (found problem.Problem) {
	working, before := live.where(func(p Member) bool { return p.TakesWork }), m.flow.neglectedSince
	m.flow.neglectedSince = nil
	for _, q := range w.Counts.Queues {
		if q.Name == "" || q.Probe == nil || q.Probe.Ready == 0 || q.Probe.Consumers > 0 || len(working) == 0 ||
			slices.ContainsFunc(working, func(p Member) bool { return p.mayAsk(q.Name) }) {
			continue
		}
		if m.flow.neglectedSince == nil {
			m.flow.neglectedSince = map[string]time.Time{}
		}
		if m.flow.neglectedSince[q.Name] = cmp.Or(before[q.Name], now); lasted(before[q.Name], w.startPatience(), now) {
			found = cmp.Or(found, problem.New(v1alpha1.ReasonNotConsuming,
				"Messages wait in queue %q, but the workers consume only others. Have them consume it, or take it out of the spec.", q.Name))
		}
	}
	return found
}

// mayAsk is true of a pod that could be asking for the queue's messages without the broker showing a consumer.
func (p Member) mayAsk(queue string) bool {
	if !p.Reported {
		return p.polls || p.Sidecar.Steered()
	}
	return slices.ContainsFunc(p.Report.Queues, func(q contract.QueueReport) bool {
		return (q.Name == queue || q.Name == "") && (q.Consumers > 0 || q.Held > 0 || q.Polls > 0)
	})
}

func (m *Memory) stalled(live Crew, w Work, now time.Time) problem.Problem {
	starved := live.where(func(p Member) bool { return p.Held > 0 }).most(func(p Member) bool {
		return p.Reported && p.Report.Prefetch > 0 && w.Spec.Workers.Handler == nil &&
			(p.Report.AskedPrefetch == nil || *p.Report.AskedPrefetch == 0 || *p.Report.AskedPrefetch > p.Report.Prefetch)
	})
	patience := w.jobPatience(starved != nil)
	if !w.waiting() {
		// A long job then holds nothing up. Only a report tells it from a message that is kept for later.
		if !slices.ContainsFunc(live, func(p Member) bool { return p.Reported && p.Held > p.Report.Total().Parked }) {
			return problem.Problem{}
		}
		patience = max(patience, w.Spec.Workers.EffectiveDrainTimeout())
	}
	if !lasted(m.flow.stillSince, patience, now) || !lasted(m.flow.heldSince, patience, now) {
		return problem.Problem{}
	}
	found := problem.New(v1alpha1.ReasonStalled, "Pods hold messages, but no job has ended for longer than one should take. No pod is stopped for that.")
	if starved == nil {
		return found.And(problem.New(v1alpha1.ReasonStalled, "See the workers' log: they may hang, or never ack."))
	}
	report, asked := starved[0].Report, "no limit"
	if report.AskedPrefetch != nil && *report.AskedPrefetch > 0 {
		asked = fmt.Sprint("a prefetch of ", *report.AskedPrefetch)
	}
	return found.And(problem.New(v1alpha1.ReasonStalled,
		"The worker asked for %s, and %d is enforced. If it acks in batches or keeps messages for later, raise spec.workers.prefetch. "+
			"If it leaves a failed message unacked, make it reject that.", asked, report.Prefetch))
}
