package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// maxNamedPods keeps a message readable.
const maxNamedPods = 10

// CheckConsumers names the pods whose consumers differ from the spec, and those that take no work.
// A problem with the reason ConsumersUnknown means that it cannot be said.
func CheckConsumers(staying pods.List, broker pods.BrokerView, spec *v1alpha1.WorkQueueSpec, now time.Time) problem.Problem {
	gated := GatedFields(spec) != ""
	var differing, cutOff, crashed, starting, idle, hidden []string
	for _, pod := range staying.Live() {
		gateMayHideConsumers := gated && pod.HasSidecar() && !pod.ActivityKnown
		if gateMayHideConsumers {
			continue
		}
		difference := firstDifference(consumersOf(pod, broker, spec.Workers), spec.Workers)
		switch {
		case difference != "":
			differing = append(differing, pod.Name+" has "+difference)
		case pod.TakesWork || !pods.Lasted(pod.ReadySince, pods.ConnectTimeout, now):
			// It conforms, or may yet connect.
		case pod.Report != nil && isLostConnection(pod.Report.Refusal):
			cutOff = append(cutOff, pod.Name)
		case pod.WorkerHasCrashed():
			crashed = append(crashed, pod.Name)
		case !pod.UsesSidecar && broker.Unmatched.Any():
			hidden = append(hidden, pod.Name)
		case pod.YetToAskForWork():
			starting = append(starting, pod.Name)
		default:
			idle = append(idle, pod.Name)
		}
	}

	var found problem.Problem
	if len(differing) > 0 {
		found = problem.New(v1alpha1.ReasonSettingsDiffer,
			"Pod %s. %s", enumerate(differing, "; pod "), howToConform(staying, spec.Workers))
	}
	if len(cutOff) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonNotConsuming,
			"%s has lost its connection to the broker, and has yet to consume again.", asSubject(cutOff)))
	}
	if len(crashed) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonNotConsuming,
			"%s has a worker that crashed during a job, and has not come back. See kubectl logs --previous.", asSubject(crashed)))
	}
	if len(starting) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonNotConsuming,
			"%s has yet to ask for a message. If its worker is only slow to load, give it a readiness probe. Otherwise check its log.",
			asSubject(starting)))
	}
	if len(idle) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonNotConsuming,
			"%s is ready but takes no work, so it is the first to be removed. Check its log.", asSubject(idle)))
	}
	if len(hidden) > 0 {
		found = found.And(problem.New(v1alpha1.ReasonConsumersUnknown,
			"%s matches no consumer, but may have one: the broker shows clients from other addresses, as behind a NAT or a mesh. "+
				"The sidecar and the Go package name their pod.", asSubject(hidden)))
	}
	return found
}

func howToConform(staying pods.List, workers *v1alpha1.Workers) string {
	const readVariables = "Make the worker read WORKQUEUE_PREFETCH and WORKQUEUE_ACK_MODE"
	switch {
	case workers.AckMode != v1alpha1.AckAuto && staying.Any(func(p *pods.Pod) bool { return p.AskedNoAck }):
		return "Make the worker turn no-ack off and ack after each job, which no sidecar can do for it."
	case workers.EffectiveSidecar() == nil:
		return readVariables + ", or set spec.workers.sidecar, which enforces both."
	case !workload.Enforces(workers):
		return readVariables + ", or set spec.workers.sidecar.mode to Enforce."
	}
	return "The sidecar enforces both only on a worker that connects to $" + contract.EnvURL + "."
}

// consumersOf goes by the pod's report where that settles it, since the broker's view is older.
func consumersOf(pod *pods.Pod, broker pods.BrokerView, workers *v1alpha1.Workers) []consumers.Consumer {
	switch {
	case pod.JudgedFromReport && !pod.TakesWork:
		return nil
	case pod.JudgedFromReport && workload.Enforces(workers):
		// The sidecar imposes the spec on all but a worker that asks for no-ack.
		return []consumers.Consumer{{
			Prefetch: int64(workers.EffectivePrefetch()),
			AutoAck:  workers.AckMode == v1alpha1.AckAuto || pod.AskedNoAck,
			NoAck:    pod.AskedNoAck,
		}}
	}
	return broker.ByPod[pod.Name].Consumers
}

// firstDifference says how the first consumer that differs from the spec does so, or is "".
func firstDifference(list []consumers.Consumer, workers *v1alpha1.Workers) string {
	wantAutoAck := workers.AckMode == v1alpha1.AckAuto
	wantPrefetch := int64(workers.EffectivePrefetch())
	for _, consumer := range list {
		switch {
		case consumer.AutoAck != wantAutoAck:
			return fmt.Sprintf("ack mode %s where the spec says %s", ackMode(consumer.AutoAck), ackMode(wantAutoAck))
		case consumer.Prefetch != wantPrefetch && !consumer.NoAck:
			return fmt.Sprintf("prefetch %d where the spec says %d", consumer.Prefetch, wantPrefetch)
		}
	}
	return ""
}

func ackMode(autoAck bool) v1alpha1.AckMode {
	if autoAck {
		return v1alpha1.AckAuto
	}
	return v1alpha1.AckManual
}

// CheckQueueArguments finds a worker that declares a queue with arguments that the queue lacks.
// declared has the names of each declared queue's arguments, by the queue's name.
func CheckQueueArguments(staying pods.List, declared map[string][]string) problem.Problem {
	for _, pod := range staying.Where(func(p *pods.Pod) bool { return p.JudgedFromReport }) {
		for _, queue := range pod.Report.Queues {
			has, isDeclared := declared[queue.Name]
			lacks := slices.DeleteFunc(slices.Clone(queue.AskedArguments), func(name string) bool {
				return name == "x-queue-type" || slices.Contains(has, name)
			})
			if isDeclared && len(lacks) > 0 {
				return problem.New(v1alpha1.ReasonSettingsDiffer,
					"The worker declares queue %q with %q, which the queue lacks. It consumes all the same, without their effect. "+
						"Drop them from the worker, or create another WorkQueue with a new queue and them in spec.queue.arguments.",
					queue.Name, lacks)
			}
		}
	}
	return problem.Problem{}
}

func asSubject(names []string) string {
	if len(names) == 1 {
		return "Pod " + names[0]
	}
	return "Each of the pods " + enumerate(names, ", ")
}

func enumerate(items []string, separator string) string {
	if len(items) > maxNamedPods {
		return fmt.Sprintf("%s (and %d more)", strings.Join(items[:maxNamedPods], separator), len(items)-maxNamedPods)
	}
	return strings.Join(items, separator)
}
