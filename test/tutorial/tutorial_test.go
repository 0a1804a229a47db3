//go:build integration

// Package tutorial checks what docs/choosing-settings.md says, with package worker on a real broker.
package tutorial

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
	"workqueue.dev/operator/worker"
)

const (
	patience = time.Minute
	queue    = "task_queue"
	backlog  = 50
	// asWorker, as the test binary's argument, makes it a worker process that can be killed.
	asWorker = "be-a-worker"
)

var rabbit *broker.Broker

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, asWorker) {
		log.Fatal(worker.Run(context.Background(), func(context.Context, worker.Message) error {
			fmt.Println("started")
			time.Sleep(patience)
			return nil
		}))
	}
	var err error
	if rabbit, err = broker.Launch(broker.Options{Strict: true}); err != nil {
		log.Fatal(err)
	}
	defer rabbit.Close()
	m.Run()
}

type lesson struct {
	*broker.Vhost
	t *testing.T
}

func newLesson(t *testing.T, queueType string) lesson {
	l := lesson{rabbit.NewVhost(t), t}
	l.Declare(queue, amqp.Table{"x-queue-type": queueType})
	return l
}

func forBothQueueTypes(t *testing.T, test func(*testing.T, lesson)) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			test(t, newLesson(t, queueType))
		})
	}
}

func (l lesson) publishBacklog() { l.Publish(queue, slices.Repeat([]string{"task"}, backlog)...) }

// startWorker gives the count of the jobs that it has done.
func (l lesson) startWorker(mode worker.AckMode, prefetch int, job func()) *atomic.Int64 {
	config := worker.Config{URL: l.URL(), Queue: queue, AckMode: mode, Prefetch: prefetch, Logger: slog.New(slog.DiscardHandler)}
	var done atomic.Int64
	var running sync.WaitGroup
	running.Go(func() {
		err := config.Run(l.t.Context(), func(context.Context, worker.Message) error {
			job()
			done.Add(1)
			return nil
		})
		if err != nil {
			l.t.Error(err)
		}
	})
	l.t.Cleanup(running.Wait)
	return &done
}

func (l lesson) queueHas(ready, consumers int) func() error {
	return func() error {
		q, err := l.Inspect(queue)
		if err == nil && (q.Messages != ready || q.Consumers != consumers) {
			return fmt.Errorf("%d ready and %d consumers, want %d and %d", q.Messages, q.Consumers, ready, consumers)
		}
		return err
	}
}

func (l lesson) awaitAllDone(first, second *atomic.Int64) (byFirst, bySecond int64) {
	l.t.Helper()
	await.Until(l.t, patience, func() error {
		if byFirst, bySecond = first.Load(), second.Load(); byFirst+bySecond != backlog {
			return fmt.Errorf("%d and %d of %d jobs are done", byFirst, bySecond, backlog)
		}
		return nil
	})
	return byFirst, bySecond
}

// race shares a backlog between two waiting workers, of which the second is three times slower.
func (l lesson) race(mode worker.AckMode, prefetch int, fastJob time.Duration) (fast, slow int64) {
	first := l.startWorker(mode, prefetch, func() { time.Sleep(fastJob) })
	second := l.startWorker(mode, prefetch, func() { time.Sleep(3 * fastJob) })
	await.Until(l.t, patience, l.queueHas(0, 2))
	l.publishBacklog()
	return l.awaitAllDone(first, second)
}

func TestAutoWithoutAPrefetchLimitSplitsEvenly(t *testing.T) {
	forBothQueueTypes(t, func(t *testing.T, l lesson) {
		if fast, slow := l.race(worker.Auto, 0, 20*time.Millisecond); fast != 25 {
			t.Errorf("the split is %d to %d, want 25 to 25", fast, slow)
		}
	})
}

func TestManualWithPrefetchOneSplitsBySpeed(t *testing.T) {
	forBothQueueTypes(t, func(t *testing.T, l lesson) {
		// The round trip to a busy broker adds to both job times, and evens the split a little.
		if fast, slow := l.race(worker.Manual, 1, 150*time.Millisecond); fast < 33 || fast > 40 {
			t.Errorf("the split is %d to %d, want about 3 to 1", fast, slow)
		}
	})
}

func TestWithoutAPrefetchLimitTheFirstWorkerTakesTheWholeBacklog(t *testing.T) {
	forBothQueueTypes(t, func(t *testing.T, l lesson) {
		l.publishBacklog()
		held, release := context.WithCancel(t.Context())
		defer release()
		first := l.startWorker(worker.Manual, 0, func() { <-held.Done() })
		await.Until(t, patience, l.queueHas(0, 1))
		second := l.startWorker(worker.Manual, 0, func() {})
		await.Until(t, patience, l.queueHas(0, 2))
		release()
		if _, bySecond := l.awaitAllDone(first, second); bySecond != 0 {
			t.Errorf("the second worker did %d jobs", bySecond)
		}
	})
}

// killMidJob starts a worker process, and kills it once it has begun the one message.
func (l lesson) killMidJob(mode worker.AckMode) {
	l.Publish(queue, "task")
	process := exec.CommandContext(l.t.Context(), os.Args[0], asWorker)
	process.Env = []string{contract.EnvURL + "=" + l.URL(), contract.EnvQueue + "=" + queue, contract.EnvAckMode + "=" + string(mode)}
	output, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		l.t.Fatal(err)
	}
	defer time.AfterFunc(patience, func() { _ = process.Process.Kill() }).Stop()
	started := bufio.NewScanner(output).Scan()
	// Under Auto the job starts while its ack is on the way to the queue.
	await.Throughout(l.t, 500*time.Millisecond, l.queueHas(0, 1))
	_ = process.Process.Kill()
	if err := process.Wait(); !started {
		l.t.Fatalf("the worker began no job: %v", err)
	}
}

func TestAKilledWorkerLosesItsMessageUnderAuto(t *testing.T) {
	forBothQueueTypes(t, func(t *testing.T, l lesson) {
		l.killMidJob(worker.Auto)
		await.Until(t, patience, l.queueHas(0, 0))
		await.Throughout(t, 500*time.Millisecond, l.queueHas(0, 0))
	})
}

func TestAKilledWorkersMessageIsRedeliveredUnderManual(t *testing.T) {
	forBothQueueTypes(t, func(t *testing.T, l lesson) {
		l.killMidJob(worker.Manual)
		await.Until(t, patience, l.queueHas(1, 0))
		if d, ok, err := l.Channel().Get(queue, true); err != nil || !ok || !d.Redelivered {
			t.Errorf("got a message: %t, redelivered: %t, error: %v", ok, d.Redelivered, err)
		}
	})
}

// This restarts the broker, so it is not parallel.
func TestPersistentMessagesSurviveABrokerRestart(t *testing.T) {
	// A quorum queue stores transient messages too.
	survivors := map[lesson]int{newLesson(t, "classic"): backlog, newLesson(t, "quorum"): backlog + 1}
	for l := range survivors {
		l.publishBacklog()
		l.PublishMessages(queue, amqp.Publishing{DeliveryMode: amqp.Transient})
	}
	rabbit.Stop()
	if err := rabbit.Start(); err != nil {
		t.Fatal(err)
	}
	for l, want := range survivors {
		await.Until(t, patience, l.queueHas(want, 0))
	}
}
