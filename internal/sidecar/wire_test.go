package sidecar

import (
	"errors"
	"net"
	"os"
	"time"

	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

const (
	connectionOpenOk = connectionOpen + 1
	channelOpenOk    = channelOpen + 1
	channelCloseOk   = channelClose + 1
	txSelectOk       = txSelect + 1
	txCommitOk       = txCommit + 1
	txRollbackOk     = txRollback + 1

	rejectRequeue = 1 << 0
	workerFrames  = 8192
)

// on makes a worker's frames for a channel.
type on uint16

func (c on) begin(m method) encoder { return begin(nil, uint16(c), m) }
func (c on) open() frame            { return c.begin(channelOpen).shortString("").end() }
func (c on) close() frame           { return c.begin(channelClose).short(200).shortString("").long(0).end() }
func (c on) recover(m method) frame { return c.begin(m).octet(1).end() }

func (c on) consume(queue, tag string, flags byte) frame {
	return c.begin(basicConsume).short(0).shortString(queue).shortString(tag).octet(flags).long(0).end()
}

func (c on) qos(count uint16, flags byte) frame {
	return c.begin(basicQos).long(0).short(count).octet(flags).end()
}

func (c on) declare(queue string, flags byte) frame {
	return c.begin(queueDeclare).short(0).shortString(queue).octet(flags).long(0).end()
}

func (c on) cancel(tag string, flags byte) frame {
	return c.begin(basicCancel).shortString(tag).octet(flags).end()
}

func (c on) get(queue string, flags byte) frame {
	return c.begin(basicGet).short(0).shortString(queue).octet(flags).end()
}

func (c on) settle(m method, tag uint64, flags byte) frame {
	return c.begin(m).longLong(tag).octet(flags).end()
}

func (c on) publish(queue string) frame {
	return c.begin(basicPublish).short(0).shortString("").shortString(queue).octet(0).end()
}

func (c on) header(size uint64) frame {
	return encoder{}.octet(frameHeader).short(uint16(c)).long(0).short(60).short(0).longLong(size).short(0).end()
}

func (c on) body(text string) frame {
	return encoder{}.octet(frameBody).short(uint16(c)).long(0).raw([]byte(text)).end()
}

const one = on(1)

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
