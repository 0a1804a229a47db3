package client

import (
	"bytes"
	"fmt"
	"io"

	"workqueue.dev/operator/internal/amqp/codec"
)

// packedHeader names the only header of a packed message. Its value is the message's real properties,
// which the library passes on as bytes without looking at them.
const packedHeader = "p"

// outbound gives each packed message its real properties. The library writes frames in pieces of any
// size, and has one writer at a time.
type outbound struct {
	socket io.Writer
	ready  bytes.Buffer
	// passThrough is how many more bytes go out as they are.
	passThrough int
	// partial is the prefix of a frame, or a header frame, as far as it has been written.
	partial codec.Frame
}

func newOutbound(socket io.Writer) *outbound {
	return &outbound{socket: socket, passThrough: len(codec.ProtocolHeader)}
}

func (out *outbound) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		taken, err := out.take(rest)
		if err != nil {
			return 0, err
		}
		rest = rest[taken:]
	}
	if _, err := out.ready.WriteTo(out.socket); err != nil {
		return 0, err
	}
	return len(p), nil
}

// take handles the beginning of data, and returns how many bytes that was.
func (out *outbound) take(data []byte) (int, error) {
	if out.passThrough > 0 {
		taken := min(out.passThrough, len(data))
		out.ready.Write(data[:taken])
		out.passThrough -= taken
		return taken, nil
	}

	taken := min(out.bytesNeeded()-len(out.partial), len(data))
	out.partial = append(out.partial, data[:taken]...)
	if len(out.partial) < out.bytesNeeded() {
		return taken, nil
	}
	f := out.partial
	out.partial = out.partial[:0]
	if f.Type() == codec.FrameHeader {
		return taken, out.unpack(f)
	}
	out.ready.Write(f)
	out.passThrough = int(f.PayloadSize()) + codec.Overhead - codec.PrefixSize
	return taken, nil
}

// bytesNeeded is the whole of a header frame, and only the prefix of any other.
func (out *outbound) bytesNeeded() int {
	if len(out.partial) < codec.PrefixSize || out.partial.Type() != codec.FrameHeader {
		return codec.PrefixSize
	}
	return codec.Overhead + int(out.partial.PayloadSize())
}

func (out *outbound) unpack(f codec.Frame) error {
	header, err := codec.ReadContentHeader(f)
	if err != nil {
		return err
	}
	for name, value := range header.Headers().All() {
		properties, isBytes := value.Bytes()
		if isBytes && string(name) == packedHeader {
			header.Properties = properties
			out.ready.Write(header.Append(out.ready.AvailableBuffer(), f.Channel()))
			return nil
		}
	}
	return fmt.Errorf("%w: a message was published without Pack", codec.ErrMalformed)
}
