//go:build integration

package sidecar

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

func TestAConsumerGetsTheSpecsPrefetch(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, queueType string
		option          option
		asked           int
		global          bool
		want            int
	}{
		{"asking for more", "classic", withPrefetch(2), 500, false, 2},
		{"asking for more of a quorum queue", "quorum", withPrefetch(2), 500, false, 2},
		{"asking for less", "classic", withPrefetch(4), 1, false, 4},
		{"asking for more on the channel", "classic", withPrefetch(2), 500, true, 2},
		{"asking for less on the channel", "classic", withPrefetch(4), 1, true, 4},
		{"unlimited", "classic", withPrefetch(0), 1, false, 10},
		{"unlimited on the channel", "classic", withPrefetch(0), 1, true, 10},
		{"but not under DrainOnly", "classic", drainOnly, 7, false, 7},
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
		"ack":          func(w *wire) { w.send(one.settle(basicAck, 2, ackMultiple)) },
		"nack":         func(w *wire) { w.send(one.settle(basicNack, 0, ackMultiple|nackRequeue)) },
		"reject":       func(w *wire) { w.send(one.settle(basicReject, 1, rejectRequeue), one.settle(basicReject, 2, 0)) },
		"recover":      func(w *wire) { w.send(one.recover(basicRecover)) },
		"channel ends": func(w *wire) { w.send(one.close()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t, autoAck).dial(0)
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
	for ready, mode := range map[int]option{8: autoAck, 10: func(*Server) {}} {
		w := startOn(t, "quorum", mode).dial(0)
		w.takeTwo("a")
		w.settles(tasks, 8, 1)
		must(t, w.conn.Close())
		w.settles(tasks, ready, 0)
	}
}

func TestAutoWithNoPrefetchAcksAsItForwards(t *testing.T) {
	t.Parallel()
	w := start(t, autoAck, withPrefetch(0)).dial(0)
	w.takeTwo("a")
	w.expect(basicDeliver, basicDeliver, basicDeliver, basicDeliver, basicDeliver, basicDeliver, basicDeliver, basicDeliver)
	w.send(one.settle(basicAck, 1, 0), one.settle(basicNack, 3, ackMultiple|nackRequeue))
	w.expectNothing()
	// The broker closes the channel before the sidecar could ack anything more.
	w.send(one.get("missing", 0))
	w.expect(channelClose)
	w.settles(tasks, 0, 0)
}

func TestAutoLeavesOtherQueuesToTheWorker(t *testing.T) {
	t.Parallel()
	w := start(t, autoAck).dial(0)
	sidecartest.Fill(w.vhost, other, 2)
	w.send(one.get(other, 0), one.get(tasks, 0), one.get(other, 0))
	w.expect(basicGetOk, basicGetOk, basicGetOk)
	w.send(one.settle(basicNack, 3, ackMultiple|nackRequeue))
	w.expectNothing()
	w.settles(other, 2, 0)
	w.settles(tasks, 9, 0)
}

func TestANoAckWorkerPassesAndIsOnlyCancelled(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.send(one.consume(tasks, "a", consumeNoAck))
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
		option      option
		noAck       bool
		want        amqp.Table
	}{
		{"Manual", tasks, withPrefetch(3), false, stated(3, "manual")},
		{"Auto", tasks, autoAck, false, stated(2, "auto")},
		{"a no-ack worker", tasks, withPrefetch(3), true, stated(0, "auto")},
		{"DrainOnly", tasks, drainOnly, false, amqp.Table{"x-priority": 5.0, contract.ArgPod: "team/worker-0"}},
		{"another queue", other, autoAck, false, amqp.Table{"x-priority": 5.0, contract.ArgPod: "its own"}},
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
