package sidecar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	frameMethod    = 1
	frameHeader    = 2
	frameBody      = 3
	frameHeartbeat = 8
	frameEnd       = 0xCE

	// A frame is its kind, channel and size, then its payload, then frameEnd.
	framePrefix   = 7
	frameOverhead = framePrefix + 1

	// maxFrame is the most that a worker may negotiate.
	maxFrame = 128 << 10
	// RabbitMQ never splits a message's headers, whatever was negotiated.
	maxBrokerFrame = 1 << 20
)

var (
	errMalformed   = errors.New("malformed frame")
	heartbeatFrame = frame{frameHeartbeat, 0, 0, 0, 0, 0, 0, frameEnd}
)

// A frame is one whole AMQP 0-9-1 frame, as on the wire.
type frame []byte

func (f frame) kind() byte      { return f[0] }
func (f frame) channel() uint16 { return binary.BigEndian.Uint16(f[1:]) }
func (f frame) payload() []byte { return f[framePrefix : len(f)-1] }

// A frameReader cuts a stream into frames. A frame is valid until the next fill. A body frame may
// come out as several, which AMQP allows, so that none has to fit in memory.
type frameReader struct {
	source     io.Reader
	maxPayload int
	// buffer is own, or one that is borrowed, or one that was made for a long header.
	buffer, own []byte
	borrowed    bool
	start, end  int
	// more is whether the last read filled the buffer.
	more bool
	// rest is the beginning of what is left of a body frame that was cut.
	rest []byte
}

func newFrameReader(source io.Reader, maxPayload int) *frameReader {
	own := make([]byte, smallBuffer)
	return &frameReader{source: source, maxPayload: maxPayload, buffer: own, own: own}
}

// next waits for a frame.
func (r *frameReader) next() (frame, error) {
	for {
		if f, err := r.buffered(); f != nil || err != nil {
			return f, err
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

func (r *frameReader) unread() int { return r.end - r.start }

// buffered returns the next frame if it has been read, and otherwise nil.
func (r *frameReader) buffered() (frame, error) {
	data := r.buffer[r.start:r.end]
	if len(data) < framePrefix {
		return nil, nil
	}
	kind := data[0]
	if kind != frameMethod && kind != frameHeader && kind != frameBody && kind != frameHeartbeat {
		return nil, fmt.Errorf("%w: unknown type %d", errMalformed, kind)
	}
	size := binary.BigEndian.Uint32(data[3:])
	if int64(size) > int64(r.maxPayload) {
		return nil, fmt.Errorf("%w: %d bytes, over the limit of %d", errMalformed, size, r.maxPayload)
	}
	whole := int(size) + frameOverhead
	if len(data) < whole {
		if kind != frameBody || len(data) <= smallBuffer/2 {
			return nil, nil
		}
		// The last byte that was read gives way to an end marker, and begins the next frame.
		whole = len(data)
		part := uint32(whole - frameOverhead)
		r.rest = encoder{buffer: r.rest[:0]}.raw(data[:3]).long(size - part).octet(data[whole-1]).buffer
		binary.BigEndian.PutUint32(data[3:], part)
		data[whole-1] = frameEnd
	}
	if data[whole-1] != frameEnd {
		return nil, fmt.Errorf("%w: no end marker", errMalformed)
	}
	r.start += whole
	return frame(data[:whole:whole]), nil
}

// fill reads once. It is for when buffered has returned neither a frame nor an error.
func (r *frameReader) fill() error {
	rest := r.buffer[r.start:r.end]
	if len(r.rest) > 0 {
		rest, r.rest = r.rest, r.rest[:0]
	}
	need := 0
	if len(rest) >= framePrefix && rest[0] != frameBody {
		need = int(binary.BigEndian.Uint32(rest[3:])) + frameOverhead
	}
	next, borrowed := r.own, false
	switch {
	case need > smallBuffer && need <= len(r.buffer), r.more && r.borrowed && need <= largeBuffer:
		next, borrowed = r.buffer, r.borrowed
	case need > smallBuffer:
		next = make([]byte, need)
	case r.more:
		select {
		case loans <- struct{}{}:
			next, borrowed = takeLarge()[:largeBuffer], true
		default:
		}
	}
	kept := copy(next, rest)
	if !borrowed {
		r.giveBack()
	}
	r.buffer, r.borrowed = next, borrowed
	n, err := r.source.Read(next[kept:])
	r.start, r.end, r.more = 0, kept+n, kept+n == len(next)
	if n > 0 {
		return nil
	}
	return err
}

// giveBack returns a borrowed buffer, with whatever is in it.
func (r *frameReader) giveBack() {
	if r.borrowed {
		putLarge(r.buffer)
		<-loans
		r.buffer, r.borrowed, r.start, r.end = r.own, false, 0, 0
	}
}
