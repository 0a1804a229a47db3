// Package failure reads why a message failed from its headers, and makes the copy of it that goes
// to a delay queue, to the dead-letter queue or back to the work queue. It does no I/O.
//
// A failure is recorded in one of two ways. When the broker dead-letters a message, it adds an
// x-death header. A copy that is made here has the same facts in the x-workqueue-* headers of package
// origin, together with the cause if a sidecar saw it. Where a message has both, those headers may be
// left from an earlier attempt, so they count only if they have the time of the x-death entry.
package failure

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/contract"
)

// Reason is why a message left its work queue.
type Reason string

// The reasons.
const (
	Rejected      Reason = "rejected"
	Expired       Reason = "expired"
	DeliveryLimit Reason = "delivery_limit"
	// Only a sidecar can tell these three from Rejected.
	Crashed  = Reason(contract.ReasonCrashed)
	Requeued = Reason(contract.ReasonRequeued)
	Timeout  = Reason(contract.ReasonTimeout)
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
	// Cause is the zero value unless a sidecar's record of the attempt was found.
	Cause Cause
}

// A Cause is what a sidecar saw of a failed attempt.
type Cause struct {
	// Error is empty for a plain reject. It is the worker's text, so quote it before it goes to a terminal.
	Error     string
	Pod       string
	StartedAt time.Time
	Duration  time.Duration
}

// readRecord accepts any headers, because a publisher can forge them.
func readRecord(d *client.Delivery) Record {
	copied := readCopyRecord(d)
	died, hasDied := readDeath(d)
	if !hasDied {
		return copied
	}
	if !copied.Time.IsZero() && copied.Time.Equal(died.Time) {
		died.Reason = copied.Reason
		died.Cause = copied.Cause
	}
	return died
}

// readCopyRecord reads the headers that a copy was given.
func readCopyRecord(d *client.Delivery) Record {
	record := Record{
		Origin: origin.Read(d.Headers, d.Exchange, d.RoutingKey),
		Reason: readReason(d.Headers[origin.HeaderReason]),
	}
	record.Time, _ = d.Headers[origin.HeaderFailedAt].(time.Time)
	record.Cause.Error, _ = d.Headers[origin.HeaderError].(string)
	record.Cause.Pod, _ = d.Headers[origin.HeaderPod].(string)
	record.Cause.StartedAt, _ = d.Headers[origin.HeaderStartedAt].(time.Time)
	milliseconds, _ := d.Headers[origin.HeaderDuration].(int64)
	record.Cause.Duration = time.Duration(milliseconds) * time.Millisecond
	return record
}

// writeTo is the reverse of readCopyRecord, except for the origin.
func (r Record) writeTo(headers amqp.Table) {
	headers[origin.HeaderReason] = string(r.Reason)
	if !r.Time.IsZero() {
		headers[origin.HeaderFailedAt] = r.Time
	}
	if r.Cause.Error != "" {
		headers[origin.HeaderError] = r.Cause.Error
	}
	if r.Cause.Pod != "" {
		headers[origin.HeaderPod] = r.Cause.Pod
	}
	if !r.Cause.StartedAt.IsZero() {
		headers[origin.HeaderStartedAt] = r.Cause.StartedAt
		headers[origin.HeaderDuration] = r.Cause.Duration.Milliseconds()
	}
}

// readDeath reads the broker's record.
func readDeath(d *client.Delivery) (_ Record, found bool) {
	death := lastDeath(d.Headers)
	if death == nil {
		return Record{}, false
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
	}, true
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
	case Rejected, Expired, DeliveryLimit, Crashed, Requeued, Timeout, MaxLength:
		return reason
	default:
		return Unknown
	}
}
