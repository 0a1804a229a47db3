package sidecar

import "workqueue.dev/operator/internal/contract"

// The bits of a content header's property flags, for the properties up to the headers.
const (
	hasContentType     = 1 << 15
	hasContentEncoding = 1 << 14
	hasHeaders         = 1 << 13
)

// deliveryCountHeader is where a quorum queue says how many returns it has counted toward its delivery limit.
const deliveryCountHeader = "x-delivery-count"

// messageHeaders are the few headers that the sidecar acts on. They refer to the frame's memory.
type messageHeaders struct {
	// exchange and routingKey are where a retried or redriven message was first published, or nil.
	exchange, routingKey []byte
	deliveryCount        uint64
}

// readHeaders reads a content header frame. Any publisher can set these headers, so a value that
// neither the operator nor the broker would write counts as absent.
func readHeaders(header frame) (h messageHeaders) {
	d := decoder{rest: header.payload()}
	d.take(2 + 2 + 8) // the class, the weight and the size of the body
	flags := d.short()
	if flags&hasHeaders == 0 {
		return h
	}
	if flags&hasContentType != 0 {
		d.shortString()
	}
	if flags&hasContentEncoding != 0 {
		d.shortString()
	}
	table := decoder{rest: d.longString()}
	for len(table.rest) > 0 {
		name := table.shortString()
		value := decoder{rest: table.rest}
		table.skipValue()
		switch string(name) {
		case contract.HeaderExchange:
			h.exchange = value.nameValue()
		case contract.HeaderRoutingKey:
			h.routingKey = value.nameValue()
		case deliveryCountHeader:
			h.deliveryCount = value.countValue()
		}
	}
	return h
}

// nameValue reads a table's value that is text and fits a short string, and gives nil for any other.
func (d *decoder) nameValue() []byte {
	if d.octet() != 'S' {
		return nil
	}
	text := d.longString()
	if len(text) > maxShortString {
		return nil
	}
	return text
}

// countValue reads a table's value of the type that RabbitMQ counts in, and gives 0 for any other.
func (d *decoder) countValue() uint64 {
	if d.octet() != 'l' {
		return 0
	}
	return d.longLong()
}

// restoreOrigin appends the fields that basic.deliver and basic.get-ok have from the delivery tag on.
// A retry or a redrive reaches its queue through the default exchange, but a worker may choose what to
// do by the routing key, so it is given the exchange and the key that the message first had.
//
// A message that came any other way is left alone, since a worker that passes a message on to
// another exchange often copies its headers.
func restoreOrigin(e encoder, fields []byte, from source, h messageHeaders) encoder {
	if !from.work() || h.exchange == nil || h.routingKey == nil {
		return e.raw(fields)
	}
	d := decoder{rest: fields}
	tagAndRedelivered := d.take(8 + 1)
	exchange := d.shortString()
	routingKey := d.shortString()
	if len(exchange) > 0 || string(routingKey) != from.queue {
		return e.raw(fields)
	}
	return e.raw(tagAndRedelivered).shortString(string(h.exchange)).shortString(string(h.routingKey)).raw(d.rest)
}
