package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

const (
	handshakeTimeout = 20 * time.Second
	// olderProtocolHeader is what some old clients send. RabbitMQ takes it for 0-9-1 too.
	olderProtocolHeader = "AMQP\x01\x01\x00\x09"
)

// errPortProbe is for a connection that ends before its first byte, as a TCP probe's does.
var errPortProbe = errors.New("closed before it sent anything")

// open connects a worker to the broker, and gives the vhost that it has opened.
func (p *Proxy) open(ctx context.Context, worker *peer) (broker *peer, vhost flowcontrol.Vhost, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	keepWorker := closeWhenDone(ctx, worker.conn)
	defer keepWorker()

	h := &handshake{ctx: ctx, worker: worker}
	h.readProtocolHeader()
	if h.err == nil {
		h.target, h.err = readBrokerTarget(p.secretDir)
	}
	h.connect()
	h.negotiate(p.podName, p.Settings().Enforces())
	vhost = h.openVhost(p.admitVhost)
	if h.err == nil {
		h.keepBroker()
		p.withPod(func(pod *flowcontrol.Pod) { pod.NoteClient(h.client) })
		return h.broker, vhost, nil
	}
	h.disconnect()
	if ctx.Err() != nil {
		return nil, vhost, fmt.Errorf("no answer within %s: %w", handshakeTimeout, h.err)
	}
	return nil, vhost, h.err
}

func (p *Proxy) admitVhost(vhost flowcontrol.Vhost) (err error) {
	p.withPod(func(pod *flowcontrol.Pod) { err = pod.AdmitVhost(vhost) })
	return err
}

// closeWhenDone closes conn when ctx ends, unless keep was called before.
func closeWhenDone(ctx context.Context, conn net.Conn) (keep func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}

// A handshake passes the opening of a connection between its peers, with the Secret's credentials in
// the place of the worker's. After a step has failed, the rest do nothing.
type handshake struct {
	ctx    context.Context
	err    error
	target brokerTarget

	worker, broker *peer
	// keepBroker lets the connection to the broker outlive ctx.
	keepBroker func() bool
	// startOk and tuneOk are the answers that the broker was given.
	startOk, tuneOk codec.Frame
	// client is the product that the worker's library names itself as.
	client string
}

// readProtocolHeader answers a protocol that the sidecar does not speak with its own, as AMQP asks.
func (h *handshake) readProtocolHeader() {
	header := make([]byte, len(codec.ProtocolHeader))
	_, err := io.ReadFull(h.worker.conn, header)
	switch {
	case errors.Is(err, io.EOF):
		h.err = errPortProbe
	case err != nil:
		h.err = h.worker.wrap(err)
	case string(header) != codec.ProtocolHeader && string(header) != olderProtocolHeader:
		h.write(h.worker, []byte(codec.ProtocolHeader))
		h.err = wrongProtocolError(h.worker, string(header))
	}
}

// wrongProtocolError names a protocol that RabbitMQ's clients speak, in an error that reaches the status.
// Other bytes could be anyone's data, so they are only logged, as the worker's own errors are.
func wrongProtocolError(worker *peer, header string) error {
	// The fifth byte of AMQP 1.0 says whether SASL or TLS comes first, and the last three are its version.
	const amqp10, tlsHandshake = "\x01\x00\x00", "\x16\x03"
	switch {
	case strings.HasPrefix(header, "AMQP") && strings.HasSuffix(header, amqp10):
		return fmt.Errorf("%s: AMQP 1.0", contract.WrongProtocol)
	case strings.HasPrefix(header, tlsHandshake):
		return fmt.Errorf("%s: TLS", contract.WrongProtocol)
	}
	return worker.wrap(fmt.Errorf("began with %q: it must speak AMQP 0-9-1, without TLS", header))
}

func (h *handshake) connect() {
	if h.err != nil {
		return
	}
	conn, err := h.target.dial(h.ctx)
	if err != nil {
		h.err = fmt.Errorf("%s: %w", contract.BrokerUnreachable, err)
		return
	}
	h.keepBroker = closeWhenDone(h.ctx, conn)
	h.broker = newPeer(errBroker, conn, maxBrokerFrame)
	h.write(h.broker, []byte(codec.ProtocolHeader))
}

