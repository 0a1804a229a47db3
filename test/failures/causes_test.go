//go:build integration

package failures_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/causes"
	"workqueue.dev/operator/worker"
)

var owner = types.NamespacedName{Namespace: "team", Name: "tasks"}

// moveWithCauses starts a mover that waits for records.
func (f *fixture) moveWithCauses() *causes.Store {
	store := causes.NewStore(causes.Sources{ExpectRecords: func(types.NamespacedName) time.Duration { return 2 * time.Second }})
	f.background(func(ctx context.Context) error { return retry.Move(ctx, f.conn, f.Route, store.Of(owner), f.count) })
	return store
}

// rejectNext fails the next message of the work queue, and gives the record that a sidecar would make.
func (f *fixture) rejectNext(text string) contract.JobRecord {
	ch, err := f.conn.Channel()
	f.must(err)
	defer ch.Close()
	consumer, err := f.conn.Consume(ch, f.Work, 1, func(size int) int { return size })
	f.must(err)
	d := receive(f.t, consumer.Deliveries)
	f.must(consumer.Cancel())
	f.must(ch.Reject(d.Tag, false))
	attempt := origin.Read(d.Headers, "", "").Attempt
	return contract.JobRecord{Job: contract.Job{Queue: f.Work, Fingerprint: d.Fingerprint, Attempt: attempt, Error: text, Duration: time.Second}}
}

func TestEachAttemptsRecordFindsItsMessageWhateverItsHeaders(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		store := f.moveWithCauses()
		f.PublishMessages(f.Work, amqp.Publishing{
			MessageId: "7", CorrelationId: "8", Expiration: "600000", UserId: "guest", Body: bytes.Repeat([]byte("x"), 200<<10),
			Headers: amqp.Table{
				"CC": []any{"other"}, "eta": nil, "limits": []any{nil, int16(1)}, "at": time.Now(), "ratio": float32(0.5),
				"stamps": amqp.Table{"b": []byte{0xff}, "a": true, "c": amqp.Table{}},
			},
		})
		store.Add(owner, "pod-a", f.rejectNext("first"))
		store.Add(owner, "pod-b", f.rejectNext("second"))
		f.awaitMoves(1, 1)

		got := f.peek(f.scanner(1))[0].Failure
		if got.Cause.Error != "second" || got.Cause.Pod != "pod-b" || got.Cause.Duration != time.Second || got.Origin.Attempt != 2 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestWithoutDelaysADeadMessageHasItsCauseBesideTheBrokersRecord(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		store := f.moveWithCauses()
		f.Publish(f.Work, "hangs")
		record := f.rejectNext("no end after 5m")
		record.Reason = contract.ReasonTimeout
		store.Add(owner, "pod-a", record)
		f.awaitMoves(0, 1)

		dead := f.peek(f.scanner(1))[0]
		if dead.Failure.Reason != failure.Timeout || dead.Failure.Cause.Error != record.Error || dead.Headers["x-death"] == nil {
			t.Errorf("got %+v from %v", dead.Failure, dead.Headers)
		}
	})
}

func TestAPermanentRecordThatComesTooLateCostsOnlyARetry(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, f *fixture) {
		store := f.moveWithCauses()
		f.Publish(f.Work, "invalid")
		late := f.rejectNext("HTTP 422")
		late.Permanent = true
		f.awaitMoves(1, 0)
		store.Add(owner, "pod-a", late)

		inTime := f.rejectNext("HTTP 422")
		inTime.Permanent = true
		store.Add(owner, "pod-a", inTime)
		f.awaitMoves(1, 1)
		f.wantBodies(f.Dead, []string{"invalid"})
	}, quorum)
}

func TestAStormOfFailuresWithoutRecordsIsNotHeldUp(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		// With one wait for each batch of the mover's, these would take longer than the test's timeout.
		const n = 3000
		f.PublishMessages(f.Work, make([]amqp.Publishing, n)...)
		f.moveWithCauses()
		f.work(func(context.Context, worker.Message) error { return errJob })
		f.awaitMoves(0, n)
	}, classic)
}
