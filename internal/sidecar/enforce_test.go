//go:build integration

package sidecar

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

func TestAConsumerGetsTheSpecsPrefetch(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, queueType string
		option          sidecartest.Option
		asked           int
		global          bool
		want            int
	}{
		{"asking for more", "classic", sidecartest.Prefetch(2), 500, false, 2},
		{"asking for more of a quorum queue", "quorum", sidecartest.Prefetch(2), 500, false, 2},
		{"asking for less", "classic", sidecartest.Prefetch(4), 1, false, 4},
		{"asking for more on the channel", "classic", sidecartest.Prefetch(2), 500, true, 2},
		{"asking for less on the channel", "classic", sidecartest.Prefetch(4), 1, true, 4},
		{"unlimited", "classic", sidecartest.Prefetch(0), 1, false, 10},
		{"unlimited on the channel", "classic", sidecartest.Prefetch(0), 1, true, 10},
		{"but not under DrainOnly", "classic", sidecartest.DrainOnly, 7, false, 7},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := startOn(t, c.queueType, c.option)
			_, ch := f.Connect()
			must(t, ch.Qos(c.asked, 0, c.global))
			f.consume(ch, tasks)
			must(t, ch.Qos(c.asked, 0, c.global))
			f.settles(tasks, 10-c.want, 1)
		})
	}
}

func TestOtherQueuesKeepTheWorkersPrefetch(t *testing.T) {
	t.Parallel()
	f := start(t)
	sidecartest.Fill(f.vhost, other, 10)
	_, ch := f.Connect()
	must(t, ch.Qos(7, 0, false))
	f.consume(ch, tasks)
	f.consume(ch, other)
	f.settles(tasks, 8, 1)
	f.settles(other, 3, 1)
}

func TestAWorkerKeepsWhatItAddsToItsChannelsPrefetch(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, ch := f.Connect()
	must(t, ch.Qos(1, 0, false))
	must(t, ch.Qos(64, 0, true))
	deliveries := f.consume(ch, tasks)
	must(t, ch.Qos(67, 0, true))
	f.settles(tasks, 5, 1)

	must(t, ch.Qos(64, 0, true))
	must(t, ch.Qos(500, 0, false)) // sent on, this would lift the channel's limit
	for range 4 {
		must(t, receive(t, deliveries).Ack(false))
	}
	f.settles(tasks, 4, 1)
}

func TestAutoForwardsOnlyThePrefetchAndAcksWhateverHappens(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*wire){
		"ack":  func(w *wire) { w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple)) },
		"nack": func(w *wire) { w.send(one.Settle(codec.BasicNack, 0, codectest.Multiple|codectest.NackRequeue)) },
		"reject": func(w *wire) {
			w.send(one.Settle(codec.BasicReject, 1, codectest.RejectRequeue), one.Settle(codec.BasicReject, 2, 0))
		},
		"recover":      func(w *wire) { w.send(one.Recover(codec.BasicRecover)) },
		"channel ends": func(w *wire) { w.send(one.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t, sidecartest.AutoAck).dial(0)
			w.takeTwo("a")
			hook := w.terminate()
			hook.Blocks()
			end(w)
			hook.Returns("drained")
			must(t, w.conn.Close())
			w.settles(tasks, 8, 0)
		})
	}
}

func TestAWorkerThatDiesLosesItsMessagesOnlyUnderAuto(t *testing.T) {
	t.Parallel()
	for ready, mode := range map[int]sidecartest.Option{8: sidecartest.AutoAck, 10: func(*contract.Settings) {}} {
		w := startOn(t, "quorum", mode).dial(0)
		w.takeTwo("a")
		w.settles(tasks, 8, 1)
		must(t, w.conn.Close())
		w.settles(tasks, ready, 0)
	}
}

func TestAutoWithNoPrefetchAcksAsItForwards(t *testing.T) {
	t.Parallel()
	w := start(t, sidecartest.AutoAck, sidecartest.Prefetch(0)).dial(0)
	w.takeTwo("a")
	w.expect(codec.BasicDeliver, codec.BasicDeliver, codec.BasicDeliver, codec.BasicDeliver, codec.BasicDeliver, codec.BasicDeliver, codec.BasicDeliver, codec.BasicDeliver)
	w.send(one.Settle(codec.BasicAck, 1, 0), one.Settle(codec.BasicNack, 3, codectest.Multiple|codectest.NackRequeue))
	w.expectNothing()
	// The broker closes the channel before the sidecar could ack anything more.
	w.send(one.Get("missing", 0))
	w.expect(codec.ChannelClose)
	w.settles(tasks, 0, 0)
}

func TestAutoLeavesOtherQueuesToTheWorker(t *testing.T) {
	t.Parallel()
	w := start(t, sidecartest.AutoAck).dial(0)
	sidecartest.Fill(w.vhost, other, 2)
	w.send(one.Get(other, 0), one.Get(tasks, 0), one.Get(other, 0))
	w.expect(codec.BasicGetOk, codec.BasicGetOk, codec.BasicGetOk)
	w.send(one.Settle(codec.BasicNack, 3, codectest.Multiple|codectest.NackRequeue))
	w.expectNothing()
	w.settles(other, 2, 0)
	w.settles(tasks, 9, 0)
}

func TestANoAckWorkerPassesAndIsOnlyCancelled(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.send(one.Consume(tasks, "a", codectest.ConsumeNoAck))
	w.settles(tasks, 0, 1)
	w.terminate().Returns("drained")
	w.settles(tasks, 0, 0)
}

func TestConsumersStateWhatIsInForce(t *testing.T) {
	t.Parallel()
	stated := func(prefetch float64, ackMode string) amqp.Table {
		return amqp.Table{"x-priority": 5.0, contract.ArgPod: "team/worker-0", contract.ArgPrefetch: prefetch, contract.ArgAckMode: ackMode}
	}
	for _, c := range []struct {
		name, queue string
		option      sidecartest.Option
		noAck       bool
		want        amqp.Table
	}{
		{"Manual", tasks, sidecartest.Prefetch(3), false, stated(3, "manual")},
		{"Auto", tasks, sidecartest.AutoAck, false, stated(2, "auto")},
		{"a no-ack worker", tasks, sidecartest.Prefetch(3), true, stated(0, "auto")},
		{"DrainOnly", tasks, sidecartest.DrainOnly, false, amqp.Table{"x-priority": 5.0, contract.ArgPod: "team/worker-0"}},
		{"another queue", other, sidecartest.AutoAck, false, amqp.Table{"x-priority": 5.0, contract.ArgPod: "its own"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := start(t, c.option)
			_, ch := f.Connect()
			_, err := ch.Consume(c.queue, "", c.noAck, false, false, false, amqp.Table{"x-priority": 5, contract.ArgPod: "its own"})
			must(t, err)
			await.Until(t, sidecartest.Patience, func() error {
				var consumers []struct{ Arguments amqp.Table }
				f.vhost.Do(http.MethodGet, f.vhost.Path("consumers"), nil, &consumers)
				if len(consumers) != 1 || !cmp.Equal(consumers[0].Arguments, c.want) {
					return fmt.Errorf("the broker lists %v, want %v", consumers, c.want)
				}
				return nil
			})
		})
	}
}
