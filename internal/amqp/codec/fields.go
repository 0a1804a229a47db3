package codec

import (
	"encoding/binary"
	"math"
)

// MaxShortString is the most bytes that a name, a routing key or a property can have.
const MaxShortString = math.MaxUint8

// A Decoder reads fields one after another. Past the end of its data it gives zeros, so a caller can
// read all that it wants and then ask Failed once. The slices that it gives share the data's memory.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder reads from the start of data.
func NewDecoder(data []byte) Decoder { return Decoder{rest: data} }

// Failed reports whether a field could not be read.
func (d *Decoder) Failed() bool { return d.failed }

// Rest is the data that has not been read.
func (d *Decoder) Rest() []byte { return d.rest }

func (d *Decoder) fail() {
	d.rest = nil
	d.failed = true
}

func (d *Decoder) take(size uint32) []byte {
	if int64(size) > int64(len(d.rest)) {
		d.fail()
		return nil
	}
	field := d.rest[:size:size]
	d.rest = d.rest[size:]
	return field
}

func (d *Decoder) number(size uint32) uint64 {
	var n uint64
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// Octet reads 8 bits.
func (d *Decoder) Octet() byte { return byte(d.number(1)) }

// Short reads 16 bits.
func (d *Decoder) Short() uint16 { return uint16(d.number(2)) }

// Long reads 32 bits.
func (d *Decoder) Long() uint32 { return uint32(d.number(4)) }

// LongLong reads 64 bits.
func (d *Decoder) LongLong() uint64 { return d.number(8) }

// ShortString reads a string whose size takes one byte.
func (d *Decoder) ShortString() []byte { return d.take(uint32(d.Octet())) }

// LongString reads a string whose size takes four bytes.
func (d *Decoder) LongString() []byte { return d.take(d.Long()) }

// Flags reads booleans, which share one octet from its lowest bit up.
func (d *Decoder) Flags(flags ...*bool) {
	bits := d.Octet()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// An Encoder appends fields to a buffer. Like append, each method returns the result. The zero value
// starts an empty buffer.
type Encoder struct {
	buffer []byte
	// frameStart is where in the buffer the frame begins that End will complete.
	frameStart int
}

// BeginFrame starts a frame at the end of buffer. Its payload follows, and then End.
func BeginFrame(buffer []byte, kind FrameType, channel uint16) Encoder {
	const sizeToCome = 0
	e := Encoder{buffer: buffer, frameStart: len(buffer)}
	return e.Octet(byte(kind)).Short(channel).Long(sizeToCome)
}

// BeginMethod starts a method frame at the end of buffer. The method's fields follow, and then End.
func BeginMethod(buffer []byte, channel uint16, m Method) Encoder {
	return BeginFrame(buffer, FrameMethod, channel).Long(uint32(m))
}

// End completes the frame, and returns the whole buffer.
func (e Encoder) End() []byte {
	frame := e.buffer[e.frameStart:]
	binary.BigEndian.PutUint32(frame[3:], uint32(len(frame)-PrefixSize))
	return append(e.buffer, frameEnd)
}

// Bytes returns the buffer, for fields that are not part of a frame.
func (e Encoder) Bytes() []byte { return e.buffer }

// Raw appends bytes that are encoded already.
func (e Encoder) Raw(data []byte) Encoder {
	e.buffer = append(e.buffer, data...)
	return e
}

// Octet appends 8 bits.
func (e Encoder) Octet(n byte) Encoder {
	e.buffer = append(e.buffer, n)
	return e
}

// Short appends 16 bits.
func (e Encoder) Short(n uint16) Encoder {
	e.buffer = binary.BigEndian.AppendUint16(e.buffer, n)
	return e
}

// Long appends 32 bits.
func (e Encoder) Long(n uint32) Encoder {
	e.buffer = binary.BigEndian.AppendUint32(e.buffer, n)
	return e
}

// LongLong appends 64 bits.
func (e Encoder) LongLong(n uint64) Encoder {
	e.buffer = binary.BigEndian.AppendUint64(e.buffer, n)
	return e
}

// ShortString appends at most the first MaxShortString bytes of text.
func (e Encoder) ShortString(text string) Encoder {
	text = text[:min(len(text), MaxShortString)]
	e = e.Octet(byte(len(text)))
	e.buffer = append(e.buffer, text...)
	return e
}

// ShortBytes is ShortString for text that a Decoder gave.
func (e Encoder) ShortBytes(text []byte) Encoder {
	text = text[:min(len(text), MaxShortString)]
	return e.Octet(byte(len(text))).Raw(text)
}

// LongString appends data after its size. A Table is written this way too.
func (e Encoder) LongString(data []byte) Encoder {
	return e.Long(uint32(len(data))).Raw(data)
}

// Flags appends booleans, which share one octet from its lowest bit up.
func (e Encoder) Flags(flags ...bool) Encoder {
	var bits byte
	for i, flag := range flags {
		if flag {
			bits |= 1 << i
		}
	}
	return e.Octet(bits)
}
