//go:build integration

package sidecar

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/contract"
)

func TestARetryHasItsFirstExchangeAndRoutingKey(t *testing.T) {
	t.Parallel()
	retried := func(exchange, key string) amqp.Table {
		return origin.Headers(amqp.Table{"trace": []any{1, "a"}}, "", origin.Origin{Exchange: exchange, RoutingKey: key, Attempt: 2})
	}
	for name, c := range map[string]struct {
		exchange string
		headers  amqp.Table
		want     string
	}{
		"a retry":                       {headers: retried("events", "order.paid"), want: "events order.paid"},
		"a retry from a fanout":         {headers: retried("events", ""), want: "events "},
		"a first attempt":               {want: " tasks"},
		"a copy sent on to an exchange": {exchange: "amq.direct", headers: retried("events", "order.paid"), want: "amq.direct tasks"},
		"a key that is too long":        {headers: retried("events", strings.Repeat("k", 256)), want: " tasks"},
		"a key that is no text":         {headers: amqp.Table{contract.HeaderExchange: "events", contract.HeaderRoutingKey: 7}, want: " tasks"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startKeeping(t, "classic")
			f.vhost.Do(http.MethodPost, f.vhost.Path("bindings", "e", "amq.direct", "q", tasks), map[string]string{"routing_key": tasks}, nil)
			_, ch := f.Connect()
			sent := amqp.Publishing{ContentType: "text/plain", ContentEncoding: "utf-8", Headers: c.headers, Body: []byte("job")}
			must(t, ch.Publish(c.exchange, tasks, false, false, sent))
			f.settles(tasks, 1, 0)
			polled, _, err := ch.Get(tasks, false)
			must(t, err)
			must(t, polled.Reject(true))
			for _, d := range []amqp.Delivery{polled, receive(t, f.consume(ch, tasks))} {
				if got := d.Exchange + " " + d.RoutingKey; got != c.want || string(d.Body) != "job" {
					t.Errorf("%q came from %q, want %q", d.Body, got, c.want)
				}
			}
		})
	}
}
