package sidecar

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// closeGrace is how long the peers of a session that is ending get to say goodbye.
const closeGrace = time.Second

// A session moves the frames of one open connection through its tracker. Each direction waits
// only for its own receiver, and holds at most one read of the other side while it does.
type session struct {
	worker, broker *peer
	// release tells the drain that this session is done with work.
	release func()
	// end begins the end. The first cause is the one that is reported.
	end context.CancelCauseFunc

	// shared guards tracker.
	shared  *sharedPod
	tracker *tracker
}

// relay returns once the connection has ended, with nil if that was in good order.
func relay(ctx context.Context, worker, broker *peer, v vhost, shared *sharedPod, d *drain) error {
	ending, end := context.WithCancelCause(context.Background())
	s := &session{worker: worker, broker: broker, end: end, shared: shared, release: d.hold()}
	defer s.release()
	_, handler := worker.conn.(handlerConn)
	shared.with(func(p *pod) { s.tracker = p.connect(handler, v, broker.nudge) })
	worker.outbox, broker.outbox = &s.tracker.toWorker, &s.tracker.toBroker

	var pumps, writers sync.WaitGroup
	pumped := make(chan struct{})
	pumps.Go(s.pumpWorker)
	pumps.Go(s.pumpBroker)
	writers.Go(func() { s.keepAlive(worker, pumped) })
	writers.Go(func() { s.keepAlive(broker, pumped) })

	s.supervise(ctx, ending, d)
	cut := time.AfterFunc(closeGrace, s.cut)
	pumps.Wait()
	cut.Stop()
	close(pumped)
	s.cut()
	writers.Wait()
	if err := context.Cause(ending); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// supervise follows the drain until the session begins to end.
func (s *session) supervise(ctx, ending context.Context, d *drain) {
	begun, done := d.begun, d.done
	var lingered <-chan time.Time
	for {
		select {
		case <-begun:
			begun = nil
			s.update(func(*tracker) {}) // it may be idle already
		case <-done:
			done, lingered = nil, time.After(d.linger)
		case <-lingered:
			// A job may hold its message on one connection, and publish on another.
			var holding bool
			s.shared.with(func(p *pod) { holding = p.holding() })
			if holding {
				lingered = time.After(d.linger)
				continue
			}
			s.dismiss("the pod has drained and is shutting down")
		case <-ctx.Done():
			s.dismiss("the sidecar is stopping")
			return
		case <-ending.Done():
			return
		}
	}
}

func (s *session) dismiss(reason string) {
	s.end(errClosed)
	s.update(func(t *tracker) { t.dismissWorker(replyForced, reason) })
	// A worker that does not answer must leave time for the goodbye to the broker.
	_ = s.worker.conn.SetReadDeadline(time.Now().Add(closeGrace / 2))
}

func (s *session) pumpWorker() {
	err := s.pump(s.worker, s.broker, s.tracker.fromWorker)
	s.update(func(t *tracker) {
		switch {
		case errors.Is(err, errMalformed):
			t.dismissWorker(replyFrameError, err.Error())
		case errors.Is(err, errAmbiguousVhost):
			t.pod.refused(err)
			t.dismissWorker(replyNotAllowed, err.Error())
		}
		t.workerGone()
	})
	s.flush(s.worker)
}

func (s *session) pumpBroker() {
	err := s.pump(s.broker, s.worker, s.tracker.fromBroker)
	s.update(func(t *tracker) { t.brokerGone(err) })
	s.flush(s.worker)
	s.cut()
}

func (s *session) pump(from, to *peer, handle func(frame) error) (err error) {
	defer from.frames.giveBack()
	for err == nil {
		s.shared.with(func(*pod) {
			to.makeRoom(from.frames.unread())
			var f frame
			for f, err = from.frames.buffered(); f != nil; f, err = from.frames.buffered() {
				if err = handle(f); err != nil {
					break
				}
			}
			s.changed(from)
		})
		if err == nil {
			s.flush(to)
			err = from.read()
		}
	}
	s.fail(from, err)
	return err
}

// fail ends the session. Once the connection is closing, a socket that fails is no news.
func (s *session) fail(p *peer, err error) {
	s.shared.with(func(*pod) {
		if s.tracker.ending {
			p, err = s.broker, cmp.Or(s.tracker.refusal, errClosed)
		}
		s.end(p.blame(err))
	})
}

func (s *session) update(change func(*tracker)) {
	s.shared.with(func(*pod) {
		change(s.tracker)
		s.changed(s.worker, s.broker)
	})
}

// changed follows a change of the tracker, which may have left frames for these peers.
func (s *session) changed(peers ...*peer) {
	t := s.tracker
	t.endBatch()
	for _, p := range peers {
		if len(*p.outbox) > 0 {
			p.nudge()
		}
	}
	// A connection that is closing lets go only when it has ended, and its last acks have been read.
	if t.pod.gate.Draining() && !t.ending && t.idle() {
		s.release()
	}
}

// flush writes a peer's outbox. After a failure the pumps go on: acks may still be unread.
func (s *session) flush(p *peer) {
	p.writing.Lock()
	defer p.writing.Unlock()
	s.shared.mu.Lock()
	data := *p.outbox
	*p.outbox, p.spare = p.spare, nil
	s.shared.mu.Unlock()
	defer p.recycle(data)
	if len(data) == 0 {
		return
	}
	if _, err := p.conn.Write(data); err != nil {
		s.fail(p, err)
	}
}

// keepAlive writes what no pump does: heartbeats, and the sidecar's own frames.
func (s *session) keepAlive(p *peer, stop <-chan struct{}) {
	beat := time.Tick(p.heartbeat / 2) // nil without heartbeats
	for {
		select {
		case <-beat:
			s.shared.with(func(*pod) { *p.outbox = append(*p.outbox, heartbeatFrame...) })
		case <-p.wake:
		case <-stop:
			return
		}
		s.flush(p)
	}
}

func (s *session) cut() {
	_ = s.worker.conn.Close()
	_ = s.broker.conn.Close()
}
