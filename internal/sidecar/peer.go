package sidecar

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// An error of a connection wraps the side that it came from.
var errWorker, errBroker = errors.New("worker"), errors.New("broker")

// A peer is the worker's or the broker's end of a session.
type peer struct {
	name   error
	conn   net.Conn
	frames *frameReader
	// heartbeat is the negotiated timeout, or 0 for none.
	heartbeat time.Duration
	// patience is how long the peer may be silent, or 0 for ever.
	patience time.Duration

	// outbox is the tracker's buffer for this peer, under the pod's lock.
	outbox *[]byte
	// wake asks for the outbox to be written, by someone who must not wait for that.
	wake chan struct{}
	// writing keeps writes in order, and guards spare, which changes places with the outbox.
	writing sync.Mutex
	spare   []byte
}

func newPeer(name error, conn net.Conn, maxPayload int) *peer {
	return &peer{name: name, conn: conn, frames: newFrameReader(conn, maxPayload), wake: make(chan struct{}, 1)}
}

// expectHeartbeats gives up on a peer that is silent for two of these timeouts.
func (p *peer) expectHeartbeats(timeout time.Duration) {
	p.heartbeat = timeout
	p.patience = 2 * timeout
}

// read waits for more bytes. Only time spent here counts as silence: while a worker in a long job
// reads nothing, the broker is not read either.
func (p *peer) read() error {
	if p.patience > 0 {
		_ = p.conn.SetReadDeadline(time.Now().Add(p.patience)) // if it is closed, the read says so
	}
	err := p.frames.fill()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("no heartbeat for %s", p.patience)
	}
	return err
}

// makeRoom lends the outbox a large buffer, if what was read calls for one.
func (p *peer) makeRoom(size int) {
	if size > smallBuffer && cap(*p.outbox) < largeBuffer {
		*p.outbox = append(takeLarge()[:0], *p.outbox...)
	}
}

// recycle takes a buffer that has been written, and keeps it only if it is small.
func (p *peer) recycle(buffer []byte) {
	if cap(buffer) <= smallBuffer+headroom {
		p.spare = buffer[:0]
	}
	putLarge(buffer)
}

func (p *peer) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *peer) blame(err error) error { return fmt.Errorf("%w: %w", p.name, err) }
