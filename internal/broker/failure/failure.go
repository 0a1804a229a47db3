// Package failure reads why a message failed from its headers, and makes the copy of it that goes
// to a delay queue, to the dead-letter queue or back to the work queue. It does no I/O.
//
// A failure is recorded in one of two ways. When the broker dead-letters a message, it adds an
// x-death header. A copy that is made here drops that header, and has the same facts in the
// x-workqueue-* headers of package origin. So an x-death header, where there is one, is always the
// newer record.
package failure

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
	// Unknown is for a message that was published straight to an auxiliary queue.
	Unknown Reason = "unknown"
)

// A Record describes the last failure of a message.
type Record struct {
	// Origin is where the message was first published. Its Attempt is the one that failed.
	Origin origin.Origin
	Reason Reason
	// Time is by the broker's clock, and zero if it is unknown.
	Time time.Time
}

// readRecord accepts any headers, because a publisher can forge them.
func readRecord(d *client.Delivery) Record {
	death := lastDeath(d.Headers)
	if death == nil {
		failedAt, _ := d.Headers[origin.HeaderFailedAt].(time.Time)
		return Record{
			Origin: origin.Read(d.Headers, d.Exchange, d.RoutingKey),
			Reason: readReason(d.Headers[origin.HeaderReason]),
			Time:   failedAt,
		}
	}

	exchange, _ := death["exchange"].(string)
	routingKey := d.RoutingKey
	if keys, _ := death["routing-keys"].([]any); len(keys) > 0 {
		routingKey, _ = keys[0].(string) // The others come from the CC header.
	}
	failedAt, _ := death["time"].(time.Time)
	return Record{
		Origin: origin.Read(d.Headers, exchange, routingKey),
		Reason: readReason(death["reason"]),
		Time:   failedAt,
	}
}

// lastDeath returns the newest entry of the x-death header, or nil. It looks for the entry by its
// queue and reason, because older brokers do not keep the entries in order.
func lastDeath(headers amqp.Table) amqp.Table {
	queue, _ := headers["x-last-death-queue"].(string)
	reason, _ := headers["x-last-death-reason"].(string)
	deaths, _ := headers["x-death"].([]any)
	for _, entry := range deaths {
		death, _ := entry.(amqp.Table)
		if death["queue"] == queue && death["reason"] == reason {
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
