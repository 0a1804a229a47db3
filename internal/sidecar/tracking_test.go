//go:build integration

package sidecar

import (
	"net/http"
	"slices"
	"testing"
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
		last: func(w *wire) { w.holdsAfter(one.settle(basicAck, 2, 0)).send(one.settle(basicAck, 1, 0)) },
	},
	{
		name: "acks that arrive together, around one that is missing", ready: 6,
		take: func(w *wire) {
			w.takeTwo("a")
			w.takeTwo("b")
		},
		last: func(w *wire) {
			w.holdsAfter(slices.Concat(one.settle(basicAck, 1, 0), one.settle(basicAck, 2, 0), one.settle(basicAck, 4, 0)))
			w.send(one.settle(basicAck, 3, 0))
			w.expectNothing()
		},
	},
	{
		name: "a server-made tag", ready: 8,
		take: func(w *wire) {
			w.send(one.consume(tasks, "", 0))
			tag := string(w.expect(basicConsumeOk).shortString())
			if got := string(w.expect(basicDeliver, basicDeliver).shortString()); tag == "" || got != tag {
				w.t.Fatalf("the consumer is %q, and its delivery is for %q", tag, got)
			}
		},
		last: func(w *wire) { w.send(one.settle(basicAck, 2, ackMultiple)) },
	},
	{
		name: "a tag reused after a nowait cancel", ready: 6,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.cancel("a", cancelNoWait))
			w.settles(tasks, 8, 0)
			w.takeTwo("a")
		},
		last: func(w *wire) { w.holdsAfter(one.settle(basicAck, 3, ackMultiple)).send(one.settle(basicAck, 4, 0)) },
	},
	{
		name: "a tag reused from another queue", ready: 8,
		take: func(w *wire) {
			w.send(one.consume(other, "a", consumeNoAck|consumeNoWait), one.cancel("a", 0))
			w.expect(basicCancelOk)
			w.takeTwo("a")
		},
		last: func(w *wire) { w.send(one.settle(basicAck, 2, ackMultiple)) },
	},
	{
		name: "a nowait consume with no tag", ready: 8,
		take: func(w *wire) {
			w.send(one.consume(tasks, "", consumeNoWait))
			w.expect(basicDeliver, basicDeliver)
		},
		last: func(w *wire) { w.send(one.settle(basicAck, 2, ackMultiple)) },
	},
	{
		name: "an ack of tag 0", ready: 8,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.settle(basicAck, 0, ackMultiple), one.settle(basicAck, 0, ackMultiple)) },
	},
	{
		name: "a nack of tag 0", ready: 10,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.settle(basicNack, 0, ackMultiple|nackRequeue)) },
	},
	{
		name: "a reject, whose requeue bit is where multiple is in an ack", ready: 9,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) {
			w.holdsAfter(one.settle(basicReject, 2, rejectRequeue)).send(one.settle(basicReject, 1, 0))
		},
	},
	{
		name: "recover", ready: 10,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.recover(basicRecover))
			w.expect(basicRecoverOk, basicDeliver, basicDeliver)
		},
		last: func(w *wire) { w.send(one.recover(basicRecoverAsync)); w.expectNothing() },
	},
	{
		name: "basic.get", ready: 8,
		take: func(w *wire) {
			w.send(one.get(other, 0), one.get(tasks, getNoAck), one.get(tasks, 0))
			w.expect(basicGetEmpty, basicGetOk, basicGetOk)
		},
		last: func(w *wire) { w.send(one.settle(basicAck, 2, 0)) },
	},
	{
		name: "a transaction", ready: 8,
		take: func(w *wire) {
			w.send(one.begin(txSelect).end())
			w.expect(txSelectOk)
			w.takeTwo("a")
		},
		last: func(w *wire) {
			w.holdsAfter(one.settle(basicAck, 2, ackMultiple), one.begin(txRollback).end(), one.begin(txCommit).end(), one.settle(basicAck, 2, ackMultiple))
			w.send(one.begin(txCommit).end())
			w.expect(txRollbackOk, txCommitOk, txCommitOk)
		},
	},
	{
		name: "a channel that the worker closes", ready: 10,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.close()); w.expect(channelCloseOk) },
	},
	{
		name: "a channel that the broker closes over an unknown tag", ready: 10,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) {
			w.send(one.settle(basicAck, 7, 0))
			w.expect(channelClose)
			w.send(one.begin(channelCloseOk).end())
		},
	},
	{
		name: "a channel number used again", ready: 8,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.close())
			w.expect(channelCloseOk)
			w.send(one.open())
			w.expect(channelOpenOk)
			w.takeTwo("a")
		},
		last: func(w *wire) { w.send(one.settle(basicAck, 2, ackMultiple)) },
	},
	{
		name: "the same tags on two channels", ready: 6,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(on(2).open(), on(2).consume(tasks, "a", 0))
			w.expect(channelOpenOk, basicConsumeOk, basicDeliver, basicDeliver)
		},
		last: func(w *wire) {
			w.holdsAfter(one.settle(basicAck, 0, ackMultiple)).send(on(2).settle(basicAck, 2, ackMultiple))
		},
	},
	{
		name: "two connections, the second of which dies", ready: 8,
		take: func(w *wire) { w.takeTwo("a"); w.dial(0).takeTwo("a") },
		last: func(w *wire) {
			w.holdsAfter(one.settle(basicAck, 2, ackMultiple))
			must(w.t, w.wires[1].conn.Close())
		},
	},
	{
		name: "an ack just before the worker dies", ready: 9,
		take: func(w *wire) { w.takeTwo("a") },
		last: func(w *wire) { w.send(one.settle(basicAck, 1, 0)); must(w.t, w.conn.Close()) },
	},
	{
		name: "a drain in the middle of a publish", ready: 8,
		take: func(w *wire) {
			w.takeTwo("a")
			w.send(one.publish(other), one.header(4), one.body("re"))
			w.settles(tasks, 8, 1)
		},
		last: func(w *wire) { w.send(one.body("ly"), one.settle(basicAck, 2, ackMultiple)); w.settles(other, 1, 0) },
	},
}

// holdsAfter checks that these frames do not end the drain.
func (w *wire) holdsAfter(frames ...frame) *wire {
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
	w.takeTwo("a")
	w.vhost.Do(http.MethodDelete, w.vhost.Path("queues", tasks), nil, nil)
	w.expect(basicCancel)
	hook := w.terminate()
	hook.Blocks()
	w.send(one.settle(basicAck, 2, ackMultiple))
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
