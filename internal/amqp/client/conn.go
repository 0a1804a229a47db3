// Package client has what this project needs of an AMQP client beyond amqp091-go: a connection that
// carries any message unchanged, within a bound on memory, and a publisher that waits for confirms.
//
// The library closes its connection over headers that it cannot read, takes priority 0 for no priority,
// and keeps every body that the broker sends. None of that will do for moving other people's messages.
// So a [Conn] puts a filter between the library and the socket. The filter takes deliveries before the
// library sees them, leaving out the bodies that there is no room for, and it writes the properties of
// the messages that are published.
package client

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
)

// A Conn's messages must be taken with Consume, and be passed through Pack before they are published.
type Conn struct {
	*amqp.Connection
	// consumers has each *Consumer by its tag.
	consumers sync.Map
	lastTag   atomic.Int64
}

// A Filter wraps a connection's plain bytes.
type Filter = func(net.Conn) net.Conn

// Open has dial log in through the filter.
func Open(dial func(Filter) (*amqp.Connection, error)) (*Conn, error) {
	conn := &Conn{}
	connection, err := dial(func(socket net.Conn) net.Conn { return newFilter(socket, &conn.consumers) })
	if err != nil {
		return nil, err
	}
	conn.Connection = connection
	return conn, nil
}

// filter is the socket as the library sees it.
type filter struct {
	net.Conn
	in  *inbound
	out *outbound
}

func newFilter(socket net.Conn, consumers *sync.Map) *filter {
	return &filter{Conn: socket, in: newInbound(socket, consumers), out: newOutbound(socket)}
}

func (f *filter) Read(p []byte) (int, error)  { return f.in.Read(p) }
func (f *filter) Write(p []byte) (int, error) { return f.out.Write(p) }

// Fits reports whether a packed message's properties fit in one frame, with so many bytes to spare.
// The broker closes the connection over one that does not.
func (c *Conn) Fits(packed amqp.Publishing, spare int) bool {
	properties, _ := packed.Headers[packedHeader].([]byte)
	frameSize := codec.Overhead + codec.ContentHeaderSize + len(properties)
	return c.Config.FrameSize == 0 || frameSize+spare <= c.Config.FrameSize
}

// Keep says how many bytes to keep of a body that is about to arrive. It must not block.
type Keep func(size int) int

// A Consumer takes messages, which are to be acked on its channel.
type Consumer struct {
	// Deliveries has room for the whole prefetch.
	Deliveries chan *Delivery
	// Ended yields nothing, and is closed when the consumer is cancelled or its channel has closed.
	Ended <-chan amqp.Delivery

	conn    *Conn
	channel *amqp.Channel
	tag     string
	keep    Keep
}

// Consume starts a consumer. Cancel it, even if it has ended.
func (c *Conn) Consume(channel *amqp.Channel, queue string, prefetch int, keep Keep) (*Consumer, error) {
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	consumer := &Consumer{
		Deliveries: make(chan *Delivery, prefetch),
		conn:       c,
		channel:    channel,
		tag:        "workqueue-mover-" + strconv.FormatInt(c.lastTag.Add(1), 10),
		keep:       keep,
	}
	c.consumers.Store(consumer.tag, consumer)
	ended, err := channel.Consume(queue, consumer.tag, false, false, false, false, nil)
	if err != nil {
		c.consumers.Delete(consumer.tag)
		return nil, err
	}
	consumer.Ended = ended
	return consumer, nil
}

// Arrived takes the deliveries that wait.
func (c *Consumer) Arrived() []*Delivery {
	var batch []*Delivery
	for range len(c.Deliveries) {
		batch = append(batch, <-c.Deliveries)
	}
	return batch
}

// Cancel ends the consumer. What was on its way has arrived by then.
func (c *Consumer) Cancel() error {
	defer c.conn.consumers.Delete(c.tag)
	return c.channel.Cancel(c.tag, false)
}
