package sidecar

import (
	"errors"
	"fmt"
)

// errClosed is the orderly end of one side of a connection.
var errClosed = errors.New("connection closed")

// A tracker follows one open connection. It is given the frames of both sides, and leaves in
// toBroker and toWorker the whole frames that each side is to get.
type tracker struct {
	pod                *pod
	toBroker, toWorker []byte
	// nudge asks for toBroker to be written.
	nudge func()
	// handler is set for the sidecar's own consumer. See DialHandler.
	handler  bool
	vhost    vhost
	channels map[uint16]*channel
	// batch has the channels to release once the frames that were read together have been handled.
	batch []*channel
	// ending is set once a connection.close has gone to the broker or come from it.
	ending bool
	// refusal is the reason in the broker's connection.close.
	refusal error
	// detached is set once the worker is to get nothing more from the broker.
	detached bool
}

func (p *pod) connect(handler bool, v vhost, nudge func()) *tracker {
	t := &tracker{pod: p, handler: handler, vhost: v, nudge: nudge, channels: map[uint16]*channel{}}
	p.trackers = append(p.trackers, t)
	p.tally.Connects++
	return t
}

func (t *tracker) open(yield func(*channel) bool) {
	for _, c := range t.channels {
		if !c.closed && !yield(c) {
			return
		}
	}
}

func (t *tracker) fromWorker(f frame) error {
	if f.kind() == frameHeartbeat {
		return nil
	}
	if f.channel() == 0 {
		return t.connectionFromWorker(f)
	}
	c := t.channels[f.channel()]
	if (c == nil || c.closed) && !t.ending && f.kind() == frameMethod && methodOf(f) == channelOpen {
		c = newChannel(t, f.channel())
		t.channels[c.id] = c
	}
	if c != nil && !c.closed {
		return c.fromWorker(f)
	}
	t.toBroker = append(t.toBroker, f...)
	return nil
}

func (t *tracker) connectionFromWorker(f frame) error {
	switch m := methodOf(f); {
	case f.kind() != frameMethod:
		return fmt.Errorf("%w: content on channel 0", errMalformed)
	case t.detached && (m == connectionClose || m == connectionCloseOk):
		return errClosed
	case m == connectionClose:
		t.closeChannels(orderly)
	}
	t.toBroker = append(t.toBroker, f...)
	return nil
}

func (t *tracker) fromBroker(f frame) error {
	if f.kind() == frameHeartbeat {
		return nil
	}
	if c := t.channels[f.channel()]; c != nil && !t.detached {
		return c.fromBroker(f)
	}
	t.show(f)
	if f.kind() != frameMethod {
		return nil
	}
	switch methodOf(f) {
	case connectionClose:
		d := &decoder{rest: f.payload()[4:]}
		t.refusal = fmt.Errorf("closed the connection: %d %s", d.short(), d.shortString())
		t.brokerGone(t.refusal)
	case connectionCloseOk:
		return errClosed
	}
	return nil
}

func (t *tracker) show(f frame) {
	if !t.detached {
		t.toWorker = append(t.toWorker, f...)
	}
}

func methodOf(f frame) method { return (&decoder{rest: f.payload()}).method() }

// endBatch must follow whatever was done to the tracker.
func (t *tracker) endBatch() {
	t.pod.obey()
	for _, c := range t.batch {
		c.touched = false
		c.release()
	}
	t.batch = t.batch[:0]
}

// idle reports whether a draining worker holds no work, and none can be on its way.
func (t *tracker) idle() bool {
	for c := range t.open {
		if c.busy() {
			return false
		}
	}
	return true
}

// dismissWorker closes the worker's side as a broker would. Its last acks still pass.
func (t *tracker) dismissWorker(code uint16, reason string) {
	if !t.detached && !t.ending {
		t.toWorker = appendClose(t.toWorker, code, reason)
	}
	t.detached = true
}

// workerGone closes the broker's side in good order, so that no ack is lost in a reset.
func (t *tracker) workerGone() {
	how := abrupt
	if t.detached {
		how = imposed
	}
	if t.detached = true; !t.ending {
		t.closeChannels(how)
		t.toBroker = appendClose(t.toBroker, replySuccess, "the worker has gone")
	}
	remove(&t.pod.trackers, t)
}

// brokerGone is for a connection that the broker has ended or lost, which is no fault of the worker's.
func (t *tracker) brokerGone(why error) {
	if !t.ending {
		t.pod.refused(fmt.Errorf("broker: %w", why))
	}
	t.ending = true
	for c := range t.open {
		c.end()
	}
}

func (t *tracker) closeChannels(how ending) {
	t.ending = true
	for c := range t.open {
		c.close(how)
	}
}
