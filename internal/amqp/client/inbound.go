package client

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"workqueue.dev/operator/internal/amqp/codec"
)

const (
	// maxFrameSize is far above what a broker's frame_max and the headers that it adds come to.
	maxFrameSize   = 16 << 20
	readBufferSize = 32 << 10
)

// inbound gives deliveries to their consumers, and all other frames to the library.
type inbound struct {
	frames    *codec.Reader
	consumers *sync.Map
	// forLibrary is what the library has yet to read.
	forLibrary bytes.Buffer
	// arriving has the delivery that each channel is in the middle of.
	arriving map[uint16]*arrival
}

type arrival struct {
	*Delivery
	// consumer is nil if it has gone. The message then goes back when its channel closes.
	consumer      *Consumer
	header        codec.ContentHeader
	receivedBytes int
}

func newInbound(socket io.Reader, consumers *sync.Map) *inbound {
	return &inbound{
		frames:    codec.NewReader(socket, codec.ReaderOptions{MaxPayload: maxFrameSize, BufferSize: readBufferSize}),
		consumers: consumers,
		arriving:  map[uint16]*arrival{},
	}
}

func (in *inbound) Read(p []byte) (int, error) {
	for in.forLibrary.Len() == 0 {
		f, err := in.frames.Next()
		if err != nil {
			return 0, err
		}
		if err := in.handle(f); err != nil {
			return 0, err
		}
	}
	return in.forLibrary.Read(p)
}

func (in *inbound) handle(f codec.Frame) error {
	switch {
	case f.Method() == codec.BasicDeliver:
		return in.beginDelivery(f)
	case f.Type() == codec.FrameHeader || f.Type() == codec.FrameBody:
		return in.handleContent(f)
	}
	in.forLibrary.Write(f)
	return nil
}

func (in *inbound) beginDelivery(f codec.Frame) error {
	method, err := codec.ReadDeliver(f)
	if err != nil {
		return err
	}
	a := &arrival{Delivery: &Delivery{
		Tag:         method.Tag,
		Redelivered: method.Redelivered,
		Exchange:    string(method.Exchange),
		RoutingKey:  string(method.RoutingKey),
	}}
	if consumer, found := in.consumers.Load(string(method.ConsumerTag)); found {
		a.consumer = consumer.(*Consumer)
	}
	in.arriving[f.Channel()] = a
	return nil
}

func (in *inbound) handleContent(f codec.Frame) error {
	a := in.arriving[f.Channel()]
	if a == nil && f.Type() == codec.FrameHeader {
		// It is a publish that the broker returns. The library needs to know that, but not its content.
		empty := codec.ContentHeader{Properties: []byte{0, 0}}
		in.forLibrary.Write(empty.Append(in.forLibrary.AvailableBuffer(), f.Channel()))
		return nil
	}
	// The library would take a long run of frames that it does not see for a silent broker.
	in.forLibrary.Write(codec.AppendHeartbeat(in.forLibrary.AvailableBuffer()))
	if a == nil {
		return nil
	}

	if f.Type() == codec.FrameBody {
		a.addBody(f.Payload())
	} else if err := a.addHeader(f); err != nil {
		return err
	}
	if a.receivedBytes < a.Size {
		return nil
	}
	delete(in.arriving, f.Channel())
	return a.deliver()
}

func (a *arrival) addHeader(f codec.Frame) error {
	header, err := codec.ReadContentHeader(f)
	if err != nil {
		return err
	}
	if header.BodySize > MaxBody {
		return fmt.Errorf("%w: a body of %d bytes", codec.ErrMalformed, header.BodySize)
	}
	a.Size = int(header.BodySize)
	a.Weight = a.Size + len(f.Payload())
	if a.consumer != nil {
		a.header = codec.ContentHeader{BodySize: header.BodySize, Properties: bytes.Clone(header.Properties)}
		a.decodeProperties(header.Properties)
		a.Body = make([]byte, a.consumer.keep(a.Size))
	}
	return nil
}

func (a *arrival) addBody(part []byte) {
	if a.receivedBytes < len(a.Body) {
		copy(a.Body[a.receivedBytes:], part)
	}
	a.receivedBytes += len(part)
}

func (a *arrival) deliver() error {
	if a.consumer == nil {
		return nil
	}
	if a.Whole() {
		a.Fingerprint = codec.Fingerprint(a.header, a.Body)
	}
	select {
	case a.consumer.Deliveries <- a.Delivery:
		return nil
	default:
		return fmt.Errorf("%w: a delivery beyond the prefetch", codec.ErrMalformed)
	}
}
