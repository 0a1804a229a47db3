package simulation

import (
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
)

// A client is an AMQP client library, with one connection. It sends its requests without waiting for replies.
type client struct {
	socket *socket
	// broker is the far end, which knows which message each delivery is.
	broker      *brokerConnection
	channels    []*clientChannel
	lastChannel uint16

	// onLost is called when the connection ends, unless the client ended it.
	onLost func()
}

type clientChannel struct {
	client *client
	codectest.Channel
	closed bool

	// arriving is the delivery whose body is still to come, of which bodyLeft bytes are missing.
	arriving *delivery
	bodyLeft int

	onDelivery func(*delivery)
	// onEmpty answers a basic.get, and onConsumers a passive declare.
	onEmpty     func()
	onConsumers func(count int)
	// onLost is called when the broker closes the channel or cancels a consumer on it.
	onLost func()
}

// A delivery is a message in a client's hands.
type delivery struct {
	*message
	channel     *clientChannel
	tag         uint64
	redelivered bool
	// inBatch is true while its job is done, and its ack waits for others.
	inBatch bool
}

// dial connects a program in the pod to its sidecar, or to the broker if the pod has none. It gives nil on failure.
func dial(p *pod, isHandler bool, onLost func()) *client {
	c := &client{onLost: onLost}
	switch {
	case !p.scenario.hasSidecar():
		c.socket, c.broker = p.broker.accept(p)
	case p.sidecar != nil:
		c.socket, c.broker = p.sidecar.accept(isHandler)
	}
	if c.socket == nil {
		return nil
	}
	c.socket.onFrames = c.read
	c.socket.onClose = c.lose
	return c
}

func (c *client) openChannel() *clientChannel {
	c.lastChannel++
	channel := &clientChannel{client: c, Channel: codectest.Channel(c.lastChannel)}
	c.channels = append(c.channels, channel)
	channel.send(channel.Open())
	return channel
}

// close ends the connection in good order.
func (c *client) close() {
	c.socket.write(codec.Close{Code: codec.ReplySuccess}.Append(nil, 0))
	c.drop()
}

// drop only closes the socket, as the death of a process does.
func (c *client) drop() {
	c.socket.close()
	for _, channel := range c.channels {
		channel.closed = true
	}
	c.channels = nil
}

func (c *client) lose() {
	c.drop()
	c.onLost()
}

func (c *client) read(frames []byte) {
	for f := range eachFrame(frames) {
		if c.socket.closed {
			return
		}
		if f.Method() == codec.ConnectionClose {
			c.socket.write(codec.BeginMethod(nil, 0, codec.ConnectionCloseOk).End())
			c.lose()
			return
		}
		if i := slices.IndexFunc(c.channels, func(ch *clientChannel) bool { return uint16(ch.Channel) == f.Channel() }); i >= 0 {
			c.channels[i].read(f)
		}
	}
}

func (ch *clientChannel) send(f codec.Frame) {
	if !ch.closed {
		ch.client.socket.write(f)
	}
}

func (ch *clientChannel) close() {
	ch.send(ch.Close())
	ch.forget()
}

func (ch *clientChannel) forget() {
	ch.closed = true
	remove(&ch.client.channels, ch)
}

func (ch *clientChannel) read(f codec.Frame) {
	switch f.Type() {
	case codec.FrameHeader:
		ch.bodyLeft = int(must(codec.ReadContentHeader(f)).BodySize)
		ch.deliverIfWhole()
		return
	case codec.FrameBody:
		ch.bodyLeft -= len(f.Payload())
		ch.deliverIfWhole()
		return
	}
	switch f.Method() {
	case codec.BasicDeliver, codec.BasicGetOk:
		method := must(codec.ReadDeliver(f))
		m := ch.client.broker.delivered[deliveryKey{f.Channel(), method.Tag}]
		ch.arriving = &delivery{message: m, channel: ch, tag: method.Tag, redelivered: method.Redelivered}
	case codec.BasicGetEmpty:
		ch.onEmpty()
	case queueDeclareOk:
		fields := f.Fields()
		fields.ShortString() // the queue's name
		fields.Long()        // its messages
		ch.onConsumers(int(fields.Long()))
	case codec.BasicCancel:
		ch.onLost()
	case codec.ChannelClose:
		ch.send(ch.Begin(codectest.ChannelCloseOk).End())
		ch.forget()
		ch.onLost()
	}
}

func (ch *clientChannel) deliverIfWhole() {
	if ch.bodyLeft == 0 {
		d := ch.arriving
		ch.arriving = nil
		ch.onDelivery(d)
	}
}

func (d *delivery) settle(method codec.Method, flags byte) {
	d.channel.send(d.channel.Settle(method, d.tag, flags))
}
