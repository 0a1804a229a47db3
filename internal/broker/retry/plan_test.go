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
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/contract"
)

var twoDelays = Route{Work: "w", Failed: "failed", Dead: "dead", Delays: []string{"short", "long"}}

func died(reason failure.Reason, attempt any) *client.Delivery {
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
		reason  failure.Reason
		attempt any
		queue   string
		next    int
	}{
		{failure.Rejected, nil, "short", 2},
		{failure.Rejected, int32(2), "long", 3},
		{failure.Rejected, uint8(2), "long", 3},
		{failure.Rejected, int64(3), "dead", 3},
		{failure.Rejected, int32(9), "dead", 9},
		{failure.Rejected, int32(0), "short", 2},
		{failure.Rejected, int64(math.MaxInt64), "short", 2},
		{failure.Rejected, "2", "short", 2},
		{failure.Expired, nil, "dead", 1},
		{failure.DeliveryLimit, int32(2), "dead", 2},
		{failure.MaxLength, nil, "dead", 1},
		{"something new", nil, "dead", 1},
	} {
		m := planMove(twoDelays, 0, failure.ReadNew(died(c.reason, c.attempt)), nil)
		got := origin.Of(&amqp.Delivery{Headers: m.copy.Message.Headers})
		if m.copy.Queue != c.queue || (m.destination == Dead) != (c.queue == "dead") || got != (origin.Origin{Exchange: "events", RoutingKey: "key", Attempt: c.next}) {
			t.Errorf("%s at attempt %#v: to %s (%s) with %+v, want %s and attempt %d", c.reason, c.attempt, m.copy.Queue, m.destination, got, c.queue, c.next)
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
		d := died(failure.Rejected, nil)
		for range 4 {
			d.Headers[names[random.IntN(len(names))]] = values[random.IntN(len(values))]
		}
		for _, m := range []client.Message{planMove(twoDelays, 0, failure.ReadNew(d), nil).copy.Message, failure.Read(d).CopyForFirstAttempt()} {
			h := m.Headers
			attempt, _ := h[contract.HeaderAttempt].(int32)
			if h.Validate() != nil || attempt < 1 || h["CC"] != nil || h["BCC"] != nil || h["x-death"] != nil {
				t.Fatalf("%v became %v", d.Headers, h)
			}
		}
	}
}
