//go:build integration

// These tests follow failed messages through packages retry and deadletter on real brokers. They are
// in one package because most of them need both, and so that they can share the brokers.
package failures_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/dial"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
	"workqueue.dev/operator/worker"
)

const (
	timeout          = time.Minute
	quorum, classic  = "quorum", "classic"
	failuresExchange = "workqueue.failures"
	deliveryLimit    = 20
)

var current, older *broker.Broker

func TestMain(m *testing.M) {
	var err error
	if current, err = broker.Launch(broker.Options{Strict: true}); err == nil {
		older, err = broker.Launch(broker.Options{Line: broker.Older})
	}
	code := 0
	if err == nil {
		code = m.Run()
	}
	for _, b := range []*broker.Broker{current, older} {
		if b != nil {
			b.Close()
		}
	}
	if err == nil && code == 0 {
		// The clock of regexp2 runs on for a while after the last match of a policy's pattern.
		err = goleak.Find(goleak.IgnoreAnyFunction("github.com/dlclark/regexp2.runClock"))
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// A fixture is a work queue and its auxiliary queues, in a vhost of their own.
type fixture struct {
	*broker.Vhost
	retry.Route
	t         testing.TB
	kind      string
	conn      *client.Conn
	retries   atomic.Int64
	deaths    atomic.Int64
	discards  atomic.Int64
	delayTime time.Duration
}

// everywhere runs a test on both broker lines, for the given queue types or else for both.
func everywhere(t *testing.T, delays int, test func(*testing.T, *fixture), kinds ...string) {
	t.Parallel()
	if len(kinds) == 0 {
		kinds = []string{quorum, classic}
	}
	for line, b := range map[string]*broker.Broker{"current": current, "older": older} {
		for _, kind := range kinds {
			t.Run(line+"/"+kind, func(t *testing.T) {
				t.Parallel()
				test(t, newFixture(t, b, kind, delays))
			})
		}
	}
}

// newFixture gives the nth delay queue n times 100 ms.
func newFixture(t testing.TB, b *broker.Broker, kind string, delays int) *fixture {
	f := &fixture{Vhost: b.NewVhost(t), t: t, kind: kind, Route: retry.Route{Work: "tasks", Failed: "tasks.failed", Dead: "tasks.dead"}}
	f.declareAuxiliary(f.Failed, amqp.Table{})
	f.declareAuxiliary(f.Dead, amqp.Table{})
	for i := range delays {
		ttl := 100 * (i + 1)
		f.delayTime += time.Duration(ttl) * time.Millisecond
		f.Delays = append(f.Delays, fmt.Sprintf("tasks.retry.%dms", ttl))
		args := amqp.Table{"x-message-ttl": ttl, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": f.Work}
		if kind == quorum {
			args["x-dead-letter-strategy"], args["x-overflow"] = "at-least-once", "reject-publish"
		}
		f.declareAuxiliary(f.Delays[i], args)
	}
	f.Do(http.MethodPut, f.Path("exchanges", failuresExchange), map[string]any{"type": "headers", "durable": true}, nil)
	f.routeFailures(f.Failed, f.Dead)
	f.setPolicy(map[string]any{})
	f.Declare(f.Work, amqp.Table{"x-queue-type": kind})
	f.conn = f.connect(directly)
	return f
}

func (f *fixture) routeFailures(to, notTo string) {
	ch, match := f.Channel(), amqp.Table{"x-match": "all-with-x", "x-last-death-queue": f.Work}
	f.must(ch.QueueBind(to, "", failuresExchange, false, match))
	f.must(ch.QueueUnbind(notTo, "", failuresExchange, match))
}

func (f *fixture) declareAuxiliary(name string, args amqp.Table) {
	args["x-queue-type"] = f.kind
	if f.kind == quorum {
		args["x-delivery-limit"] = math.MaxInt32
	}
	f.Declare(name, args)
}

func (f *fixture) setPolicy(keys map[string]any) {
	keys["dead-letter-exchange"], keys["overflow"] = failuresExchange, "reject-publish"
	if f.kind == quorum {
		keys["dead-letter-strategy"], keys["delivery-limit"] = "at-least-once", deliveryLimit
	}
	f.Do(http.MethodPut, f.Path("policies", "work"), map[string]any{"pattern": "^tasks$", "apply-to": "queues", "definition": keys}, nil)
}

// limitWork makes the work queue anew, since a policy reaches an existing one only after a while.
func (f *fixture) limitWork(maxLength int) {
	f.Do(http.MethodDelete, f.Path("queues", f.Work), nil, nil)
	f.setPolicy(map[string]any{"max-length": maxLength})
	f.Declare(f.Work, amqp.Table{"x-queue-type": f.kind})
}

func (f *fixture) connect(under client.Filter) *client.Conn {
	conn, err := f.dial(under)
	f.must(err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// dial lets under see, or change, what the broker sends.
func (f *fixture) dial(under client.Filter) (*client.Conn, error) {
	return client.Open(func(filter client.Filter) (*amqp.Connection, error) {
		return dial.AMQP(context.Background(), contract.Login{URL: f.URL()}, dial.Options{Filter: func(socket net.Conn) net.Conn { return filter(under(socket)) }})
	})
}

func directly(socket net.Conn) net.Conn { return socket }

func (f *fixture) scanner(limit int) deadletter.Scanner {
	return deadletter.Scanner{Queue: f.Dead, Limit: limit, Classic: f.kind == classic}
}

func (f *fixture) peek(scanner deadletter.Scanner) (seen []failure.Message) {
	f.t.Helper()
	_, err := scanner.Peek(f.t.Context(), f.conn, 1<<10, func(m failure.Message) { seen = append(seen, m) })
	f.must(err)
	return seen
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// background runs a task, which must not fail, until stop is called or the test ends.
func (f *fixture) background(task func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := task(ctx); err != nil {
			f.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) count(to retry.Destination) {
	switch to {
	case retry.Retry:
		f.retries.Add(1)
	case retry.Dead:
		f.deaths.Add(1)
	case retry.Discarded:
		f.discards.Add(1)
	}
}

func (f *fixture) move() (stop func()) {
	return f.background(func(ctx context.Context) error { return retry.Move(ctx, f.conn, f.Route, nil, f.count) })
}

func (f *fixture) work(handle worker.Handler) (stop func()) {
	config := worker.Config{URL: f.URL(), Queue: f.Work, Prefetch: 10, Logger: slog.New(slog.DiscardHandler)}
	return f.background(func(ctx context.Context) error { return config.Run(ctx, handle) })
}

func (f *fixture) awaitReady(queue string, want int) {
	f.t.Helper()
	await.Until(f.t, timeout, func() error {
		q, err := f.Inspect(queue)
		if err == nil && q.Messages != want {
			return fmt.Errorf("%s has %d messages ready, want %d", queue, q.Messages, want)
		}
		return err
	})
}

func (f *fixture) awaitMoves(retries, deaths int64) {
	f.t.Helper()
	await.Until(f.t, timeout, func() error {
		if r, d := f.retries.Load(), f.deaths.Load(); r != retries || d != deaths {
			return fmt.Errorf("%d retries and %d deaths, want %d and %d", r, d, retries, deaths)
		}
		return nil
	})
}

// get waits for a message, and leaves it unacked.
func (f *fixture) get(ch *amqp.Channel, queue string) (d amqp.Delivery) {
	f.t.Helper()
	await.Until(f.t, timeout, func() (err error) {
		var ok bool
		if d, ok, err = ch.Get(queue, false); err == nil && !ok {
			return fmt.Errorf("%s is empty", queue)
		}
		return err
	})
	return d
}

// reject fails the next n messages of the work queue.
func (f *fixture) reject(n int) {
	ch := f.Channel()
	for range n {
		f.must(f.get(ch, f.Work).Reject(false))
	}
}

// drain takes the next n bodies, and checks that they were the last.
func (f *fixture) drain(queue string, n int) (bodies []string) {
	f.t.Helper()
	ch := f.Channel()
	for range n {
		d := f.get(ch, queue)
		bodies = append(bodies, string(d.Body))
		f.must(d.Ack(false))
	}
	f.awaitReady(queue, 0)
	return bodies
}

// numbers gives from, from+1, and so on, up to but not including to.
func numbers(from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(timeout):
		t.Fatalf("no %T came within %s", value, timeout)
	}
	return value
}
