package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"
)

var basicDeliver = []byte{0, 60, 0, 60}

// inbound gives deliveries to their consumers, and the other frames to the library.
type inbound struct {
	from      *bufio.Reader
	consumers *sync.Map
	// ready is what the library has yet to read.
	ready bytes.Buffer
	frame []byte
	// arriving has the delivery that each channel is in the middle of.
	arriving map[uint16]*arrival
}

type arrival struct {
	*Delivery
	// to is nil once the consumer has gone. The message goes back when its channel closes.
	to       *Consumer
	received int
}

func (in *inbound) next() error {
	start, err := in.from.Peek(frameStart)
	if err != nil {
		return err
	}
	kind, channel, size := start[0], binary.BigEndian.Uint16(start[1:]), binary.BigEndian.Uint32(start[3:])
	if size > maxFrame || kind == frameHeader && size < contentStart {
		return errFrame
	}
	in.frame = slices.Grow(in.frame[:0], frameOverhead+int(size))[:frameOverhead+size]
	if _, err := io.ReadFull(in.from, in.frame); err != nil {
		return err
	}
	payload, a := in.frame[frameStart:][:size], in.arriving[channel]
	switch {
	case kind == frameMethod && bytes.HasPrefix(payload, basicDeliver):
		in.arriving[channel] = in.begin(reader{rest: payload[len(basicDeliver):]})
		return nil
	case kind == frameHeader && a == nil:
		// A returned message needs no content: keep the class, and leave it no body and no properties.
		clear(payload[2:])
		putFrame(&in.ready, frameHeader, channel, append(payload[:contentStart], 0, 0))
		return nil
	case kind == frameHeader:
		if err := a.describe(payload); err != nil {
			return err
		}
	case kind == frameBody && a != nil:
		copy(a.Body[min(a.received, len(a.Body)):], payload)
		a.received += len(payload)
	case kind != frameBody:
		in.ready.Write(in.frame)
		return nil
	}
	// The library would take a long run of deliveries for silence.
	putFrame(&in.ready, frameHeartbeat, 0, nil)
	if a == nil || a.received < a.Size {
		return nil
	}
	delete(in.arriving, channel)
	return a.deliver()
}

func (in *inbound) begin(r reader) *arrival {
	consumer, _ := in.consumers.Load(r.short())
	a := &arrival{Delivery: &Delivery{Tag: r.number(8), Redelivered: r.number(1) != 0, Exchange: r.short(), RoutingKey: r.short()}}
	a.to, _ = consumer.(*Consumer)
	return a
}

func (a *arrival) describe(header []byte) error {
	size := binary.BigEndian.Uint64(header[4:])
	if size > MaxBody {
		return errFrame
	}
	a.Size, a.Weight = int(size), int(size)+len(header)
	if a.to != nil {
		a.unpack(header[contentStart:])
		a.Body = make([]byte, a.to.keep(a.Size))
	}
	return nil
}

func (a *arrival) deliver() error {
	if a.to == nil {
		return nil
	}
	select {
	case a.to.Deliveries <- a.Delivery:
		return nil
	default:
		return errFrame // it is beyond the prefetch
	}
}
