package codec

import "fmt"

// ContentHeaderSize is the size of a header frame's payload without its properties.
const ContentHeaderSize = 2 + 2 + 8

// basicClass is the only class whose methods have content.
const basicClass = 60

// The flags of a message's first three properties.
const (
	hasContentType     = 1 << 15
	hasContentEncoding = 1 << 14
	hasHeaders         = 1 << 13
)

// A ContentHeader is the payload of a header frame.
type ContentHeader struct {
	BodySize uint64
	// Properties are in their wire format: 16 flags, and then each property whose flag is set.
	Properties []byte
}

// ReadContentHeader gives properties that share the frame's memory.
func ReadContentHeader(f Frame) (ContentHeader, error) {
	d := NewDecoder(f.Payload())
	d.Short() // the class
	d.Short() // the weight, which is unused
	size := d.LongLong()
	if d.Failed() {
		return ContentHeader{}, fmt.Errorf("%w: a content header of %d bytes", ErrMalformed, len(f.Payload()))
	}
	return ContentHeader{BodySize: size, Properties: d.Rest()}, nil
}

// Append writes the header as a frame.
func (h ContentHeader) Append(buffer []byte, channel uint16) []byte {
	return BeginFrame(buffer, FrameHeader, channel).Short(basicClass).Short(0).LongLong(h.BodySize).Raw(h.Properties).End()
}

// Headers finds the message's headers among its properties, without decoding any.
func (h ContentHeader) Headers() Table {
	headers, _ := h.SplitAtHeaders()
	return headers
}

// SplitAtHeaders also gives the properties that come after the headers, such as the id and the timestamp.
func (h ContentHeader) SplitAtHeaders() (headers Table, laterProperties []byte) {
	d := NewDecoder(h.Properties)
	flags := d.Short()
	if flags&hasContentType != 0 {
		d.ShortString()
	}
	if flags&hasContentEncoding != 0 {
		d.ShortString()
	}
	if flags&hasHeaders != 0 {
		headers = d.LongString()
	}
	return headers, d.Rest()
}
