//go:build unix

// Package handler consumes for a worker that has no AMQP client, and hands each message to its web
// service or its command.
//
// It is a client of the sidecar's own proxy, which limits it, reports on it and drains it like any other
// worker, and decides what becomes of a message whose job goes wrong. Package outcome says what each
// result means.
//
// Each queue has a queueConsumer, and all of them share the pod's job slots. They take messages only
// while the target can be reached and its container is ready. Large bodies go through a spool to files,
// so that the sidecar's memory stays small.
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

	"workqueue.dev/operator/internal/amqp/consumer"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/proxy"
)

var errNoBroker = errors.New("the proxy did not reach the broker, and logs why")

// A Sidecar is the proxy that the messages come through.
type Sidecar interface {
	// Settings gives those in force, and a channel that is closed when they change.
	Settings() (contract.Settings, <-chan struct{})
	Draining() <-chan struct{}
	SetHandlerTrouble(string)
	DialHandler(context.Context) (*proxy.HandlerConn, error)
}

// Config is all that Run needs.
type Config struct {
	Sidecar Sidecar
	// Dir takes the bodies that are too large for memory.
	Dir string
	// Runner is the address of the runner in the worker's container.
	Runner string
	// Probes are those of the worker's container, and PodIP is where they go.
	Probes []contract.Probe
	PodIP  string
	Log    *slog.Logger
}

type handler struct {
	config Config
	// jobsCtx ends when the sidecar stops. It outlasts a drain.
	jobsCtx context.Context
	// settings are the last that named a handler, and nil before the first.
	settings  atomic.Pointer[contract.Settings]
	slots     consumer.Slots
	readiness *readiness
	transport *http.Transport
	copier    *copier

	// stopConsumer has an entry for each queue that is being consumed.
	stopConsumer map[string]context.CancelFunc
	running      sync.WaitGroup
}

// Run follows the settings until the drain begins or ctx ends, and then waits for its jobs.
func Run(ctx context.Context, config Config) {
	h := &handler{
		config:       config,
		jobsCtx:      ctx,
		transport:    newTransport(),
		copier:       newCopier(config.Sidecar),
		stopConsumer: map[string]context.CancelFunc{},
	}
	h.readiness = newReadiness(readinessOptions{
		reach:  func() error { return h.target().reach() },
		probes: probes{list: config.Probes, podIP: config.PodIP, runner: config.Runner},
		isIdle: func() bool { return h.slots.Used() == 0 },
		report: config.Sidecar.SetHandlerTrouble,
		log:    config.Log,
	})
	defer h.copier.close()
	defer h.running.Wait()
	consuming, stopConsuming := context.WithCancel(ctx)
	defer stopConsuming()

	for {
		settings, changed := config.Sidecar.Settings()
		h.apply(consuming, settings)
		select {
		case <-changed:
		case <-config.Sidecar.Draining():
			return
		case <-ctx.Done():
			return
		}
	}
}

// apply starts and stops consumers, so that there is one for each queue in the settings.
func (h *handler) apply(ctx context.Context, settings contract.Settings) {
	var queues []string
	if settings.Handler != nil {
		previous := h.settings.Swap(&settings)
		if previous == nil {
			h.running.Go(func() { h.readiness.run(ctx) })
		}
		for _, queue := range settings.Queues {
			if queue.Name != "" {
				queues = append(queues, queue.Name)
			}
		}
	}
	h.slots.Resize(max(int(settings.Concurrency), 1))
	for queue, stop := range h.stopConsumer {
		if !slices.Contains(queues, queue) {
			stop()
			delete(h.stopConsumer, queue)
		}
	}
	for _, queue := range queues {
		if h.stopConsumer[queue] == nil {
			h.stopConsumer[queue] = h.startConsumer(ctx, queue)
		}
	}
}

// startConsumer gives a queue a connection of its own, so that one that is missing holds up no other.
func (h *handler) startConsumer(ctx context.Context, queue string) (stop context.CancelFunc) {
	log := h.config.Log.With("queue", queue)
	connect := func(ctx context.Context) (consumer.Source, error) {
		socket, err := h.config.Sidecar.DialHandler(ctx)
		if err != nil {
			return consumer.Source{}, err
		}
		q := &queueConsumer{handler: h, queue: queue, socket: socket, spool: newSpool(socket, h.config.Dir), log: log}
		conn, err := logIn(ctx, q.spool)
		return consumer.Source{Conn: conn, Do: q.runJob, Return: q.returnMessage}, err
	}
	c := consumer.Consumer{Queue: queue, Connect: connect, Slots: &h.slots, WaitUntilReady: h.readiness.wait, Log: log}
	ctx, stop = context.WithCancel(ctx)
	h.running.Go(func() { _ = c.Run(ctx) }) // no error is fatal
	return stop
}

func (h *handler) target() target {
	settings := h.settings.Load()
	if web := settings.Handler; web.Port != 0 {
		return service{transport: h.transport, port: web.Port, path: web.Path}
	}
	return command{runner: h.config.Runner, dir: h.config.Dir, timeout: settings.JobTimeout}
}

func (h *handler) isDeclared(queue string) bool {
	return slices.ContainsFunc(h.settings.Load().Queues, func(q contract.Queue) bool { return q.Name == queue && q.Declared })
}

// logIn needs no credentials, since the proxy puts in its own.
func logIn(ctx context.Context, socket net.Conn) (*amqp.Connection, error) {
	keepSocket := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer keepSocket()
	conn, err := amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, Vhost: "/", Locale: "en_US"})
	if err != nil {
		_ = socket.Close()
		// The library takes any closed socket for a wrong password.
		return nil, errNoBroker
	}
	return conn, nil
}
