package topology

import (
	"math"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// FailureRoute is the binding that leads a work queue's failures to one of its helpers.
func FailureRoute(work, helper string) Binding {
	return Binding{Exchange: contract.FailuresExchange, Queue: helper, FailedIn: work}
}

// Routed tells whether a work queue's failures have a way to a helper.
func (v *Vhost) Routed(work string) bool {
	return v.bindings[FailureRoute(work, contract.DeadQueue(work))] || v.bindings[FailureRoute(work, contract.FailedQueue(work))]
}

func (v *Vhost) planFailures(plan *Plan, w DesiredQueue, queue Queue, inForce Settings) {
	// A classic delay queue drops what a full work queue refuses. A quorum one tries again.
	delayType := queue.Type
	if inForce[keyOverflow] == rejectPublish && (inForce[keyMaxLength] != "" || inForce[keyMaxBytes] != "") {
		delayType = Quorum
	}
	helpers, dead := helpersOf(w, queue.Type, delayType), contract.DeadQueue(w.Name)
	for _, helper := range helpers {
		// An existing dead queue is only added to. The others are emptied, so they must be ours.
		if existing, exists := v.Queues[helper.Name]; exists && helper.Name != dead && existing.Arguments[argHelperOf] != Text(w.Name) {
			plan.Conflict = plan.Conflict.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Retries need the name %q, but another queue has it. Rename or delete that queue, or remove spec.failures.retryDelays.", helper.Name))
			w.RetryDelays = nil
			helpers = helpersOf(w, queue.Type, delayType)
			break
		}
	}

	var otherType []string
	for _, helper := range helpers {
		plan.Helpers = append(plan.Helpers, helper.Name)
		kind := helper.Arguments[argType].Text()
		existing, exists := v.Queues[helper.Name]
		if !exists {
			plan.Declare = append(plan.Declare, helper)
			existing = Queue{Name: helper.Name, Type: kind, Durable: true, Arguments: helper.Arguments}
		}
		if existing.Type != kind && existing.Arguments[argHelperOf] != "" {
			otherType = append(otherType, helper.Name)
		}
		policy, _ := v.policies.inForce(existing) // the work queue has met any pattern that cannot be read
		plan.Hazard = plan.Hazard.And(helperHazard(existing, v.settingsInForce(existing, policy.Definition)))
	}
	plan.noteOtherType(queue, otherType, delayType)

	route, other := FailureRoute(w.Name, dead), FailureRoute(w.Name, contract.FailedQueue(w.Name))
	if len(w.RetryDelays) > 0 {
		route, other = other, route
	}
	if !v.bindings[route] {
		plan.Route = &route
	}
	if v.bindings[other] {
		plan.Unbind = append(plan.Unbind, other)
	}
}

// noteOtherType names the helpers that would be made with another type today. They are never
// replaced unasked, since no deletion of a queue is safe.
func (plan *Plan) noteOtherType(queue Queue, helpers []string, delayType string) {
	const safely = "To change them, stop the workers, wait until no message is retrying, redrive or save the dead ones, " +
		"and delete these queues once they are empty. They are made again within 30 s."
	switch {
	case len(helpers) == 0:
	case queue.Type == Quorum:
		plan.Hazard = plan.Hazard.And(problem.New(v1alpha1.ReasonMayDropMessages,
			"Queue %q is a quorum queue, but its helper queues %q are still classic, so they are not replicated. %s", queue.Name, helpers, safely))
	case helpers[0] == contract.DeadQueue(queue.Name) || helpers[0] == contract.FailedQueue(queue.Name):
		plan.Caveat = plan.Caveat.And(problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q is a classic queue, but its helper queues %q are still quorum queues. %s", queue.Name, helpers, safely))
	case delayType == Quorum:
		plan.Hazard = plan.Hazard.And(problem.New(v1alpha1.ReasonMayDropMessages,
			"While queue %q is full, the classic queues %q drop the retries that fall due. Change each of spec.failures.retryDelays a little: "+
				"a new delay gets a quorum queue, whose retries wait for room.", queue.Name, helpers))
	}
}

// helpersOf keeps every setting in the arguments, since no client redeclares these queues and each
// would otherwise need a policy.
func helpersOf(w DesiredQueue, queueType, delayType string) []Declaration {
	helper := func(name, kind string, arguments Settings) Declaration {
		arguments[argType], arguments[argHelperOf], arguments["x-"+keyOverflow] = Text(kind), Text(w.Name), rejectPublish
		if kind == Quorum {
			// -1 is no limit only from RabbitMQ 4.0.
			arguments["x-"+keyDeliveryLimit] = Int(math.MaxInt32)
		}
		return Declaration{name, arguments}
	}
	var helpers []Declaration
	if w.Action != v1alpha1.FailureDiscard || len(w.RetryDelays) == 0 {
		helpers = append(helpers, helper(contract.DeadQueue(w.Name), queueType, Settings{}))
	}
	if len(w.RetryDelays) > 0 {
		helpers = append(helpers, helper(contract.FailedQueue(w.Name), queueType, Settings{}))
	}
	for _, delay := range slices.Compact(slices.Sorted(slices.Values(w.RetryDelays))) {
		arguments := Settings{
			"x-" + keyTTL: Int(delay.Milliseconds()), "x-" + keyDeadLetterExchange: Text(""), "x-" + keyDeadLetterKey: Text(w.Name),
		}
		if delayType == Quorum {
			arguments["x-"+keyDeadLetterStrategy] = atLeastOnce
		}
		helpers = append(helpers, helper(contract.RetryQueue(w.Name, delay), delayType, arguments))
	}
	return helpers
}
