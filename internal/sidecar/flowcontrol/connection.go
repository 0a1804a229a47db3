package flowcontrol

import (
	"errors"
	"fmt"
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
)

// ErrClosed is returned for the frame that ends one side of a connection in good order.
var ErrClosed = errors.New("connection closed")

// ConnectionOptions describe a connection whose handshake is done.
type ConnectionOptions struct {
	Vhost Vhost
	// IsHandler marks the connection of the sidecar's own consumer, which calls StartJob for each job. On it,
	// an Explanation says what each requeue means, and one without is of a message that the handler has not seen.
	IsHandler bool
	// NotifyToBroker is called when ToBroker gets frames that the caller may not expect, because of the
	// time or of another connection. It must not block.
	NotifyToBroker func()
}

// A Connection follows one of the worker's connections to the broker.
type Connection struct {
	// ToBroker and ToWorker hold the whole frames that each side is to get. The caller takes them.
	ToBroker, ToWorker []byte

	pod     *Pod
	options ConnectionOptions
	// channels are by their numbers, closed ones too. opened has those that may be open, oldest first.
	channels map[uint16]*channel
	opened   []*channel
	// toFlush are the channels whose settlements are sent at the end of the present batch.
	toFlush []*channel

	// closing is set once a connection.close has gone to the broker or come from it.
	closing bool
	// closeReason is the one in the broker's connection.close.
	closeReason error
	// workerDetached is set once the worker is to get nothing more from the broker.
	workerDetached bool
}

// Connect adds a connection to the pod, until its WorkerGone.
func (p *Pod) Connect(options ConnectionOptions) *Connection {
	conn := &Connection{pod: p, options: options, channels: map[uint16]*channel{}}
	p.connections = append(p.connections, conn)
	p.report.Connects++
	return conn
}

// FromWorker handles one of the worker's frames. After an error, it must be given no more.
func (conn *Connection) FromWorker(f codec.Frame) error {
	if f.Type() == codec.FrameHeartbeat {
		return nil
	}
	if f.Channel() == 0 {
		return conn.controlFromWorker(f)
	}
	c := conn.channels[f.Channel()]
	isOpen := c != nil && !c.closed
	if isOpen {
		return c.fromWorker(f)
	}
	if f.Method() == codec.ChannelOpen && !conn.closing {
		conn.opened = slices.DeleteFunc(conn.opened, func(c *channel) bool { return c.closed })
		c = newChannel(conn, f.Channel())
		conn.channels[c.id] = c
		conn.opened = append(conn.opened, c)
	}
	conn.forwardToBroker(f)
	return nil
}

// controlFromWorker handles a frame about the whole connection.
func (conn *Connection) controlFromWorker(f codec.Frame) error {
	if f.Type() != codec.FrameMethod {
		return fmt.Errorf("%w: content on channel 0", codec.ErrMalformed)
	}
	saysGoodbye := f.Method() == codec.ConnectionClose || f.Method() == codec.ConnectionCloseOk
	if saysGoodbye && conn.workerDetached {
		return ErrClosed
	}
	if f.Method() == codec.ConnectionClose {
		conn.closeChannels(closedCleanly)
	}
	conn.forwardToBroker(f)
	return nil
}

// FromBroker handles one of the broker's frames. After an error, it must be given no more.
func (conn *Connection) FromBroker(f codec.Frame) error {
	if f.Type() == codec.FrameHeartbeat {
		return nil
	}
	if c := conn.channels[f.Channel()]; c != nil && !conn.workerDetached {
		return c.fromBroker(f)
	}
	conn.forwardToWorker(f)
	switch f.Method() {
	case codec.ConnectionClose:
		conn.closeReason = fmt.Errorf("closed the connection: %s", codec.ReadClose(f))
		conn.BrokerGone(conn.closeReason)
	case codec.ConnectionCloseOk:
		return ErrClosed
	}
	return nil
}

// EndBatch must follow the frames that were read together, and any other change to the connection.
// The worker's acks are sent only now, after the allocator has had its say.
func (conn *Connection) EndBatch() {
	conn.pod.Allocate()
	for _, c := range conn.toFlush {
		c.settlements.scheduled = false
		c.settlements.flushIfAllowed()
	}
	conn.toFlush = conn.toFlush[:0]
}

