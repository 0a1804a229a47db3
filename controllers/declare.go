package controllers

import (
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/problem"
)

// A declaration is how the WorkQueue's queues stand on the broker.
type declaration struct {
	// declared is what the broker is known to hold, or nil. It goes into the status.
	declared *v1alpha1.Declared
	// blocked is why the operator declares nothing, if so.
	blocked problem.Problem
	// pending is true until the declarer has a result for this spec. The remaining fields are from that result.
	pending bool
	// queues are the declared ones as they are, the main one first.
	queues []declarer.Queue
	// failure is what is not as the spec says, and caveat is what should be looked at all the same.
	failure problem.Problem
	caveat  problem.Problem
}

// declare tells the session what the broker should hold, and takes the latest result.
func (p *pass) declare(broker brokerLink, declaredGeneration *int64, moves *moveCounters) declaration {
	previous := p.previous.Declared
	desired, leftOut, invalid := desiredStateOf(p.wq, broker.claims)
	if blocked := whyNotDeclare(p.wq, broker, invalid); blocked.Exists() {
		if broker.session != nil {
			broker.session.Declarer.Withdraw(p.key)
			broker.session.Movers.StopMoving(p.key)
		}
		if broker.queueTaken.Exists() {
			return declaration{blocked: blocked}
		}
		return declaration{blocked: blocked, declared: previous}
	}

	known := previous
	if !broker.session.Endpoint.IsLocationOf(previous) {
		known = nil
		*declaredGeneration = 0
	}
	request := declarer.Request{Desired: desired, Client: broker.session.Client, Previous: previous}
	result, answered := broker.session.Declarer.Submit(p.key, request)
	if !answered {
		return declaration{declared: known, pending: true}
	}
	p.announceChanges(result.Changes, *declaredGeneration == p.wq.Generation)
	if !result.Problem.Exists() {
		*declaredGeneration = p.wq.Generation
	}

	main := desired.Queues[0]
	stalledRetries := p.moveFailedMessages(broker, result.Declared, main, moves)
	failure := result.Problem.And(leftOut).And(invalidPatterns(desired)).And(stalledRetries)
	if !failure.Exists() && result.Declared == nil {
		failure = topology.Unavailable(main.Name)
	}
	return declaration{declared: result.Declared, queues: result.Queues, failure: failure, caveat: result.Caveat}
}

func whyNotDeclare(wq *v1alpha1.WorkQueue, broker brokerLink, invalid error) problem.Problem {
	switch {
	case broker.session == nil:
		return broker.noSession
	case broker.claims[0].taken.Exists():
		// A rival that only the declarer has found does not block, since it must go on checking that.
		return broker.queueTaken
	case wq.Spec.Suspend:
		return suspended
	}
	return problem.From(invalid, v1alpha1.ReasonDeclareRefused)
}

func (p *pass) announceChanges(changes []declarer.Change, wasDeclared bool) {
	if len(changes) == 0 {
		return
	}
	var descriptions []string
	for _, change := range changes {
		descriptions = append(descriptions, change.Description)
	}
	made := strings.Join(descriptions, ", ")
	// The first change is the one that the others follow from, as a queue's bindings do from the queue.
	kind := changes[0].Kind
	isRepair := slices.ContainsFunc(changes, func(change declarer.Change) bool { return !change.IsFollowUp })
	if wasDeclared && isRepair {
		p.emit(repairedEvent(kind), nil, "The broker no longer matched the spec, so the operator set up again: %s.", made)
	} else {
		p.emit(declaredEvent(kind), nil, "Set up %s.", made)
	}
}

// queueFindings joins the declaration with what it means for the pods.
func queueFindings(wq *v1alpha1.WorkQueue, f facts) status.Findings {
	queue := f.queue
	if queue.blocked.Exists() {
		return queueDeclared.Errors(queue.blocked)
	}
	if queue.pending {
		return queueDeclared.Pending("The queue is being declared.")
	}
	queueType := strings.ToLower(string(queue.declared.Queue(wq.QueueName()).Type))
	return slices.Concat(
		queueDeclared.Errors(queue.failure, whileFailuresAreDropped(wq, queue.declared, f.target.pods)),
		queueDeclared.Warnings(queue.caveat, outdatedAckTimeouts(wq, queue.declared, f.target)),
		queueDeclared.OK(v1alpha1.ReasonDeclared, "Queue %q is a durable %s queue, set up as the spec says.", wq.QueueName(), queueType),
	)
}

// desiredStateOf reads the spec. It leaves out, and names, the extra queues that cannot be this WorkQueue's.
func desiredStateOf(wq *v1alpha1.WorkQueue, claims []claim) (desired declarer.DesiredState, leftOut problem.Problem, _ error) {
	main, err := topology.DesiredQueueOf(wq)
	if err != nil || len(claims) == 0 {
		return desired, leftOut, err
	}
	main.Claims = claims[0].rivals
	desired.Queues = []topology.DesiredQueue{main}

	extraClaims := claims[1:]
	for i, name := range wq.DeclaredQueues()[1:] {
		taken := extraClaims[i].taken
		if clash := clashWithin(desired.Queues, name); clash.Exists() {
			taken = clash
		}
		if taken.Exists() {
			leftOut = leftOut.And(taken)
			continue
		}
		extra := main.ForExtraQueue(name)
		extra.Claims = extraClaims[i].rivals
		desired.Queues = append(desired.Queues, extra)
	}
	desired.Undeclared = slices.DeleteFunc(wq.QueueReferences(), func(r v1alpha1.QueueReference) bool { return r.Declare })

	workersCanReject := wq.Spec.Workers != nil && wq.Spec.Workers.AckMode != v1alpha1.AckAuto
	desired.KeepRejected = workersCanReject && wq.Spec.Failures.Action != v1alpha1.FailureDiscard
	return desired, leftOut, nil
}

// clashWithin gives a problem if the name overlaps with one of the same WorkQueue's other queues.
func clashWithin(queues []topology.DesiredQueue, name string) problem.Problem {
	for _, other := range queues {
		if contract.Overlap(other.Name, name) {
			return problem.New(v1alpha1.ReasonQueueInUse,
				"Queue %q is not declared, because it clashes with queue %q: one has the name of the other's dead-letter or retry queue. "+
					"Remove its declare: true.",
				name, other.Name)
		}
	}
	return problem.Problem{}
}

func invalidPatterns(desired declarer.DesiredState) problem.Problem {
	var found problem.Problem
	for _, reference := range desired.Undeclared {
		if reference.Pattern != "" {
			_, err := topology.ParseQueuePattern(reference.Pattern)
			found = found.And(problem.From(err, v1alpha1.ReasonPatternInvalid))
		}
	}
	return found
}
