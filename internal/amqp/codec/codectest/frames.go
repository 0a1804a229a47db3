// Package codectest makes and takes apart AMQP frames, for tests that play a client or a broker.
package codectest

import (
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
)

// The replies that only tests look for.
const (
	ChannelOpenOk  = codec.ChannelOpen + 1
	ChannelCloseOk = codec.ChannelClose + 1
	TxSelectOk     = codec.TxSelect + 1
	TxCommitOk     = codec.TxCommit + 1
	TxRollbackOk   = codec.TxRollback + 1
)

// The flags of methods, as they are on the wire. Tests write them out, apart from the codec's own types.
const (
	QosGlobal     = 1 << 0
	ConsumeNoAck  = 1 << 1
	ConsumeNoWait = 1 << 3
	CancelNoWait  = 1 << 0
	GetNoAck      = 1 << 0
	Multiple      = 1 << 0
	NackRequeue   = 1 << 1
	RejectRequeue = 1 << 0
)

// A Channel makes the frames of the channel with its number.
type Channel uint16

// Begin starts any method.
func (c Channel) Begin(m codec.Method) codec.Encoder { return codec.BeginMethod(nil, uint16(c), m) }

// Open is channel.open.
func (c Channel) Open() codec.Frame { return c.Begin(codec.ChannelOpen).ShortString("").End() }

// Close is channel.close, in good order.
func (c Channel) Close() codec.Frame {
	return c.Begin(codec.ChannelClose).Short(codec.ReplySuccess).ShortString("").Long(0).End()
}

// Recover is either kind of basic.recover, with requeue.
func (c Channel) Recover(m codec.Method) codec.Frame { return c.Begin(m).Octet(1).End() }

// Consume is basic.consume, with no arguments.
func (c Channel) Consume(queue, tag string, flags byte) codec.Frame {
	return c.Begin(codec.BasicConsume).Short(0).ShortString(queue).ShortString(tag).Octet(flags).Long(0).End()
}

// Qos is basic.qos.
func (c Channel) Qos(count uint16, flags byte) codec.Frame {
	return c.Begin(codec.BasicQos).Long(0).Short(count).Octet(flags).End()
}

// Declare is queue.declare, with no arguments.
func (c Channel) Declare(queue string, flags byte) codec.Frame {
	return c.Begin(codec.QueueDeclare).Short(0).ShortString(queue).Octet(flags).Long(0).End()
}

// Cancel is basic.cancel.
func (c Channel) Cancel(tag string, flags byte) codec.Frame {
	return c.Begin(codec.BasicCancel).ShortString(tag).Octet(flags).End()
}

// Get is basic.get.
func (c Channel) Get(queue string, flags byte) codec.Frame {
	return c.Begin(codec.BasicGet).Short(0).ShortString(queue).Octet(flags).End()
}

// Settle is an ack, a nack or a reject.
func (c Channel) Settle(m codec.Method, tag uint64, flags byte) codec.Frame {
	return c.Begin(m).LongLong(tag).Octet(flags).End()
}

// Publish is basic.publish, to a queue by its name.
func (c Channel) Publish(queue string) codec.Frame {
	return c.Begin(codec.BasicPublish).Short(0).ShortString("").ShortString(queue).Octet(0).End()
}

// Header is a content header with no properties.
func (c Channel) Header(bodySize uint64) codec.Frame {
	return codec.ContentHeader{BodySize: bodySize, Properties: []byte{0, 0}}.Append(nil, uint16(c))
}

// Body is a body frame.
func (c Channel) Body(text string) codec.Frame {
	return codec.AppendFrame(nil, codec.FrameBody, uint16(c), []byte(text))
}

// SplitFrames is the plainest possible parser, for data that is all in memory. It joins the body
// frames that follow one another, and returns what it could not read.
func SplitFrames(data []byte, maxPayload int) (frames []codec.Frame, rest []byte) {
	const frameEnd = 0xCE
	types := []codec.FrameType{codec.FrameMethod, codec.FrameHeader, codec.FrameBody, codec.FrameHeartbeat}
	for {
		d := codec.NewDecoder(data)
		kind := codec.FrameType(d.Octet())
		d.Short()
		payload := d.LongString()
		isWhole := d.Octet() == frameEnd && !d.Failed()
		if !isWhole || len(payload) > maxPayload || !slices.Contains(types, kind) {
			return frames, data
		}
		frames = AppendJoined(frames, data[:len(data)-len(d.Rest())])
		data = d.Rest()
	}
}

// AppendJoined appends a copy of a frame. A body frame is joined to one before it on the same channel,
// since a codec.Reader may split them anywhere.
func AppendJoined(frames []codec.Frame, f codec.Frame) []codec.Frame {
	if len(frames) > 0 && f.Type() == codec.FrameBody {
		last := &frames[len(frames)-1]
		if last.Type() == codec.FrameBody && last.Channel() == f.Channel() {
			*last = Channel(f.Channel()).Body(string(last.Payload()) + string(f.Payload()))
			return frames
		}
	}
	return append(frames, slices.Clone(f))
}
