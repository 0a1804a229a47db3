package flowcontrol

import (
	"math"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

const (
	// deliveryCountHeader is where a quorum queue says how many returns it has counted toward its delivery limit.
	deliveryCountHeader = "x-delivery-count"
	// etaHeader is where Celery says when a task is to run.
	etaHeader = "eta"
)

// messageHeaders are the few headers that the sidecar acts on. They share their frame's memory.
type messageHeaders struct {
	// exchange and routingKey are where a retried or redriven message was first published, if hasOrigin.
	exchange, routingKey []byte
	hasOrigin            bool
	deliveryCount        int64
	// attempt and lastFailure are those of a retry.
	attempt     int64
	lastFailure []byte
	eta         []byte
	// content is the frame that they are from, and body the start of what follows it.
	content codec.ContentHeader
	body    []byte
}

// readHeaders takes a value that neither the operator nor the broker would write for absent, since
// any publisher can set these headers.
func readHeaders(content codec.ContentHeader, body []byte) messageHeaders {
	h := messageHeaders{content: content, body: body}
	var hasExchange, hasRoutingKey bool
	for name, value := range content.Headers().All() {
		switch string(name) {
		case contract.HeaderExchange:
			h.exchange, hasExchange = readName(value)
		case contract.HeaderRoutingKey:
			h.routingKey, hasRoutingKey = readName(value)
		case contract.HeaderAttempt:
			h.attempt, _ = value.Int64()
		case contract.HeaderReason:
			h.lastFailure, _ = readName(value)
		case etaHeader:
			h.eta, _ = readName(value)
		case deliveryCountHeader:
			h.deliveryCount, _ = value.Int64()
		}
	}
	h.hasOrigin = hasExchange && hasRoutingKey
	return h
}

func readName(value codec.Value) (name []byte, ok bool) {
	name, ok = value.Text()
	return name, ok && len(name) <= codec.MaxShortString
}

// identify copies what the rules for suspects and the job's record need to know of a message.
func identify(d *delivery, method codec.Deliver, headers messageHeaders) {
	d.attempt = int(min(max(headers.attempt, 1), math.MaxInt32))
	d.message.Fingerprint = codec.Fingerprint(headers.content, headers.body)
	d.message.IsRetry = d.attempt > 1
	d.message.LastFailure = contract.FailureReason(headers.lastFailure)
	d.eta = string(headers.eta)

	id, correlationID := headers.content.IDs()
	if len(id) == 0 {
		id = correlationID
	}
	d.messageID = string(id)
	// The usual routing key is the queue's name, which needs no copy.
	d.routingKey = d.queue
	if string(method.RoutingKey) != d.queue {
		d.routingKey = string(method.RoutingKey)
	}
}

// restoreOrigin gives a retried or redriven message the exchange and the routing key that it first had,
// since a worker may choose what to do by them. Such a message comes through the default exchange.
//
// A message that came any other way is left alone, because a worker that passes a message on to
// another exchange often copies its headers.
func restoreOrigin(method codec.Deliver, headers messageHeaders, from source) codec.Deliver {
	if !from.isWork() || !headers.hasOrigin {
		return method
	}
	if len(method.Exchange) == 0 && string(method.RoutingKey) == from.queue {
		method.Exchange = headers.exchange
		method.RoutingKey = headers.routingKey
	}
	return method
}