func (h *handshake) disconnect() {
	if h.broker != nil {
		_ = h.broker.conn.Close()
		h.broker.frames.Close()
	}
}

func (h *handshake) negotiate(podName string, enforces bool) {
	worker, broker := h.worker, h.broker
	h.relay(broker, worker, codec.ConnectionStart, func(in *codec.Decoder, out codec.Encoder) codec.Encoder {
		version := in.Short()
		properties := in.Table()
		in.LongString() // the broker's mechanisms do not matter, since the worker's credentials are ignored
		if enforces {
			properties = properties.With(codec.Entry{Name: contract.PropertyEnforced, Value: codec.StringValue("true")})
		}
		return out.Short(version).LongString(properties).LongString([]byte("PLAIN AMQPLAIN EXTERNAL")).Raw(in.Rest())
	})
	h.startOk = h.relay(worker, broker, codec.ConnectionStartOk, func(in *codec.Decoder, out codec.Encoder) codec.Encoder {
		properties := in.Table().With(codec.Entry{Name: contract.ArgPod, Value: codec.StringValue(podName)})
		h.client = productOf(properties)
		in.ShortString() // the worker's mechanism
		in.LongString()  // and its credentials
		return out.LongString(properties).ShortString(h.target.mechanism).LongString([]byte(h.target.response)).Raw(in.Rest())
	})

	var offered tuning
	h.relay(broker, worker, codec.ConnectionTune, func(in *codec.Decoder, out codec.Encoder) codec.Encoder {
		offered = readTuning(in).withinFrameSize(maxWorkerFrame)
		return offered.encode(out)
	})
	h.tuneOk = h.relay(worker, broker, codec.ConnectionTuneOk, func(in *codec.Decoder, out codec.Encoder) codec.Encoder {
		chosen := readTuning(in).withinFrameSize(offered.frameMax)
		worker.frames.SetMaxPayload(int(chosen.frameMax))
		worker.heartbeat = time.Duration(chosen.heartbeatSeconds) * time.Second
		// A worker turns heartbeats off because its jobs block. The sidecar has no need to.
		chosen.heartbeatSeconds = cmp.Or(chosen.heartbeatSeconds, offered.heartbeatSeconds)
		broker.expectHeartbeats(time.Duration(chosen.heartbeatSeconds) * time.Second)
		return chosen.encode(out)
	})
}

// productOf is "" if the client properties name no product, or one that is too long to report.
func productOf(properties codec.Table) string {
	const longestProduct = 64
	for name, value := range properties.All() {
		if text, _ := value.Text(); string(name) == "product" && len(text) <= longestProduct {
			return string(text)
		}
	}
	return ""
}

// tuning is the fields of connection.tune and connection.tune-ok. In each, 0 is unlimited or none.
type tuning struct {
	channelMax       uint16
	frameMax         uint32
	heartbeatSeconds uint16
}

func readTuning(d *codec.Decoder) tuning {
	var t tuning
	t.channelMax = d.Short()
	t.frameMax = d.Long()
	t.heartbeatSeconds = d.Short()
	return t
}

func (t tuning) withinFrameSize(limit uint32) tuning {
	t.frameMax = min(cmp.Or(t.frameMax, limit), limit)
	return t
}

func (t tuning) encode(e codec.Encoder) codec.Encoder {
	return e.Short(t.channelMax).Long(t.frameMax).Short(t.heartbeatSeconds)
}

// openVhost opens the vhost that the worker asks for if the broker has it, and otherwise the WorkQueue's.
func (h *handshake) openVhost(admit func(flowcontrol.Vhost) error) flowcontrol.Vhost {
	request := h.expect(h.worker, codec.ConnectionOpen)
	if h.err != nil {
		return flowcontrol.Vhost{}
	}
	fields := request.Fields()
	vhost := flowcontrol.ResolveVhost(string(fields.ShortString()), h.target.vhost)

	var answer codec.Frame
	if vhost.Kind == flowcontrol.OtherVhost {
		answer = h.requestVhost(vhost.Name)
		if h.err == nil && saysVhostIsMissing(answer) {
			vhost.Kind = flowcontrol.AliasVhost
			h.reconnect()
		}
	}
	if err := admit(vhost); err != nil && vhost.Kind == flowcontrol.AliasVhost {
		h.write(h.worker, flowcontrol.SidecarClose(codec.ReplyNotAllowed, err.Error()).Append(nil, 0))
		h.err = err
	}
	if vhost.Kind != flowcontrol.OtherVhost {
		answer = h.requestVhost(h.target.vhost)
	}
	h.check(h.broker, answer, codec.ConnectionOpenOk)
	h.write(h.worker, answer)
	return vhost
}

