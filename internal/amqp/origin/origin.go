// Package origin reads where a message was first published, through any retries and redrives.
package origin

import (
	"math"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
)

const (
	// maxAttempt leaves room to count one more in the header's 32 bits.
	maxAttempt = math.MaxInt32 - 1
	// MaxName is the length of AMQP's short string, and so of any exchange or routing key.
	MaxName = 255
)

// Origin is where a message was first published, and which attempt at it this is, from 1.
type Origin struct {
	Exchange, RoutingKey string
	Attempt              int
}

// Of reads the origin of a delivery from a work queue.
func Of(d *amqp.Delivery) Origin {
	return Read(d.Headers, d.Exchange, d.RoutingKey)
}

// Read prefers what an earlier move recorded. Any publisher can set these headers, so a
// value that no move would write counts as absent.
func Read(headers amqp.Table, exchange, routingKey string) Origin {
	origin := Origin{Exchange: exchange, RoutingKey: routingKey, Attempt: 1}
	if n := integer(headers[contract.HeaderAttempt]); n >= 1 && n <= maxAttempt {
		origin.Attempt = int(n)
	}
	exchange, hasExchange := headers[contract.HeaderExchange].(string)
	routingKey, hasKey := headers[contract.HeaderRoutingKey].(string)
	fits := len(exchange) <= MaxName && len(routingKey) <= MaxName
	if hasExchange && hasKey && fits {
		origin.Exchange = exchange
		origin.RoutingKey = routingKey
	}
	return origin
}

// integer reads a header of any of AMQP's integer types, and gives 0 for anything else.
func integer(value any) int64 {
	switch n := value.(type) {
	case int8:
		return int64(n)
	case uint8:
		return int64(n)
	case int16:
		return int64(n)
	case uint16:
		return int64(n)
	case int32:
		return int64(n)
	case uint32:
		return int64(n)
	case int64:
		return n
	}
	return 0
}
