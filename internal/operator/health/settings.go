package health

import (
	"fmt"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// GatedFields names the fields of the spec that only the sidecar's gate can enforce, or is "" if none is set.
func GatedFields(spec *v1alpha1.WorkQueueSpec) string {
	var fields []string
	if spec.Workers.Paused {
		fields = append(fields, "paused")
	}
	if spec.Workers.RateLimit != nil {
		fields = append(fields, "rateLimit")
	}
	if spec.Workers.JobsPerPod != nil {
		fields = append(fields, "jobsPerPod")
	}
	if spec.Failures.Breaker != nil {
		fields = append(fields, "breaker")
	}
	return strings.Join(fields, " and ")
}

// WithoutSidecar returns the live pods that cannot apply settings.
func WithoutSidecar(list pods.List) pods.List {
	return list.Live().Where(func(p *pods.Pod) bool { return !p.HasSidecar() })
}

// Unpaused returns the pods that are not known to have stopped taking messages.
func Unpaused(state pods.State) pods.List {
	return state.Pods.Live().Where(func(p *pods.Pod) bool {
		switch {
		case !p.HasSidecar() || p.Bypasses:
			return true
		case p.Report != nil:
			return p.Gate != contract.GatePaused && p.Gate != contract.GateExhausted
		}
		return p.Ready() && (!state.Broker.Known || p.TakesWork)
	})
}

func sidecarBypassed(staying pods.List, now time.Time) problem.Problem {
	bypassing := staying.Where(func(p *pods.Pod) bool { return p.Bypasses && pods.Lasted(p.ReadySince, reconnectTime, now) })
	if len(bypassing) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonSidecarBypassed,
		"The worker in %s connects directly to the broker, so nothing is enforced and removing the pod interrupts its job. "+
			"Make it connect to $%s.", bypassing, contract.EnvURL)
}

func sidecarMissing(staying pods.List, spec *v1alpha1.WorkQueueSpec) problem.Problem {
	lacking, fields := WithoutSidecar(staying), GatedFields(spec)
	if len(lacking) == 0 || fields == "" {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonSettingsNotInForce,
		"The setting %s is not in force in %s, because there is no sidecar that can enforce it. Finish the Deployment's rollout.",
		fields, lacking)
}

// settingsNotApplied is given the pods that should have the latest settings by now, and do not.
func settingsNotApplied(staying, overdue pods.List) problem.Problem {
	refusing := staying.Where(func(p *pods.Pod) bool { return p.Report != nil && p.Report.Unusable != "" })
	switch {
	case len(refusing) > 0:
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"The sidecar in %s keeps its last settings, because it cannot use the new ones: %s. Restart the Deployment if that lasts.",
			refusing, asClause(refusing[0].Report.Unusable))
	case len(overdue) > 0:
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"The latest settings have not reached %s. Check the node's kubelet, and that the operator may annotate pods.", overdue)
	}
	return problem.Problem{}
}

// NoAckWarning is for a worker that consumes with no-ack although the spec promises to lose no message.
func NoAckWarning(list pods.List) problem.Problem {
	subject := "The worker consumed with no-ack when it last ran"
	if consuming := list.Where(func(p *pods.Pod) bool { return p.AskedNoAck && p.TakesWork }); len(consuming) > 0 {
		subject = fmt.Sprintf("The worker in %s consumes with no-ack", consuming)
	}
	return problem.New(v1alpha1.ReasonMayDropMessages,
		"%s, so the messages that it has been sent are lost if it stops. "+
			"Make it ack after each job. Setting spec.workers.ackMode to Auto is no fix: it accepts such losses.", subject)
}

// Hazards are what can lose a message or cut a job short, although the pods do as they are told.
func Hazards(staying pods.List, spec *v1alpha1.WorkQueueSpec, now time.Time) problem.Problem {
	return sidecarRestarted(staying).
		And(containerSkipsDrain(staying)).
		And(reportRefused(staying)).
		And(reportMissing(staying, spec, now))
}

func sidecarRestarted(staying pods.List) problem.Problem {
	restarted := staying.Where(func(p *pods.Pod) bool { return p.SidecarEnded != "" })
	if len(restarted) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonSidecarRestarted,
		"The sidecar in %s was restarted (%s), which cut off the jobs that ran there; their messages were delivered again. "+
			"After OOMKilled, raise spec.workers.sidecar.resources.limits.memory.", restarted, restarted[0].SidecarEnded)
}

func containerSkipsDrain(staying pods.List) problem.Problem {
	affected := staying.Where(func(p *pods.Pod) bool { return len(p.SkipsDrain) > 0 })
	if len(affected) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonOverridden,
		"Container %q gets SIGTERM without waiting for the drain. If jobs need it, make it a native sidecar, "+
			"or have its preStop hook begin by fetching %s.", affected[0].SkipsDrain[0], workload.DrainURL)
}

func reportRefused(staying pods.List) problem.Problem {
	refused := staying.Where(func(p *pods.Pod) bool { return p.ReportError != "" && p.Ready() })
	if len(refused) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonReportsMissing,
		"The report from port %d of %s is refused: %s. Such a pod is judged from the broker's view, which is seconds old. "+
			"If that lasts, delete the pod.", contract.DrainPort, refused, asClause(refused[0].ReportError))
}

func reportMissing(staying pods.List, spec *v1alpha1.WorkQueueSpec, now time.Time) problem.Problem {
	silent := staying.Where(func(p *pods.Pod) bool {
		shouldReport := p.HasSidecar() && pods.Lasted(p.ReadySince, pods.ConnectTimeout, now)
		return shouldReport && p.Report == nil && p.ReportError == ""
	})
	fields := GatedFields(spec)
	if len(silent) == 0 || fields == "" {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonReportsMissing,
		"No report comes from %s, so %s is not known to be in force, and no pod is replaced. "+
			"Let the operator reach port %d of the pods.", silent, fields, contract.DrainPort)
}

// LingeringPods names the pods that stay although their drain is over.
func LingeringPods(list pods.List, now time.Time) problem.Problem {
	lingering := list.Where(func(p *pods.Pod) bool {
		return p.Terminating && p.Report != nil && pods.Lasted(p.DrainedSince, exitTimeout, now)
	})
	hung := lingering.Where(func(p *pods.Pod) bool { return p.Overdue > 0 })
	others := lingering.Where(func(p *pods.Pod) bool { return p.Overdue == 0 })
	return waitsForHungJob(hung).And(ignoresSIGTERM(others))
}

// waitsForHungJob only warns. Deleting such a pod again would not help, since that does not shorten its grace period.
func waitsForHungJob(hung pods.List) problem.Problem {
	if len(hung) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonJobTimedOut,
		"A job passed its timeout in %s, which was already shutting down, and the worker has not exited on SIGTERM. "+
			"Kubernetes kills it when the grace period ends, and the job fails then. To shorten that in future, lower spec.workers.drainTimeout.", hung)
}

func ignoresSIGTERM(lingering pods.List) problem.Problem {
	if len(lingering) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonIgnoresSIGTERM,
		"The drain of %s is over, but the worker does not exit, so the pod stays until its grace period ends. "+
			"A process that is PID 1 ignores SIGTERM unless it has a handler for it by then, which one that was still loading may not. "+
			"Handle the signal from the very start, or set shareProcessNamespace: true in the pod template.", lingering)
}
