package topology

import (
	"maps"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// specFields names, for a policy key, what in the spec asks for it.
var specFields = map[string]string{
	keyTTL: "spec.queue.messageTTL", keyMaxLength: "spec.queue.maxLength", keyOverflow: "spec.queue.maxLength",
	keyAckTimeout: "spec.queue.ackTimeout", keyDeliveryLimit: "spec.failures.deliveryLimit", keyDeadLetterExchange: "spec.failures",
}

// define gives the definition of a work queue's policy. Only one policy applies to a queue, so it
// carries over the one that it displaces. The problem is what the spec states but cannot have.
func (v *Vhost) define(w DesiredQueue, queue Queue, displaced Settings) (Settings, problem.Problem) {
	definition := Settings{}
	maps.Copy(definition, displaced)
	var overruled problem.Problem
	for _, key := range slices.Sorted(maps.Keys(w.Stated)) {
		stated, argument := w.Stated[key], queue.Arguments["x-"+key]
		switch {
		case key == keyDeliveryLimit && queue.Type != Quorum:
			// With this key, the whole policy would not apply.
			overruled = overruled.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Queue %q is classic, but only a quorum queue can have %s. Remove that, or use a new queue of the type Quorum.", queue.Name, specFields[key]))
		case key == keyAckTimeout && !v.Version.hasAckTimeout(queue):
		case combine(key, argument, stated) != stated:
			overruled = overruled.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Queue %q has the argument x-%s %s, which overrules the %s of %s. Remove that field, or use a new queue name.",
				queue.Name, key, argument, stated, specFields[key]))
		case key == keyMaxLength && combine(keyOverflow, queue.Arguments["x-"+keyOverflow], rejectPublish) != rejectPublish:
			// The limit would drop stored messages. The overflow key reports it.
		default:
			definition[key] = stated
		}
	}
	offer := func(key string, value Value) {
		if definition[key] == "" && queue.Arguments["x-"+key] == "" {
			definition[key] = value
		}
	}
	for key, value := range w.Defaults {
		offer(key, value)
	}
	if raised := v.raisedAckTimeout(w, queue); raised != "" {
		offer(keyAckTimeout, raised)
	}
	if queue.Type == Quorum && combine(keyDeadLetterExchange, queue.Arguments["x-"+keyDeadLetterExchange], definition[keyDeadLetterExchange]) == ourExchange {
		offer(keyDeadLetterStrategy, atLeastOnce)
		offer(keyOverflow, rejectPublish)
	}
	return definition, overruled
}

// raisedAckTimeout lets the longest job end, and never lowers the broker's own timeout. While that
// is unknown, the queue keeps what it has.
func (v *Vhost) raisedAckTimeout(w DesiredQueue, queue Queue) Value {
	own := v.AckTimeout
	if own != nil && *own == 0 && v.Version.atLeast(4, 3) {
		// From RabbitMQ 4.3 the timeout cannot be turned off. The broker shows none, but enforces a day.
		own = new(24 * time.Hour)
	}
	switch {
	case w.LongestJob == 0 || !v.Version.hasAckTimeout(queue):
	case own == nil && v.ours[queue.Name] != nil:
		return v.ours[queue.Name].Definition[keyAckTimeout]
	case own != nil && *own > 0 && *own < w.LongestJob:
		return Int(w.LongestJob.Milliseconds())
	}
	return ""
}

// AckTimeoutOf is the timeout that the listed policies and its arguments give a queue, or 0.
func (v *Vhost) AckTimeoutOf(name string) time.Duration {
	queue := v.Queues[name]
	inForce, _ := v.InForce(queue) // with an error it still has our policy and the arguments
	timeout, _ := AppliedPolicy{Definition: inForce}.AckTimeout(queue, v.Version)
	return timeout
}

// HasBrokersAckTimeout tells whether a new classic queue would be under no policy that sets another.
func (v *Vhost) HasBrokersAckTimeout(queue string) bool {
	inForce, err := v.InForce(Queue{Name: queue, Type: Classic})
	return err == nil && inForce[keyAckTimeout] == ""
}

// combine is what the broker makes of two values for a key: the lower of two limits, else the first.
func combine(key string, first, second Value) Value {
	a, aIsLimit := first.Int()
	b, bIsLimit := second.Int()
	if first == "" || aIsLimit && bIsLimit && b >= 0 && (b < a || key == keyDeliveryLimit && a < 0) {
		return second
	}
	return first
}

// InForce are a queue's settings as they are now, by their policy keys.
func (v *Vhost) InForce(queue Queue) (Settings, error) {
	policy, err := v.policies.inForce(queue)
	if ours := v.ours[queue.Name]; ours != nil && ours.suits(queue.Type) && ours.Priority >= policy.Priority {
		policy = *ours
	}
	return v.settingsInForce(queue, policy.Definition), err
}

// settingsInForce lays a queue's arguments and any operator policy over a policy's definition.
func (v *Vhost) settingsInForce(queue Queue, definition Settings) Settings {
	return AppliedPolicy{Definition: v.withLimits(queue, definition)}.settingsOn(queue)
}

// withLimits lays any operator policy over a policy's definition.
func (v *Vhost) withLimits(queue Queue, definition Settings) Settings {
	limits, _ := v.limits.inForce(queue) // one whose pattern cannot be read is taken not to apply
	merged := Settings{}
	maps.Copy(merged, definition)
	for key, value := range limits.Definition {
		merged[key] = combine(key, value, merged[key])
	}
	return merged
}
