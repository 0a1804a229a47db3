package simulation

import (
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
)

const (
	brokerDefaultAckTimeout = 30 * time.Minute
	// ackTimeoutCheckPeriod is how often a channel looks for overdue acks, before RabbitMQ 4.3.
	ackTimeoutCheckPeriod = time.Minute
	// quorumCommitTime is how long a message takes from a quorum queue to the consumer's channel.
	quorumCommitTime = 2 * time.Millisecond

	// missingQueue is a routing key for which the broker closes the publisher's channel.
	missingQueue = "missing"

	queueDeclareOk          = codec.QueueDeclare + 1
	replyNotFound           = 404
	replyPreconditionFailed = 406
)

// A broker speaks as much AMQP as the workers and the sidecar use.
type broker struct {
	*world
	queues      []*queue
	connections []*brokerConnection
	down        bool
	// returnedAt is the end of its last outage, or 0.
	returnedAt time.Duration
	// postponed are the publishes that wait for the end of an outage.
	postponed []func()
}

func (b *broker) queueNamed(name string) *queue { return b.queues[slices.Index(queueNames, name)] }

func (b *broker) whenUp(publish func()) {
	if b.down {
		b.postponed = append(b.postponed, publish)
	} else {
		publish()
	}
}

func (b *broker) stop() {
	b.down = true
	for _, conn := range slices.Clone(b.connections) {
		conn.forceClose("CONNECTION_FORCED - broker forced connection closure with reason 'shutdown'")
	}
	b.poller.brokerChanged()
}

func (b *broker) start() {
	b.down = false
	b.returnedAt = b.now
	for _, q := range b.queues {
		for _, m := range q.waiting {
			// A classic queue does not store which messages it has delivered, and so assumes that of all.
			m.redelivered = m.redelivered || !b.scenario.broker.quorum
		}
	}
	for _, publish := range b.postponed {
		publish()
	}
	b.postponed = nil
	b.poller.brokerReturned()
}

func (b *broker) dispatch() {
	for _, q := range b.queues {
		q.dispatch()
	}
}

// ackTimeout is 0 if there is none.
func (b *broker) ackTimeout() time.Duration {
	if !b.scenario.broker.hasAckTimeout() {
		return 0
	}
	return ackTimeoutInForce(b.spec(), b.scenario.broker).Or(brokerDefaultAckTimeout)
}

// accept gives the client's end of a new connection, and the broker's. Both are nil while it is down.
func (b *broker) accept(from *pod) (*socket, *brokerConnection) {
	if b.down {
		return nil, nil
	}
	near, far := socketPair(&b.clock, b.scenario.broker.latency)
	conn := &brokerConnection{world: b.world, from: from, socket: far, delivered: map[deliveryKey]*message{}}
	far.onFrames = conn.read
	far.onClose = conn.end
	b.connections = append(b.connections, conn)
	return near, conn
}

type brokerConnection struct {
	*world
	from     *pod
	socket   *socket
	channels []*brokerChannel
	// delivered tells the worker's model which message it has been given, which identical bodies would not.
	delivered map[deliveryKey]*message
}

type deliveryKey struct {
	channel uint16
	tag     uint64
}

func (conn *brokerConnection) read(frames []byte) {
	for f := range eachFrame(frames) {
		i := slices.IndexFunc(conn.channels, func(c *brokerChannel) bool { return c.id == f.Channel() })
		switch {
		case f.Method() == codec.ConnectionClose:
			conn.socket.write(codec.BeginMethod(nil, 0, codec.ConnectionCloseOk).End())
			conn.end()
			return
		case f.Method() == codec.ChannelOpen:
			c := &brokerChannel{world: conn.world, conn: conn, id: f.Channel()}
			c.ackTimer = newAlarm(&conn.clock, c.checkAckTimeouts)
			conn.channels = append(conn.channels, c)
			conn.socket.write(codec.BeginMethod(nil, c.id, codectest.ChannelOpenOk).Long(0).End())
		case i >= 0:
			conn.channels[i].read(f)
		}
	}
	conn.broker.dispatch()
}

func (conn *brokerConnection) forceClose(reason string) {
	conn.socket.write(codec.Close{Code: codec.ReplyForced, Reason: reason}.Append(nil, 0))
	conn.end()
}

func (conn *brokerConnection) end() {
	conn.socket.close()
	remove(&conn.broker.connections, conn)
	for len(conn.channels) > 0 {
		conn.channels[0].end()
	}
	if !conn.broker.down {
		conn.broker.dispatch()
	}
}

func remove[T comparable](list *[]T, item T) (found bool) {
	i := slices.Index(*list, item)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}

