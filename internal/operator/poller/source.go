package poller

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"workqueue.dev/operator/internal/broker/rabbitmq"
)

const (
	// probesPerSecond costs a broker 0.08 cores for classic queues, and twice that for quorum queues.
	probesPerSecond = 400
	// probeBatch requests are made in a row, since waking up costs more than asking.
	probeBatch   = 40
	probeTimeout = 2 * time.Second
)

// A Source is one user's way to a vhost.
type Source struct {
	Endpoint   rabbitmq.Endpoint
	Management Management
	Connection Connection
	// Budget limits the probes, and is shared by all users of a broker.
	Budget *rate.Limiter
}

// Management is the part of a rabbitmq.Client that is polled.
type Management interface {
	Access(context.Context) (rabbitmq.Access, error)
	Totals(context.Context) ([]rabbitmq.QueueTotals, error)
	Finished(context.Context) (map[string]int64, error)
	Channels(ctx context.Context, property string) ([]rabbitmq.Channel, error)
	InAlarm(context.Context) bool
}

// Connection is the part of a rabbitmq.Connection that is polled.
type Connection interface {
	Connect(context.Context) error
	Connected() bool
	Inspect(ctx context.Context, queue string) (amqp.Queue, error)
	Close()
}

// SourceOf polls through a client.
func SourceOf(client *rabbitmq.Client, budget *rate.Limiter) Source {
	return Source{
		Endpoint:   client.Endpoint,
		Management: client,
		Connection: client.NewConnection("poller", probeTimeout),
		Budget:     budget,
	}
}

// NewBudget limits the probes for one broker.
func NewBudget() *rate.Limiter { return rate.NewLimiter(probesPerSecond, probeBatch) }
