//go:build integration

package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/worker"
)

func TestSIGTERMWith100ReadyTakesNoMoreAndFinishesWhatRuns(t *testing.T) {
	forbidLeaks(t)
	for _, mode := range []worker.AckMode{worker.Manual, worker.Auto} {
		for _, prefetch := range []string{"", "10", "0"} {
			t.Run(fmt.Sprintf("%s/prefetch=%s", mode, prefetch), func(t *testing.T) {
				b := newBench(t, 100)
				setEnv(t, map[string]string{
					contract.EnvURL: b.URL(), contract.EnvQueue: queue,
					contract.EnvConcurrency: "2", contract.EnvPrefetch: prefetch, contract.EnvAckMode: string(mode),
				})
				defer log.SetOutput(log.Writer())
				log.SetOutput(&b.log) // where the default logger writes
				handle, finish := b.gate()
				ended := make(chan error, 1)
				go func() { ended <- worker.Run(t.Context(), handle) }()
				b.awaitJobs(2)

				if err := syscall.Kill(syscall.Getpid(), syscall.SIGTERM); err != nil {
					t.Fatal(err)
				}
				b.awaitStopping(98) // other pods can have the rest while these two run
				if len(ended) > 0 {
					t.Fatal("Run returned while its jobs ran")
				}
				finish()
				if err := <-ended; err != nil {
					t.Fatal(err)
				}
				b.settles(queue, 98, 0)
				b.settles("dead", 0, 0)
			})
		}
	}
}

func TestPrefetchAndConcurrencyBoundWhatAWorkerTakes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode                                  worker.AckMode
		concurrency, prefetch, running, taken int
	}{
		{worker.Manual, 0, 1, 1, 1},
		{worker.Manual, 3, 5, 3, 5},
		{worker.Manual, 3, 0, 3, 20},
		{worker.Auto, 1, 1, 1, 2}, // one acked and running, one waiting unacked
		{worker.Auto, 8, 2, 2, 4},
		{worker.Auto, 3, 0, 3, 20},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, 20)
			handle, _ := b.gate()
			b.start(worker.Config{AckMode: c.mode, Concurrency: c.concurrency, Prefetch: c.prefetch}, handle)
			b.awaitJobs(c.running)
			b.settles(queue, 20-c.taken, 1)
		})
	}
}

func TestManyJobsThatEndTogetherAtAStopAreAllAcked(t *testing.T) {
	t.Parallel()
	b := newBench(t, 500)
	handle, finish := b.gate()
	stop, wait := b.start(worker.Config{Concurrency: 500, Prefetch: 500}, handle)
	b.awaitJobs(500)
	stop()
	b.awaitStopping(0)
	finish()
	wait()
	b.settles(queue, 0, 0)
}

func TestAnErrorOrAPanicFailsOnlyItsJob(t *testing.T) {
	t.Parallel()
	for mode, dead := range map[worker.AckMode]int{worker.Manual: 3, worker.Auto: 0} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, 5)
			_, wait := b.start(worker.Config{AckMode: mode, Prefetch: 1}, func(_ context.Context, m worker.Message) error {
				b.started <- m
				switch string(m.Body) {
				case "0":
					return errors.New("out of paper")
				case "1":
					panic("out of ink")
				case "2":
					runtime.Goexit()
				}
				return nil
			})
			b.awaitJobs(5)
			wait()
			b.settles(queue, 0, 0)
			b.settles("dead", dead, 0)
			b.log.await(t, "out of paper")
			b.log.await(t, "panic: out of ink")
		})
	}
}

func TestAJobCutShortByTheStopTimeoutGoesBackToTheQueue(t *testing.T) {
	t.Parallel()
	b := newBench(t, 1)
	handle, _ := b.gate()
	_, wait := b.start(worker.Config{StopTimeout: 50 * time.Millisecond, Prefetch: 1}, handle)
	b.awaitJobs(1)
	b.settles(queue, 0, 1) // the timeout runs only once the worker stops
	wait()
	b.settles(queue, 1, 0)
	b.settles("dead", 0, 0)
}

func TestTheHandlerSeesTheAttemptAndTheOrigin(t *testing.T) {
	t.Parallel()
	b := newBench(t, 0)
	b.start(worker.Config{Prefetch: 1}, b.succeed)
	for _, c := range []struct {
		attempt, exchange, key any
		want                   worker.Message
	}{
		{int32(3), "events", "a.b", worker.Message{Attempt: 3, Exchange: "events", RoutingKey: "a.b"}},
		{nil, nil, nil, worker.Message{Attempt: 1, RoutingKey: queue}},
		{"many", int32(1), []any{"x"}, worker.Message{Attempt: 1, RoutingKey: queue}},
		{int64(-2), "events", true, worker.Message{Attempt: 1, RoutingKey: queue}},
	} {
		headers := amqp.Table{contract.HeaderAttempt: c.attempt, contract.HeaderExchange: c.exchange, contract.HeaderRoutingKey: c.key}
		b.PublishMessages(queue, amqp.Publishing{Headers: headers, Body: []byte("body"), MessageId: "id", ReplyTo: "me"})
		c.want.Headers, c.want.Body, c.want.MessageID, c.want.ReplyTo = headers, []byte("body"), "id", "me"
		if diff := cmp.Diff(c.want, b.awaitJobs(1)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestTheBrokerIsToldThePodAndItsSettings(t *testing.T) {
	t.Parallel()
	b := newBench(t, 0)
	b.start(worker.Config{Pod: "shop/worker-1", Prefetch: 7, AckMode: worker.Auto}, b.succeed)
	await.Until(t, patience, func() error {
		var consumers []struct{ Arguments map[string]any }
		var connections []struct {
			Properties map[string]any `json:"client_properties"`
		}
		b.Do(http.MethodGet, b.Path("consumers"), nil, &consumers)
		b.Do(http.MethodGet, b.Path("vhosts", "connections"), nil, &connections)
		want := map[string]any{contract.ArgPod: "shop/worker-1", contract.ArgPrefetch: 7.0, contract.ArgAckMode: "auto"}
		if len(consumers) != 1 || !cmp.Equal(consumers[0].Arguments, want) ||
			len(connections) != 1 || connections[0].Properties[contract.ArgPod] != "shop/worker-1" {
			return fmt.Errorf("the broker lists %v and %v", consumers, connections)
		}
		return nil
	})
}

func TestAWorkerWaitsForAQueueThatWasDeleted(t *testing.T) {
	forbidLeaks(t)
	b := newBench(t, 1)
	b.start(worker.Config{Prefetch: 1}, b.succeed)
	b.awaitJobs(1)
	b.Do(http.MethodDelete, b.Path("queues", queue), nil, nil)
	b.log.await(t, "the broker cancelled the consumer")
	b.log.await(t, "NOT_FOUND")
	b.declare()
	b.Publish(queue, "again")
	b.awaitJobs(1)
}

// This restarts the broker, so it is not parallel.
func TestAJobKeepsItsSlotOverABrokerRestart(t *testing.T) {
	b := newBench(t, 1)
	handle, finish := b.gate()
	_, wait := b.start(worker.Config{Prefetch: 1}, handle)
	b.awaitJobs(1)

	rabbit.Stop()
	if err := rabbit.Start(); err != nil {
		t.Fatal(err)
	}
	b.settles(queue, 0, 1)
	finish()
	if m := b.awaitJobs(1); !m.Redelivered {
		t.Error("the second delivery is not marked as one")
	}
	wait()
	b.settles(queue, 0, 0)
	b.log.await(t, "will be delivered again")
}
