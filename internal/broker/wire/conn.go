// Package wire is an AMQP connection that carries any message whole, within a bound on memory.
//
// amqp091 closes the connection over headers that it will not read, takes priority 0 for none, and
// keeps every body that the broker sends. So a filter under it takes deliveries past it, leaving
// out the bodies that there is no room for, and writes the properties of what is published.
package wire

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A Conn's messages must be taken with Consume and published with Pack.
type Conn struct {
	*amqp.Connection
	// consumers has each *Consumer by its tag.
	consumers sync.Map
	tags      atomic.Int64
}

// A Filter wraps a connection's plain bytes.
type Filter = func(net.Conn) net.Conn

// Open has dial log in through the filter.
func Open(dial func(Filter) (*amqp.Connection, error)) (conn *Conn, err error) {
	conn = &Conn{}
	if conn.Connection, err = dial(func(socket net.Conn) net.Conn { return newFilter(socket, &conn.consumers) }); err != nil {
		return nil, err
	}
	return conn, nil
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
	consumer := &Consumer{
		Deliveries: make(chan *Delivery, prefetch), conn: c, channel: channel, keep: keep,
		tag: "workqueue-mover-" + strconv.FormatInt(c.tags.Add(1), 10),
	}
	err := channel.Qos(prefetch, 0, false)
	if err != nil {
		return nil, err
	}
	c.consumers.Store(consumer.tag, consumer)
	if consumer.Ended, err = channel.Consume(queue, consumer.tag, false, false, false, false, nil); err != nil {
		c.consumers.Delete(consumer.tag)
		return nil, err
	}
	return consumer, nil
}

// Arrived takes the deliveries that wait.
func (c *Consumer) Arrived() (batch []*Delivery) {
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

// Fits tells whether a packed message's properties fit in one frame, with room to spare. The broker
// closes the connection over one that does not.
func (c *Conn) Fits(packed amqp.Publishing, room int) bool {
	properties, _ := packed.Headers[parcelKey].([]byte)
	return c.Config.FrameSize == 0 || frameOverhead+contentStart+len(properties)+room <= c.Config.FrameSize
}