type brokerChannel struct {
	*world
	conn *brokerConnection
	id   uint16

	consumers []*brokerConsumer
	// prefetch is for each new consumer. In both, 0 is unlimited.
	prefetch, channelWidePrefetch int
	polls                         bool
	lastTag                       uint64
	// unacked is in the order of the tags.
	unacked  []*unackedMessage
	ackTimer *alarm
}

type unackedMessage struct {
	*storedMessage
	tag uint64
	// consumer is nil after a basic.get.
	consumer    *brokerConsumer
	deliveredAt time.Duration
	// timedOut is true once RabbitMQ 4.3 has taken the message back. It then ignores the late answer.
	timedOut bool
}

type brokerConsumer struct {
	channel *brokerChannel
	queue   *queue
	request codec.Consume

	prefetch, held int
	// ackTimeout is the one that it started with.
	ackTimeout time.Duration
	// overdue counts its messages that have timed out and are still unanswered. It gets no more meanwhile.
	overdue   int
	cancelled bool
}

func (c *brokerChannel) send(method codec.Request) { c.conn.socket.write(method.Append(nil, c.id)) }

func (c *brokerChannel) read(f codec.Frame) {
	switch f.Method() {
	case codec.BasicQos:
		c.setQos(must(codec.ReadQos(f)))
	case codec.BasicConsume:
		c.consume(must(codec.ReadConsume(f)))
	case codec.BasicCancel:
		c.cancel(must(codec.ReadCancel(f)))
	case codec.BasicGet:
		c.get(must(codec.ReadGet(f)))
	case codec.BasicAck, codec.BasicNack, codec.BasicReject:
		c.settle(must(codec.ReadSettlement(f)))
	case codec.QueueDeclare:
		q := c.broker.queueNamed(must(codec.ReadDeclare(f)).Queue)
		counts := codec.BeginMethod(nil, c.id, queueDeclareOk).ShortString(q.name).Long(uint32(q.ready())).Long(uint32(len(q.consumers)))
		c.conn.socket.write(counts.End())
	case codec.BasicPublish:
		c.fail(replyNotFound, "NOT_FOUND - no exchange '"+missingQueue+"' in vhost '/'")
	case codec.ChannelClose:
		c.conn.socket.write(codec.BeginMethod(nil, c.id, codectest.ChannelCloseOk).End())
		c.end()
	default:
		panic(fmt.Sprintf("the broker's model does not know method %s", f.Method()))
	}
}

func (c *brokerChannel) setQos(request codec.Qos) {
	if request.Global && c.scenario.broker.version != rabbitMQ43 {
		c.channelWidePrefetch = int(request.Prefetch)
	} else {
		c.prefetch = int(request.Prefetch)
		c.channelWidePrefetch = 0
	}
	c.conn.socket.write(codec.BeginMethod(nil, c.id, codec.BasicQosOk).End())
}

func (c *brokerChannel) consume(request codec.Consume) {
	q := c.broker.queueNamed(request.Queue)
	consumer := &brokerConsumer{channel: c, queue: q, request: request, prefetch: c.prefetch, ackTimeout: c.broker.ackTimeout()}
	c.consumers = append(c.consumers, consumer)
	q.consumers = append(q.consumers, consumer)
	if !request.NoWait {
		c.send(codec.Reply{Method: codec.BasicConsumeOk, Tag: request.Tag})
	}
	q.dispatch()
}

func (c *brokerChannel) cancel(request codec.Cancel) {
	if i := slices.IndexFunc(c.consumers, func(bc *brokerConsumer) bool { return bc.request.Tag == request.Tag }); i >= 0 {
		c.consumers[i].end()
	}
	if !request.NoWait {
		c.send(codec.Reply{Method: codec.BasicCancelOk, Tag: request.Tag})
	}
}

func (c *brokerChannel) get(request codec.Get) {
	c.polls = true
	q := c.broker.queueNamed(request.Queue)
	if q.ready() == 0 {
		c.send(codec.Reply{Method: codec.BasicGetEmpty})
		return
	}
	c.sendMessage(codec.Deliver{Method: codec.BasicGetOk}, q.take(), nil, request.NoAck)
}

func (c *brokerChannel) sendMessage(method codec.Deliver, m *storedMessage, consumer *brokerConsumer, noAck bool) {
	m.lastPod = c.conn.from
	c.lastTag++
	method.Tag = c.lastTag
	method.Redelivered = m.redelivered
	method.RoutingKey = []byte(queueNames[m.queue])
	c.conn.delivered[deliveryKey{c.id, method.Tag}] = m.message
	const usualSize = 192
	frames := method.Append(make([]byte, 0, usualSize), c.id)
	c.conn.socket.write(m.appendContent(frames, c.id, c.scenario.broker))
	if noAck {
		c.broker.queues[m.queue].ack(m)
		return
	}
	unacked := &unackedMessage{storedMessage: m, tag: method.Tag, consumer: consumer, deliveredAt: c.now}
	c.unacked = append(c.unacked, unacked)
	c.ackTimer.setFor(c.deadlineOf(unacked))
}

