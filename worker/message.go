package worker

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/origin"
)

// A Message is one job's input.
type Message struct {
	Body []byte

	// Attempt is 1 at first, one more after each retry delay, and 1 again after a redrive.
	Attempt int
	// Redelivered says that this attempt was handed out before, so its work may be partly done.
	Redelivered bool
	// Exchange and RoutingKey are where the message was first published, also on a retry.
	Exchange, RoutingKey string

	// The rest are the message's AMQP properties.
	Headers                           amqp.Table
	ContentType, ContentEncoding      string
	MessageID, CorrelationID, ReplyTo string
	Type, AppID                       string
	Priority                          uint8
	Timestamp                         time.Time
}

func newMessage(d *amqp.Delivery) Message {
	from := origin.Of(d)
	return Message{
		Body:    d.Body,
		Attempt: from.Attempt, Redelivered: d.Redelivered,
		Exchange: from.Exchange, RoutingKey: from.RoutingKey,
		Headers:     d.Headers,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		MessageID: d.MessageId, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo,
		Type: d.Type, AppID: d.AppId,
		Priority: d.Priority, Timestamp: d.Timestamp,
	}
}
