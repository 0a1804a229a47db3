//go:build integration

package failures_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/broker/transfer"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/worker"
)

const hugeBody = 16 << 20

var errJob = errors.New("the job failed")

func TestFailTwiceThenSucceedIsTwoDelaysAndOneAck(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, f *fixture) {
		ch := f.Channel()
		f.must(ch.QueueBind(f.Work, "thumbnail.*", "amq.topic", false, nil))
		seen := make(chan string, 10)
		stopMover := f.move()
		stopWorker := f.work(func(_ context.Context, m worker.Message) error {
			seen <- fmt.Sprint(m.Attempt, " ", m.Exchange, " ", m.RoutingKey)
			if m.Attempt < 3 {
				return errJob
			}
			return nil
		})
		began := time.Now()
		f.must(ch.Publish("amq.topic", "thumbnail.small", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
		for attempt := 1; attempt <= 3; attempt++ {
			if got, want := receive(t, seen), fmt.Sprint(attempt, " amq.topic thumbnail.small"); got != want {
				t.Fatalf("the handler saw %q, want %q", got, want)
			}
		}
		if took := time.Since(began); took < f.delayTime {
			t.Errorf("the third attempt came after %s, sooner than the delays of %s", took, f.delayTime)
		}
		stopWorker()
		stopMover()
		f.awaitMoves(2, 0)
		for _, queue := range append([]string{f.Work, f.Failed, f.Dead}, f.Delays...) {
			f.awaitReady(queue, 0)
		}
	})
}

func TestAlwaysFailingIsDeadAfterTheLastDelay(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, f *fixture) {
		f.move()
		f.work(func(context.Context, worker.Message) error { return errJob })
		f.Publish(f.Work, "bad")
		f.awaitMoves(2, 1)
		f.wantDead(failure.Rejected, 3, "bad")
	})
}

func TestWithoutDelaysEverythingIsDead(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.move()
		f.Publish(f.Work, "bad")
		f.reject(1)
		f.awaitMoves(0, 1)
		f.wantDead(failure.Rejected, 1, "bad")
	})
}

func TestWithoutADeadQueueAMessageIsRetriedAndThenDiscarded(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		const n = 40 // enough for batches that mix retries with discards
		unused := f.Dead
		f.Dead = ""
		stopMover := f.move()
		f.work(func(context.Context, worker.Message) error { return errJob })
		f.Publish(f.Work, numbers(0, n)...)
		await.Until(t, timeout, func() error {
			if got := f.discards.Load(); got != n {
				return fmt.Errorf("%d discarded, want %d", got, n)
			}
			return nil
		})
		stopMover()
		f.awaitMoves(n, 0)
		for _, queue := range []string{f.Work, f.Failed, f.Delays[0], unused} {
			f.awaitReady(queue, 0)
		}
	})
}

func TestAnExpiredMessageIsKeptAndNotRetried(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		f.move()
		f.PublishMessages(f.Work, amqp.Publishing{Body: []byte("late"), Expiration: "1"})
		f.awaitMoves(0, 1)
		f.wantDead(failure.Expired, 1, "late")
	})
}

func (f *fixture) wantDead(reason failure.Reason, attempts int, body string) {
	f.t.Helper()
	f.awaitReady(f.Dead, 1)
	dead := f.peek(f.scanner(10))
	want := failure.Record{Origin: origin.Origin{RoutingKey: f.Work, Attempt: attempts}, Reason: reason, Time: time.Now()}
	if len(dead) != 1 || string(dead[0].Body) != body || !cmp.Equal(dead[0].Failure, want, cmpopts.EquateApproxTime(2*timeout)) {
		f.t.Errorf("dead: %+v, want %q with %+v", dead, body, want)
	}
}

// crashOn is one life of a worker with prefetch 10, which dies when it comes to the poison.
// It gives the number that it acked, and false if it lived.
func (f *fixture) crashOn(poison string) (acked int, crashed bool) {
	conn, err := amqp.Dial(f.URL())
	f.must(err)
	defer conn.Close()
	ch, err := conn.Channel()
	f.must(err)
	f.must(ch.Qos(10, 0, false))
	deliveries, err := ch.Consume(f.Work, "", false, false, false, false, nil)
	f.must(err)
	for {
		select {
		case d := <-deliveries:
			if string(d.Body) == poison {
				return acked, true
			}
			f.must(d.Ack(false))
			acked++
		case <-time.After(200 * time.Millisecond):
			return acked, false
		}
	}
}

