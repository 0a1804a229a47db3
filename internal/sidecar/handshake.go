package sidecar

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	protocolHeader = "AMQP\x00\x00\x09\x01"
	// RabbitMQ takes this for 0-9-1 too, and some old clients send it.
	olderProtocolHeader = "AMQP\x01\x01\x00\x09"
)

// greet reads the worker's first bytes, and answers a protocol that it does not speak with its own.
func greet(worker net.Conn) error {
	header := make([]byte, len(protocolHeader))
	if _, err := io.ReadFull(worker, header); err != nil {
		return err
	}
	if string(header) != protocolHeader && string(header) != olderProtocolHeader {
		_, err := io.WriteString(worker, protocolHeader)
		return errors.Join(fmt.Errorf("began with %q: it must speak AMQP 0-9-1, without TLS", header), err)
	}
	return nil
}

// A handshake passes the opening of a connection between its peers, with the Secret's credentials in
// the place of the worker's. After a step has failed, the rest do nothing.
type handshake struct {
	worker, broker *peer
	// dial connects to the broker. It is called again if the worker names a vhost that does not exist.
	dial func() (*peer, error)
	up   upstream
	err  error

	// startOk and tuneOk are the answers that the broker was given.
	startOk, tuneOk []byte
}

// run gives the vhost that the worker has opened.
func (h *handshake) run(pod string, enforced bool) (vhost, error) {
	h.connect()
	h.negotiate(pod, enforced)
	opened := h.openVhost()
	return opened, h.err
}

func (h *handshake) connect() {
	h.disconnect()
	h.broker, h.err = h.dial()
	h.write(h.broker, []byte(protocolHeader))
}

func (h *handshake) disconnect() {
	if h.broker != nil {
		_ = h.broker.conn.Close()
		h.broker.frames.giveBack()
	}
}

func (h *handshake) negotiate(pod string, enforced bool) {
	worker, broker := h.worker, h.broker
	h.relay(broker, worker, connectionStart, func(d *decoder, e encoder) encoder {
		var ours []entry
		if enforced {
			ours = append(ours, textEntry(contract.PropertyEnforced, "true"))
		}
		version, properties, _ := d.short(), d.tableWith(ours...), d.longString()
		return e.short(version).longString(properties).longString([]byte("PLAIN AMQPLAIN EXTERNAL")).raw(d.rest)
	})
	h.startOk = h.relay(worker, broker, connectionStartOk, func(d *decoder, e encoder) encoder {
		properties, _, _ := d.tableWith(textEntry(contract.ArgPod, pod)), d.shortString(), d.longString()
		return e.longString(properties).shortString(h.up.mechanism).longString([]byte(h.up.response)).raw(d.rest)
	})
	var frameMax uint32
	var heartbeat uint16
	h.relay(broker, worker, connectionTune, func(d *decoder, e encoder) encoder {
		channelMax := d.short()
		frameMax, heartbeat = min(cmp.Or(d.long(), maxFrame), maxFrame), d.short()
		return e.short(channelMax).long(frameMax).short(heartbeat)
	})
	h.tuneOk = h.relay(worker, broker, connectionTuneOk, func(d *decoder, e encoder) encoder {
		channelMax, wantedFrameMax, wantedHeartbeat := d.short(), d.long(), d.short()
		frameMax = min(cmp.Or(wantedFrameMax, frameMax), frameMax)
		worker.frames.maxPayload = int(frameMax)
		// A worker turns heartbeats off because its jobs block. The sidecar has no need to.
		heartbeat = cmp.Or(wantedHeartbeat, heartbeat)
		worker.heartbeat = time.Duration(wantedHeartbeat) * time.Second
		broker.expectHeartbeats(time.Duration(heartbeat) * time.Second)
		return e.short(channelMax).long(frameMax).short(heartbeat)
	})
}