// Drained reports whether the pod is draining, and this connection neither holds work nor can get any.
// A connection that is closing is not drained until it has ended, since its last acks may be unread.
func (conn *Connection) Drained() bool {
	if !conn.pod.gate.Draining() || conn.closing {
		return false
	}
	for c := range conn.openChannels {
		if c.isBusy() {
			return false
		}
	}
	return true
}

// Closing reports whether either side has begun to close the connection, and the broker's reason if it gave one.
func (conn *Connection) Closing() (closing bool, reason error) { return conn.closing, conn.closeReason }

// DisconnectWorker closes the worker's side as a broker would. The worker's last acks still pass.
func (conn *Connection) DisconnectWorker(code uint16, reason string) {
	if !conn.workerDetached && !conn.closing {
		conn.ToWorker = SidecarClose(code, reason).Append(conn.ToWorker, 0)
	}
	conn.workerDetached = true
}

// WorkerGone is for when the worker's frames have ended, because of its socket or an error of FromWorker.
// It closes the broker's side in good order, so that no ack is lost in a TCP reset.
func (conn *Connection) WorkerGone(why error) {
	if errors.Is(why, codec.ErrMalformed) {
		conn.DisconnectWorker(codec.ReplyFrameError, why.Error())
	}
	how := workerDied
	if conn.workerDetached {
		how = closedBySidecar
	}
	conn.workerDetached = true
	conn.closeBrokerSide(how)
	remove(&conn.pod.connections, conn)
}

func (conn *Connection) closeBrokerSide(how closeCause) {
	if !conn.closing {
		conn.closeChannels(how)
		conn.ToBroker = SidecarClose(codec.ReplySuccess, "the worker has gone").Append(conn.ToBroker, 0)
	}
}

// BrokerGone is for a connection that the broker has ended or lost, which is no fault of the worker's.
func (conn *Connection) BrokerGone(why error) {
	if !conn.closing {
		conn.pod.NoteRefusal(fmt.Errorf("broker: %w", why))
	}
	conn.closing = true
	for c := range conn.openChannels {
		conn.pod.lost.add(c)
		c.end()
	}
}

// SidecarClose is a connection.close in the sidecar's own name.
func SidecarClose(code uint16, reason string) codec.Close {
	return codec.Close{Code: code, Reason: "workqueue-sidecar: " + reason}
}

func (conn *Connection) closeChannels(how closeCause) {
	conn.closing = true
	for c := range conn.openChannels {
		c.closeFromWorkerSide(how)
	}
}

func (conn *Connection) openChannels(yield func(*channel) bool) {
	for _, c := range conn.opened {
		if !c.closed && !yield(c) {
			return
		}
	}
}

func (conn *Connection) forwardToBroker(f codec.Frame) {
	conn.ToBroker = append(conn.ToBroker, f...)
}

func (conn *Connection) forwardToWorker(f codec.Frame) {
	if !conn.workerDetached {
		conn.ToWorker = append(conn.ToWorker, f...)
	}
}

// findQueue gives a queue's entry in the settings. A queue of another vhost has none, whatever its name.
func (conn *Connection) findQueue(name string) (entry contract.Queue, found bool) {
	if conn.options.Vhost.Kind == OtherVhost {
		return contract.Queue{}, false
	}
	return conn.pod.settings.findQueue(name)
}

func (conn *Connection) source(queue string, noAck bool) source {
	s := source{queue: queue, noAck: noAck}
	entry, isWork := conn.findQueue(queue)
	if !isWork {
		return s
	}
	settings := conn.pod.settings
	s.work = conn.pod.workQueue(entry)
	s.autoAck = !noAck && settings.Enforces() && settings.AckMode == contract.AckAuto
	return s
}

// noteRequestForWork is called for each basic.consume and basic.get of a work queue.
func (conn *Connection) noteRequestForWork(from source) {
	p := conn.pod
	from.work.lastAskedWithoutAcks = from.noAck
	p.lastAskedWithAcks = !from.noAck
	p.workVhosts = conn.options.Vhost.addTo(p.workVhosts)
	p.lost.workerAskedForWork()
}
