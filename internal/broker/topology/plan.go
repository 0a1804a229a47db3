package topology

import (
	"maps"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Plan is what an existing work queue still needs. Its steps stand in the order that loses no
// message: failures have a place before a policy sends any there, and a new binding exists before
// the one that it replaces is removed.
type Plan struct {
	// Declare are the auxiliary queues that are missing.
	Declare []Declaration
	// FailureRoute is nil where it exists or is not needed.
	FailureRoute *Binding
	// Policy has no name or pattern, since it is shared. Without a definition, the queue needs none.
	Policy Policy
	// KeepPolicy is true if the queue's present policy must stay, in place of Policy.
	KeepPolicy bool
	Exchanges  []Exchange
	Bind       []Binding
	Unbind     []Binding
	// Detour is nil unless the failures go straight to the dead-letter queue, and could get their causes.
	Detour *Detour

	// Auxiliary names the auxiliary queues that are needed, or left from an earlier spec.
	Auxiliary []string
	// Conflict says where the queue is not, and cannot be made, what the spec says.
	Conflict problem.Problem
	// Hazard names the settings in force that can drop messages.
	Hazard problem.Problem
	// Caveat is what else should be looked at.
	Caveat problem.Problem
}

// NewPlan compares a desired queue with the vhost, in which the queue must exist. The previous
// bindings are those that the operator made. They are removed if they are no longer desired.
func NewPlan(vhost *Vhost, desired DesiredQueue, previousBindings []v1alpha1.Binding) Plan {
	queue := vhost.Queues[desired.Name]
	plan := Plan{
		Conflict:  Conflict(desired, queue),
		Auxiliary: slices.Clone(vhost.AuxiliaryQueuesOf(desired.Name)),
	}
	if !queue.hasSupportedType() {
		plan.KeepPolicy = true
		return plan
	}
	displaced, err := vhost.otherPolicies.match(queue)
	if err != nil {
		plan.Conflict = plan.Conflict.And(problem.From(err, v1alpha1.ReasonQueueConflict))
		plan.KeepPolicy = true
		return plan
	}

	inherited := vhost.Version.withoutRetiredKeys(displaced.Definition)
	definition, overruled := policyDefinition(vhost, desired, queue, inherited)
	plan.Conflict = plan.Conflict.And(overruled)
	if !maps.Equal(definition, inherited) {
		plan.Policy = Policy{ApplyTo: queue.Type + "_queues", Priority: displaced.Priority + 1, Definition: definition}
	}

	inForce := vhost.settingsUnder(queue, definition)
	plan.Hazard = workQueueHazard(desired, queue, inForce)
	plan.Caveat = ignoredSettings(desired, queue, vhost.Version)
	if inForce[keyDeadLetterExchange] == ourExchange {
		planAuxiliaryQueues(&plan, vhost, desired, inForce)
	}
	slices.Sort(plan.Auxiliary)
	plan.Auxiliary = slices.Compact(plan.Auxiliary)

	planExchanges(&plan, vhost, desired)
	planBindings(&plan, vhost, desired, previousBindings)
	return plan
}

// AdjustForMissingRoute changes a plan after no failure route could be made. Its policy then displaces
// no other dead-letter exchange, and sets nothing that would make messages fail.
func (p *Plan) AdjustForMissingRoute(vhost *Vhost, desired DesiredQueue) {
	if ours := vhost.ourPolicies[desired.Name]; ours != nil {
		holdsFailures := ours.Definition[keyDeadLetterStrategy] == atLeastOnce
		if holdsFailures && ours.Definition[keyDeadLetterExchange] == ourExchange {
			// Under this policy the queue holds its failures until there is a route.
			p.KeepPolicy = true
			return
		}
	}
	desired.Defaults = nil
	desired.Required = maps.Clone(desired.Required)
	for _, key := range []string{keyDeadLetterExchange, keyTTL, keyDeliveryLimit} {
		delete(desired.Required, key)
	}
	reduced := NewPlan(vhost, desired, nil)
	p.Policy = reduced.Policy
	p.Hazard = reduced.Hazard
}

// Conflict names each unchangeable property in which an existing queue differs from the spec.
func Conflict(desired DesiredQueue, queue Queue) problem.Problem {
	var conflict problem.Problem
	switch {
	case !queue.hasSupportedType():
		return problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q exists as %s, but a WorkQueue is Classic or Quorum. Create another WorkQueue with a new queue name. Nothing was deleted.",
			queue.Name, queue.Type)
	case desired.Type != "" && desired.Type != queue.Type:
		conflict = problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q exists as %s, but spec.queue.type is %s. "+
				"A queue's type cannot be changed: set the type to %s, or create another WorkQueue with a new queue name.",
			queue.Name, queue.Type, APIType(desired.Type), APIType(queue.Type))
	case !queue.Durable || queue.AutoDelete || queue.Exclusive:
		conflict = problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q exists with durable %t, auto-delete %t and exclusive %t, but a WorkQueue needs true, false and false. "+
				"Create another WorkQueue with a new queue name.",
			queue.Name, queue.Durable, queue.AutoDelete, queue.Exclusive)
	}
	for _, name := range slices.Sorted(maps.Keys(desired.Arguments)) {
		if queue.Arguments[name] != desired.Arguments[name] {
			conflict = conflict.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Queue %q exists with %s %s, but spec.queue.arguments has %s. "+
					"Arguments cannot be changed: match the queue, or create another WorkQueue with a new queue name.",
				queue.Name, name, queue.Arguments[name], desired.Arguments[name]))
		}
	}
	if conflict.Exists() {
		conflict.Message += " Nothing was deleted."
	}
	return conflict
}