func (h *handshake) requestVhost(name string) (answer codec.Frame) {
	h.write(h.broker, codec.BeginMethod(nil, 0, codec.ConnectionOpen).ShortString(name).ShortString("").Flags(false).End())
	return h.read(h.broker, codec.ConnectionOpenOk)
}

// saysVhostIsMissing tells a vhost that does not exist from one that the user may not enter.
func saysVhostIsMissing(answer codec.Frame) bool {
	if answer.Method() != codec.ConnectionClose {
		return false
	}
	reason := codec.ReadClose(answer).Reason
	return strings.HasPrefix(reason, "NOT_ALLOWED - vhost ") && strings.HasSuffix(reason, " not found")
}

// reconnect negotiates a new connection to the broker as the last one was, unseen by the worker.
func (h *handshake) reconnect() {
	heartbeat := h.broker.heartbeat
	h.write(h.broker, codec.BeginMethod(nil, 0, codec.ConnectionCloseOk).End())
	h.disconnect()
	h.connect()
	h.expect(h.broker, codec.ConnectionStart)
	h.write(h.broker, h.startOk)
	h.expect(h.broker, codec.ConnectionTune)
	h.write(h.broker, h.tuneOk)
	h.broker.expectHeartbeats(heartbeat)
}

// relay passes on one method with other fields, and gives the frame that it sent.
func (h *handshake) relay(from, to *peer, method codec.Method, rewrite func(*codec.Decoder, codec.Encoder) codec.Encoder) codec.Frame {
	f := h.expect(from, method)
	if h.err != nil {
		return nil
	}
	fields := f.Fields()
	rewritten := rewrite(&fields, codec.BeginMethod(nil, 0, method)).End()
	if err := codec.CheckFields(f, &fields); err != nil {
		h.err = from.wrap(err)
	}
	h.write(to, rewritten)
	return rewritten
}

func (h *handshake) expect(from *peer, method codec.Method) codec.Frame {
	f := h.read(from, method)
	h.check(from, f, method)
	return f
}

// read gives the frame that should hold the awaited method.
func (h *handshake) read(from *peer, awaited codec.Method) codec.Frame {
	for h.err == nil {
		f, err := from.frames.Next()
		switch {
		case err != nil && awaited == codec.ConnectionTune:
			// Unless the worker asked to be told, a refusal of the credentials is just a closed socket.
			h.err = from.wrap(fmt.Errorf("did not accept the credentials in the workers' Secret: %w", err))
		case err != nil:
			h.err = from.wrap(fmt.Errorf("in the handshake: %w", err))
		case f.Type() != codec.FrameHeartbeat:
			return f
		}
	}
	return nil
}

// check fails the handshake unless the frame holds the wanted method. It passes a refusal on to the other peer.
func (h *handshake) check(from *peer, f codec.Frame, want codec.Method) {
	if h.err != nil || f.Method() == want {
		return
	}
	if f.Method() != codec.ConnectionClose {
		h.err = from.wrap(fmt.Errorf("%w: expected method %s, not %s", codec.ErrMalformed, want, f.Method()))
		return
	}
	if from == h.worker {
		h.write(h.broker, f)
	} else {
		h.write(h.worker, f)
	}
	h.err = from.wrap(fmt.Errorf("refused the connection: %s", codec.ReadClose(f)))
}

func (h *handshake) write(to *peer, data []byte) {
	if h.err != nil {
		return
	}
	if _, err := to.conn.Write(data); err != nil {
		h.err = to.wrap(err)
	}
}
