package proxy

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
)

const (
	// maxWorkerFrame is the most that a worker may negotiate.
	maxWorkerFrame = 128 << 10
	// maxBrokerFrame is larger, because RabbitMQ never splits a message's headers, whatever was negotiated.
	maxBrokerFrame = 1 << 20
)

// A connection's error wraps one of these, to say which side it came from.
var (
	errWorker = errors.New("worker")
	errBroker = errors.New("broker")
)

// A peer is the worker's or the broker's end of a session.
type peer struct {
	side   error
	conn   net.Conn
	frames *codec.Reader
	// heartbeat is the negotiated timeout, or 0 for none.
	heartbeat time.Duration
	// readTimeout is how long the peer may be silent, or 0 for ever.
	readTimeout time.Duration

	// outbox is flowcontrol's buffer of frames for this peer, under the proxy's lock.
	outbox *[]byte
	// writeRequests asks for the outbox to be written, on behalf of someone who must not wait for that.
	writeRequests chan struct{}
	// writing keeps writes in order. It guards spare, which changes places with the outbox for each write.
	writing sync.Mutex
	spare   []byte
}

func newPeer(side error, conn net.Conn, maxPayload int) *peer {
	options := codec.ReaderOptions{MaxPayload: maxPayload, BufferSize: smallBufferSize, Lender: readBuffers}
	return &peer{
		side:          side,
		conn:          conn,
		frames:        codec.NewReader(conn, options),
		writeRequests: make(chan struct{}, 1),
	}
}

// expectHeartbeats gives up on a peer that is silent for two of these timeouts.
func (p *peer) expectHeartbeats(timeout time.Duration) {
	p.heartbeat = timeout
	p.readTimeout = 2 * timeout
}

// read waits for more bytes. Only time spent here counts as silence: while a worker in a long job
// reads nothing, the broker is not read either.
func (p *peer) read() error {
	if p.readTimeout > 0 {
		_ = p.conn.SetReadDeadline(time.Now().Add(p.readTimeout)) // if it is closed, the read says so
	}
	err := p.frames.Fill()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("no heartbeat for %s", p.readTimeout)
	}
	return err
}

// growOutbox gives the outbox a large buffer, if it is about to get more than a small one holds.
func (p *peer) growOutbox(coming int) {
	if coming > smallBufferSize && cap(*p.outbox) < largeBufferSize {
		*p.outbox = append(getLargeBuffer()[:0], *p.outbox...)
	}
}

// recycle takes a buffer that has been written, and keeps it only if it is small.
func (p *peer) recycle(buffer []byte) {
	if cap(buffer) <= smallBufferSize+headroom {
		p.spare = buffer[:0]
	}
	putLargeBuffer(buffer)
}

func (p *peer) requestWrite() {
	select {
	case p.writeRequests <- struct{}{}:
	default:
	}
}

// wrap says that an error came from this side.
func (p *peer) wrap(err error) error { return fmt.Errorf("%w: %w", p.side, err) }
