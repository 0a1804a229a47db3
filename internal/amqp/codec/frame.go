package codec

import (
	"encoding/binary"
	"errors"
)

// ProtocolHeader is what a client sends before its first frame.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// ErrMalformed is wrapped by every error about bytes that are not valid AMQP.
var ErrMalformed = errors.New("malformed frame")

// FrameType says what a frame's payload is.
type FrameType byte

// The types of frames. A message is a method frame, then a header frame, then any number of body frames.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// PrefixSize is the size of a frame's type, channel and payload size, which come first.
	PrefixSize = 1 + 2 + 4
	// Overhead is the size of a frame without its payload.
	Overhead = PrefixSize + 1

	// frameEnd is the last byte of every frame.
	frameEnd = 0xCE
)

// A Frame is one whole frame, as it is on the wire.
type Frame []byte

// Type needs only the frame's prefix.
func (f Frame) Type() FrameType { return FrameType(f[0]) }

// Channel is 0 for a frame about the whole connection. It needs only the frame's prefix.
func (f Frame) Channel() uint16 { return binary.BigEndian.Uint16(f[1:]) }

// PayloadSize needs only the frame's prefix.
func (f Frame) PayloadSize() uint32 { return binary.BigEndian.Uint32(f[3:]) }

// Payload shares the frame's memory.
func (f Frame) Payload() []byte { return f[PrefixSize : len(f)-1] }

// Method is 0 for a frame that holds no method.
func (f Frame) Method() Method {
	if f.Type() != FrameMethod {
		return 0
	}
	d := NewDecoder(f.Payload())
	return Method(d.Long())
}

// Fields reads what follows the method in a method frame.
func (f Frame) Fields() Decoder {
	d := NewDecoder(f.Payload())
	d.Long()
	return d
}

// AppendFrame appends a frame with the given payload.
func AppendFrame(buffer []byte, kind FrameType, channel uint16, payload []byte) []byte {
	return BeginFrame(buffer, kind, channel).Raw(payload).End()
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(buffer []byte) []byte {
	return AppendFrame(buffer, FrameHeartbeat, 0, nil)
}
