//go:build integration

package worker_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
	"workqueue.dev/operator/worker"
)

const (
	patience = 30 * time.Second
	queue    = "tasks"
)

var rabbit *broker.Broker

// TestMain also checks that no worker of any test has left a goroutine behind.
func TestMain(m *testing.M) {
	var err error
	if rabbit, err = broker.Launch(broker.Options{Strict: true, TLS: true}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	rabbit.Close()
	if err := goleak.Find(); err != nil && code == 0 {
		log.Fatal(err)
	}
	os.Exit(code)
}

// forbidLeaks also finds a forgotten connection, which the broker's end hides from TestMain.
// The test must not be parallel.
func forbidLeaks(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { await.Until(t, patience, func() error { return goleak.Find(before) }) })
}

// queueWith makes a queue for an example, which has no test to fail.
func queueWith(name string, bodies ...string) (url string, remove func()) {
	request := func(method, path string, body any) {
		if err := rabbit.Request(method, path, body, nil); err != nil {
			fmt.Println(err)
		}
	}
	request(http.MethodPut, "queues/%2F/"+name, map[string]bool{"durable": true})
	for _, body := range bodies {
		request(http.MethodPost, "exchanges/%2F/amq.default/publish",
			map[string]any{"routing_key": name, "payload": body, "payload_encoding": "string", "properties": struct{}{}})
	}
	return "amqp://guest:guest@" + rabbit.Address(), func() { request(http.MethodDelete, "queues/%2F/"+name, nil) }
}

// A bench is a quorum queue whose rejected messages go to the queue "dead".
type bench struct {
	*broker.Vhost
	t *testing.T
	// started gets each message that the handlers of this type are given.
	started chan worker.Message
	log     transcript
}

func newBench(t *testing.T, backlog int) *bench {
	b := &bench{Vhost: rabbit.NewVhost(t), t: t, started: make(chan worker.Message, 1000)}
	b.Declare("dead", nil)
	b.declare()
	bodies := make([]string, backlog)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	b.Publish(queue, bodies...)
	return b
}

func (b *bench) declare() {
	b.Declare(queue, amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
}

// start runs a worker. Stopping it does not wait; wait stops it too.
func (b *bench) start(c worker.Config, handle worker.Handler) (stop, wait func()) {
	c.URL, c.Queue, c.Logger = b.URL(), queue, slog.New(slog.NewTextHandler(&b.log, nil))
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx, handle); err != nil {
			b.t.Error(err)
		}
	})
	wait = func() { stop(); running.Wait() }
	b.t.Cleanup(wait)
	return stop, wait
}

func (b *bench) succeed(_ context.Context, m worker.Message) error {
	b.started <- m
	return nil
}

// gate gives a handler whose jobs run until open is called, and fail if their context ends.
func (b *bench) gate() (handle worker.Handler, open func()) {
	opened, open := context.WithCancel(b.t.Context())
	return func(ctx context.Context, m worker.Message) error {
		b.started <- m
		select {
		case <-opened.Done():
		case <-ctx.Done():
		}
		return ctx.Err()
	}, open
}

func (b *bench) awaitJobs(n int) (last worker.Message) {
	b.t.Helper()
	for i := range n {
		select {
		case last = <-b.started:
		case <-time.After(patience):
			b.t.Fatalf("%d of %d jobs started; the log:\n%s", i, n, &b.log)
		}
	}
	return last
}

func (b *bench) has(name string, ready, consumers int) func() error {
	return func() error {
		q, err := b.Inspect(name)
		if err == nil && (q.Messages != ready || q.Consumers != consumers) {
			return fmt.Errorf("%s has %d ready and %d consumers, want %d and %d", name, q.Messages, q.Consumers, ready, consumers)
		}
		return err
	}
}

// settles waits for a queue's counts, and checks that they stay and that no further job starts.
func (b *bench) settles(name string, ready, consumers int) {
	b.t.Helper()
	await.Until(b.t, patience, b.has(name, ready, consumers))
	await.Throughout(b.t, 200*time.Millisecond, b.has(name, ready, consumers))
	if n := len(b.started); n > 0 {
		b.t.Fatalf("%d more jobs started", n)
	}
}

// awaitStopping does not count consumers: a quorum queue lists a cancelled one until it holds nothing.
func (b *bench) awaitStopping(ready int) {
	b.t.Helper()
	b.log.await(b.t, "Stopping")
	await.Until(b.t, patience, func() error {
		q, err := b.Inspect(queue)
		if err == nil && q.Messages != ready {
			return fmt.Errorf("%d messages are ready, want %d", q.Messages, ready)
		}
		return err
	})
}

// A transcript is a log that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) await(t *testing.T, text string) {
	t.Helper()
	await.Until(t, patience, func() error {
		if !strings.Contains(l.String(), text) {
			return fmt.Errorf("no %q in the log:\n%s", text, l)
		}
		return nil
	})
}
