package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A Message is a body and all its properties. An empty property is an absent one.
type Message struct {
	ContentType, ContentEncoding string
	Headers                      amqp.Table
	DeliveryMode                 uint8
	// Priority 0 is the lowest, where none is the queue's default.
	Priority                                      *uint8
	CorrelationID, ReplyTo, Expiration, MessageID string
	Timestamp                                     time.Time
	Type, UserID, AppID                           string

	Body []byte
}

// properties are in their order on the wire, which is also that of their flags.
func (m *Message) properties() []any {
	return []any{
		&m.ContentType, &m.ContentEncoding, &m.Headers, &m.DeliveryMode, &m.Priority, &m.CorrelationID, &m.ReplyTo,
		&m.Expiration, &m.MessageID, &m.Timestamp, &m.Type, &m.UserID, &m.AppID,
	}
}

// MaxBody is the largest body that RabbitMQ can be set to take.
const MaxBody = 512 << 20

const firstFlag = 1 << 15

// A Delivery is a message from a queue. Its Body is as much of Size bytes as was kept.
type Delivery struct {
	Message
	Size int
	// Weight is the size of the body and the properties.
	Weight               int
	Tag                  uint64
	Redelivered          bool
	Exchange, RoutingKey string
}

// Whole tells whether all of the body was kept.
func (d *Delivery) Whole() bool { return len(d.Body) == d.Size }

// unpack reads properties that the broker has parsed, and so are well formed.
func (m *Message) unpack(properties []byte) {
	r := reader{rest: properties}
	flags := r.number(2)
	for i, property := range m.properties() {
		if flags&(firstFlag>>i) == 0 {
			continue
		}
		switch into := property.(type) {
		case *string:
			*into = r.short()
		case *amqp.Table:
			*into = r.table(0)
		case *uint8:
			*into = uint8(r.number(1))
		case **uint8:
			*into = new(uint8(r.number(1)))
		case *time.Time:
			*into = time.Unix(int64(r.number(8)), 0)
		}
	}
}

// Pack gives what to publish on a Conn. It fails for a message that AMQP cannot hold.
func Pack(m Message) (amqp.Publishing, error) {
	var flags uint16
	w := writer{data: make([]byte, 2, 256)}
	for i, property := range m.properties() {
		before := len(w.data)
		switch p := property.(type) {
		case *string:
			if *p != "" {
				w.short(*p)
			}
		case *amqp.Table:
			if len(*p) > 0 {
				w.table(*p)
			}
		case *uint8:
			if *p != 0 {
				w.data = append(w.data, *p)
			}
		case **uint8:
			if *p != nil {
				w.data = append(w.data, **p)
			}
		case *time.Time:
			if !p.IsZero() {
				w.number(p.Unix())
			}
		}
		if len(w.data) > before {
			flags |= firstFlag >> i
		}
	}
	binary.BigEndian.PutUint16(w.data, flags)
	return amqp.Publishing{Headers: amqp.Table{parcelKey: w.data}, Body: m.Body}, w.err
}

// A writer keeps its last error.
type writer struct {
	data []byte
	err  error
}

func (w *writer) short(text string) {
	if len(text) > math.MaxUint8 {
		w.err = fmt.Errorf("%.40q... has %d bytes, but a property or a header's name can have %d", text, len(text), math.MaxUint8)
	}
	w.data = append(append(w.data, byte(len(text))), text...)
}

// number takes any value of a fixed size.
func (w *writer) number(value any) { w.data, _ = binary.Append(w.data, binary.BigEndian, value) }

// sized puts the size of what write adds before it.
func (w *writer) sized(write func()) {
	w.number(uint32(0))
	start := len(w.data)
	write()
	binary.BigEndian.PutUint32(w.data[start-4:], uint32(len(w.data)-start))
}

// A reader gives zeros once it has run out.
type reader struct{ rest []byte }

func (r *reader) take(n uint64) (taken []byte) {
	n = min(n, uint64(len(r.rest)))
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}

func (r *reader) number(size uint64) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) short() string { return string(r.take(r.number(1))) }
func (r *reader) long() []byte  { return r.take(r.number(4)) }
