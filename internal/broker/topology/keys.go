package topology

import "workqueue.dev/operator/internal/contract"

// The policy keys that matter here. With argumentPrefix before it, each key of a queue is also a
// queue argument.
const (
	keyTTL                = "message-ttl"
	keyExpires            = "expires"
	keyMaxLength          = "max-length"
	keyMaxBytes           = "max-length-bytes"
	keyOverflow           = "overflow"
	keyAckTimeout         = "consumer-timeout"
	keyDeliveryLimit      = "delivery-limit"
	keyDeadLetterExchange = "dead-letter-exchange"
	keyDeadLetterKey      = "dead-letter-routing-key"
	keyDeadLetterStrategy = "dead-letter-strategy"
	keyAlternateExchange  = "alternate-exchange"

	argumentPrefix = "x-"
)

// The queue arguments that have no policy key.
const (
	argType = "x-queue-type"
	// argAuxiliaryOf marks the auxiliary queues that the operator made, so that it never empties or
	// deletes another queue that happens to have such a name.
	argAuxiliaryOf = "x-workqueue-for"
)

// The values that the operator sets.
var (
	ourExchange   = Text(contract.FailuresExchange)
	rejectPublish = Text("reject-publish")
	atLeastOnce   = Text("at-least-once")
)

// effectiveValue is what the broker makes of two values for one key. Of two numbers it takes the
// lower limit. Otherwise the preferred value wins, if there is one.
func effectiveValue(key string, preferred, other Value) Value {
	if preferred == "" {
		return other
	}
	preferredLimit, preferredIsNumber := preferred.Int()
	otherLimit, otherIsNumber := other.Int()
	if !preferredIsNumber || !otherIsNumber || otherLimit < 0 {
		return preferred
	}
	preferredIsUnlimited := key == keyDeliveryLimit && preferredLimit < 0
	if preferredIsUnlimited || otherLimit < preferredLimit {
		return other
	}
	return preferred
}