func (h *handshake) openVhost() vhost {
	request := h.expect(h.worker, h.next(h.worker, connectionOpen), connectionOpen)
	asked := resolveVhost(string(request.shortString()), h.up.vhost)
	var answer frame
	if asked.kind == otherVhost {
		answer = h.requestVhost(asked.name)
		if h.err == nil && saysVhostIsMissing(answer) {
			asked.kind = aliasVhost
			h.reconnect()
		}
	}
	if asked.kind != otherVhost {
		answer = h.requestVhost(h.up.vhost)
	}
	h.expect(h.broker, answer, connectionOpenOk)
	h.write(h.worker, answer)
	return asked
}

func (h *handshake) requestVhost(name string) (answer frame) {
	h.write(h.broker, begin(nil, 0, connectionOpen).shortString(name).shortString("").octet(0).end())
	return h.next(h.broker, connectionOpenOk)
}

// saysVhostIsMissing tells a vhost that does not exist from one that the user may not enter.
func saysVhostIsMissing(answer frame) bool {
	d := &decoder{rest: answer.payload()}
	if d.method() != connectionClose || d.short() != replyNotAllowed {
		return false
	}
	reason := string(d.shortString())
	return strings.HasPrefix(reason, "NOT_ALLOWED - vhost ") && strings.HasSuffix(reason, " not found")
}

// reconnect negotiates a new connection to the broker as the last one was, unseen by the worker.
func (h *handshake) reconnect() {
	heartbeat := h.broker.heartbeat
	h.write(h.broker, begin(nil, 0, connectionCloseOk).end())
	h.connect()
	h.expect(h.broker, h.next(h.broker, connectionStart), connectionStart)
	h.write(h.broker, h.startOk)
	h.expect(h.broker, h.next(h.broker, connectionTune), connectionTune)
	h.write(h.broker, h.tuneOk)
	if h.err == nil {
		h.broker.expectHeartbeats(heartbeat)
	}
}

// relay passes on one method with other fields, and gives the frame that it sent.
func (h *handshake) relay(from, to *peer, want method, rewrite func(*decoder, encoder) encoder) []byte {
	fields := h.expect(from, h.next(from, want), want)
	if h.err != nil {
		return nil
	}
	rewritten := rewrite(fields, begin(nil, 0, want)).end()
	if err := fields.err(want); err != nil {
		h.err = from.blame(err)
	}
	h.write(to, rewritten)
	return rewritten
}

// next reads the frame that should hold the awaited method.
func (h *handshake) next(from *peer, awaited method) frame {
	if h.err != nil {
		return nil
	}
	f, err := from.frames.next()
	for err == nil && f.kind() == frameHeartbeat {
		f, err = from.frames.next()
	}
	if err != nil {
		step := "in the handshake"
		if awaited == connectionTune {
			// Unless the worker asked to be told, a refusal is just a closed socket.
			step = "did not accept the login in the workers' Secret"
		}
		h.err = from.blame(fmt.Errorf("%s: %w", step, err))
	}
	return f
}

// expect gives the fields of the wanted method. A connection.close is passed on to the other peer.
func (h *handshake) expect(from *peer, f frame, want method) *decoder {
	if h.err != nil {
		return &decoder{}
	}
	d := &decoder{rest: f.payload()}
	got := d.method()
	switch {
	case f.kind() == frameMethod && got == want:
	case f.kind() == frameMethod && got == connectionClose:
		to := h.worker
		if from == h.worker {
			to = h.broker
		}
		h.write(to, f)
		h.err = from.blame(fmt.Errorf("refused the connection: %d %s", d.short(), d.shortString()))
	default:
		h.err = from.blame(fmt.Errorf("%w: expected method %s, not %s", errMalformed, want, got))
	}
	return d
}

func (h *handshake) write(to *peer, data []byte) {
	if h.err != nil {
		return
	}
	if _, err := to.conn.Write(data); err != nil {
		h.err = to.blame(err)
	}
}
