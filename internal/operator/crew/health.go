package crew

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

const (
	// obedience is how long a pod may take to follow new settings.
	obedience = 20 * time.Second
	// exitPatience is how long a worker may take to exit once it has had SIGTERM.
	exitPatience = 30 * time.Second
)

// Gated names the fields in the spec that only a sidecar which follows settings can keep, or is "".
func Gated(spec *v1alpha1.WorkQueueSpec) string {
	var fields []string
	add := func(set bool, field string) {
		if set {
			fields = append(fields, field)
		}
	}
	add(spec.Workers.Paused, "paused")
	add(spec.Workers.RateLimit != nil, "rateLimit")
	add(spec.Workers.JobsPerPod != nil, "jobsPerPod")
	add(spec.Failures.Breaker != nil, "breaker")
	return strings.Join(fields, " and ")
}

// Unsteered are the pods that cannot follow settings.
func (c Crew) Unsteered() Crew {
	return c.live().where(func(p Member) bool { return !p.Sidecar.Steered() })
}

// Behind are the pods that say that they have other settings than these.
func (c Crew) Behind(settings *contract.Settings, now time.Time) (behind Crew) {
	for _, p := range c {
		is := settings != nil && p.Report != nil && !p.Terminating && p.Report.Revision != settings.Revision
		if keepSince(&p.past.behindSince, is, now); is {
			behind = append(behind, p)
		}
	}
	return behind
}

// Unpaused are the pods that are not known to have stopped taking messages.
func (c Crew) Unpaused(broker BrokerView) Crew {
	return c.live().where(func(p Member) bool {
		switch {
		case !p.Sidecar.Steered() || p.Bypasses:
			return true
		case p.Report != nil:
			return p.gate() != contract.GatePaused && p.gate() != contract.GateSpent
		}
		return p.ready() && (!broker.Known || p.TakesWork)
	})
}

// Disobedience is where pods that are to stay do not do as the spec says.
func (c Crew) Disobedience(spec *v1alpha1.WorkQueueSpec, settings *contract.Settings, now time.Time) (found problem.Problem) {
	if pods := c.where(func(p Member) bool { return p.Bypasses && lasted(p.ReadySince, passing, now) }); len(pods) > 0 {
		found = problem.New(v1alpha1.ReasonSidecarBypassed,
			"The worker in %s dials the broker itself, so nothing is enforced and removing the pod interrupts its job. Make it connect to $%s.",
			pods, contract.EnvURL)
	}
	if pods := c.Unsteered(); len(pods) > 0 && Gated(spec) != "" {
		found = found.And(problem.New(v1alpha1.ReasonSettingsNotInForce,
			"The setting %s is not in force in %s, for want of a sidecar that can keep it. Finish the Deployment's rollout.", Gated(spec), pods))
	}
	behind := c.Behind(settings, now)
	if pods := c.where(func(p Member) bool { return p.Report != nil && p.Report.Unusable != "" }); len(pods) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonSettingsNotInForce,
			"The sidecar in %s keeps its last settings, since it cannot use the new: %s. Restart the Deployment if that lasts.", pods, sentence(pods[0].Report.Unusable)))
	} else if pods := behind.where(func(p Member) bool { return lasted(p.past.behindSince, obedience, now) }); len(pods) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonSettingsNotInForce,
			"The latest settings have not reached %s. Check the node's kubelet, and that the operator may annotate pods.", pods))
	}
	return found
}

// NoAckWarning is for a worker that consumes with no-ack although the spec promises to lose no message.
func (c Crew) NoAckWarning() problem.Problem {
	subject := "The worker consumed with no-ack when it last ran"
	if pods := c.where(func(p Member) bool { return p.NoAck && p.TakesWork }); len(pods) > 0 {
		subject = fmt.Sprintf("The worker in %s consumes with no-ack", pods)
	}
	return problem.New(v1alpha1.ReasonMayDropMessages,
		"%s, so the messages that it has been sent are lost if it stops. Make it ack after each job, or set spec.workers.ackMode to Auto.", subject)
}

