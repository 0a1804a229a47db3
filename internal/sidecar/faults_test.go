//go:build integration

package sidecar

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	f := start(t)
	bystander := f.dial(0)
	bystander.takeTwo("a")
	for reason, bad := range map[string]codec.Frame{
		"over the limit of 8192":  {byte(codec.FrameBody), 0, 1, 0xFF, 0xFF, 0xFF, 0xFF},
		"unknown type 71":         codec.Frame("GET / HTTP/1.1\r\n"),
		"no end marker":           {byte(codec.FrameHeartbeat), 0, 0, 0, 0, 0, 0, 0},
		"method 60.80 cannot":     one.Begin(codec.BasicAck).Octet(1).End(),
		"method 60.20 cannot":     one.Begin(codec.BasicConsume).Short(0).ShortString(tasks).Short(0).LongString([]byte("\x01k?")).End(),
		"does not fit the publis": slices.Concat(one.Publish(other), one.Header(1), one.Body("too long")),
		"content on channel 0":    codectest.Channel(0).Body("x"),
	} {
		w := f.dial(0)
		w.takeTwo("a")
		w.send(bad)
		d := w.expect(codec.ConnectionClose)
		if code, text := d.Short(), string(d.ShortString()); code != codec.ReplyFrameError || !strings.Contains(text, reason) {
			t.Errorf("closed with %d %q, want %q", code, text, reason)
		}
		w.expectEnd()
		f.AwaitLog(reason)
	}
	bystander.expectNothing()
	f.settles(tasks, 8, 1)
}

func TestAnotherProtocolIsToldWhichOneIsSpoken(t *testing.T) {
	t.Parallel()
	w := start(t).dialTCP()
	w.send(codec.Frame("AMQP\x03\x01\x00\x00"))
	if answer, err := io.ReadAll(w.conn); string(answer) != codec.ProtocolHeader {
		t.Errorf("the answer is %q (%v)", answer, err)
	}
	w.AwaitLog("must speak AMQP 0-9-1")
}

func TestALargeMessagePassesUnchangedBothWays(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, ch := f.Connect()
	sent := amqp.Publishing{Body: make([]byte, 16<<20), Headers: amqp.Table{"long": strings.Repeat("h", 100_000)}}
	_, _ = rand.Read(sent.Body)
	must(t, ch.Publish("", other, false, false, sent))
	if got := receive(t, f.consume(ch, other)); !bytes.Equal(got.Body, sent.Body) || got.Headers["long"] != sent.Headers["long"] {
		t.Error("the message was changed")
	}
}

func TestAWorkerThatNeitherReadsNorWritesKeepsItsJob(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, err := f.vhost.Channel().QueuePurge(tasks, false)
	must(t, err)
	f.vhost.Publish(tasks, "long job", strings.Repeat("more than the sockets hold", 600_000), "next")
	const heartbeat = 2
	w := f.dial(heartbeat)
	w.send(one.Consume(tasks, "a", 0))
	w.expect(codec.BasicConsumeOk, codec.BasicDeliver)
	f.settles(tasks, 1, 1)
	hook := f.terminate()
	time.Sleep(4 * heartbeat * time.Second) // the job; the broker drops a silent peer after three

	hook.Blocks()
	w.send(one.Settle(codec.BasicAck, 1, 0))
	w.expect(codec.BasicDeliver)
	w.send(one.Settle(codec.BasicAck, 2, 0))
	w.expectNothing()
	hook.Returns("drained")
	f.settles(tasks, 1, 0)
}

func TestAConnectionToABrokerThatNeverAnswersEnds(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	f := start(t)
	f.SetSecret(contract.KeyURL, "amqp://"+silent.Addr().String())
	w := f.dialTCP()
	w.send(codec.Frame(codec.ProtocolHeader))
	w.expectEnd()
	f.AwaitLog("no answer within 20s")
}

// The tests below disturb the broker or count the whole process, so they run alone.

func TestAHungBrokerEndsConnectionsAndTheDrain(t *testing.T) {
	f := start(t)
	w := f.dial(3)
	w.takeTwo("a")
	must(t, rabbit.Signal(syscall.SIGSTOP))
	defer func() { must(t, rabbit.Signal(syscall.SIGCONT)) }()

	hook := f.terminate()
	w.expectEnd()
	hook.Returns("drained")
	f.AwaitLog("broker: no heartbeat for 6s")
}

func TestAMemoryAlarmHoldsTheDrainUntilTheAckIsRead(t *testing.T) {
	f := start(t, sidecartest.Prefetch(1))
	conn, ch := f.Connect()
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	job := receive(t, f.consume(ch, tasks))
	hook := f.terminate()
	f.settles(tasks, 9, 0)

	must(t, rabbit.Ctl("set_vm_memory_high_watermark", "0"))
	await.Until(t, sidecartest.Patience, func() error {
		must(t, ch.Publish("", other, false, false, amqp.Publishing{Body: []byte("result")}))
		if len(blocked) == 0 {
			return fmt.Errorf("the worker has had no connection.blocked")
		}
		return nil
	})
	must(t, job.Ack(false))
	defer hook.Returns("drained")
	defer func() { must(t, rabbit.Ctl("set_vm_memory_high_watermark", "0.6")) }()
	hook.Blocks()
}

func TestAWorkerReconnectsAfterTheBrokerRestarts(t *testing.T) {
	f := start(t)
	w := f.dial(0)
	w.takeTwo("a")
	rabbit.Kill()
	w.expectEnd()
	f.dialTCP().send(codec.Frame(codec.ProtocolHeader))
	f.AwaitLog("cannot reach the broker")
	must(t, rabbit.Start())

	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	f.settles(tasks, 8, 1)
	hook := f.terminate()
	f.settles(tasks, 8, 0)
	must(t, receive(t, deliveries).Ack(false))
	must(t, receive(t, deliveries).Ack(false))
	hook.Returns("drained")
}

func TestEndedConnectionsLeaveNoGoroutineOrSocket(t *testing.T) {
	f := start(t)
	usage := func() (goroutines, files int) {
		open, err := os.ReadDir("/dev/fd")
		must(t, err)
		return runtime.NumGoroutine(), len(open)
	}
	goroutines, files := usage()
	for range 10 {
		probe, halfOpen, killed, broken := f.dialTCP(), f.dialTCP(), f.dial(1), f.dial(1)
		halfOpen.send(codec.Frame(codec.ProtocolHeader))
		killed.send(one.Consume(tasks, "a", 0), one.Publish(other), one.Header(10))
		broken.send(codec.Frame("not a frame"))
		broken.expectEnd()
		for _, w := range []*wire{probe, halfOpen, killed, broken} {
			must(t, w.conn.Close())
		}
		conn, _ := f.Connect()
		must(t, conn.Close())
	}
	await.Until(t, sidecartest.Patience, func() error {
		if g, n := usage(); g > goroutines || n > files {
			return fmt.Errorf("%d goroutines and %d files, from %d and %d", g, n, goroutines, files)
		}
		return nil
	})
}
