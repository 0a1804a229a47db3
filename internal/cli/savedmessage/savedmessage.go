// Package savedmessage is the format of the file that purge --save writes and publish reads back:
// one JSON object on each line, for one message.
//
// The file may hold the only copy of a message, so a line keeps every property and the exact type of
// every header (value.go), and a line that is damaged in any way is refused. Users keep these files,
// so every later plugin has to read what an earlier one wrote.
package savedmessage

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

const formatVersion = 1

// A Line is one saved message, to be marshalled as JSON.
type Line struct {
	Version int `json:"workqueue.dev/saved"`
	// Queue is the work queue in which the message failed.
	Queue string `json:"queue"`
	// These two are for people and jq. Parse reads the failure from the headers.
	Reason   failure.Reason `json:"reason"`
	FailedAt string         `json:"failedAt,omitempty"`

	Exchange        text           `json:"exchange"`
	RoutingKey      text           `json:"routingKey"`
	ContentType     text           `json:"contentType,omitempty"`
	ContentEncoding text           `json:"contentEncoding,omitempty"`
	DeliveryMode    uint8          `json:"deliveryMode,omitempty"`
	Priority        *uint8         `json:"priority,omitempty"`
	CorrelationID   text           `json:"correlationId,omitempty"`
	ReplyTo         text           `json:"replyTo,omitempty"`
	Expiration      text           `json:"expiration,omitempty"`
	MessageID       text           `json:"messageId,omitempty"`
	Timestamp       *int64         `json:"timestamp,omitempty,string"`
	Type            text           `json:"type,omitempty"`
	UserID          text           `json:"userId,omitempty"`
	AppID           text           `json:"appId,omitempty"`
	Headers         map[string]any `json:"headers,omitempty"`

	// The body is in Body if it is UTF-8, and otherwise in BodyBase64.
	Body       *string `json:"body,omitempty"`
	BodyBase64 []byte  `json:"bodyBase64,omitempty"`
}

// NewLine describes a message that failed in the work queue. The message must have its whole body.
func NewLine(workQueue string, m failure.Message) Line {
	line := Line{
		Version:         formatVersion,
		Queue:           workQueue,
		Reason:          m.Failure.Reason,
		Exchange:        text(m.Failure.Origin.Exchange),
		RoutingKey:      text(m.Failure.Origin.RoutingKey),
		ContentType:     text(m.ContentType),
		ContentEncoding: text(m.ContentEncoding),
		DeliveryMode:    m.DeliveryMode,
		Priority:        m.Priority,
		CorrelationID:   text(m.CorrelationID),
		ReplyTo:         text(m.ReplyTo),
		Expiration:      text(m.Expiration),
		MessageID:       text(m.MessageID),
		Type:            text(m.Type),
		UserID:          text(m.UserID),
		AppID:           text(m.AppID),
		Headers:         encodeTable(m.Headers),
	}
	if !m.Failure.Time.IsZero() {
		line.FailedAt = m.Failure.Time.UTC().Format(time.RFC3339)
	}
	if !m.Timestamp.IsZero() {
		line.Timestamp = new(m.Timestamp.Unix())
	}
	if utf8.Valid(m.Body) {
		line.Body = new(string(m.Body))
	} else {
		line.BodyBase64 = m.Body
	}
	return line
}

// versionKey cannot match inside a JSON string, where its quotes would be escaped.
var versionKey = regexp.MustCompile(`"workqueue\.dev\\?/saved"\s*:`)

// Detect reports whether data is meant to be a saved message, even if it is a damaged one.
func Detect(data []byte) bool { return versionKey.Match(data) }

// Parse returns the message to publish for a saved line, and the work queue in which it failed. It is
// the copy that a redrive would make, but keeps its expiration. It also keeps its user_id if that is the
// publishing user's, since the broker takes no other.
func Parse(data []byte, publishingUser string) (_ client.Message, workQueue string, _ error) {
	line, err := decodeLine(data)
	if err != nil {
		return client.Message{}, "", err
	}
	headers, err := decodeTable(line.Headers)
	if err != nil {
		return client.Message{}, "", err
	}

	original := line.delivery(headers)
	message := failure.Read(original).CopyForFirstAttempt()
	message.Expiration = original.Expiration
	if original.UserID != "" && original.UserID == publishingUser {
		message.UserID = publishingUser
		delete(message.Headers, origin.HeaderUserID)
	}
	return message, line.Queue, nil
}

func decodeLine(data []byte) (Line, error) {
	var line Line
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&line); err != nil {
		return Line{}, err
	}
	rest := bytes.TrimSpace(data[decoder.InputOffset():])
	hasTextBody := line.Body != nil
	hasBinaryBody := line.BodyBase64 != nil
	switch {
	case len(rest) > 0:
		return Line{}, errors.New("there is more after it")
	case !utf8.Valid(data):
		return Line{}, errors.New("it is not UTF-8")
	case line.Version != formatVersion:
		return Line{}, fmt.Errorf("its workqueue.dev/saved is %d, and this plugin reads %d", line.Version, formatVersion)
	case hasTextBody == hasBinaryBody:
		return Line{}, errors.New("it needs either body or bodyBase64")
	}
	return line, nil
}

func (l Line) delivery(headers amqp.Table) *client.Delivery {
	m := client.Message{
		ContentType:     string(l.ContentType),
		ContentEncoding: string(l.ContentEncoding),
		DeliveryMode:    l.DeliveryMode,
		Priority:        l.Priority,
		CorrelationID:   string(l.CorrelationID),
		ReplyTo:         string(l.ReplyTo),
		Expiration:      string(l.Expiration),
		MessageID:       string(l.MessageID),
		Type:            string(l.Type),
		UserID:          string(l.UserID),
		AppID:           string(l.AppID),
		Headers:         headers,
		Body:            l.BodyBase64,
	}
	if l.Timestamp != nil {
		m.Timestamp = time.Unix(*l.Timestamp, 0)
	}
	if l.Body != nil {
		m.Body = []byte(*l.Body)
	}
	return &client.Delivery{Message: m, Exchange: string(l.Exchange), RoutingKey: string(l.RoutingKey)}
}
