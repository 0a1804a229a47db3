package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
)

const savedVersion = 1

// A savedMessage is a line of what purge saves. Its texts and headers are as encodeValue gives them.
type savedMessage struct {
	Version int `json:"workqueue.dev/saved"`
	// These are for people and jq. Publish reads the failure from the headers.
	Queue    string         `json:"queue"`
	Reason   failure.Reason `json:"reason"`
	FailedAt string         `json:"failedAt,omitempty"`

	Exchange        savedText      `json:"exchange"`
	RoutingKey      savedText      `json:"routingKey"`
	ContentType     savedText      `json:"contentType,omitempty"`
	ContentEncoding savedText      `json:"contentEncoding,omitempty"`
	DeliveryMode    uint8          `json:"deliveryMode,omitempty"`
	Priority        *uint8         `json:"priority,omitempty"`
	CorrelationID   savedText      `json:"correlationId,omitempty"`
	ReplyTo         savedText      `json:"replyTo,omitempty"`
	Expiration      savedText      `json:"expiration,omitempty"`
	MessageID       savedText      `json:"messageId,omitempty"`
	Timestamp       *int64         `json:"timestamp,omitempty,string"`
	Type            savedText      `json:"type,omitempty"`
	UserID          savedText      `json:"userId,omitempty"`
	AppID           savedText      `json:"appId,omitempty"`
	Headers         map[string]any `json:"headers,omitempty"`
	Body            *string        `json:"body,omitempty"`
	BodyBase64      []byte         `json:"bodyBase64,omitempty"`
}

func savedOf(queue string, m failure.Message) savedMessage {
	s := savedMessage{
		Version: savedVersion, Queue: queue, Reason: m.Failure.Reason,
		Exchange: savedText(m.Failure.Origin.Exchange), RoutingKey: savedText(m.Failure.Origin.RoutingKey),
		ContentType: savedText(m.ContentType), ContentEncoding: savedText(m.ContentEncoding), DeliveryMode: m.DeliveryMode, Priority: m.Priority,
		CorrelationID: savedText(m.CorrelationID), ReplyTo: savedText(m.ReplyTo), Expiration: savedText(m.Expiration), MessageID: savedText(m.MessageID),
		Type: savedText(m.Type), UserID: savedText(m.UserID), AppID: savedText(m.AppID), Headers: encodeTable(m.Headers), BodyBase64: m.Body,
	}
	if at := m.Failure.Time; !at.IsZero() {
		s.FailedAt = at.UTC().Format(time.RFC3339)
	}
	if !m.Timestamp.IsZero() {
		s.Timestamp = new(m.Timestamp.Unix())
	}
	if utf8.Valid(m.Body) {
		s.Body, s.BodyBase64 = new(string(m.Body)), nil
	}
	return s
}

// isSaved finds the version's key. In a JSON string its quotes would be escaped.
var isSaved = regexp.MustCompile(`"workqueue\.dev\\?/saved"\s*:`).Match

// readSaved gives the message as a redrive would, but with its expiration, and with its user_id if
// the broker will take that from the user.
func readSaved(line []byte, user string) (client.Message, error) {
	var s savedMessage
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&s); {
	case err != nil:
		return client.Message{}, err
	case len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0:
		return client.Message{}, errors.New("there is more after it")
	case !utf8.Valid(line):
		return client.Message{}, errors.New("it is not UTF-8")
	case s.Version != savedVersion:
		return client.Message{}, fmt.Errorf("its workqueue.dev/saved is %d, and this plugin reads %d", s.Version, savedVersion)
	case (s.Body == nil) == (s.BodyBase64 == nil):
		return client.Message{}, errors.New("it needs either body or bodyBase64")
	}
	headers, err := decodeTable(s.Headers)
	if err != nil {
		return client.Message{}, err
	}
	d := s.delivery(headers)
	m := failure.Read(d).CopyForFirstAttempt()
	if m.Expiration = d.Expiration; d.UserID != "" && d.UserID == user {
		m.UserID = user
		delete(m.Headers, origin.HeaderUserID)
	}
	return m, nil
}

func (s savedMessage) delivery(headers amqp.Table) *client.Delivery {
	m := client.Message{
		ContentType: string(s.ContentType), ContentEncoding: string(s.ContentEncoding), DeliveryMode: s.DeliveryMode, Priority: s.Priority,
		CorrelationID: string(s.CorrelationID), ReplyTo: string(s.ReplyTo), Expiration: string(s.Expiration), MessageID: string(s.MessageID),
		Type: string(s.Type), UserID: string(s.UserID), AppID: string(s.AppID), Headers: headers, Body: s.BodyBase64,
	}
	if s.Timestamp != nil {
		m.Timestamp = time.Unix(*s.Timestamp, 0)
	}
	if s.Body != nil {
		m.Body = []byte(*s.Body)
	}
	return &client.Delivery{Message: m, Exchange: string(s.Exchange), RoutingKey: string(s.RoutingKey)}
}
