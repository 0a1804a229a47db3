package origin

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
)

const (
	// HeaderReason and HeaderFailedAt say why and when a dead message failed.
	HeaderReason   = contract.HeaderReason
	HeaderFailedAt = "x-workqueue-failed-at"
	// HeaderUserID and HeaderCC keep what cannot be published again as it is.
	HeaderUserID = "x-workqueue-user-id"
	HeaderCC     = "x-workqueue-cc"
)

// Dropped are the headers that a copy does not get.
var Dropped = []string{
	// They would route copies to other queues.
	"CC", "BCC",
	// Some brokers would see a cycle in them and drop the message.
	"x-death",
	"x-first-death-queue", "x-first-death-reason", "x-first-death-exchange",
	"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange",
	// They count the deliveries of the original.
	"x-delivery-count", "x-acquired-count",
	HeaderReason, HeaderFailedAt,
}

// Headers gives the headers for a copy of a message, from which Of reads the origin.
func Headers(original amqp.Table, userID string, from Origin) amqp.Table {
	headers := amqp.Table{}
	maps.Copy(headers, original)
	if cc, ok := headers["CC"]; ok {
		headers[HeaderCC] = cc
	}
	if userID != "" {
		headers[HeaderUserID] = userID
	}
	for _, name := range Dropped {
		delete(headers, name)
	}
	headers[contract.HeaderAttempt] = int32(from.Attempt)
	headers[contract.HeaderExchange] = from.Exchange
	headers[contract.HeaderRoutingKey] = from.RoutingKey
	return headers
}

// Copy is a delivery to publish again, less two properties. The broker refuses another user's
// user_id, and an expiration would start anew.
func Copy(d *amqp.Delivery, from Origin) amqp.Publishing {
	return amqp.Publishing{
		Headers: Headers(d.Headers, d.UserId, from), Body: d.Body,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		MessageId: d.MessageId, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo,
		Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId,
	}
}