func TestTwentyFiveCrashesLeaveAMessageDeadNotGone(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		f.move()
		f.Publish(f.Work, "poison")
		crashes := 0
		for began := time.Now(); crashes < 25 && f.deaths.Load() == 0 && time.Since(began) < timeout; {
			if _, crashed := f.crashOn("poison"); crashed {
				crashes++
			}
		}
		if f.kind == classic { // it has no delivery limit
			f.awaitReady(f.Work, 1)
			return
		}
		f.awaitMoves(0, 1)
		f.wantDead(failure.DeliveryLimit, 1, "poison")
	})
}

func TestPoisonAmongNineGoodLosesNone(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		f.move()
		f.Publish(f.Work, numbers(0, 10)...)
		acked := 0
		for began := time.Now(); acked+int(f.deaths.Load()) < 10 && time.Since(began) < timeout; {
			n, _ := f.crashOn("4")
			acked += n
		}
		f.awaitReady(f.Dead, 10-acked)
		if dead := f.drain(f.Dead, 10-acked); !slices.Contains(dead, "4") {
			t.Errorf("%v are dead, but not the poison", dead)
		}
	}, quorum)
}

func TestAMessageArrivesUnchanged(t *testing.T) {
	headers := amqp.Table{
		"bool": true, "byte": byte(200), "int8": int8(-8), "int16": int16(-16), "uint16": uint16(60000),
		"int32": int32(-32), "uint32": uint32(1 << 31), "int64": int64(1 << 40), "float32": float32(0.5), "float64": 0.1,
		"decimal": amqp.Decimal{Scale: 2, Value: 314}, "text": "é\xff", "bytes": []byte{0, 1}, "void": nil,
		"time": time.Unix(1e9, 0), "list": []any{"a", int32(1)}, "x-table": amqp.Table{"deep": amqp.Table{"k": "v"}},
	}
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		stop := f.move()
		f.PublishMessages(f.Work, amqp.Publishing{
			Body: []byte("\x00body"), Headers: headers, ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Transient,
			Priority: 3, CorrelationId: "c", ReplyTo: "r", MessageId: "m", Timestamp: time.Unix(2e9, 0), Type: "t", AppId: "app",
		})
		ch := f.Channel()
		first := f.get(ch, f.Work)
		f.must(first.Reject(false))
		check := func(stage string, d amqp.Delivery) {
			maps.DeleteFunc(d.Headers, func(name string, _ any) bool {
				return strings.HasPrefix(name, "x-workqueue-") || strings.Contains(name, "-death")
			})
			want := first
			want.Headers = headers
			envelope := cmpopts.IgnoreFields(amqp.Delivery{}, "Acknowledger", "DeliveryTag", "MessageCount")
			if diff := cmp.Diff(want, d, envelope); diff != "" {
				t.Errorf("%s (-want +got):\n%s", stage, diff)
			}
		}
		retried := f.get(ch, f.Work)
		check("retried", retried)
		f.must(retried.Reject(false))
		f.awaitMoves(1, 1)
		stop()
		f.redrive("id", 1, 1)
		check("redriven", f.get(ch, f.Work))
	})
}

func TestAwkwardMessagesNeitherJamNorGoAstray(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		f.Declare("bystander", nil)
		user := f.Name
		f.Do(http.MethodPut, "users/"+user, map[string]string{"password": "secret", "tags": ""}, nil)
		f.Do(http.MethodPut, f.Path("permissions", user), map[string]string{"configure": "", "write": ".*", "read": ""}, nil)
		other, err := amqp.Dial(strings.Replace(f.URL(), "guest:guest", user+":secret", 1))
		f.must(err)
		defer other.Close()
		ch, err := other.Channel()
		f.must(err)

		messages := map[string]amqp.Publishing{
			"user_id":        {UserId: user},
			"copies":         {Headers: amqp.Table{"CC": []any{"bystander"}, "BCC": []any{"bystander"}}},
			"text attempt":   {Headers: amqp.Table{"x-workqueue-attempt": "many", "x-workqueue-routing-key": int32(7)}},
			"minus attempt":  {Headers: amqp.Table{"x-workqueue-attempt": int64(-5), "x-workqueue-redrive": []any{"id"}}},
			"forged routing": {Headers: amqp.Table{"x-last-death-queue": "bystander", "x-last-death-reason": "expired"}},
			"forged deaths":  {Headers: amqp.Table{"x-death": []any{amqp.Table{"queue": f.Work, "reason": "expired", "count": int64(1)}}}},
			"expiration":     {Expiration: "600000"},
			"huge":           {Body: bytes.Repeat([]byte("x"), hugeBody)},
			"plain":          {},
		}
		for name, m := range messages {
			m.MessageId = name
			f.must(ch.Publish("", f.Work, false, false, m))
		}
		f.move()
		stop := f.work(func(context.Context, worker.Message) error { return errJob })
		n := len(messages)
		f.awaitMoves(int64(n), int64(n))
		stop()
		f.redrive("id", n, n)

		reader := f.Channel()
		for range n {
			d := f.get(reader, f.Work)
			sent, ok := messages[d.MessageId]
			delete(messages, d.MessageId)
			if !ok || !bytes.Equal(d.Body, sent.Body) {
				t.Errorf("%q came twice, or with another body", d.MessageId)
			}
			if sent.UserId != "" && d.Headers["x-workqueue-user-id"] != user {
				t.Errorf("the user_id was not kept: %v", d.Headers)
			}
		}
		f.awaitReady("bystander", 1) // from the first publish
	})
}