func (c *brokerChannel) settle(s codec.Settlement) {
	last := slices.IndexFunc(c.unacked, func(m *unackedMessage) bool { return m.tag == s.Tag })
	if last < 0 {
		c.judge.unknownTag(c.conn.from, s.Tag)
		c.fail(replyPreconditionFailed, fmt.Sprint("PRECONDITION_FAILED - unknown delivery tag ", s.Tag))
		return
	}
	first := last
	if s.Multiple {
		first = 0
	}
	for _, m := range c.unacked[first : last+1] {
		q := c.broker.queues[m.queue]
		if m.consumer != nil {
			m.consumer.held--
		}
		switch {
		case m.timedOut:
			m.consumer.overdue--
		case s.Method == codec.BasicAck:
			q.ack(m.storedMessage)
		case !s.Requeue:
			q.reject(m.storedMessage)
		case s.Method == codec.BasicNack:
			q.requeue(m.storedMessage, byNack)
		default:
			q.requeue(m.storedMessage, byReject)
		}
	}
	c.unacked = slices.Delete(c.unacked, first, last+1)
}

// deadlineOf is when the broker acts on a missing ack.
func (c *brokerChannel) deadlineOf(m *unackedMessage) time.Duration {
	timeout := c.broker.ackTimeout()
	switch {
	case timeout == 0 || m.timedOut:
		return never
	case c.scenario.broker.version != rabbitMQ43:
		return (m.deliveredAt + timeout).Truncate(ackTimeoutCheckPeriod) + ackTimeoutCheckPeriod
	case m.consumer != nil:
		return m.deliveredAt + m.consumer.ackTimeout
	}
	return m.deliveredAt + timeout
}

func (c *brokerChannel) checkAckTimeouts() {
	const reason = "PRECONDITION_FAILED - delivery acknowledgement on channel %d timed out. Timeout value used: %d ms."
	defer c.broker.dispatch()
	for _, m := range c.unacked {
		deadline := c.deadlineOf(m)
		switch {
		case deadline > c.now:
			c.ackTimer.setFor(deadline)
		case c.scenario.broker.version != rabbitMQ43:
			c.fail(replyPreconditionFailed, fmt.Sprintf(reason, c.id, c.broker.ackTimeout().Milliseconds()))
			return
		case m.consumer == nil || m.consumer.cancelled:
			c.fail(replyPreconditionFailed, fmt.Sprintf(reason, c.id, -1))
			return
		default:
			m.timedOut = true
			m.consumer.overdue++
			m.consumer.queue.requeue(m.storedMessage, byAckTimeout)
			c.send(codec.Cancel{Tag: m.consumer.request.Tag, NoWait: true})
		}
	}
}

// fail closes the channel. The frames that the client sends before it hears of that are ignored.
func (c *brokerChannel) fail(code uint16, reason string) {
	c.log("the broker closes a channel of %s: %s", c.conn.from, reason)
	c.send(codec.Close{Code: code, Reason: reason})
	c.end()
}

func (c *brokerChannel) end() {
	remove(&c.conn.channels, c)
	for len(c.consumers) > 0 {
		c.consumers[0].end()
	}
	for _, m := range c.unacked {
		if !m.timedOut {
			c.broker.queues[m.queue].requeue(m.storedMessage, byLostChannel)
		}
	}
	c.unacked = nil
}

func (bc *brokerConsumer) hasRoom() bool {
	c := bc.channel
	if c.broker.down {
		return false
	}
	if bc.request.NoAck {
		return true
	}
	consumerIsFull := bc.prefetch > 0 && bc.held >= bc.prefetch
	channelIsFull := c.channelWidePrefetch > 0 && len(c.unacked) >= c.channelWidePrefetch
	return !consumerIsFull && !channelIsFull && bc.overdue == 0
}

func (bc *brokerConsumer) deliver(m *storedMessage) {
	c := bc.channel
	bc.held++
	send := func() {
		method := codec.Deliver{Method: codec.BasicDeliver, ConsumerTag: []byte(bc.request.Tag)}
		c.sendMessage(method, m, bc, bc.request.NoAck)
	}
	if !c.scenario.broker.quorum {
		send()
		return
	}
	c.after(quorumCommitTime, func() {
		switch {
		case !slices.Contains(c.conn.channels, c):
			bc.queue.requeue(m, byLostChannel)
		case bc.cancelled:
			bc.queue.requeue(m, byCrossedCancel)
		default:
			send()
		}
		bc.queue.dispatch()
	})
}

func (bc *brokerConsumer) end() {
	bc.cancelled = true
	remove(&bc.channel.consumers, bc)
	remove(&bc.queue.consumers, bc)
}
