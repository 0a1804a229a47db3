package topology

import (
	"maps"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A Vhost is what exists on the broker, indexed so that planning costs the same for each queue.
type Vhost struct {
	Queues map[string]Queue
	// Exchanges has the type of each exchange. It is needed only where a binding states a type.
	Exchanges map[string]string
	Version   Version
	// AckTimeout is the broker's own: nil while it is unknown, and 0 for none.
	AckTimeout *time.Duration

	bindings map[Binding]bool
	// auxiliary has the names of each work queue's auxiliary queues.
	auxiliary map[string][]string
	// ourPolicies has, for each queue that is in one of this operator's policies, that policy.
	ourPolicies map[string]*Policy
	// policiesByName has all policies as the broker listed them.
	policiesByName map[string]Policy
	otherPolicies  policyMatcher
	// operatorPolicies is RabbitMQ's term for the limits that an administrator lays over all policies.
	// They have nothing to do with this operator.
	operatorPolicies policyMatcher
}

// NewVhost takes the broker's listings.
func NewVhost(queues []Queue, bindings []Binding, policies, operatorPolicies []Policy) *Vhost {
	v := &Vhost{
		Queues:           make(map[string]Queue, len(queues)),
		bindings:         make(map[Binding]bool, len(bindings)),
		auxiliary:        map[string][]string{},
		ourPolicies:      map[string]*Policy{},
		policiesByName:   make(map[string]Policy, len(policies)),
		otherPolicies:    newPolicyMatcher(policies),
		operatorPolicies: newPolicyMatcher(operatorPolicies),
	}
	for _, queue := range queues {
		v.Queues[queue.Name] = queue
		if work, ok := contract.WorkQueueOf(queue.Name); ok && queue.isAuxiliaryOf(work) {
			v.auxiliary[work] = append(v.auxiliary[work], queue.Name)
		}
	}
	for _, binding := range bindings {
		v.bindings[binding] = true
	}
	for _, policy := range policies {
		v.policiesByName[policy.Name] = policy
		v.RecordPolicy(policy)
	}
	return v
}

// WithoutPolicies is the view of a user who may not read policies. It shares the queues, exchanges
// and bindings with v.
func (v *Vhost) WithoutPolicies() *Vhost {
	view := *v
	view.ourPolicies = nil
	view.policiesByName = nil
	view.otherPolicies = nil
	view.operatorPolicies = nil
	return &view
}

// AuxiliaryQueuesOf names the queues that the operator made for a work queue, needed now or not.
func (v *Vhost) AuxiliaryQueuesOf(work string) []string { return v.auxiliary[work] }

// RecordBinding notes whether a binding exists, after an attempt to create or remove it.
func (v *Vhost) RecordBinding(binding Binding, exists bool) { v.bindings[binding] = exists }

// ExistingBindings gives those of the desired bindings that exist, and then those of the previous
// ones that have not been removed yet.
func (v *Vhost) ExistingBindings(desired DesiredQueue, previous []v1alpha1.Binding) []v1alpha1.Binding {
	var existing []v1alpha1.Binding
	seen := map[Binding]bool{}
	for _, stated := range slices.Concat(desired.Bindings, previous) {
		binding := bindingOf(stated, desired.Name)
		if v.bindings[binding] && !seen[binding] {
			seen[binding] = true
			existing = append(existing, stated)
		}
	}
	return existing
}

// HasBinding tells whether the binding exists.
func (v *Vhost) HasBinding(binding Binding) bool { return v.bindings[binding] }

// HasFailureRoute tells whether a work queue's failures have a way to one of its auxiliary queues.
func (v *Vhost) HasFailureRoute(work string) bool {
	return v.bindings[RouteToDeadQueue(work)] || v.bindings[RouteToFailedQueue(work)]
}

// RecordPolicy notes that one of this operator's policies has been written.
func (v *Vhost) RecordPolicy(policy Policy) {
	if !isOurs(policy) {
		return
	}
	for _, queue := range parsePattern(policy.Pattern) {
		v.ourPolicies[queue] = &policy
	}
}

// HasPolicyLike tells whether a queue is in one of this operator's policies that has the same settings.
func (v *Vhost) HasPolicyLike(queue string, policy Policy) bool {
	present := v.ourPolicies[queue]
	return present != nil && present.hasSettings(policy)
}

// LacksOnlyAckTimeout tells whether the policy would change nothing for a queue but give it an ack timeout.
func (v *Vhost) LacksOnlyAckTimeout(queue string, policy Policy) bool {
	rest := maps.Clone(policy.Definition)
	delete(rest, keyAckTimeout)
	if present := v.ourPolicies[queue]; present != nil {
		return maps.Equal(present.Definition, rest)
	}
	return false
}

// SettingsInForce works out a queue's present settings from the listings, by their policy keys. It
// fails if it cannot tell whether somebody else's policy applies, and then still gives the rest.
func (v *Vhost) SettingsInForce(queue Queue) (Settings, error) {
	policy, err := v.otherPolicies.match(queue)
	ours := v.ourPolicies[queue.Name]
	if ours != nil && ours.canApplyTo(queue.Type) && ours.Priority >= policy.Priority {
		policy = *ours
	}
	return v.settingsUnder(queue, policy.Definition), err
}

// AckTimeoutOf is the timeout that the listed policies and its arguments give a queue, or 0.
func (v *Vhost) AckTimeoutOf(name string) time.Duration {
	queue := v.Queues[name]
	inForce, _ := v.SettingsInForce(queue) // With an error it still has our policy and the arguments.
	timeout, _ := AppliedPolicy{Definition: inForce}.AckTimeout(queue, v.Version)
	return timeout
}

// WouldHaveBrokersAckTimeout tells whether a new classic queue of this name would be under no policy
// that sets an ack timeout.
func (v *Vhost) WouldHaveBrokersAckTimeout(name string) bool {
	inForce, err := v.SettingsInForce(Queue{Name: name, Type: Classic})
	return err == nil && inForce[keyAckTimeout] == ""
}

// ResolveApplied finds the definition for a broker that gives only the name of a queue's policy. It
// fails if that policy is not listed, because it has been deleted since.
func (v *Vhost) ResolveApplied(queue Queue, name string) (applied AppliedPolicy, found bool) {
	policy, listed := v.policiesByName[name]
	if name != "" && !listed {
		return AppliedPolicy{}, false
	}
	return AppliedPolicy{Name: name, Definition: v.withOperatorPolicy(queue, policy.Definition)}, true
}

// settingsUnder gives the settings that a queue would have under a policy with this definition.
func (v *Vhost) settingsUnder(queue Queue, definition Settings) Settings {
	return AppliedPolicy{Definition: v.withOperatorPolicy(queue, definition)}.settingsOn(queue)
}

// withOperatorPolicy lays any operator policy over a policy's definition.
func (v *Vhost) withOperatorPolicy(queue Queue, definition Settings) Settings {
	limits, _ := v.operatorPolicies.match(queue) // One whose pattern cannot be read is taken not to apply.
	merged := Settings{}
	maps.Copy(merged, definition)
	for key, value := range limits.Definition {
		merged[key] = effectiveValue(key, value, merged[key])
	}
	return merged
}
