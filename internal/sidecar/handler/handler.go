//go:build unix

// Package handler consumes for a worker that has no AMQP client, and hands each message to its web
// service or its command. It is a client of the sidecar's own proxy, which applies the gate to it,
// reports on it and drains it like any other worker.
package handler

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/consume"
	"workqueue.dev/operator/internal/contract"
)

var errNoBroker = errors.New("the proxy did not reach the broker, and logs why")

// A Sidecar is the proxy that the messages come through.
type Sidecar interface {
	// Settings gives those in force, and a channel that is closed when they change.
	Settings() (contract.Settings, <-chan struct{})
	Draining() <-chan struct{}
	SetHandlerTrouble(string)
	// DialHandler gives a connection on which a nack means that the job did not start: with requeue
	// the message is to go back, and without it a copy has been published.
	DialHandler(context.Context) (net.Conn, error)
}

// Config is all that Run needs.
type Config struct {
	Sidecar Sidecar
	// Dir takes the bodies that are too large for memory.
	Dir string
	// Runner is the address of the runner in the worker's container.
	Runner string
	Log    *slog.Logger
}

type engine struct {
	Config
	// jobs outlasts the drain.
	jobs context.Context
	// handler is the last that the settings had.
	handler atomic.Pointer[contract.Handler]
	slots   consume.Slots
	door    *door
	web     *http.Transport
	copier  *copier
}

// Run follows the settings until the drain begins or ctx ends, and then waits for its jobs.
func Run(ctx context.Context, config Config) {
	e := &engine{Config: config, jobs: ctx, web: newTransport(), copier: newCopier(config.Sidecar)}
	e.door = newDoor(func() error { return e.target().reach() }, config.Sidecar.SetHandlerTrouble, config.Log)
	defer e.copier.close()

	var running sync.WaitGroup
	defer running.Wait()
	taking, stop := context.WithCancel(ctx)
	defer stop()

	consumers := map[string]context.CancelFunc{}
	for {
		settings, changed := e.Sidecar.Settings()
		var queues []string
		if settings.Handler != nil {
			if e.handler.Swap(settings.Handler) == nil {
				running.Go(func() { e.door.keep(taking) })
			}
			for _, queue := range settings.Queues {
				queues = append(queues, queue.Name)
			}
		}
		e.slots.Resize(max(int(settings.Concurrency), 1))
		for queue, stop := range consumers {
			if !slices.Contains(queues, queue) {
				stop()
				delete(consumers, queue)
			}
		}
		for _, queue := range queues {
			if queue != "" && consumers[queue] == nil {
				consumers[queue] = e.start(taking, &running, queue)
			}
		}
		select {
		case <-changed:
		case <-e.Sidecar.Draining():
			return
		case <-ctx.Done():
			return
		}
	}
}

// start gives a queue a connection of its own, so that one that is missing holds up no other.
func (e *engine) start(ctx context.Context, running *sync.WaitGroup, queue string) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	log := e.Log.With("queue", queue)
	consumer := consume.Consumer{Queue: queue, Slots: &e.slots, Turn: e.door.turn, Log: log}
	consumer.Connect = func(ctx context.Context) (consume.Source, error) {
		socket, err := e.Sidecar.DialHandler(ctx)
		if err != nil {
			return consume.Source{}, err
		}
		l := line{engine: e, queue: queue, spool: newSpool(socket, e.Dir), log: log}
		conn, err := logIn(ctx, l.spool)
		return consume.Source{Conn: conn, Do: l.do, Return: l.handBack}, err
	}
	running.Go(func() { _ = consumer.Run(ctx) }) // no error is hopeless
	return stop
}

// logIn needs no credentials, since the proxy puts in its own.
func logIn(ctx context.Context, socket net.Conn) (*amqp.Connection, error) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn, err := amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, Vhost: "/", Locale: "en_US"})
	if err != nil {
		_ = socket.Close()
		// The library takes any closed socket for a wrong password.
		return nil, errNoBroker
	}
	return conn, nil
}
