package controllers

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/problem"
)

// declaring remembers the last generation whose queue was wholly set up. What is made for it later is a repair.
type declaring struct{ generation int64 }

// A declaredQueue is what the later steps need to know of the declaration.
type declaredQueue struct {
	// tried is true if the broker has been set up for this spec, or that was tried.
	tried bool
	// queues are the declared ones as they are, the main one first. There are none while that is unknown.
	queues []declarer.Queue
	// answered is true if the declarer has an outcome for this spec. Trouble is then what is not as
	// the spec says, and caveat what should be looked at all the same.
	answered        bool
	trouble, caveat problem.Problem
}

// declare tells the session what the broker should hold, and finds out how that went.
func declare(wq *v1alpha1.WorkQueue, broker brokerLink, last *declaring, moved *moves, out *outcome) declaredQueue {
	desired, leftOut, err := desiredStateOf(wq, broker.claims)
	if blocked := whyNotDeclare(wq, broker, err); blocked.Exists() {
		if broker.session != nil {
			broker.session.Declarer.Withdraw(keyOf(wq))
			broker.session.Movers.Move(keyOf(wq), nil, nil)
		}
		if broker.queueTaken.Exists() {
			out.status.Declared = nil
		}
		out.setProblem(v1alpha1.ConditionQueueDeclared, blocked)
		return declaredQueue{tried: true}
	}
	before := out.status.Declared
	if !broker.session.Endpoint.IsLocationOf(before) {
		out.status.Declared, last.generation = nil, 0
	}
	result, answered := broker.session.Declarer.Submit(keyOf(wq), declarer.Request{Desired: desired, Client: broker.session.Client, Previous: before})
	if !answered {
		out.setPending(v1alpha1.ConditionQueueDeclared, "The queue is being declared.")
		return declaredQueue{}
	}
	out.status.Declared = result.Declared
	announce(wq, result, last, out)

	main := desired.Queues[0]
	trouble := result.Problem.And(leftOut).And(badPatterns(desired)).And(moveFailures(wq, broker, main, moved, out))
	if !trouble.Exists() && result.Declared == nil {
		trouble = topology.Unavailable(main.Name)
	}
	return declaredQueue{tried: true, queues: result.Queues, answered: true, trouble: trouble, caveat: result.Caveat}
}

// reportQueue joins the declarer's outcome with what it means for the pods.
func reportQueue(wq *v1alpha1.WorkQueue, queue declaredQueue, fleet fleet, out *outcome) {
	if !queue.answered {
		return
	}
	declared := out.status.Declared
	trouble := queue.trouble.And(whileFailuresAreDropped(wq, declared, fleet.pods))
	caveat := queue.caveat
	if fleet.deployment != nil {
		caveat = caveat.And(outdatedAckTimeouts(wq, declared, fleet.staying()))
	}
	fine := problem.New(v1alpha1.ReasonDeclared, "Queue %q is a durable %s queue, set up as the spec says.",
		wq.QueueName(), strings.ToLower(string(declared.Queue(wq.QueueName()).Type)))
	out.conclude(v1alpha1.ConditionQueueDeclared, trouble, caveat, fine)
}

// desiredStateOf reads the spec. It leaves out, and names, the extra queues that cannot be this WorkQueue's.
func desiredStateOf(wq *v1alpha1.WorkQueue, claims []claim) (desired declarer.DesiredState, leftOut problem.Problem, _ error) {
	main, err := topology.DesiredQueueOf(wq)
	if err != nil || len(claims) == 0 {
		return desired, leftOut, err
	}
	main.Claims = claims[0].rivals
	desired.Queues = []topology.DesiredQueue{main}
	for i, queue := range wq.DeclaredQueues()[1:] {
		desiredQueue, c := main.ForExtraQueue(queue), claims[i+1]
		if at := slices.IndexFunc(desired.Queues, func(w topology.DesiredQueue) bool { return contract.Overlap(w.Name, queue) }); at >= 0 {
			c.taken = problem.New(v1alpha1.ReasonQueueInUse,
				"Queue %q is not declared, because of it and %q one has the name of the other's dead or retry queue. Remove its declare: true.", queue, desired.Queues[at].Name)
		}
		if desiredQueue.Claims, leftOut = c.rivals, leftOut.And(c.taken); !c.taken.Exists() {
			desired.Queues = append(desired.Queues, desiredQueue)
		}
	}
	desired.Undeclared = slices.DeleteFunc(wq.QueueReferences(), func(r v1alpha1.QueueReference) bool { return r.Declare })
	desired.KeepRejected = wq.Spec.Failures.Action != v1alpha1.FailureDiscard && wq.Spec.Workers != nil && wq.Spec.Workers.AckMode != v1alpha1.AckAuto
	return desired, leftOut, nil
}

func badPatterns(desired declarer.DesiredState) (found problem.Problem) {
	for _, reference := range desired.Undeclared {
		if reference.Pattern != "" {
			_, err := topology.ParseQueuePattern(reference.Pattern)
			found = found.And(problem.From(err, v1alpha1.ReasonPatternInvalid))
		}
	}
	return found
}

func whyNotDeclare(wq *v1alpha1.WorkQueue, broker brokerLink, invalid error) problem.Problem {
	switch {
	case broker.session == nil:
		return broker.noSession
	case broker.claims[0].taken.Exists(): // what the declarer has found, it must go on checking
		return broker.queueTaken
	case wq.Spec.Suspend:
		return suspended
	}
	return problem.From(invalid, v1alpha1.ReasonDeclareRefused)
}

func announce(wq *v1alpha1.WorkQueue, result declarer.Result, last *declaring, out *outcome) {
	made := strings.Join(result.Changes, ", ")
	switch {
	case made == "":
	case last.generation == wq.Generation:
		out.event(corev1.EventTypeWarning, "Repaired", "The broker was not as declared. Set up again: %s.", made)
	default:
		out.event(corev1.EventTypeNormal, "Declared", "Set up %s.", made)
	}
	if !result.Problem.Exists() {
		last.generation = wq.Generation
	}
}
