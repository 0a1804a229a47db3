package retry

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
)

// Reason is why a message left its work queue, in the broker's word for it.
type Reason string

// The reasons.
const (
	Rejected      Reason = "rejected"
	Expired       Reason = "expired"
	DeliveryLimit Reason = "delivery_limit"
	// MaxLength comes only from an overflow setting that is not the operator's.
	MaxLength Reason = "maxlen"
	// Unknown is for a message that was published straight to a helper queue.
	Unknown Reason = "unknown"
)

// A Failure says which attempt at a message failed last, why, and when.
type Failure struct {
	origin.Origin
	Reason Reason
	// Time is by the broker's clock, and zero if unknown.
	Time time.Time
}

// A DeadMessage is a message in a dead queue. Its text is the publisher's: quote it for a terminal.
type DeadMessage struct {
	*client.Delivery
	// Failure's Attempt is how many attempts were made.
	Failure Failure
}

// Describe reads a delivery from a helper queue.
func Describe(d *client.Delivery) DeadMessage { return DeadMessage{d, failureOf(d)} }

// failureOf reads a delivery from a helper queue. A move removes x-death, so where there is one,
// it is newer than what a move recorded.
func failureOf(d *client.Delivery) Failure {
	death := lastDeath(d.Headers)
	if death == nil {
		at, _ := d.Headers[origin.HeaderFailedAt].(time.Time)
		return Failure{Origin: origin.Read(d.Headers, d.Exchange, d.RoutingKey), Reason: readReason(d.Headers[origin.HeaderReason]), Time: at}
	}
	exchange, _ := death["exchange"].(string)
	routingKey := d.RoutingKey
	if keys, _ := death["routing-keys"].([]any); len(keys) > 0 {
		routingKey, _ = keys[0].(string) // the rest come from CC
	}
	at, _ := death["time"].(time.Time)
	return Failure{Origin: origin.Read(d.Headers, exchange, routingKey), Reason: readReason(death["reason"]), Time: at}
}

// lastDeath goes by name, because older brokers do not keep x-death in order.
func lastDeath(headers amqp.Table) amqp.Table {
	queue, _ := headers["x-last-death-queue"].(string)
	reason, _ := headers["x-last-death-reason"].(string)
	deaths, _ := headers["x-death"].([]any)
	for _, entry := range deaths {
		if death, _ := entry.(amqp.Table); death["queue"] == queue && death["reason"] == reason {
			return death
		}
	}
	return nil
}

func readReason(value any) Reason {
	text, _ := value.(string)
	switch reason := Reason(text); reason {
	case Rejected, Expired, DeliveryLimit, MaxLength:
		return reason
	default:
		return Unknown
	}
}
