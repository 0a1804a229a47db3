package codec

import (
	"encoding/binary"
	"fmt"
	"io"
)

// smallestSplit is the least of a body frame that comes out as a frame of its own. So a body's first frame
// has all that counts toward its fingerprint, wherever a read happened to end.
const smallestSplit = FingerprintBodyBytes + Overhead

// A BufferLender has large buffers for readers that have much to read, and may run out of them.
type BufferLender interface {
	// Borrow returns nil if there is no buffer to spare.
	Borrow() []byte
	Return([]byte)
}

// ReaderOptions set the limits of a Reader.
type ReaderOptions struct {
	// MaxPayload is the largest frame that is accepted.
	MaxPayload int
	// BufferSize is that of the buffer which the reader keeps for its whole life. It must be at least 4 KiB.
	BufferSize int
	// Lender is optional. With one, the reader must be closed.
	Lender BufferLender
}

// A Reader cuts a stream into frames. A frame is valid only until the reader next reads its source.
//
// A body frame that has not arrived whole comes out as several smaller ones, which AMQP allows. So
// the reader's memory does not depend on the size of messages.
type Reader struct {
	source  io.Reader
	options ReaderOptions

	// buffer is own, or a borrowed one, or one that was made for a single large frame.
	buffer, own []byte
	borrowed    bool
	// buffer[start:end] has been read from the source, but not yet returned.
	start, end int
	// filledBuffer is whether the last read filled the buffer, which suggests that more is waiting.
	filledBuffer bool
	// remainder is the prefix and first byte of what is left of a body frame that was split.
	remainder []byte
}

// NewReader reads nothing yet.
func NewReader(source io.Reader, options ReaderOptions) *Reader {
	own := make([]byte, options.BufferSize)
	return &Reader{source: source, options: options, buffer: own, own: own}
}

// SetMaxPayload applies a limit that was negotiated.
func (r *Reader) SetMaxPayload(size int) { r.options.MaxPayload = size }

// Next waits for a frame.
func (r *Reader) Next() (Frame, error) {
	for {
		f, err := r.NextBuffered()
		if f != nil || err != nil {
			return f, err
		}
		if err := r.Fill(); err != nil {
			return nil, err
		}
	}
}

// Buffered is the number of bytes that have been read but not yet returned.
func (r *Reader) Buffered() int { return r.end - r.start }

// NextBuffered returns the next frame if it has been read already, and otherwise nil. It never waits.
func (r *Reader) NextBuffered() (Frame, error) {
	data := Frame(r.buffer[r.start:r.end])
	if len(data) < PrefixSize {
		return nil, nil
	}
	if err := r.checkPrefix(data); err != nil {
		return nil, err
	}
	size := int(data.PayloadSize()) + Overhead
	if len(data) < size {
		worthSplitting := data.Type() == FrameBody && len(data) >= max(len(r.own)/2, smallestSplit)
		if !worthSplitting {
			return nil, nil
		}
		r.split(data)
		size = len(data)
	}
	if data[size-1] != frameEnd {
		return nil, fmt.Errorf("%w: no end marker", ErrMalformed)
	}
	r.start += size
	return data[:size:size], nil
}

func (r *Reader) checkPrefix(f Frame) error {
	switch f.Type() {
	case FrameMethod, FrameHeader, FrameBody, FrameHeartbeat:
	default:
		return fmt.Errorf("%w: unknown type %d", ErrMalformed, f.Type())
	}
	if int64(f.PayloadSize()) > int64(r.options.MaxPayload) {
		return fmt.Errorf("%w: %d bytes, over the limit of %d", ErrMalformed, f.PayloadSize(), r.options.MaxPayload)
	}
	return nil
}

// split turns the beginning of a body frame into a whole frame, in place. Its last byte gives way to
// the end marker, and becomes the first byte of the frame that holds the rest.
func (r *Reader) split(partial Frame) {
	last := len(partial) - 1
	firstPart := uint32(len(partial) - Overhead)
	rest := Encoder{buffer: r.remainder[:0]}.Octet(byte(FrameBody)).Short(partial.Channel())
	r.remainder = rest.Long(partial.PayloadSize() - firstPart).Octet(partial[last]).Bytes()

	binary.BigEndian.PutUint32(partial[3:], firstPart)
	partial[last] = frameEnd
}

// Fill reads the source once. Call it only after NextBuffered has returned neither a frame nor an error.
func (r *Reader) Fill() error {
	begun := Frame(r.buffer[r.start:r.end])
	if len(r.remainder) > 0 {
		begun = r.remainder
		r.remainder = r.remainder[:0]
	}
	buffer, borrowed := r.chooseBuffer(begun)
	kept := copy(buffer, begun)
	if !borrowed {
		r.Close()
	}
	r.buffer = buffer
	r.borrowed = borrowed

	n, err := r.source.Read(buffer[kept:])
	r.start = 0
	r.end = kept + n
	r.filledBuffer = r.end == len(buffer)
	if n > 0 {
		return nil
	}
	return err
}

// chooseBuffer gives the buffer for the next read, which has room for the frame that has begun.
func (r *Reader) chooseBuffer(begun Frame) (buffer []byte, borrowed bool) {
	needed := 0
	if len(begun) >= PrefixSize && begun.Type() != FrameBody {
		needed = int(begun.PayloadSize()) + Overhead
	}
	needsLargeBuffer := needed > len(r.own)
	stillBusy := r.borrowed && r.filledBuffer
	switch {
	case (needsLargeBuffer || stillBusy) && needed <= len(r.buffer):
		return r.buffer, r.borrowed
	case needsLargeBuffer:
		return make([]byte, needed), false
	case r.filledBuffer && r.options.Lender != nil:
		if large := r.options.Lender.Borrow(); large != nil {
			return large, true
		}
	}
	return r.own, false
}

// Close returns a borrowed buffer to its lender, with whatever is in it. It does not close the source.
func (r *Reader) Close() {
	if !r.borrowed {
		return
	}
	r.options.Lender.Return(r.buffer)
	r.buffer = r.own
	r.borrowed = false
	r.start = 0
	r.end = 0
}
