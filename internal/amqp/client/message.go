package client

import (
	"encoding/binary"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
)

// MaxBody is the largest body that RabbitMQ can be set to take.
const MaxBody = 512 << 20

// A Message is a body and all its properties. An empty property is an absent one.
type Message struct {
	ContentType     string
	ContentEncoding string
	// Headers have the types that codec.Table.Decode gives.
	Headers      amqp.Table
	DeliveryMode uint8
	// Priority 0 is the lowest, where none is the queue's default.
	Priority      *uint8
	CorrelationID string
	ReplyTo       string
	Expiration    string
	MessageID     string
	Timestamp     time.Time
	Type          string
	UserID        string
	AppID         string

	Body []byte
}

// A Delivery is a message from a queue. Its Body is as much of Size bytes as was kept.
type Delivery struct {
	Message
	Size int
	// Weight is the size of the body and the properties together.
	Weight               int
	Tag                  uint64
	Redelivered          bool
	Exchange, RoutingKey string
	// Fingerprint is codec.Fingerprint of the message, if it is Whole.
	Fingerprint uint64
}

// Whole reports whether all of the body was kept.
func (d *Delivery) Whole() bool { return len(d.Body) == d.Size }

// On the wire, 16 flags say which properties follow, from the highest bit down.
const firstPropertyFlag = 1 << 15

// properties are in their order on the wire.
func (m *Message) properties() []any {
	return []any{
		&m.ContentType, &m.ContentEncoding, &m.Headers, &m.DeliveryMode, &m.Priority, &m.CorrelationID, &m.ReplyTo,
		&m.Expiration, &m.MessageID, &m.Timestamp, &m.Type, &m.UserID, &m.AppID,
	}
}

// decodeProperties reads properties that the broker has parsed, and so are well formed.
func (m *Message) decodeProperties(encoded []byte) {
	d := codec.NewDecoder(encoded)
	flags := d.Short()
	for i, property := range m.properties() {
		if flags&(firstPropertyFlag>>i) == 0 {
			continue
		}
		switch into := property.(type) {
		case *string:
			*into = string(d.ShortString())
		case *amqp.Table:
			*into = codec.Table(d.LongString()).Decode()
		case *uint8:
			*into = d.Octet()
		case **uint8:
			*into = new(d.Octet())
		case *time.Time:
			*into = time.Unix(int64(d.LongLong()), 0)
		}
	}
}

// Pack gives what to publish on a Conn. It fails for a message that AMQP cannot hold.
func Pack(m Message) (amqp.Publishing, error) {
	var flags uint16
	e := codec.Encoder{}.Short(flags)
	for i, property := range m.properties() {
		sizeBefore := len(e.Bytes())
		var err error
		e, err = encodeProperty(e, property)
		if err != nil {
			return amqp.Publishing{}, err
		}
		if len(e.Bytes()) > sizeBefore {
			flags |= firstPropertyFlag >> i
		}
	}
	properties := e.Bytes()
	binary.BigEndian.PutUint16(properties, flags)
	return amqp.Publishing{Headers: amqp.Table{packedHeader: properties}, Body: m.Body}, nil
}

// encodeProperty appends nothing for a property that is absent.
func encodeProperty(e codec.Encoder, property any) (codec.Encoder, error) {
	switch p := property.(type) {
	case *string:
		if *p != "" {
			return e.ShortString(*p), codec.CheckShortString(*p)
		}
	case *amqp.Table:
		if len(*p) > 0 {
			table, err := codec.EncodeTable(*p)
			return e.LongString(table), err
		}
	case *uint8:
		if *p != 0 {
			return e.Octet(*p), nil
		}
	case **uint8:
		if *p != nil {
			return e.Octet(**p), nil
		}
	case *time.Time:
		if !p.IsZero() {
			return e.LongLong(uint64(p.Unix())), nil
		}
	}
	return e, nil
}
