package flowcontrol

import (
	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

const (
	// deliveryCountHeader is where a quorum queue says how many returns it has counted toward its delivery limit.
	deliveryCountHeader = "x-delivery-count"
	// acquiredCountHeader is where RabbitMQ 4.3 also counts the other returns.
	acquiredCountHeader = "x-acquired-count"
)

// messageHeaders are the few headers that the sidecar acts on. They share their frame's memory.
type messageHeaders struct {
	// exchange and routingKey are where a retried or redriven message was first published, if hasOrigin.
	exchange, routingKey []byte
	hasOrigin            bool
	deliveryCount        int64
	// content is the frame that they are from.
	content codec.ContentHeader
}

// readHeaders takes a value that neither the operator nor the broker would write for absent, since
// any publisher can set these headers.
func readHeaders(content codec.ContentHeader) messageHeaders {
	h := messageHeaders{content: content}
	var hasExchange, hasRoutingKey bool
	for name, value := range content.Headers().All() {
		switch string(name) {
		case contract.HeaderExchange:
			h.exchange, hasExchange = readName(value)
		case contract.HeaderRoutingKey:
			h.routingKey, hasRoutingKey = readName(value)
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
