package client

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
)

// A tape is a socket that reads what was written to it.
type tape struct {
	net.Conn
	bytes bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error)  { return t.bytes.Read(p) }
func (t *tape) Write(p []byte) (int, error) { return t.bytes.Write(p) }

// asTheLibraryWrites gives the frames of a packed message, as a delivery to the consumer "c".
func asTheLibraryWrites(packed amqp.Publishing) []byte {
	delivery := codec.Deliver{Method: codec.BasicDeliver, ConsumerTag: []byte("c"), Tag: 7, Redelivered: true, Exchange: []byte("e"), RoutingKey: []byte("k")}
	frames := delivery.Append(nil, 1)
	const onlyHeaders = 1 << 13
	headers, _ := codec.EncodeTable(packed.Headers)
	properties := codec.Encoder{}.Short(onlyHeaders).LongString(headers).Bytes()
	frames = codec.ContentHeader{BodySize: uint64(len(packed.Body)), Properties: properties}.Append(frames, 1)
	for part := range slices.Chunk(packed.Body, 100) {
		frames = codec.AppendFrame(frames, codec.FrameBody, 1, part)
	}
	return frames
}

func TestAMessageComesBackAsItWasPackedHoweverItIsCutUp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		sent := Message{
			Headers:  amqp.Table{"list": []any{nil, int64(-1), 0.5, amqp.Table{"b": []byte{0}}}, "at": time.Unix(1, 0)},
			Priority: new(uint8(random.IntN(2))), AppID: "app", Timestamp: time.Unix(2, 0), Body: bytes.Repeat([]byte("ab"), random.IntN(300)),
		}
		packed, err := Pack(sent)
		if err != nil {
			t.Fatal(err)
		}
		kept, consumers := random.IntN(len(sent.Body)+1), &sync.Map{}
		consumer := &Consumer{Deliveries: make(chan *Delivery, 1), keep: func(int) int { return kept }}
		consumers.Store("c", consumer)
		socket := &tape{}
		f := newFilter(socket, consumers)
		for part := range slices.Chunk(append([]byte("AMQP0091"), asTheLibraryWrites(packed)...), 1+random.IntN(40)) {
			if _, err := f.Write(part); err != nil {
				t.Fatal(err)
			}
		}
		socket.bytes.Next(8)
		if _, err := io.ReadAll(f); err != nil || len(consumer.Deliveries) != 1 {
			t.Fatalf("%d deliveries; error: %v", len(consumer.Deliveries), err)
		}
		got := <-consumer.Deliveries
		want := Delivery{Message: sent, Size: len(sent.Body), Weight: got.Weight, Tag: 7, Redelivered: true, Exchange: "e", RoutingKey: "k"}
		if got.Whole() {
			properties := packed.Headers[packedHeader].([]byte)
			want.Fingerprint = codec.Fingerprint(codec.ContentHeader{BodySize: uint64(len(sent.Body)), Properties: properties}, sent.Body)
		}
		if want.Body = want.Body[:kept]; !cmp.Equal(&want, got) {
			t.Fatal(cmp.Diff(&want, got))
		}
	}
}

func FuzzAnyBytesFromTheBrokerAreReadOrRefused(f *testing.F) {
	packed, _ := Pack(Message{Headers: amqp.Table{"a": []any{amqp.Table{"b": "c"}}}, Body: []byte("body")})
	socket := &tape{}
	_, _ = newFilter(socket, nil).Write(append([]byte("AMQP0091"), asTheLibraryWrites(packed)...))
	f.Add(socket.bytes.Bytes()[8:])
	f.Add([]byte("\x02\x00\x01\x00\x00\x00\x00\xce"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		consumers := &sync.Map{}
		consumer := &Consumer{Deliveries: make(chan *Delivery, 1), keep: func(size int) int { return min(size, 10) }}
		consumers.Store("c", consumer)
		_, _ = io.ReadAll(newFilter(&tape{bytes: *bytes.NewBuffer(sent)}, consumers))
		for _, d := range consumer.Arrived() {
			if _, err := Pack(d.Message); err != nil {
				t.Errorf("what was read cannot be written: %v", err)
			}
		}
	})
}
