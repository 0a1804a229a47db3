package simulation

import (
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
)

const loopbackLatency = 100 * time.Microsecond

// A socket is one end of a TCP connection that carries whole AMQP frames. The handshake is left out.
type socket struct {
	clock   *clock
	peer    *socket
	latency time.Duration
	closed  bool

	// onFrames gets what the peer wrote together, and onClose follows the last of that.
	onFrames func(frames []byte)
	onClose  func()
}

func socketPair(c *clock, latency time.Duration) (near, far *socket) {
	near = &socket{clock: c, latency: latency}
	far = &socket{clock: c, latency: latency, peer: near}
	near.peer = far
	return near, far
}

// write takes over the memory of the frames.
func (s *socket) write(frames []byte) {
	if s.closed || len(frames) == 0 {
		return
	}
	s.clock.after(s.latency, func() {
		if !s.peer.closed {
			s.peer.onFrames(frames)
		}
	})
}

func (s *socket) close() {
	if s.closed {
		return
	}
	s.closed = true
	s.clock.after(s.latency, func() {
		if !s.peer.closed {
			s.peer.closed = true
			s.peer.onClose()
		}
	})
}

// eachFrame yields the frames in data.
func eachFrame(data []byte) func(yield func(codec.Frame) bool) {
	return func(yield func(codec.Frame) bool) {
		for len(data) > 0 {
			size := int(codec.Frame(data).PayloadSize()) + codec.Overhead
			if !yield(data[:size:size]) {
				return
			}
			data = data[size:]
		}
	}
}

// must is for a frame that a model wrote, or that the sidecar did. Neither may be malformed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
