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

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func TestAnIdlePodDrainsAtOnce(t *testing.T) {
	t.Parallel()
	start(t).terminate().Returns("drained")
}

func TestTheWorkerDoesNotSeeTheCancel(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.takeTwo("a")
	hook := w.terminate()
	w.settles(tasks, 8, 0)
	w.expectNothing()
	w.send(one.settle(basicAck, 2, ackMultiple))
	hook.Returns("drained")
	w.send(one.cancel("a", 0))
	w.expect(basicCancelOk)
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
		w.send(one.consume(tasks, "", 0), one.consume(tasks, "b", consumeNoWait), one.get(tasks, 0), one.get(tasks, getNoAck))
		w.expect(basicConsumeOk, basicGetEmpty, basicGetEmpty)
		w.expectNothing()
	}
	before.send(one.settle(basicAck, 2, ackMultiple))
	hook.Returns("drained")
	f.settles(tasks, 8, 0)
}

func TestAJobCanUseOtherQueuesDuringTheDrain(t *testing.T) {
	t.Parallel()
	f := start(t, withPrefetch(1))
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
			f := startOn(t, queueType, withPrefetch(50))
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
	f := start(t, func(s *Server) { s.drain.hookWait = sidecartest.Glance })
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
	w := start(t, func(s *Server) { s.drain.linger = sidecartest.Glance / 3 }).dial(0)
	sidecartest.Fill(w.vhost, other, 1)
	w.send(one.consume(other, "a", 0))
	w.expect(basicConsumeOk, basicDeliver)
	w.terminate().Returns("drained")
	w.settles(other, 0, 1)
	w.send(one.settle(basicAck, 1, 0))
	w.expect(connectionClose)
	w.expectEnd()
	w.settles(other, 0, 0)
}

func TestConnectionsThatLingerAfterTheDrainAreClosed(t *testing.T) {
	t.Parallel()
	f := start(t, func(s *Server) { s.drain.linger = time.Second })
	w := f.dial(0)
	w.takeTwo("a")
	hook := f.terminate()
	f.settles(tasks, 8, 0)
	time.Sleep(time.Second) // a job that is longer than the linger
	w.expectNothing()
	w.send(one.settle(basicAck, 2, ackMultiple))
	hook.Returns("drained")
	// The second is a worker that was still starting when its pod was removed.
	for _, w := range []*wire{w, f.dial(0)} {
		if code := w.expect(connectionClose).short(); code != replyForced {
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
	w.send(one.settle(basicAck, 2, ackMultiple))
	for _, hook := range append(hooks, w.PreStop()) {
		hook.Returns("drained")
	}
}

func TestASecondConnectionStaysWhileAnyMessageIsHeld(t *testing.T) {
	t.Parallel()
	f := start(t, func(s *Server) { s.drain.linger = sidecartest.Glance / 3 })
	sidecartest.Fill(f.vhost, other, 1)
	job, publisher := f.dial(0), f.dial(0)
	job.send(one.get(other, 0))
	job.expect(basicGetOk)
	f.terminate().Returns("drained")
	f.settles(other, 0, 0)
	publisher.send(one.publish(other), one.header(2), one.body("hi"))
	publisher.expectNothing()
	job.send(one.settle(basicAck, 1, 0))
	publisher.expect(connectionClose)
	f.settles(other, 1, 0)
}
