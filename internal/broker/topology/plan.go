package topology

import (
	"maps"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Plan is what an existing work queue still needs. Its steps are in an order that loses nothing:
// declare, route failures, join the policy, bind, unbind.
type Plan struct {
	Declare []Declaration
	// Route leads failures to their queue. It is nil where it exists or is not needed.
	Route *Binding
	// Policy has no name or pattern, since it is shared.
	Policy Policy
	// KeepPolicy is true if no policy could be worked out, so that the present one must stay.
	KeepPolicy   bool
	Exchanges    []Exchange
	Bind, Unbind []Binding

	// Helpers are the helper queues that are needed, or left from an earlier spec.
	Helpers []string
	// Conflict is where the queue is not, and cannot be made, what the spec says.
	Conflict problem.Problem
	// Hazard is the settings in force that can drop messages, and Caveat what else should be looked at.
	Hazard, Caveat problem.Problem
}

// Plan compares a want with the vhost, in which its queue must exist. The bindings that were made
// before are removed if they are no longer wanted.
func (v *Vhost) Plan(w DesiredQueue, boundBefore []v1alpha1.Binding) Plan {
	queue := v.Queues[w.Name]
	plan := Plan{Conflict: Conflict(w, queue), KeepPolicy: true, Helpers: slices.Clone(v.helpers[w.Name])}
	if queue.Type != Classic && queue.Type != Quorum {
		return plan
	}
	displaced, err := v.policies.inForce(queue)
	if err != nil {
		plan.Conflict = plan.Conflict.And(problem.From(err, v1alpha1.ReasonQueueConflict))
		return plan
	}
	carriedOver := v.Version.withoutRetiredKeys(displaced.Definition)
	definition, overruled := v.define(w, queue, carriedOver)
	plan.Conflict, plan.KeepPolicy = plan.Conflict.And(overruled), false
	plan.Policy = Policy{ApplyTo: queue.Type + "_queues", Priority: displaced.Priority + 1, Definition: definition}
	if maps.Equal(definition, carriedOver) {
		plan.Policy = Policy{}
	}

	inForce := v.settingsInForce(queue, definition)
	plan.Hazard, plan.Caveat = workQueueHazard(w, queue, inForce), ignored(w, queue, v.Version)
	if inForce[keyDeadLetterExchange] == ourExchange {
		v.planFailures(&plan, w, queue, inForce)
	}
	slices.Sort(plan.Helpers)
	plan.Helpers = slices.Compact(plan.Helpers)
	v.planBindings(&plan, w, boundBefore)
	return plan
}

// Unrouted changes a plan whose failures have no way to any of its helpers. Its policy then displaces
// no other dead-letter exchange, and holds nothing that would make messages fail.
func (v *Vhost) Unrouted(w DesiredQueue, plan *Plan) {
	if ours := v.ours[w.Name]; ours != nil && ours.Definition[keyDeadLetterStrategy] == atLeastOnce && ours.Definition[keyDeadLetterExchange] == ourExchange {
		plan.KeepPolicy = true // the queue holds its failures until there is a way
		return
	}
	w.Stated, w.Defaults = maps.Clone(w.Stated), nil
	for _, key := range []string{keyDeadLetterExchange, keyTTL, keyDeliveryLimit} {
		delete(w.Stated, key)
	}
	lesser := v.Plan(w, nil)
	plan.Policy = lesser.Policy
	plan.Hazard = lesser.Hazard
}

// Conflict names each field in which an existing queue differs from the spec.
func Conflict(w DesiredQueue, queue Queue) problem.Problem {
	var conflict problem.Problem
	switch {
	case queue.Type != Classic && queue.Type != Quorum:
		return problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q exists as %s, but a WorkQueue is Classic or Quorum. Use a new queue name. Nothing was deleted.", queue.Name, queue.Type)
	case w.Type != "" && w.Type != queue.Type:
		conflict = problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q exists as %s, but spec.queue.type is %s. A queue's type cannot be changed: set the type to %s, or use a new queue name.",
			queue.Name, queue.Type, APIType(w.Type), APIType(queue.Type))
	case !queue.Durable || queue.AutoDelete || queue.Exclusive:
		conflict = problem.New(v1alpha1.ReasonQueueConflict,
			"Queue %q exists with durable %t, auto-delete %t and exclusive %t, but a WorkQueue needs true, false and false. Use a new queue name.",
			queue.Name, queue.Durable, queue.AutoDelete, queue.Exclusive)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Arguments)) {
		if queue.Arguments[name] != w.Arguments[name] {
			conflict = conflict.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Queue %q exists with %s %s, but spec.queue.arguments has %s. Arguments cannot be changed: match the queue, or use a new queue name.",
				queue.Name, name, queue.Arguments[name], w.Arguments[name]))
		}
	}
	if conflict.Exists() {
		conflict.Message += " Nothing was deleted."
	}
	return conflict
}

// APIType spells a broker's queue type as the resource does. It is "" for any other type.
func APIType(queueType string) v1alpha1.QueueType {
	return map[string]v1alpha1.QueueType{Classic: v1alpha1.QueueClassic, Quorum: v1alpha1.QueueQuorum}[queueType]
}