// This changes a setting of the whole broker, so it is not parallel.
func TestAMessageThatTheBrokerRefusesIsKeptAndJamsNothing(t *testing.T) {
	setMaxSize := func(bytes int) {
		if err := current.Ctl("eval", fmt.Sprintf("persistent_term:put(max_message_size, %d).", bytes)); err != nil {
			t.Fatal(err)
		}
	}
	f := newFixture(t, current, quorum, 0)
	f.Publish(f.Failed, slices.Insert(numbers(0, 60), 20, strings.Repeat("x", 2000))...)
	setMaxSize(1000)
	defer setMaxSize(hugeBody)

	ended := make(chan error, 1)
	go func() { ended <- retry.Move(t.Context(), f.conn, f.Route, nil, f.count) }()
	// Other messages keep failing, so the mover is never idle.
	others := int64(60)
	await.Until(t, timeout, func() error {
		if len(ended) > 0 {
			return nil
		}
		f.Publish(f.Failed, "another")
		others++
		return errors.New("the refused message has not been reported")
	})
	if err := <-ended; !errors.Is(err, transfer.ErrUnpublishable) || !strings.Contains(err.Error(), "message size 2000") {
		t.Errorf("got %v, want the broker's reason", err)
	}

	// The operator starts the next mover, which gets past the message again.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { ended <- retry.Move(ctx, f.conn, f.Route, nil, f.count) }()
	f.Publish(f.Failed, "the last")
	f.awaitMoves(0, others+1)
	stop()
	_ = receive(t, ended) // It may have reported the message again.
	f.awaitReady(f.Failed, 1)
}

func TestAMissingDestinationIsAnErrorAndLosesNothing(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Publish(f.Failed, numbers(0, 5)...)
		f.Do(http.MethodDelete, f.Path("queues", f.Dead), nil, nil)
		if err := retry.Move(t.Context(), f.conn, f.Route, nil, f.count); err == nil || !strings.Contains(err.Error(), `"tasks.dead" does not exist`) {
			t.Errorf("got %v, want the missing queue", err)
		}
		f.awaitReady(f.Failed, 5)
		f.awaitMoves(0, 0)

		f.declareAuxiliary(f.Dead, amqp.Table{})
		f.move()
		f.awaitReady(f.Dead, 5)
	})
}

func TestDeletingTheFailedQueueEndsOnlyItsMover(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		ended := make(chan error, 1)
		go func() { ended <- retry.Move(t.Context(), f.conn, f.Route, nil, f.count) }()
		f.Publish(f.Failed, "one")
		f.awaitMoves(0, 1)
		f.Do(http.MethodDelete, f.Path("queues", f.Failed), nil, nil)
		if err := receive(t, ended); err == nil || f.conn.IsClosed() {
			t.Errorf("got %v, and the connection closed: %t", err, f.conn.IsClosed())
		}
	})
}

// This hangs the broker, so it is not parallel.
func TestMoveEndsWithItsContextOnAHungBroker(t *testing.T) {
	f := newFixture(t, current, classic, 0)
	stop := f.move()
	f.Publish(f.Failed, "one")
	f.awaitMoves(0, 1)
	f.must(current.Signal(syscall.SIGSTOP))
	stop()
	open := !f.conn.IsClosed()
	f.must(current.Signal(syscall.SIGCONT))
	if !open {
		t.Error("Move returned only once the heartbeats had closed the connection")
	}
}

func TestHugeMessagesBehindSmallOnesAllMoveOnce(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		bodies := numbers(0, 320)
		for i := 300; i < 310; i++ {
			bodies[i] += strings.Repeat(" ", 1<<20)
		}
		f.Publish(f.Failed, bodies...)
		stop := f.move()
		f.awaitMoves(0, 320)
		stop()
		f.awaitReady(f.Failed, 0)
		wantSet(t, f.drain(f.Dead, 320), bodies)
	})
}