// Hazards are what can lose a message or cut a job short, though the pods do as they are told.
func (c Crew) Hazards(spec *v1alpha1.WorkQueueSpec, now time.Time) (found problem.Problem) {
	if pods := c.where(func(p Member) bool { return p.SidecarEnded != "" }); len(pods) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonSidecarRestarted,
			"The sidecar in %s was restarted (%s), which cut off the jobs that ran there; their messages were delivered again. "+
				"After OOMKilled, raise spec.workers.sidecar.resources.limits.memory.", pods, pods[0].SidecarEnded))
	}
	if pods := c.where(func(p Member) bool { return len(p.Hasty) > 0 && p.Sidecar.Steered() }); len(pods) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonOverridden,
			"Container %q gets SIGTERM without waiting for the drain. If jobs need it, make it a native sidecar, or have its preStop hook begin by fetching %s.",
			pods[0].Hasty[0], workload.DrainURL))
	}
	unheard := func(p Member) bool {
		return p.Sidecar.Steered() && p.Report == nil && p.ReportRefusal == "" && lasted(p.ReadySince, consumers.Grace, now)
	}
	if pods := c.where(func(p Member) bool { return p.ReportRefusal != "" && p.ready() }); len(pods) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonReportsMissing,
			"The report from port %d of %s is refused: %s. Such a pod is judged from the broker's view, which is seconds old. If that lasts, delete the pod.",
			contract.DrainPort, pods, sentence(pods[0].ReportRefusal)))
	}
	if pods := c.where(unheard); len(pods) > 0 && Gated(spec) != "" {
		found = found.And(problem.New(v1alpha1.ReasonReportsMissing,
			"No report comes from %s, so %s is ordered but not confirmed, and no pod is replaced. Let the operator reach port %d of the pods.",
			pods, Gated(spec), contract.DrainPort))
	}
	return found
}

// Lingering names the pods that stay although their drain is over.
func (c Crew) Lingering(now time.Time) problem.Problem {
	pods := c.where(func(p Member) bool {
		return p.Terminating && p.Report != nil && lasted(p.past.drainedSince, exitPatience, now)
	})
	if len(pods) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonIgnoresSIGTERM,
		"Nothing is held in %s, but it does not exit, and stays until its grace period ends. A process that is PID 1 ignores SIGTERM unless it handles it: "+
			"handle the signal, or set shareProcessNamespace: true in the pod template.", pods)
}

// String names the first pod, and counts the rest.
func (c Crew) String() string {
	if len(c) == 1 {
		return "pod " + c[0].Name
	}
	return fmt.Sprintf("pod %s (and %d more)", c[0].Name, len(c)-1)
}

// sentence fits a pod's words into one of ours.
func sentence(text string) string { return strings.TrimRight(text, ". ") }

// Conformity compares the pods' consumers with the spec. Arguments are those of each declared queue, by its name.
func (c Crew) Conformity(workers *v1alpha1.Workers, broker BrokerView, arguments map[string][]string, now time.Time) problem.Problem {
	want := consumers.Expected{Prefetch: int64(workers.EffectivePrefetch()), AutoAck: workers.AckMode == v1alpha1.AckAuto}
	view, pods := broker.Mapping, []consumers.Pod(nil)
	view.ByPod = map[string]consumers.Use{}
	for _, p := range c {
		use := broker.ByPod[p.Name]
		switch {
		case p.Reported && !p.TakesWork:
			use = consumers.Use{}
		case p.Reported && workload.Enforces(workers):
			use = consumers.Use{Consumers: []consumers.Consumer{{Prefetch: want.Prefetch, AutoAck: want.AutoAck || p.NoAck, NoAck: p.NoAck}}}
		case p.Reported:
			use.Polls = true // it takes work, whether or not the broker shows that yet
		case broker.Gated && p.Sidecar.Steered() && !p.Known:
			continue
		}
		view.ByPod[p.Name], pods = use, append(pods, p.Pod.Pod)
	}
	return view.Check(pods, want, now).And(c.lackingArguments(arguments))
}

func (c Crew) lackingArguments(arguments map[string][]string) problem.Problem {
	for _, p := range c.where(func(p Member) bool { return p.Reported }) {
		for _, q := range p.Report.Queues {
			has, declared := arguments[q.Name]
			lacks := slices.DeleteFunc(slices.Clone(q.AskedArguments), func(name string) bool { return name == "x-queue-type" || slices.Contains(has, name) })
			if declared && len(lacks) > 0 {
				return problem.New(v1alpha1.ReasonSettingsDiffer,
					"The worker declares queue %q with %q, which the queue lacks. It consumes all the same, without their effect. "+
						"Drop them from the worker, or use a new queue with them in spec.queue.arguments.", q.Name, lacks)
			}
		}
	}
	return problem.Problem{}
}
