//go:build integration

package sidecar

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

const (
	podName      = "team/worker-0"
	tasks, other = sidecartest.Tasks, sidecartest.Other
	one          = codectest.Channel(1)
)

// rabbit is launched by the first test that needs it.
var (
	rabbit *broker.Broker
	launch = sync.OnceValue(func() (err error) {
		rabbit, err = broker.Launch(broker.Options{Strict: true, TLS: true, Config: "collect_statistics_interval = 500"})
		return err
	})
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if rabbit == nil {
		return
	}
	rabbit.Close()
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
}

// A fixture is a pod whose sidecar runs in this process, and a vhost with both queues.
type fixture struct {
	*sidecartest.Pod
	t       *testing.T
	vhost   *broker.Vhost
	sidecar *Sidecar
	wires   []*wire
}

// onBothTypes runs a test on a classic queue and on a quorum queue.
func onBothTypes(t *testing.T, test func(t *testing.T, queueType string)) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			test(t, queueType)
		})
	}
}

// start has a classic work queue with ten messages.
func start(t *testing.T, options ...sidecartest.Option) *fixture {
	t.Helper()
	return startOn(t, "classic", options...)
}

func startOn(t *testing.T, queueType string, options ...sidecartest.Option) *fixture {
	t.Helper()
	must(t, launch())
	v := rabbit.NewVhost(t)
	v.Declare(tasks, amqp.Table{"x-queue-type": queueType})
	v.Declare(other, nil)
	sidecartest.Fill(v, tasks, 10)
	return startIn(t, v, options...)
}

// startIn starts a pod for the queues that a vhost has.
func startIn(t *testing.T, v *broker.Vhost, options ...sidecartest.Option) *fixture {
	t.Helper()
	pod := sidecartest.NewPod(t, v.URL())
	pod.SetSettings(sidecartest.Settings(options...))
	sidecar := New(Config{
		Pod:       podName,
		SecretDir: pod.SecretDir,
		Port:      pod.Port,
		DrainPort: pod.DrainPort,
		Log:       slog.New(slog.NewTextHandler(pod, nil)),
	})
	ended := make(chan error)
	go func() { ended <- sidecar.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-ended) })
	ctx, cancel := context.WithTimeout(t.Context(), sidecartest.Patience)
	defer cancel()
	must(t, Wait(ctx, pod.DrainPort))
	return &fixture{Pod: pod, t: t, vhost: v, sidecar: sidecar}
}

// change gives the sidecar the test's settings with these changes, and waits until they are in force.
func (f *fixture) change(changes ...sidecartest.Option) {
	f.t.Helper()
	f.Configure(sidecartest.Settings(changes...))
}

// counts waits until the report's totals are as wanted.
func (f *fixture) counts(wanted func(contract.QueueReport) bool) contract.Report {
	f.t.Helper()
	return f.AwaitReport(func(r contract.Report) bool { return wanted(r.Total()) })
}

// holds waits until the pod holds so many messages, and checks that it takes no more.
func (f *fixture) holds(want int64) {
	f.t.Helper()
	f.counts(func(q contract.QueueReport) bool { return q.Held == want })
	await.Throughout(f.t, sidecartest.Glance, func() error {
		if r := f.Report(); r.Total().Held != want {
			return fmt.Errorf("the pod went on from %d to %+v", want, r)
		}
		return nil
	})
}

func (f *fixture) gateIs(want contract.Gate) contract.Report {
	f.t.Helper()
	return f.AwaitReport(func(r contract.Report) bool { return r.Gate == want })
}

// stayConnectedAfterDrain has the worker hold a message that is no work, for which the sidecar keeps
// all of its connections open.
func (f *fixture) stayConnectedAfterDrain() {
	f.t.Helper()
	f.vhost.Declare("held", nil)
	sidecartest.Fill(f.vhost, "held", 1)
	_, ch := f.Connect()
	receive(f.t, f.consume(ch, "held"))
}

// terminate runs both preStop hooks.
func (f *fixture) terminate() *sidecartest.Hook {
	f.t.Helper()
	hook := f.PreStop()
	must(f.t, Drain(f.t.Context(), f.DrainPort))
	return hook
}

func (f *fixture) settles(queue string, ready, consumers int) {
	f.t.Helper()
	sidecartest.Settles(f.t, f.vhost, queue, ready, consumers)
}

func (f *fixture) consume(ch *amqp.Channel, queue string) <-chan amqp.Delivery {
	f.t.Helper()
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	must(f.t, err)
	return deliveries
}

func receive[T any](t *testing.T, from <-chan T) (got T) {
	t.Helper()
	select {
	case got, open := <-from:
		if !open {
			t.Fatalf("closed while waiting for a %T", got)
		}
		return got
	case <-time.After(sidecartest.Patience):
		t.Fatalf("no %T came", got)
	}
	return got
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
