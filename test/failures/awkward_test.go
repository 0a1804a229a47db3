//go:build integration

package failures_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/transfer"
	"workqueue.dev/operator/test/await"
)

// rejectAny is reject for messages that amqp091 will not read.
func (f *fixture) rejectAny(n int) {
	f.t.Helper()
	ch, err := f.conn.Channel()
	f.must(err)
	defer ch.Close()
	consumer, err := f.conn.Consume(ch, f.Work, n, func(int) int { return 0 })
	f.must(err)
	var last *client.Delivery
	for range n {
		last = receive(f.t, consumer.Deliveries)
	}
	f.must(consumer.Cancel())
	f.must(ch.Nack(last.Tag, true, false))
}

func TestHeadersThatAClientWillNotReadJamNothing(t *testing.T) {
	deep := amqp.Table{"end": true}
	for range 40 {
		deep = amqp.Table{"in": deep}
	}
	headers := map[string]any{
		"130,800 bytes": strings.Repeat("x", 130_800), "a whole frame": strings.Repeat("x", 130_980),
		"9,000 elements": slices.Repeat([]any{true}, 9000), "40 deep": deep, "plain": "x",
	}
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		for name, value := range headers {
			f.PublishMessages(f.Work, amqp.Publishing{Body: []byte(name), Headers: amqp.Table{"h": value}})
		}
		inWork := deadletter.Scanner{Queue: f.Work, Limit: 10}
		read := func(scanner deadletter.Scanner) map[string]any {
			got := map[string]any{}
			for _, m := range f.peek(scanner) {
				got[string(m.Body)] = m.Headers["h"]
			}
			return got
		}
		sent := read(inWork)
		f.move()
		f.rejectAny(5)
		f.awaitMoves(3, 2) // the largest two would come back too large for a worker
		f.rejectAny(3)
		f.awaitMoves(3, 5)
		if dead := read(f.scanner(10)); len(sent) != 5 || !cmp.Equal(dead, sent) {
			t.Errorf("%d sent, and %d dead with other headers", len(sent), len(dead))
		}
		if f.redrive("id", 5, 5); !cmp.Equal(read(inWork), sent) {
			t.Error("the redriven messages have other headers")
		}
	})
}

func TestPriorityZeroStaysApartFromNone(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		sent := map[string]any{"none": nil, "zero": 0.0, "three": 3.0}
		for body, priority := range sent {
			properties := map[string]any{}
			if priority != nil {
				properties["priority"] = priority
			}
			f.Do(http.MethodPost, f.Path("exchanges", "amq.default", "publish"),
				map[string]any{"routing_key": f.Work, "payload": body, "payload_encoding": "string", "properties": properties}, nil)
		}
		check := func(stage string) {
			f.awaitReady(f.Work, 3)
			var messages []struct {
				Payload    string
				Properties struct{ Priority any }
			}
			f.Do(http.MethodPost, f.Path("queues", f.Work, "get"), map[string]any{"count": 3, "ackmode": "ack_requeue_true", "encoding": "auto"}, &messages)
			got := map[string]any{}
			for _, m := range messages {
				got[m.Payload] = m.Properties.Priority
			}
			if !cmp.Equal(got, sent) {
				t.Errorf("%s: the priorities are %v, want %v", stage, got, sent)
			}
		}
		f.move()
		f.reject(3)
		f.awaitMoves(3, 0)
		check("retried")
		f.reject(3)
		f.awaitMoves(3, 3)
		f.redrive("id", 3, 3)
		check("redriven")
	})
}

// takeMemoryBudget leaves no memory for large messages until release is called.
func takeMemoryBudget(t *testing.T) (release func()) {
	everything := &transfer.Reservation{}
	t.Cleanup(everything.Close)
	if err := everything.WaitForRoom(t.Context(), client.MaxBody); err != nil {
		t.Fatal(err)
	}
	return everything.Close
}

// This takes the whole budget, so it is not parallel.
func TestLargeMessagesWaitForMemoryAndSmallOnesDoNot(t *testing.T) {
	large := func(name string) string { return name + strings.Repeat(" ", 1<<20) }
	for _, kind := range []string{quorum, classic} {
		failing, small, redriven := newFixture(t, current, kind, 0), newFixture(t, current, kind, 0), newFixture(t, current, kind, 0)
		failing.Publish(failing.Failed, large("a"), large("b"))
		small.Publish(small.Failed, numbers(0, 200)...)
		dead := []string{"0", large("1"), "stays", large("3"), "4"}
		redriven.Publish(redriven.Dead, dead...)

		release := takeMemoryBudget(t)
		failing.move()
		small.move()
		redriven.background(func(context.Context) error {
			_, err := redriven.tryRedrive("id", deadletter.Scanner{Queue: redriven.Dead, Limit: 5, Match: func(m failure.Message) bool { return m.Size != len("stays") }})
			return err
		})
		small.awaitMoves(0, 200)
		redriven.awaitReady(redriven.Work, 2)
		await.Throughout(t, timeout/200, func() error {
			if moved := failing.deaths.Load(); moved > 0 {
				return fmt.Errorf("%d moved without memory", moved)
			}
			return nil
		})
		release()
		wantSet(t, failing.drain(failing.Dead, 2), []string{large("a"), large("b")})
		wantSet(t, redriven.drain(redriven.Work, 4), slices.Delete(dead, 2, 3))
		redriven.wantBodies(redriven.Dead, []string{"stays"})
	}
}
