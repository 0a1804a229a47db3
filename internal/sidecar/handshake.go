package sidecar

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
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

// A handshake passes the opening of a connection between its peers, with the Secret's login and
// vhost in the place of the worker's. After a step has failed, the rest do nothing.
type handshake struct {
	worker, broker *peer
	err            error
}

func shakeHands(worker, broker *peer, up upstream, pod string, enforced bool) error {
	h := &handshake{worker: worker, broker: broker}
	h.write(broker, []byte(protocolHeader))
	h.relay(broker, worker, connectionStart, func(d *decoder, e encoder) encoder {
		var ours []entry
		if enforced {
			ours = append(ours, textEntry(contract.PropertyEnforced, "true"))
		}
		version, properties, _ := d.short(), d.tableWith(ours...), d.longString()
		return e.short(version).longString(properties).longString([]byte("PLAIN AMQPLAIN EXTERNAL")).raw(d.rest)
	})
	h.relay(worker, broker, connectionStartOk, func(d *decoder, e encoder) encoder {
		properties, _, _ := d.tableWith(textEntry(contract.ArgPod, pod)), d.shortString(), d.longString()
		return e.longString(properties).shortString(up.mechanism).longString([]byte(up.response)).raw(d.rest)
	})
	var frameMax uint32
	var heartbeat uint16
	h.relay(broker, worker, connectionTune, func(d *decoder, e encoder) encoder {
		channelMax := d.short()
		frameMax, heartbeat = min(cmp.Or(d.long(), maxFrame), maxFrame), d.short()
		return e.short(channelMax).long(frameMax).short(heartbeat)
	})
	h.relay(worker, broker, connectionTuneOk, func(d *decoder, e encoder) encoder {
		channelMax, wantedFrameMax, wantedHeartbeat := d.short(), d.long(), d.short()
		frameMax = min(cmp.Or(wantedFrameMax, frameMax), frameMax)
		worker.frames.maxPayload = int(frameMax)
		// A worker turns heartbeats off because its jobs block. The sidecar has no need to.
		heartbeat = cmp.Or(wantedHeartbeat, heartbeat)
		worker.heartbeat = time.Duration(wantedHeartbeat) * time.Second
		broker.heartbeat = time.Duration(heartbeat) * time.Second
		broker.patience = 2 * broker.heartbeat
		return e.short(channelMax).long(frameMax).short(heartbeat)
	})
	h.relay(worker, broker, connectionOpen, func(d *decoder, e encoder) encoder {
		d.shortString()
		return e.shortString(up.vhost).raw(d.rest)
	})
	return h.err
}

func (h *handshake) relay(from, to *peer, want method, rewrite func(*decoder, encoder) encoder) {
	if h.err != nil {
		return
	}
	f, err := from.frames.next()
	for err == nil && f.kind() == frameHeartbeat {
		f, err = from.frames.next()
	}
	if err != nil {
		step := "in the handshake"
		if want == connectionTune {
			// Unless the worker asked to be told, a refusal is just a closed socket.
			step = "did not accept the login in the workers' Secret"
		}
		h.err = from.blame(fmt.Errorf("%s: %w", step, err))
		return
	}
	d := &decoder{rest: f.payload()}
	switch got := d.method(); {
	case f.kind() == frameMethod && got == want:
		rewritten := rewrite(d, begin(nil, 0, want)).end()
		if err := d.err(want); err != nil {
			h.err = from.blame(err)
		}
		h.write(to, rewritten)
	case f.kind() == frameMethod && got == connectionClose:
		h.write(to, f)
		h.err = from.blame(fmt.Errorf("refused the connection: %d %s", d.short(), d.shortString()))
	default:
		h.err = from.blame(fmt.Errorf("%w: expected method %s, not %s", errMalformed, want, got))
	}
}

func (h *handshake) write(to *peer, data []byte) {
	if h.err != nil {
		return
	}
	if _, err := to.conn.Write(data); err != nil {
		h.err = to.blame(err)
	}
}
