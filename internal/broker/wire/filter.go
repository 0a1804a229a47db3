package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"
)

const (
	frameMethod, frameHeader, frameBody, frameHeartbeat = 1, 2, 3, 8
	frameEnd                                            = 0xCE
	// A frame starts with its type, channel and size.
	frameStart    = 7
	frameOverhead = frameStart + 1
	// contentStart is the class, weight and body size that come before a header frame's properties.
	contentStart = 12
	// maxFrame is far above what a broker's frame_max and its own headers come to.
	maxFrame = 16 << 20

	// parcelKey names the one header of a packed message, whose value is the real properties.
	parcelKey = "p"
	// parcelStart is the flags, the table's size, the key and the value's type and size.
	parcelStart = 2 + 4 + 1 + len(parcelKey) + 1 + 4
)

var errFrame = errors.New("a frame is not what AMQP allows at this point")

type filter struct {
	net.Conn
	in  inbound
	out outbound
}

func newFilter(socket net.Conn, consumers *sync.Map) *filter {
	const protocolHeader = 8
	return &filter{
		Conn: socket, out: outbound{passing: protocolHeader},
		in: inbound{from: bufio.NewReader(socket), consumers: consumers, arriving: map[uint16]*arrival{}},
	}
}

func (f *filter) Read(p []byte) (int, error) {
	for f.in.ready.Len() == 0 {
		if err := f.in.next(); err != nil {
			return 0, err
		}
	}
	return f.in.ready.Read(p)
}

// Write relies on the library, which has one writer at a time.
func (f *filter) Write(p []byte) (int, error) {
	if err := f.out.take(p); err != nil {
		return 0, err
	}
	if _, err := f.out.ready.WriteTo(f.Conn); err != nil {
		return 0, err
	}
	return len(p), nil
}

// outbound gives each packed message its real properties. The library writes frames in pieces.
type outbound struct {
	ready bytes.Buffer
	// passing is how many more bytes go out as they are.
	passing int
	// begun is the start of a frame, or a header frame so far.
	begun []byte
}

func (out *outbound) take(p []byte) error {
	for len(p) > 0 {
		if n := min(out.passing, len(p)); n > 0 {
			out.ready.Write(p[:n])
			out.passing, p = out.passing-n, p[n:]
			continue
		}
		n := min(out.needed()-len(out.begun), len(p))
		if out.begun, p = append(out.begun, p[:n]...), p[n:]; len(out.begun) < out.needed() {
			continue
		}
		switch frame := out.begun; {
		case frame[0] != frameHeader:
			out.ready.Write(frame)
			out.passing = int(binary.BigEndian.Uint32(frame[3:])) + 1
		case len(frame) < frameOverhead+contentStart+parcelStart:
			return errFrame
		default:
			payload := frame[frameStart : len(frame)-1]
			putFrame(&out.ready, frameHeader, binary.BigEndian.Uint16(frame[1:]), slices.Delete(payload, contentStart, contentStart+parcelStart))
		}
		out.begun = out.begun[:0]
	}
	return nil
}

func (out *outbound) needed() int {
	if len(out.begun) < frameStart || out.begun[0] != frameHeader {
		return frameStart
	}
	return frameOverhead + int(binary.BigEndian.Uint32(out.begun[3:]))
}

func putFrame(to *bytes.Buffer, kind byte, channel uint16, payload []byte) {
	start := binary.BigEndian.AppendUint16(append(to.AvailableBuffer(), kind), channel)
	to.Write(binary.BigEndian.AppendUint32(start, uint32(len(payload))))
	to.Write(payload)
	to.WriteByte(frameEnd)
}
