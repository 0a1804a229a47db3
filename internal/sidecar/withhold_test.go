//go:build integration

package sidecar

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

// keepFailures has the broker dead-letter the work queue to the other one, and then tells the sidecar.
func (f *fixture) keepFailures(options ...sidecartest.Option) {
	f.t.Helper()
	definition := map[string]any{"dead-letter-exchange": "", "dead-letter-routing-key": other}
	f.vhost.Do(http.MethodPut, f.vhost.Path("policies", "keep"), map[string]any{"pattern": "^" + tasks + "$", "definition": definition}, nil)
	await.Until(f.t, sidecartest.Patience, func() error {
		var queue struct{ Policy string }
		f.vhost.Do(http.MethodGet, f.vhost.Path("queues", tasks), nil, &queue)
		if queue.Policy == "" {
			return fmt.Errorf("the policy is not in force")
		}
		return nil
	})
	f.change(options...)
}

func TestARejectWaitsUntilFailuresAreKeptWhileOtherJobsGoOn(t *testing.T) {
	onBothTypes(t, func(t *testing.T, queueType string) {
		f := startOn(t, queueType, sidecartest.Prefetch(1), sidecartest.HoldRejects)
		_, ch := f.Connect()
		deliveries := f.consume(ch, tasks)
		must(t, f.next(deliveries).Reject(false))
		must(t, f.next(deliveries).Nack(true, false))
		for range 8 {
			must(t, f.next(deliveries).Ack(true)) // at the broker, this would cover the rejected ones too
		}
		f.counts(func(q contract.QueueReport) bool {
			return q.HeldRejects == 2 && q.Held == 0 && q.Rejected == 2 && q.Acked == 8
		})

		f.keepFailures(sidecartest.Prefetch(1))
		f.settles(other, 2, 0)
		f.counts(func(q contract.QueueReport) bool { return q.HeldRejects == 0 })
		sidecartest.Fill(f.vhost, tasks, 5)
		f.holds(1)
	})
}

func TestAWithheldRejectHoldsUpNoDrainAndGoesBackToTheQueue(t *testing.T) {
	t.Parallel()
	for name, reject := range map[string]func(*wire){
		"once":  func(w *wire) { w.send(one.Settle(codec.BasicReject, 1, 0)) },
		"twice": func(w *wire) { w.send(one.Settle(codec.BasicReject, 1, 0), one.Settle(codec.BasicReject, 1, 0)) },
		"in a transaction": func(w *wire) {
			w.send(one.Begin(codec.TxSelect).End(), one.Settle(codec.BasicReject, 1, 0), one.Begin(codec.TxCommit).End())
			w.expect(codectest.TxSelectOk, codectest.TxCommitOk)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t, sidecartest.HoldRejects).dial(0)
			w.send(one.Get(tasks, 0))
			w.expect(codec.BasicGetOk)
			reject(w)
			w.expectNothing()
			w.terminate().Returns("drained")
			must(t, w.conn.Close())
			w.settles(tasks, 10, 0)
		})
	}
}

func TestAMessageThatKeepsComingBackIsWithheldBeforeTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	f := startOn(t, "quorum", sidecartest.Prefetch(1), sidecartest.HoldRejects)
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	go func() {
		for d := range deliveries {
			if string(d.Body) == "1" {
				_ = d.Reject(true) // a lost settlement shows in the counts
			} else {
				_ = d.Ack(false)
			}
		}
	}()
	f.counts(func(q contract.QueueReport) bool { return q.HeldRejects == 1 && q.Acked == 9 })
	f.keepFailures(sidecartest.Prefetch(1), sidecartest.RejectPoison)
	f.settles(other, 1, 0)
}

func TestAMessageThatCrashesTheWorkerIsWithheldWhileTheOthersRun(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Prefetch(1), sidecartest.HoldRejects)
	f.vhost.Publish(tasks, "poison", "after", "it")
	f.supervise(failingOn(isPoison, crash))
	f.counts(func(q contract.QueueReport) bool { return q.HeldRejects == 1 && q.Acked == 12 })
	f.keepFailures(sidecartest.Prefetch(1), sidecartest.RejectPoison)
	f.settles(other, 1, 0)
}

func TestCrashesTakeNoWithheldMessageToTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	f := startKeeping(t, "quorum", sidecartest.Prefetch(1), sidecartest.HoldRejects)
	// Each has its own id, so each has to be found out by itself.
	const poisonMessages = 15
	for i := range poisonMessages {
		f.vhost.PublishMessages(tasks, amqp.Publishing{Body: []byte("poison"), MessageId: fmt.Sprint(i)})
	}
	// The first has come back several times before, as in an outage.
	for range 9 {
		ch := f.vhost.Channel()
		_, _, err := ch.Get(tasks, false)
		must(t, err)
		must(t, ch.Close())
		f.awaitReady(poisonMessages)
	}
	f.supervise(failingOn(isPoison, crash))

	// The pod comes to rest, with every poison message either withheld or still in the queue.
	var last contract.Report
	var restingSince time.Time
	await.Until(t, sidecartest.Patience, func() error {
		report := f.Report()
		if report.Crashes != last.Crashes || report.Crashes == 0 {
			restingSince = time.Now()
		}
		last = report
		queue, err := f.vhost.Inspect(tasks)
		if err != nil {
			return err
		}
		left := queue.Messages + int(report.Total().HeldRejects)
		if left != poisonMessages || time.Since(restingSince) < 2*time.Second {
			return fmt.Errorf("%d are left, and the report is %+v", left, report)
		}
		return nil
	})
	if last.Crashes > 6 {
		t.Errorf("the pod went on for %d crashes, each of which sent the withheld messages back", last.Crashes)
	}
}

func (f *fixture) awaitReady(want int) {
	f.t.Helper()
	await.Until(f.t, sidecartest.Patience, func() error {
		queue, err := f.vhost.Inspect(tasks)
		if err == nil && queue.Messages != want {
			return fmt.Errorf("%d messages are ready", queue.Messages)
		}
		return err
	})
}

func TestAPodStopsTakingWorkOnceItWithholdsTooMany(t *testing.T) {
	t.Parallel()
	const prefetch, maxWithheld = 20, 500
	f := start(t, sidecartest.Prefetch(prefetch), sidecartest.HoldRejects)
	sidecartest.Fill(f.vhost, tasks, 2*maxWithheld)
	_, ch := f.Connect()
	go func(deliveries <-chan amqp.Delivery) {
		for d := range deliveries {
			_ = d.Reject(false) // a lost reject shows in the counts
		}
	}(f.consume(ch, tasks))
	await.Until(t, sidecartest.Patience, func() error {
		report := f.Report()
		queue, err := f.vhost.Inspect(tasks)
		if err != nil {
			return err
		}
		if queue.Consumers > 0 || report.Total().HeldRejects < maxWithheld {
			return fmt.Errorf("the queue is %+v, and the report %+v", queue, report)
		}
		return nil
	})
	if report := f.Report(); report.Total().HeldRejects > maxWithheld+prefetch {
		t.Errorf("the report is %+v", report)
	}
	f.keepFailures(sidecartest.Prefetch(prefetch))
	f.settles(other, 2*maxWithheld+10, 0)
}
