//go:build integration

package sidecar

import (
	"errors"
	"net"
	"os"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// workerFrames is the frame size that a wire negotiates.
const workerFrames = 8192

// A wire is a worker that says just what a test tells it to, and reads only when told to.
type wire struct {
	*fixture
	conn   net.Conn
	frames *codec.Reader
}

// dial logs in with AMQPLAIN, and opens channel one.
func (f *fixture) dial(heartbeat uint16) *wire {
	f.t.Helper()
	w := f.dialTCP()
	w.send(codec.Frame(codec.ProtocolHeader))
	w.expect(codec.ConnectionStart)
	capabilities := codec.Encoder{}.ShortString("consumer_cancel_notify").Octet('t').Octet(1).Bytes()
	properties := codec.Encoder{}.ShortString("capabilities").Octet('F').LongString(capabilities).Bytes()
	w.send(codectest.Channel(0).Begin(codec.ConnectionStartOk).LongString(properties).ShortString("AMQPLAIN").Long(0).ShortString("en_US").End())
	w.expect(codec.ConnectionTune)
	w.send(codectest.Channel(0).Begin(codec.ConnectionTuneOk).Short(10).Long(workerFrames).Short(heartbeat).End(),
		codectest.Channel(0).Begin(codec.ConnectionOpen).ShortString("").ShortString("").Octet(0).End())
	w.expect(codec.ConnectionOpenOk)
	w.send(one.Open())
	w.expect(codectest.ChannelOpenOk)
	return w
}

func (f *fixture) dialTCP() *wire {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.Address())
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(2*sidecartest.Patience)))
	w := &wire{f, conn, codec.NewReader(conn, codec.ReaderOptions{MaxPayload: 1 << 20, BufferSize: 4 << 10})}
	f.wires = append(f.wires, w)
	return w
}

func (w *wire) send(frames ...codec.Frame) {
	w.t.Helper()
	for _, f := range frames {
		_, err := w.conn.Write(f)
		must(w.t, err)
	}
}

// expect reads these methods and no other, and gives the fields of the last.
func (w *wire) expect(methods ...codec.Method) (d *codec.Decoder) {
	w.t.Helper()
	for len(methods) > 0 {
		f, err := w.frames.Next()
		must(w.t, err)
		if f.Type() != codec.FrameMethod {
			continue
		}
		d = new(f.Fields())
		if f.Method() != methods[0] {
			w.t.Fatalf("the worker got method %s (%q), want %s", f.Method(), d.Rest(), methods[0])
		}
		methods = methods[1:]
	}
	return d
}

// expectNothing shows by a round trip that the channel is sound, and that nothing else has come.
func (w *wire) expectNothing() {
	w.t.Helper()
	w.send(one.Cancel("nobody", 0))
	if tag := w.expect(codec.BasicCancelOk).ShortString(); string(tag) != "nobody" {
		w.t.Fatalf("the worker saw the cancel of %q", tag)
	}
}

func (w *wire) expectEnd() {
	w.t.Helper()
	for {
		if _, err := w.frames.Next(); errors.Is(err, os.ErrDeadlineExceeded) {
			w.t.Fatal("the worker's connection is still open")
		} else if err != nil {
			return
		}
	}
}

// takeTwo starts a consumer, which gets the deliveries 1 and 2.
func (w *wire) takeTwo(tag string) {
	w.t.Helper()
	w.send(one.Consume(tasks, tag, 0))
	w.expect(codec.BasicConsumeOk, codec.BasicDeliver, codec.BasicDeliver)
}
