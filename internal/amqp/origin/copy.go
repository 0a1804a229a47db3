package origin

import (
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
)

const (
	// HeaderReason and HeaderFailedAt say why and when a message's last attempt failed.
	HeaderReason   = contract.HeaderReason
	HeaderFailedAt = "x-workqueue-failed-at"
	// These add what the sidecar saw of that attempt.
	HeaderError     = "x-workqueue-error"
	HeaderPod       = "x-workqueue-pod"
	HeaderStartedAt = "x-workqueue-started-at"
	HeaderDuration  = "x-workqueue-duration-ms"
	// HeaderUserID and HeaderCC keep what cannot be published again as it is.
	HeaderUserID = "x-workqueue-user-id"
	HeaderCC     = "x-workqueue-cc"
)

// DeathHeaders are those that the broker writes when it dead-letters a message.
var DeathHeaders = []string{
	"x-death",
	"x-first-death-queue", "x-first-death-reason", "x-first-death-exchange",
	"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange",
}

// Dropped are the headers that a copy does not get.
var Dropped = slices.Concat(
	// They would route copies to other queues.
	[]string{"CC", "BCC"},
	// Some brokers would see a cycle in them and drop the message.
	DeathHeaders,
	// They count the deliveries of the original.
	[]string{"x-delivery-count", "x-acquired-count"},
	// They describe an earlier attempt.
	[]string{HeaderReason, HeaderFailedAt, HeaderError, HeaderPod, HeaderStartedAt, HeaderDuration},
)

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
