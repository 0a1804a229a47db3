package topology

import (
	"maps"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// longestAckTimeout is what RabbitMQ enforces from 4.3 when its timeout is turned off. It still shows none.
const longestAckTimeout = 24 * time.Hour

// specFields names, for a policy key, what in the spec asks for it.
var specFields = map[string]string{
	keyTTL:                "spec.queue.messageTTL",
	keyMaxLength:          "spec.queue.maxLength",
	keyOverflow:           "spec.queue.maxLength",
	keyAckTimeout:         "spec.queue.ackTimeout",
	keyDeliveryLimit:      "spec.failures.deliveryLimit",
	keyDeadLetterExchange: "spec.failures",
}

// policyDefinition gives the definition of a work queue's policy. It starts from the settings that
// are inherited from the displaced policy, sets the required ones over those, and fills in defaults.
// The problem names what the spec requires but the queue cannot have.
func policyDefinition(vhost *Vhost, desired DesiredQueue, queue Queue, inherited Settings) (Settings, problem.Problem) {
	definition := Settings{}
	maps.Copy(definition, inherited)
	required, overruled := attainableSettings(desired.Required, queue, vhost.Version)
	maps.Copy(definition, required)

	setDefault := func(key string, value Value) {
		if definition[key] == "" && queue.argument(key) == "" {
			definition[key] = value
		}
	}
	for key, value := range desired.Defaults {
		setDefault(key, value)
	}
	if desired.LiftsDeliveryLimit && queue.Type == Quorum {
		if desired.OverridesDeliveryLimit {
			delete(definition, keyDeliveryLimit)
		}
		setDefault(keyDeliveryLimit, Int(noDeliveryLimit))
	}
	if raised := raisedAckTimeout(vhost, desired, queue); raised != "" {
		setDefault(keyAckTimeout, raised)
	}
	exchange := effectiveValue(keyDeadLetterExchange, queue.argument(keyDeadLetterExchange), definition[keyDeadLetterExchange])
	if queue.Type == Quorum && exchange == ourExchange {
		// Only with both does a quorum queue keep a failed message until its target has taken it.
		setDefault(keyDeadLetterStrategy, atLeastOnce)
		setDefault(keyOverflow, rejectPublish)
	}
	return definition, overruled
}

// attainableSettings gives those of the required settings that a policy can put in force on the queue.
func attainableSettings(required Settings, queue Queue, version Version) (attainable Settings, overruled problem.Problem) {
	attainable = Settings{}
	overflow := effectiveValue(keyOverflow, queue.argument(keyOverflow), rejectPublish)
	for _, key := range slices.Sorted(maps.Keys(required)) {
		value := required[key]
		switch {
		case key == keyDeliveryLimit && queue.Type != Quorum:
			// With this key, the whole policy would not apply.
			overruled = overruled.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Queue %q is classic, but only a quorum queue can have %s. "+
					"Remove that, or create another WorkQueue with a new queue of the type Quorum.",
				queue.Name, specFields[key]))
		case key == keyAckTimeout && !version.hasAckTimeout(queue):
			// ignoredSettings reports this.
		case effectiveValue(key, queue.argument(key), value) != value:
			overruled = overruled.And(problem.New(v1alpha1.ReasonQueueConflict,
				"Queue %q has the argument x-%s %s, which overrules the %s of %s. "+
					"Remove that field, or create another WorkQueue with a new queue name.",
				queue.Name, key, queue.argument(key), value, specFields[key]))
		case key == keyMaxLength && overflow != rejectPublish:
			// The limit would drop stored messages. The case above reports this, for the overflow key.
		default:
			attainable[key] = value
		}
	}
	return attainable, overruled
}

// raisedAckTimeout is the ack timeout that lets the longest job end, or "" if the broker's own does.
func raisedAckTimeout(vhost *Vhost, desired DesiredQueue, queue Queue) Value {
	if desired.LongestJob == 0 || !vhost.Version.hasAckTimeout(queue) {
		return ""
	}
	if vhost.AckTimeout == nil {
		// Any value might be lower than the broker's unknown one, so the queue keeps what it has.
		if ours := vhost.ourPolicies[queue.Name]; ours != nil {
			return ours.Definition[keyAckTimeout]
		}
		return ""
	}
	brokers := *vhost.AckTimeout
	if brokers == 0 && vhost.Version.atLeast(4, 3) {
		brokers = longestAckTimeout
	}
	if brokers > 0 && brokers < desired.LongestJob {
		return Int(desired.LongestJob.Milliseconds())
	}
	return ""
}

// ignoredSettings names what the spec states, and the broker accepts, but does not enforce.
func ignoredSettings(desired DesiredQueue, queue Queue, version Version) problem.Problem {
	switch {
	case desired.Required[keyAckTimeout] != "" && !version.hasAckTimeout(queue):
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"spec.queue.ackTimeout does nothing, because from RabbitMQ 4.3 a classic queue has no ack timeout. "+
				"Remove it, or use a new queue of the type Quorum.")
	case desired.Required[keyDeliveryLimit] != "" && queue.Type == Quorum && version.atLeast(4, 3):
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"From RabbitMQ 4.3, spec.failures.deliveryLimit does not count a basic.nack with requeue or an ack timeout, "+
				"so such a message returns for ever. Have the worker use basic.reject, or use spec.failures.retryDelays instead.")
	}
	return problem.Problem{}
}
