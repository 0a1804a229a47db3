// Package sidecar runs beside a worker in its pod. It logs the worker in to the broker, holds it to the
// operator's settings, reports what it sees, and says when a terminating pod holds no more work.
//
// This package only listens, reads the settings file and joins the parts:
//
//	flowcontrol  decides which messages the worker gets, as a state machine with no I/O
//	gate         decides how many, from the pause, the rate limit and the breaker
//	proxy        moves the frames between the worker, flowcontrol and the broker
//	joblog       keeps the records of the latest jobs
//	server       serves the reports, the records and the worker's preStop hook
//	handler      consumes through the proxy, for a worker that has no AMQP client
//	runner       runs a handler's command in the worker's container
package sidecar

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/joblog"
	"workqueue.dev/operator/internal/sidecar/proxy"
	"workqueue.dev/operator/internal/sidecar/server"
)

// acceptRetryDelay is the wait after a failure to accept a connection.
const acceptRetryDelay = 100 * time.Millisecond

// Config is all that a Sidecar needs.
type Config struct {
	// Pod is "namespace/name".
	Pod string
	// Template is the hash of the pod's template, or "" for a pod that was made without the rollout guard.
	Template string
	// SecretDir is where the workers' Secret is mounted, with the credentials and the settings.
	SecretDir string
	// Port is for AMQP, on the loopback. DrainPort is for HTTP, on every address.
	Port, DrainPort uint16
	Log             *slog.Logger
}

// A Sidecar serves one pod.
type Sidecar struct {
	config Config
	// runID tells the operator that the counters in the reports have started again.
	runID    string
	proxy    *proxy.Proxy
	settings *settingsFile
	// handlerConns are the handler's connections, on their way to be served.
	handlerConns chan *proxy.HandlerConn

	mu             sync.Mutex
	handlerTrouble string
}

// New does no I/O.
func New(config Config) *Sidecar {
	p := proxy.New(config.Pod, config.SecretDir, config.Log)
	configure := func(settings *flowcontrol.Settings) {
		settings.Template = config.Template
		p.Configure(settings)
	}
	return &Sidecar{
		config:       config,
		runID:        rand.Text(),
		proxy:        p,
		settings:     newSettingsFile(config.SecretDir, configure, config.Log),
		handlerConns: make(chan *proxy.HandlerConn),
	}
}

// Run serves until ctx ends, and then closes every connection.
func (s *Sidecar) Run(ctx context.Context) error {
	defer s.proxy.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	s.settings.load()
	running.Go(func() { s.settings.follow(ctx) })
	if err := s.listen(ctx, &running); err != nil {
		return err
	}
	s.config.Log.Info("Listening", "port", s.config.Port)

	for {
		select {
		case conn := <-s.handlerConns:
			running.Go(func() { conn.Serve(ctx) })
		case <-ctx.Done():
			return nil
		}
	}
}

// listen starts to serve all of the sidecar's sockets, until ctx ends.
func (s *Sidecar) listen(ctx context.Context, running *sync.WaitGroup) error {
	httpListener, err := net.Listen("tcp", fmt.Sprintf(":%d", s.config.DrainPort))
	if err != nil {
		return fmt.Errorf("the drain port is not free: %w", err)
	}
	jobs := joblog.New()
	s.proxy.OnJobEnd(jobs.Add)
	running.Go(func() { server.New(s, jobs, s.config.Pod, s.config.SecretDir).Serve(ctx, httpListener) })

	serve := func(network, address string, handle func(context.Context, net.Conn)) error {
		listener, err := net.Listen(network, address)
		if err != nil {
			return err
		}
		closeWhenDone(ctx, listener)
		running.Go(func() { s.accept(ctx, listener, running, handle) })
		return nil
	}
	const portInUse = "the AMQP port is not free; set another in workers.sidecar.port: %w"
	if err := serve("tcp", fmt.Sprintf("127.0.0.1:%d", s.config.Port), s.proxy.ServeWorker); err != nil {
		return fmt.Errorf(portInUse, err)
	}
	// Some clients take "localhost" for ::1 and try nothing else. A pod may have no IPv6.
	if err := serve("tcp", fmt.Sprintf("[::1]:%d", s.config.Port), s.proxy.ServeWorker); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf(portInUse, err)
	}
	// This comes last, because Wait takes it to mean that all is ready.
	return serve("unix", controlAddress(s.config.DrainPort), func(ctx context.Context, conn net.Conn) {
		serveControl(ctx, conn, s.proxy.Drain)
	})
}

func (s *Sidecar) accept(ctx context.Context, listener net.Listener, running *sync.WaitGroup, handle func(context.Context, net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Running out of file descriptors must not end the jobs on other connections.
			s.config.Log.Error("Cannot accept a connection", "reason", err)
			time.Sleep(acceptRetryDelay)
			continue
		}
		running.Go(func() {
			defer conn.Close()
			handle(ctx, conn)
		})
	}
}

// Report is the sidecar's whole state.
func (s *Sidecar) Report() contract.Report {
	report := s.proxy.Report()
	report.Run = s.runID
	report.Unusable = s.settings.problem()
	s.mu.Lock()
	defer s.mu.Unlock()
	report.HandlerTrouble = s.handlerTrouble
	return report
}

// RunningJobs are all the messages of work queues that the worker holds.
func (s *Sidecar) RunningJobs() []contract.Job { return s.proxy.RunningJobs() }

// Draining is closed once the pod is to take no more work.
func (s *Sidecar) Draining() <-chan struct{} { return s.proxy.Draining() }

// Drained is closed once it then holds none.
func (s *Sidecar) Drained() <-chan struct{} { return s.proxy.Drained() }

// Settings gives those in force, and a channel that is closed when others are. The caller must
// not change them. Until there are valid ones, they are paused and have no Version.
func (s *Sidecar) Settings() (contract.Settings, <-chan struct{}) {
	changed := s.settings.nextChange()
	return s.proxy.Settings().Settings, changed
}

// SetHandlerTrouble reports why the handler takes no job at present, or with "" that it does.
func (s *Sidecar) SetHandlerTrouble(trouble string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlerTrouble = trouble
}

// DialHandler connects to the proxy from within the process, once Run has begun.
func (s *Sidecar) DialHandler(ctx context.Context) (*proxy.HandlerConn, error) {
	conn := s.proxy.NewHandlerConn()
	select {
	case s.handlerConns <- conn:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// closeWhenDone closes c when ctx ends, unless stop was called before.
func closeWhenDone(ctx context.Context, c io.Closer) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}
