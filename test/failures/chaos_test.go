//go:build integration && chaos

package failures_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
	"workqueue.dev/operator/worker"
)

const (
	chaosMessages = 10000
	chaosRestarts = 6
	chaosTimeout  = 4 * time.Minute
)

// A ledger is the set of numbers that are accounted for.
type ledger struct {
	sync.Mutex
	numbers map[string]bool
}

func (l *ledger) add(body []byte) {
	l.Lock()
	defer l.Unlock()
	l.numbers[string(body)] = true
}

func (l *ledger) size() int {
	l.Lock()
	defer l.Unlock()
	return len(l.numbers)
}

func TestEveryNumberEndsUpAckedOrDeadThroughKillsAndRestarts(t *testing.T) {
	// A delay queue that finds the work queue full stalls for this long, by default three minutes.
	t.Setenv("RABBITMQ_SERVER_START_ARGS", "-rabbit dead_letter_worker_publisher_confirm_timeout 2000")
	for _, line := range []string{broker.Current, broker.Older} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			endure(t, newFixture(t, broker.New(t, broker.Options{Line: line}), quorum, 2))
		})
	}
}

func endure(t *testing.T, f *fixture) {
	f.limitWork(200)
	ended := &ledger{numbers: map[string]bool{}}
	f.work(func(_ context.Context, m worker.Message) error {
		time.Sleep(2 * time.Millisecond) // slower than the producer, so that the queue stays full
		if rand.IntN(2) == 0 {
			return errJob
		}
		ended.add(m.Body)
		return nil
	})
	f.background(func(ctx context.Context) error {
		deadLetterConsumer := worker.Config{URL: f.URL(), Queue: f.Dead, Prefetch: 10, Logger: slog.New(slog.DiscardHandler)}
		return deadLetterConsumer.Run(ctx, func(_ context.Context, m worker.Message) error { ended.add(m.Body); return nil })
	})
	f.background(f.moveAndDie)
	refusals := make(chan int, 1)
	f.background(func(ctx context.Context) error { refusals <- f.produce(ctx); return nil })

	accountedFor := func(want int) {
		await.Until(t, chaosTimeout, func() error {
			if n := ended.size(); n < want {
				return fmt.Errorf("%d of %d numbers are acked or dead", n, chaosMessages)
			}
			return nil
		})
	}
	for restart := 1; restart <= chaosRestarts; restart++ {
		accountedFor(restart * chaosMessages / (2 * chaosRestarts))
		[]func(){f.Broker.Stop, f.Broker.Kill}[restart%2]()
		f.must(f.Broker.Start())
	}
	accountedFor(chaosMessages)
	refused := receive(t, refusals)
	t.Logf("%d retries, %d deaths, %d refused publishes", f.retries.Load(), f.deaths.Load(), refused)
	if refused == 0 || f.deaths.Load() == 0 {
		t.Error("the work queue was never full, or nothing died")
	}
}

// moveAndDie runs one mover after another, and cuts each one's socket at a random moment.
func (f *fixture) moveAndDie(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		life, die := context.WithTimeout(ctx, rand.N(time.Second))
		conn, err := f.dial(func(socket net.Conn) net.Conn {
			context.AfterFunc(life, func() { _ = socket.Close() })
			return socket
		})
		if err == nil {
			_ = retry.Move(life, conn, f.Route, nil, f.count) // its errors are this test's doing
		}
		die()
	}
	return nil
}

// produce publishes each number until it is confirmed, and counts the refusals of a full queue.
func (f *fixture) produce(ctx context.Context) (refusals int) {
	for todo := numbers(0, chaosMessages); len(todo) > 0 && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		conn, err := amqp.Dial(f.URL())
		if err != nil {
			continue
		}
		ch, err := conn.Channel()
		if err == nil {
			err = ch.Confirm(false)
		}
		for err == nil && len(todo) > 0 && ctx.Err() == nil {
			var confirm *amqp.DeferredConfirmation
			confirm, err = ch.PublishWithDeferredConfirm("", f.Work, true, false, amqp.Publishing{Body: []byte(todo[0])})
			if err == nil && confirm.Wait() {
				todo = todo[1:]
			} else if !ch.IsClosed() {
				refusals++
				time.Sleep(10 * time.Millisecond)
			}
		}
		_ = conn.Close()
	}
	return refusals
}
