//go:build integration

package sidecar

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

// staysConnected checks that the connection outlasts the three seconds after which the sidecar closes
// those of a drained pod.
func (w *wire) staysConnected() {
	w.t.Helper()
	await.Throughout(w.t, 4*time.Second, func() error {
		w.expectNothing()
		return nil
	})
}

func TestAnIdlePodDrainsAtOnce(t *testing.T) {
	t.Parallel()
	start(t).terminate().Returns("drained")
}

func TestTheWorkerDoesNotSeeTheCancel(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.stayConnectedAfterDrain()
	w.takeTwo("a")
	hook := w.terminate()
	w.settles(tasks, 8, 0)
	w.expectNothing()
	w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
	hook.Returns("drained")
	w.send(one.Cancel("a", 0))
	w.expect(codec.BasicCancelOk)
	w.expectNothing()
}

func TestNothingTakesWorkOnceTheDrainHasBegun(t *testing.T) {
	t.Parallel()
	f := start(t)
	before := f.dial(0)
	before.takeTwo("a")
	hook := f.terminate()
	must(t, Drain(t.Context(), f.DrainPort)) // a kubelet may run a hook twice
	f.settles(tasks, 8, 0)
	for _, w := range []*wire{before, f.dial(0)} {
		w.send(one.Consume(tasks, "", 0), one.Consume(tasks, "b", codectest.ConsumeNoWait), one.Get(tasks, 0), one.Get(tasks, codectest.GetNoAck))
		w.expect(codec.BasicConsumeOk, codec.BasicGetEmpty, codec.BasicGetEmpty)
		w.expectNothing()
	}
	before.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
	hook.Returns("drained")
	f.settles(tasks, 8, 0)
}

func TestAJobCanUseOtherQueuesDuringTheDrain(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Prefetch(1))
	_, ch := f.Connect()
	job := receive(t, f.consume(ch, tasks))
	hook := f.terminate()
	f.settles(tasks, 9, 0)

	must(t, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm("", other, true, false, amqp.Publishing{Body: []byte("reply")})
	must(t, err)
	if reply := receive(t, f.consume(ch, other)); !confirm.Wait() || string(reply.Body) != "reply" {
		t.Fatalf("confirmed: %t; the reply is %q", confirm.Acked(), reply.Body)
	}
	must(t, job.Ack(false))
	hook.Returns("drained")
}

func TestADrainAtFullSpeedLeavesNothingUnacked(t *testing.T) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			f := startOn(t, queueType, sidecartest.Prefetch(50))
			f.stayConnectedAfterDrain()
			sidecartest.Fill(f.vhost, tasks, 2990)
			_, ch := f.Connect()
			deliveries, underWay := f.consume(ch, tasks), make(chan bool, 1)
			var taken atomic.Int32
			go func() {
				for d := range deliveries {
					if taken.Add(1) == 200 {
						underWay <- true
					}
					_ = d.Ack(false) // a lost ack shows in the queue
				}
			}()
			receive(t, underWay)
			f.terminate().Returns("drained")
			rest := 3000 - int(taken.Load())
			f.settles(tasks, rest, 0)
			must(t, ch.Close())
			f.settles(tasks, rest, 0)
		})
	}
}

func TestNoRequestToTheDrainPortStartsADrain(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.dial(0).takeTwo("a")
	f.PreStop().Returns("not draining")
	for _, path := range []string{contract.DrainedPath, "/drain"} {
		response, err := http.Post(fmt.Sprintf("http://127.0.0.1:%d%s", f.DrainPort, path), "", strings.NewReader(drainCommand))
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode < http.StatusBadRequest {
			t.Errorf("POST %s: %s", path, response.Status)
		}
	}
	f.settles(tasks, 8, 1)
}

func TestTheWorkersHookMayComeFirst(t *testing.T) {
	t.Parallel()
	f := start(t)
	hook := f.PreStop()
	hook.Blocks()
	must(t, Drain(t.Context(), f.DrainPort))
	hook.Returns("drained")
}

func TestAWorkerMayFinishAnotherQueuesJobAfterTheDrain(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	sidecartest.Fill(w.vhost, other, 1)
	w.send(one.Consume(other, "a", 0))
	w.expect(codec.BasicConsumeOk, codec.BasicDeliver)
	w.terminate().Returns("drained")
	w.staysConnected()
	w.settles(other, 0, 1)
	w.send(one.Settle(codec.BasicAck, 1, 0))
	w.expect(codec.ConnectionClose)
	w.expectEnd()
	w.settles(other, 0, 0)
}

func TestConnectionsThatLingerAfterTheDrainAreClosed(t *testing.T) {
	t.Parallel()
	f := start(t)
	w := f.dial(0)
	w.takeTwo("a")
	hook := f.terminate()
	f.settles(tasks, 8, 0)
	w.staysConnected()
	w.expectNothing()
	w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
	hook.Returns("drained")
	// The second is a worker that was still starting when its pod was removed.
	for _, w := range []*wire{w, f.dial(0)} {
		if code := w.expect(codec.ConnectionClose).Short(); code != codec.ReplyForced {
			t.Errorf("closed with %d", code)
		}
		w.expectEnd()
	}
	f.settles(tasks, 8, 0)
}

func TestEveryContainersHookWaitsForTheDrain(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.takeTwo("a")
	hooks := []*sidecartest.Hook{w.PreStop(), w.terminate(), w.PreStop()}
	for _, hook := range hooks {
		hook.Blocks()
	}
	w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
	for _, hook := range append(hooks, w.PreStop()) {
		hook.Returns("drained")
	}
}

func TestASecondConnectionStaysWhileAnyMessageIsHeld(t *testing.T) {
	t.Parallel()
	f := start(t)
	sidecartest.Fill(f.vhost, other, 1)
	job, publisher := f.dial(0), f.dial(0)
	job.send(one.Get(other, 0))
	job.expect(codec.BasicGetOk)
	f.terminate().Returns("drained")
	publisher.staysConnected()
	f.settles(other, 0, 0)
	publisher.send(one.Publish(other), one.Header(2), one.Body("hi"))
	publisher.expectNothing()
	job.send(one.Settle(codec.BasicAck, 1, 0))
	publisher.expect(codec.ConnectionClose)
	f.settles(other, 1, 0)
}
