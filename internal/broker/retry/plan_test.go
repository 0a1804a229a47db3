package retry

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/contract"
)

var twoDelays = Route{Work: "w", Failed: "failed", Dead: "dead", Delays: []string{"short", "long"}}

func died(reason Reason, attempt any) *client.Delivery {
	return &client.Delivery{Message: client.Message{Headers: amqp.Table{
		contract.HeaderAttempt: attempt, "x-last-death-queue": "w", "x-last-death-reason": string(reason),
		"x-death": []any{
			amqp.Table{"queue": "short", "reason": "expired", "routing-keys": []any{"short"}},
			amqp.Table{"queue": "w", "reason": string(reason), "exchange": "events", "routing-keys": []any{"key", "cc"}},
		},
	}}}
}

func TestWhereAFailureGoes(t *testing.T) {
	for _, c := range []struct {
		reason  Reason
		attempt any
		queue   string
		next    int
	}{
		{Rejected, nil, "short", 2},
		{Rejected, int32(2), "long", 3},
		{Rejected, uint8(2), "long", 3},
		{Rejected, int64(3), "dead", 3},
		{Rejected, int32(9), "dead", 9},
		{Rejected, int32(0), "short", 2},
		{Rejected, int64(math.MaxInt64), "short", 2},
		{Rejected, "2", "short", 2},
		{Expired, nil, "dead", 1},
		{DeliveryLimit, int32(2), "dead", 2},
		{MaxLength, nil, "dead", 1},
		{"something new", nil, "dead", 1},
	} {
		m := planMove(twoDelays, 0, died(c.reason, c.attempt))
		got := origin.Of(&amqp.Delivery{Headers: m.message.Headers})
		if m.queue != c.queue || (m.to == Dead) != (c.queue == "dead") || got != (origin.Origin{Exchange: "events", RoutingKey: "key", Attempt: c.next}) {
			t.Errorf("%s at attempt %#v: to %s (%s) with %+v, want %s and attempt %d", c.reason, c.attempt, m.queue, m.to, got, c.queue, c.next)
		}
	}
}

func TestGarbageHeadersStillGiveAMessageThatCanBePublished(t *testing.T) {
	names := append([]string{contract.HeaderAttempt, contract.HeaderExchange, contract.HeaderRoutingKey}, origin.Dropped...)
	values := []any{
		nil, true, int32(-1), int64(math.MaxInt32), 1.5, "", "rejected", strings.Repeat("x", 300), []byte("w"), time.Unix(1, 0),
		amqp.Table{}, []any{}, []any{"w", nil}, []any{amqp.Table{"queue": []any{}, "reason": amqp.Table{}}},
		[]any{amqp.Table{"queue": "", "reason": "", "routing-keys": []any{int32(1)}, "time": "now"}},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		d := died(Rejected, nil)
		for range 4 {
			d.Headers[names[random.IntN(len(names))]] = values[random.IntN(len(values))]
		}
		for _, m := range []move{planMove(twoDelays, 0, d), planRedrive("w", "id", Describe(d))} {
			h := m.message.Headers
			attempt, _ := h[contract.HeaderAttempt].(int32)
			if h.Validate() != nil || attempt < 1 || h["CC"] != nil || h["BCC"] != nil || h["x-death"] != nil {
				t.Fatalf("%v became %v", d.Headers, h)
			}
		}
	}
}

func TestTheWindowWidensSlowlyAndNarrowsAtOnce(t *testing.T) {
	w := narrowest
	for seen := 1; seen <= 1000; seen++ {
		if w = w.after(100); w.size > seen {
			t.Fatalf("%d wide after %d messages", w.size, seen)
		}
	}
	if w.size != moveBatch {
		t.Errorf("%d wide for small messages, want %d", w.size, moveBatch)
	}
	for range 10 {
		if w = w.after(16 << 20); w.size != 1 {
			t.Fatalf("%d wide for huge messages, want 1", w.size)
		}
	}
}

func TestSharesKeepNoBodiesBeyondOneBudget(t *testing.T) {
	const large = budgetBytes / 3
	var a, b share
	defer a.close()
	defer b.close()
	for i, c := range []struct {
		share      *share
		size, want int
	}{{&a, large, large}, {&a, large, large}, {&a, large, large}, {&b, large, 0}, {&b, allowance, allowance}} {
		if got := c.share.keep(c.size); got != c.want {
			t.Fatalf("body %d: kept %d of %d bytes, want %d", i, got, c.size, c.want)
		}
	}
	b.free(allowance)
	a.close()
	if err := b.await(t.Context(), 2*budgetBytes); err != nil || b.keep(2*budgetBytes) == 0 || b.keep(large) != 0 {
		t.Errorf("a body beyond the budget must have it to itself; error: %v", err)
	}
}
