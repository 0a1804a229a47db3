//go:build integration

package sidecar

import (
	"errors"
	"net"
	"os"
	"time"

	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// A wire is a worker that says just what a test tells it to, and reads only when told to.
type wire struct {
	*fixture
	conn   net.Conn
	frames *frameReader
}

// dial logs in with AMQPLAIN, and opens channel one.
func (f *fixture) dial(heartbeat uint16) *wire {
	f.t.Helper()
	w := f.dialTCP()
	w.send(frame(protocolHeader))
	w.expect(connectionStart)
	capabilities := encoder{}.shortString("consumer_cancel_notify").octet('t').octet(1).buffer
	properties := encoder{}.shortString("capabilities").octet('F').longString(capabilities).buffer
	w.send(on(0).begin(connectionStartOk).longString(properties).shortString("AMQPLAIN").long(0).shortString("en_US").end())
	w.expect(connectionTune)
	w.send(on(0).begin(connectionTuneOk).short(10).long(workerFrames).short(heartbeat).end(),
		on(0).begin(connectionOpen).shortString("").shortString("").octet(0).end())
	w.expect(connectionOpenOk)
	w.send(one.open())
	w.expect(channelOpenOk)
	return w
}

func (f *fixture) dialTCP() *wire {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.Address())
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(2*sidecartest.Patience)))
	w := &wire{f, conn, newFrameReader(conn, maxBrokerFrame)}
	f.wires = append(f.wires, w)
	return w
}

func (w *wire) send(frames ...frame) {
	w.t.Helper()
	for _, f := range frames {
		_, err := w.conn.Write(f)
		must(w.t, err)
	}
}

// expect reads these methods and no other, and gives the fields of the last.
func (w *wire) expect(methods ...method) (d *decoder) {
	w.t.Helper()
	for len(methods) > 0 {
		f, err := w.frames.next()
		must(w.t, err)
		if f.kind() != frameMethod {
			continue
		}
		d = &decoder{rest: f.payload()}
		if got, want := d.method(), shift(&methods); got != want {
			w.t.Fatalf("the worker got method %s (%q), want %s", got, d.rest, want)
		}
	}
	return d
}

// expectNothing shows by a round trip that the channel is sound, and that nothing else has come.
func (w *wire) expectNothing() {
	w.t.Helper()
	w.send(one.cancel("nobody", 0))
	if tag := w.expect(basicCancelOk).shortString(); string(tag) != "nobody" {
		w.t.Fatalf("the worker saw the cancel of %q", tag)
	}
}

func (w *wire) expectEnd() {
	w.t.Helper()
	for {
		if _, err := w.frames.next(); errors.Is(err, os.ErrDeadlineExceeded) {
			w.t.Fatal("the worker's connection is still open")
		} else if err != nil {
			return
		}
	}
}

// takeTwo starts a consumer, which gets the deliveries 1 and 2.
func (w *wire) takeTwo(tag string) {
	w.t.Helper()
	w.send(one.consume(tasks, tag, 0))
	w.expect(basicConsumeOk, basicDeliver, basicDeliver)
}
