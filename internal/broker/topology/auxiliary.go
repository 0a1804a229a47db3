package topology

import (
	"math"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// noDeliveryLimit stands for no limit, since -1 means that only from RabbitMQ 4.0.
const noDeliveryLimit = math.MaxInt32

// RouteToDeadQueue is the binding that leads a work queue's failures to its dead-letter queue.
func RouteToDeadQueue(work string) Binding {
	return Binding{Exchange: contract.FailuresExchange, Queue: contract.DeadQueue(work), FailedIn: work}
}

// RouteToFailedQueue is the binding that leads them to the queue from which the operator moves them on.
func RouteToFailedQueue(work string) Binding {
	return Binding{Exchange: contract.FailuresExchange, Queue: contract.FailedQueue(work), FailedIn: work}
}

// planAuxiliaryQueues adds the queues and the route that a work queue's failures need. It takes the
// settings that the work queue will have.
func planAuxiliaryQueues(plan *Plan, vhost *Vhost, desired DesiredQueue, inForce Settings) {
	work := vhost.Queues[desired.Name]
	delayType := delayQueueType(work, inForce)
	declarations := auxiliaryDeclarations(desired, work.Type, delayType)
	if taken := takenRetryName(vhost, work.Name, declarations); taken != "" {
		plan.Conflict = plan.Conflict.And(problem.New(v1alpha1.ReasonQueueConflict,
			"Retries need the name %q, but another queue has it. Rename or delete that queue, or remove spec.failures.retryDelays.",
			taken))
		desired.RetryDelays = nil
		declarations = auxiliaryDeclarations(desired, work.Type, delayType)
	}

	usesFailedQueue := desired.HasRetries()
	if !usesFailedQueue && desired.WantsCauses {
		usesFailedQueue = planDetour(plan, vhost, work)
	}

	var wrongType []string
	for _, declaration := range declarations {
		plan.Auxiliary = append(plan.Auxiliary, declaration.Name)
		queueType := declaration.Arguments[argType].Text()
		queue, exists := vhost.Queues[declaration.Name]
		if !exists {
			plan.Declare = append(plan.Declare, declaration)
			queue = Queue{Name: declaration.Name, Type: queueType, Durable: true, Arguments: declaration.Arguments}
		}
		if queue.Type != queueType && queue.isAuxiliary() {
			wrongType = append(wrongType, queue.Name)
		}
		plan.Hazard = plan.Hazard.And(hazardOf(vhost, queue))
	}
	if len(wrongType) > 0 {
		reportWrongType(plan, work, wrongType, delayType)
	}
	planFailureRoute(plan, vhost, desired, usesFailedQueue)
}

// hazardOf names the settings through which an auxiliary queue can drop messages.
func hazardOf(vhost *Vhost, auxiliary Queue) problem.Problem {
	// A pattern that cannot be read has been reported for the work queue.
	policy, _ := vhost.otherPolicies.match(auxiliary)
	return auxiliaryQueueHazard(auxiliary, vhost.settingsUnder(auxiliary, policy.Definition))
}

func planFailureRoute(plan *Plan, vhost *Vhost, desired DesiredQueue, usesFailedQueue bool) {
	needed := RouteToDeadQueue(desired.Name)
	obsolete := RouteToFailedQueue(desired.Name)
	if usesFailedQueue {
		needed = RouteToFailedQueue(desired.Name)
		obsolete = RouteToDeadQueue(desired.Name)
	}
	if !vhost.bindings[needed] {
		plan.FailureRoute = &needed
	}
	if vhost.bindings[obsolete] {
		plan.Unbind = append(plan.Unbind, obsolete)
	}
}

// delayQueueType is the work queue's own type, unless that can be full. A classic delay queue drops
// what a full work queue refuses, whereas a quorum one tries again.
func delayQueueType(work Queue, inForce Settings) string {
	hasLimit := inForce[keyMaxLength] != "" || inForce[keyMaxBytes] != ""
	if hasLimit && inForce[keyOverflow] == rejectPublish {
		return Quorum
	}
	return work.Type
}

// takenRetryName finds a queue that retries need, but that the operator did not make. Messages are
// taken out of those queues, so they must be its own. A dead-letter queue is only added to.
func takenRetryName(vhost *Vhost, work string, declarations []Declaration) string {
	for _, declaration := range declarations {
		if declaration.Name == contract.DeadQueue(work) {
			continue
		}
		if queue, exists := vhost.Queues[declaration.Name]; exists && !queue.isAuxiliaryOf(work) {
			return queue.Name
		}
	}
	return ""
}

// reportWrongType names the auxiliary queues that would be made with another type today. They are
// never replaced unasked, since no deletion of a queue is safe.
func reportWrongType(plan *Plan, work Queue, names []string, delayType string) {
	const advice = "To change them, stop the workers, wait until no message is retrying, redrive or save the dead-lettered ones, " +
		"and delete these queues once they are empty. They are made again within 30 s."
	// The delay queues come last among the names.
	onlyDelayQueues := names[0] != contract.DeadQueue(work.Name) && names[0] != contract.FailedQueue(work.Name)
	switch {
	case work.Type == Quorum:
		plan.Hazard = plan.Hazard.And(problem.New(v1alpha1.ReasonMayDropMessages,
			"Queue %q is a quorum queue, but its auxiliary queues %q are still classic, so they are not replicated. %s",
			work.Name, names, advice))
	case !onlyDelayQueues:
		plan.Caveat = plan.Caveat.And(problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q is a classic queue, but its auxiliary queues %q are still quorum queues. %s", work.Name, names, advice))
	case delayType == Quorum:
		plan.Hazard = plan.Hazard.And(problem.New(v1alpha1.ReasonMayDropMessages,
			"While queue %q is full, the classic queues %q drop the retries that fall due. "+
				"Change each of spec.failures.retryDelays a little: a new delay gets a quorum queue, whose retries wait for room.",
			work.Name, names))
	}
}

// auxiliaryDeclarations gives the dead-letter queue, the failed queue and the delay queues, in that
// order and as far as they are needed.
func auxiliaryDeclarations(desired DesiredQueue, workType, delayType string) []Declaration {
	work := desired.Name
	var declarations []Declaration
	if desired.Action != v1alpha1.FailureDiscard || !desired.HasRetries() {
		declarations = append(declarations, auxiliaryDeclaration(contract.DeadQueue(work), workType, work))
	}
	if desired.HasRetries() {
		declarations = append(declarations, auxiliaryDeclaration(contract.FailedQueue(work), workType, work))
	}
	for _, delay := range slices.Compact(slices.Sorted(slices.Values(desired.RetryDelays))) {
		// A message expires after the delay, and goes back to the work queue by the default exchange.
		declaration := auxiliaryDeclaration(contract.RetryQueue(work, delay), delayType, work)
		declaration.Arguments[argumentPrefix+keyTTL] = Int(delay.Milliseconds())
		declaration.Arguments[argumentPrefix+keyDeadLetterExchange] = Text("")
		declaration.Arguments[argumentPrefix+keyDeadLetterKey] = Text(work)
		if delayType == Quorum {
			declaration.Arguments[argumentPrefix+keyDeadLetterStrategy] = atLeastOnce
		}
		declarations = append(declarations, declaration)
	}
	return declarations
}

// auxiliaryDeclaration keeps every setting in the arguments, since no client redeclares these queues
// and each would otherwise need a policy.
func auxiliaryDeclaration(name, queueType, work string) Declaration {
	arguments := Settings{
		argType:                      Text(queueType),
		argAuxiliaryOf:               Text(work),
		argumentPrefix + keyOverflow: rejectPublish,
	}
	if queueType == Quorum {
		arguments[argumentPrefix+keyDeliveryLimit] = Int(noDeliveryLimit)
	}
	return Declaration{Name: name, Arguments: arguments}
}
