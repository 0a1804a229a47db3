package flowcontrol

import (
	"fmt"

	"workqueue.dev/operator/internal/amqp/codec"
)

// A brokerWriter queues a channel's frames for the broker. AMQP allows no method between the frames of
// a publish, so while the worker is in the middle of one, the sidecar's own frames wait.
type brokerWriter struct {
	conn    *Connection
	channel uint16

	publishing bool
	// bodyLeft is how much of the publish's body is still to come, and 0 until its header has.
	bodyLeft uint64
	waiting  []byte
}

// send queues a method of the sidecar's own.
func (w *brokerWriter) send(method codec.Request) {
	buffer := w.buffer()
	*buffer = method.Append(*buffer, w.channel)
	w.conn.options.NotifyToBroker()
}

// sendFrames queues frames that are encoded already. It leaves it to the caller to have them written.
func (w *brokerWriter) sendFrames(frames []byte) {
	buffer := w.buffer()
	*buffer = append(*buffer, frames...)
}

func (w *brokerWriter) buffer() *[]byte {
	if w.publishing {
		return &w.waiting
	}
	return &w.conn.ToBroker
}

// forwardPublish passes on the worker's basic.publish.
func (w *brokerWriter) forwardPublish(f codec.Frame) {
	w.publishing = true
	w.conn.forwardToBroker(f)
}

// forwardContent passes on the next frame of the worker's publish.
func (w *brokerWriter) forwardContent(f codec.Frame) error {
	size := uint64(len(f.Payload()))
	expectsHeader := w.publishing && w.bodyLeft == 0
	switch {
	case expectsHeader && f.Type() == codec.FrameHeader:
		header, err := codec.ReadContentHeader(f)
		if err != nil {
			return err
		}
		w.bodyLeft = header.BodySize
	case w.bodyLeft > 0 && f.Type() == codec.FrameBody && size <= w.bodyLeft:
		w.bodyLeft -= size
	default:
		return fmt.Errorf("%w: type %d with %d bytes does not fit the publish on channel %d", codec.ErrMalformed, f.Type(), size, w.channel)
	}
	w.conn.forwardToBroker(f)
	if w.bodyLeft == 0 {
		w.publishing = false
		w.sendFrames(w.waiting)
		w.waiting = nil
	}
	return nil
}
