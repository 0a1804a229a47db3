//go:build integration

package sidecar

import (
	"net/http"
	"slices"
	"testing"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
)

// Each case takes work, and gives the step that lets go of the last of it. The drain must wait
// for that step and no longer, and leave the queue with the messages that were not acked.
var trackingCases = []struct {
	name  string
	take  func(*wire)
	last  func(*wire)
	ready int
}{
	{
		name: "single acks out of order", ready: 8,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.holdsAfter(one.Settle(codec.BasicAck, 2, 0)).send(one.Settle(codec.BasicAck, 1, 0)) },
	},
	{
		name: "acks that arrive together, around one that is missing", ready: 6,
		take: func(w *wire) {
			w.takeTwo("a")
			w.takeTwo("b")
		},
		last: func(w *wire) {
			w.holdsAfter(slices.Concat(one.Settle(codec.BasicAck, 1, 0), one.Settle(codec.BasicAck, 2, 0), one.Settle(codec.BasicAck, 4, 0)))
			w.send(one.Settle(codec.BasicAck, 3, 0))
			w.expectNothing()
		},
	},
	{
		name: "a server-made tag", ready: 8,
		take: func(w *wire) {
			w.send(one.Consume(tasks, "", 0))
			tag := string(w.expect(codec.BasicConsumeOk).ShortString())
			if got := string(w.expect(codec.BasicDeliver, codec.BasicDeliver).ShortString()); tag == "" || got != tag {
				w.t.Fatalf("the consumer is %q, and its delivery is for %q", tag, got)
			}
		},
		last: func(w *wire) { w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple)) },
	},
	{
		name: "a tag reused after a nowait cancel", ready: 6,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.Cancel("a", codectest.CancelNoWait))
			w.settles(tasks, 8, 0)
			w.takeTwo("a")
		},
		last: func(w *wire) {
			w.holdsAfter(one.Settle(codec.BasicAck, 3, codectest.Multiple)).send(one.Settle(codec.BasicAck, 4, 0))
		},
	},
	{
		name: "a tag reused from another queue", ready: 8,
		take: func(w *wire) {
			w.send(one.Consume(other, "a", codectest.ConsumeNoAck|codectest.ConsumeNoWait), one.Cancel("a", 0))
			w.expect(codec.BasicCancelOk)
			w.takeTwo("a")
		},
		last: func(w *wire) { w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple)) },
	},
	{
		name: "a nowait consume with no tag", ready: 8,
		take: func(w *wire) {
			w.send(one.Consume(tasks, "", codectest.ConsumeNoWait))
			w.expect(codec.BasicDeliver, codec.BasicDeliver)
		},
		last: func(w *wire) { w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple)) },
	},
	{
		name: "an ack of tag 0", ready: 8,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) {
			w.send(one.Settle(codec.BasicAck, 0, codectest.Multiple), one.Settle(codec.BasicAck, 0, codectest.Multiple))
		},
	},
	{
		name: "a nack of tag 0", ready: 10,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.Settle(codec.BasicNack, 0, codectest.Multiple|codectest.NackRequeue)) },
	},
	{
		name: "a reject, whose requeue bit is where multiple is in an ack", ready: 9,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) {
			w.holdsAfter(one.Settle(codec.BasicReject, 2, codectest.RejectRequeue)).send(one.Settle(codec.BasicReject, 1, 0))
		},
	},
	{
		name: "recover", ready: 10,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.Recover(codec.BasicRecover))
			w.expect(codec.BasicRecoverOk, codec.BasicDeliver, codec.BasicDeliver)
		},
		last: func(w *wire) { w.send(one.Recover(codec.BasicRecoverAsync)); w.expectNothing() },
	},
	{
		name: "basic.get", ready: 8,
		take: func(w *wire) {
			w.send(one.Get(other, 0), one.Get(tasks, codectest.GetNoAck), one.Get(tasks, 0))
			w.expect(codec.BasicGetEmpty, codec.BasicGetOk, codec.BasicGetOk)
		},
		last: func(w *wire) { w.send(one.Settle(codec.BasicAck, 2, 0)) },
	},
	{
		name: "a transaction", ready: 8,
		take: func(w *wire) {
			w.send(one.Begin(codec.TxSelect).End())
			w.expect(codectest.TxSelectOk)
			w.takeTwo("a")
		},
		last: func(w *wire) {
			w.holdsAfter(one.Settle(codec.BasicAck, 2, codectest.Multiple), one.Begin(codec.TxRollback).End(), one.Begin(codec.TxCommit).End(), one.Settle(codec.BasicAck, 2, codectest.Multiple))
			w.send(one.Begin(codec.TxCommit).End())
			w.expect(codectest.TxRollbackOk, codectest.TxCommitOk, codectest.TxCommitOk)
		},
	},
	{
		name: "a channel that the worker closes", ready: 10,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.Close()); w.expect(codectest.ChannelCloseOk) },
	},
	{
		name: "a channel that the broker closes over an unknown tag", ready: 10,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) {
			w.send(one.Settle(codec.BasicAck, 7, 0))
			w.expect(codec.ChannelClose)
			w.send(one.Begin(codectest.ChannelCloseOk).End())
		},
	},
	{
		name: "a channel number used again", ready: 8,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.Close())
			w.expect(codectest.ChannelCloseOk)
			w.send(one.Open())
			w.expect(codectest.ChannelOpenOk)
			w.takeTwo("a")
		},
		last: func(w *wire) { w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple)) },
	},
	{
		name: "the same tags on two channels", ready: 6,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(codectest.Channel(2).Open(), codectest.Channel(2).Consume(tasks, "a", 0))
			w.expect(codectest.ChannelOpenOk, codec.BasicConsumeOk, codec.BasicDeliver, codec.BasicDeliver)
		},
		last: func(w *wire) {
			w.holdsAfter(one.Settle(codec.BasicAck, 0, codectest.Multiple)).send(codectest.Channel(2).Settle(codec.BasicAck, 2, codectest.Multiple))
		},
	},
	{
		name: "two connections, the second of which dies", ready: 8,
		take: func(w *wire) { w.takeTwo("a"); w.dial(0).takeTwo("a") },
		last: func(w *wire) {
			w.holdsAfter(one.Settle(codec.BasicAck, 2, codectest.Multiple))
			must(w.t, w.wires[1].conn.Close())
		},
	},
	{
		name: "an ack just before the worker dies", ready: 9,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.Settle(codec.BasicAck, 1, 0)); must(w.t, w.conn.Close()) },
	},
	{
		name: "a drain in the middle of a publish", ready: 8,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.Publish(other), one.Header(4), one.Body("re"))
			w.settles(tasks, 8, 1)
		},
		last: func(w *wire) {
			w.send(one.Body("ly"), one.Settle(codec.BasicAck, 2, codectest.Multiple))
			w.settles(other, 1, 0)
		},
	},
}

// holdsAfter checks that these frames do not end the drain.
func (w *wire) holdsAfter(frames ...codec.Frame) *wire {
	w.t.Helper()
	w.send(frames...)
	w.PreStop().Blocks()
	return w
}

func TestDrainEndsWithTheLastDelivery(t *testing.T) {
	t.Parallel()
	for _, c := range trackingCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := start(t).dial(0)
			c.take(w)
			hook := w.terminate()
			hook.Blocks()
			c.last(w)
			hook.Returns("drained")
			w.settles(tasks, c.ready, 0)
		})
	}
}

func TestDeliveriesOutliveABrokerSideCancel(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.stayConnectedAfterDrain()
	w.takeTwo("a")
	w.vhost.Do(http.MethodDelete, w.vhost.Path("queues", tasks), nil, nil)
	w.expect(codec.BasicCancel)
	hook := w.terminate()
	hook.Blocks()
	w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
	hook.Returns("drained")
	w.expectNothing()
}

func TestAnEmptyQueueNameMeansTheLastOneDeclared(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, ch := f.Connect()
	_, err := ch.QueueDeclare(tasks, true, false, false, false, nil)
	must(t, err)
	f.consume(ch, "")
	f.settles(tasks, 8, 1)
}
