package proxy

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

const (
	// closeTimeout is how long the peers of a session that is ending get to say goodbye.
	closeTimeout = time.Second
	// disconnectAfterDrain is how long the worker gets to exit on its SIGTERM. Closing its connections
	// then ends a script that ignores the signal because it is PID 1.
	disconnectAfterDrain = 3 * time.Second
)

// A session relays the frames of one open connection.
//
// Each side has a reader and a writer. A reader hands its frames to flowcontrol, and writes the result
// to the other side itself, so it waits only for that side and holds at most one read while it does.
// A writer sends what no reader does: heartbeats, and the frames that the sidecar makes for that side.
type session struct {
	proxy          *Proxy
	worker, broker *peer
	// conn is under the proxy's lock.
	conn *flowcontrol.Connection
	// releaseDrain tells the drain that this session is done with work.
	releaseDrain func()
	// end begins the end of the session. The first cause is the one that is reported.
	end context.CancelCauseFunc
}

// runSession returns once the connection has ended, with nil if that was in good order.
func runSession(ctx context.Context, proxy *Proxy, worker, broker *peer, vhost flowcontrol.Vhost, handler *HandlerConn) error {
	ending, end := context.WithCancelCause(context.Background())
	s := &session{proxy: proxy, worker: worker, broker: broker, end: end, releaseDrain: proxy.drain.waitFor()}
	defer s.releaseDrain()
	options := flowcontrol.ConnectionOptions{Vhost: vhost, IsHandler: handler != nil, NotifyToBroker: broker.requestWrite}
	proxy.withPod(func(pod *flowcontrol.Pod) {
		s.conn = pod.Connect(options)
		if handler != nil {
			handler.flow = s.conn
		}
	})
	worker.outbox = &s.conn.ToWorker
	broker.outbox = &s.conn.ToBroker

	var readers, writers sync.WaitGroup
	readersDone := make(chan struct{})
	readers.Go(s.readWorker)
	readers.Go(s.readBroker)
	writers.Go(func() { s.writeOnRequest(worker, readersDone) })
	writers.Go(func() { s.writeOnRequest(broker, readersDone) })

	s.waitForEnd(ctx, ending)
	deadline := time.AfterFunc(closeTimeout, s.closeSockets)
	readers.Wait()
	deadline.Stop()
	close(readersDone)
	s.closeSockets()
	writers.Wait()

	if err := context.Cause(ending); !errors.Is(err, flowcontrol.ErrClosed) {
		return err
	}
	return nil
}

// waitForEnd follows the drain until the session begins to end.
func (s *session) waitForEnd(ctx, ending context.Context) {
	draining, drained := s.proxy.Draining(), s.proxy.Drained()
	var disconnect <-chan time.Time
	for {
		select {
		case <-draining:
			draining = nil
			s.update(func() {}) // the connection may be idle already
		case <-drained:
			drained = nil
			disconnect = time.After(disconnectAfterDrain)
		case <-disconnect:
			// A job may hold its message on one connection, and publish on another.
			if s.podHoldsDeliveries() {
				disconnect = time.After(disconnectAfterDrain)
			} else {
				s.disconnectWorker("the pod has drained and is shutting down")
			}
		case <-ctx.Done():
			s.disconnectWorker("the sidecar is stopping")
			return
		case <-ending.Done():
			return
		}
	}
}

func (s *session) podHoldsDeliveries() (holds bool) {
	s.proxy.withPod(func(pod *flowcontrol.Pod) { holds = pod.HoldsDeliveries() })
	return holds
}

func (s *session) disconnectWorker(reason string) {
	s.end(flowcontrol.ErrClosed)
	s.update(func() { s.conn.DisconnectWorker(codec.ReplyForced, reason) })
	// A worker that does not answer must leave time for the goodbye to the broker.
	_ = s.worker.conn.SetReadDeadline(time.Now().Add(closeTimeout / 2))
}

func (s *session) readWorker() {
	err := s.relay(s.worker, s.broker, s.conn.FromWorker)
	s.update(func() { s.conn.WorkerGone(err) })
	s.write(s.worker)
}

func (s *session) readBroker() {
	err := s.relay(s.broker, s.worker, s.conn.FromBroker)
	s.update(func() { s.conn.BrokerGone(err) })
	s.write(s.worker)
	s.closeSockets()
}

// relay handles one side's frames until that fails, and returns why.
func (s *session) relay(from, to *peer, handle func(codec.Frame) error) error {
	defer from.frames.Close()
	for {
		var err error
		s.proxy.withPod(func(*flowcontrol.Pod) {
			to.growOutbox(from.frames.Buffered())
			err = handleBuffered(from.frames, handle)
			s.endBatch(from)
		})
		if err == nil {
			s.write(to)
			err = from.read()
		}
		if err != nil {
			s.fail(from, err)
			return err
		}
	}
}

func handleBuffered(frames *codec.Reader, handle func(codec.Frame) error) error {
	for {
		f, err := frames.NextBuffered()
		if f == nil {
			return err
		}
		if err := handle(f); err != nil {
			return err
		}
	}
}

// fail ends the session. Once the connection is closing, a socket that fails is no news.
func (s *session) fail(p *peer, err error) {
	s.proxy.withPod(func(*flowcontrol.Pod) {
		if closing, reason := s.conn.Closing(); closing {
			s.end(s.broker.wrap(cmp.Or(reason, flowcontrol.ErrClosed)))
		} else {
			s.end(p.wrap(err))
		}
	})
}

// update changes the connection for another reason than a frame.
func (s *session) update(change func()) {
	s.proxy.withPod(func(*flowcontrol.Pod) {
		change()
		s.endBatch(s.worker, s.broker)
	})
}

// endBatch follows a change to the connection. The given peers' writers send what it has left for them.
func (s *session) endBatch(peers ...*peer) {
	s.conn.EndBatch()
	for _, p := range peers {
		if len(*p.outbox) > 0 {
			p.requestWrite()
		}
	}
	if s.conn.Drained() {
		s.proxy.drain.setLostJobs(s.proxy.pod.HasLostJobs())
		s.releaseDrain()
	}
}

// write sends a peer its outbox. After a failure the readers go on, since acks may still be unread.
func (s *session) write(p *peer) {
	p.writing.Lock()
	defer p.writing.Unlock()

	s.proxy.mu.Lock()
	data := *p.outbox
	*p.outbox = p.spare
	s.proxy.mu.Unlock()
	p.spare = nil

	defer p.recycle(data)
	if len(data) == 0 {
		return
	}
	_, err := p.conn.Write(data)
	if err == nil {
		return
	}
	s.fail(p, err)
	if p == s.broker {
		// The broker's reader may be waiting for a busy worker. The sidecar is about to close that worker's
		// socket, which must not look like a crash.
		s.update(func() { s.conn.BrokerGone(err) })
	}
}

func (s *session) writeOnRequest(p *peer, stop <-chan struct{}) {
	heartbeats := time.Tick(p.heartbeat / 2) // nil without heartbeats
	for {
		select {
		case <-heartbeats:
			s.proxy.withPod(func(*flowcontrol.Pod) { *p.outbox = codec.AppendHeartbeat(*p.outbox) })
		case <-p.writeRequests:
		case <-stop:
			return
		}
		s.write(p)
	}
}

func (s *session) closeSockets() {
	_ = s.worker.conn.Close()
	_ = s.broker.conn.Close()
}
