package sidecar

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// Config is all that a Server needs.
type Config struct {
	// Settings are in force while the Secret has none. They may be empty.
	Settings contract.Settings
	// Pod is "namespace/name".
	Pod string
	// SecretDir is where the workers' Secret is mounted.
	SecretDir string
	// Port is for AMQP, on the loopback. DrainPort is for HTTP, on every address.
	Port, DrainPort uint16
	Log             *slog.Logger
}

// A Server is the sidecar of one pod.
type Server struct {
	config           Config
	drain            *drain
	handshakeTimeout time.Duration
	run              string
	shared           *sharedPod

	// loaded is the settings file as last read, and hadFile whether there has ever been one.
	loaded  []byte
	hadFile bool

	// The rest is under the lock of shared.
	// superseded is closed and replaced when the settings are.
	superseded               chan struct{}
	unusable, handlerTrouble string
	// handlerConns are the sidecar's ends of the handler's connections.
	handlerConns chan net.Conn
	readers      []chan struct{}
}

// NewServer does no I/O.
func NewServer(config Config) *Server {
	return &Server{
		config: config, drain: newDrain(config.Log), handshakeTimeout: 20 * time.Second,
		run: rand.Text(), shared: newSharedPod(config.Pod), superseded: make(chan struct{}), handlerConns: make(chan net.Conn),
	}
}

// Draining is closed once the pod is to take no more work.
func (s *Server) Draining() <-chan struct{} { return s.drain.begun }

// Run serves until ctx ends, and then closes every connection.
func (s *Server) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer s.shared.timer.Stop()

	s.loadSettings()
	running.Go(func() { s.followSettings(ctx) })

	hook, err := net.Listen("tcp", fmt.Sprintf(":%d", s.config.DrainPort))
	if err != nil {
		return fmt.Errorf("the drain port is not free: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+contract.DrainedPath, s.drain)
	mux.HandleFunc("GET "+contract.ReportsPath, s.streamReports)
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 4 << 10}
	web.SetKeepAlivesEnabled(false)
	closeWith(ctx, web)
	running.Go(func() { _ = web.Serve(hook) }) // it ends only by being closed

	listen := func(network, address string, handle func(context.Context, net.Conn)) error {
		l, err := net.Listen(network, address)
		if err == nil {
			closeWith(ctx, l)
			running.Go(func() { s.accept(ctx, l, &running, handle) })
		}
		return err
	}
	if err := listen("tcp", fmt.Sprintf("127.0.0.1:%d", s.config.Port), s.proxy); err != nil {
		return fmt.Errorf("the AMQP port is not free; set another in workers.sidecar.port: %w", err)
	}
	// Some clients take "localhost" for ::1 and try nothing else. A pod may have no IPv6.
	if err := listen("tcp", fmt.Sprintf("[::1]:%d", s.config.Port), s.proxy); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("the AMQP port is not free; set another in workers.sidecar.port: %w", err)
	}
	// This comes last, because Wait takes it to mean that all is ready.
	if err := listen("unix", controlAddress(s.config.DrainPort), s.control); err != nil {
		return err
	}
	s.config.Log.Info("Listening", "port", s.config.Port)
	for {
		select {
		case conn := <-s.handlerConns:
			running.Go(func() {
				defer conn.Close()
				s.proxy(ctx, handlerConn{conn})
			})
		case <-ctx.Done():
			return nil
		}
	}
}

// A handlerConn is the connection of the sidecar's own consumer.
type handlerConn struct{ net.Conn }

// DialHandler connects to the proxy from within the process, once Run has begun. On such a
// connection basic.nack gives back a job that was not started, which is no failure: with requeue
// it goes to the broker, and without it is acked, since the handler has published a copy.
func (s *Server) DialHandler(ctx context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case s.handlerConns <- ours:
		return theirs, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Server) accept(ctx context.Context, l net.Listener, running *sync.WaitGroup, handle func(context.Context, net.Conn)) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Running out of file descriptors must not end the jobs on other connections.
			s.config.Log.Error("Cannot accept a connection", "reason", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		running.Go(func() {
			defer conn.Close()
			handle(ctx, conn)
		})
	}
}

func (s *Server) proxy(ctx context.Context, conn net.Conn) {
	worker := newPeer(errWorker, conn, maxFrame)
	defer worker.frames.giveBack()
	broker, opened, err := s.open(ctx, worker)
	if broker != nil {
		err = relay(ctx, worker, broker, opened, s.shared, s.drain)
	} else if err != nil && !errors.Is(err, errWorker) {
		s.shared.with(func(p *pod) { p.refused(err) })
	}
	if err != nil && ctx.Err() == nil {
		s.config.Log.Warn("Connection closed", "from", conn.RemoteAddr().String(), "reason", err)
	}
}

// open connects a worker to the broker. A probe of the port gives neither a peer nor an error.
func (s *Server) open(ctx context.Context, worker *peer) (_ *peer, _ vhost, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.handshakeTimeout)
	defer cancel()
	defer closeWith(ctx, worker.conn)()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("no answer within %s: %w", s.handshakeTimeout, err)
		}
	}()
	if err := greet(worker.conn); errors.Is(err, io.EOF) {
		return nil, vhost{}, nil
	} else if err != nil {
		return nil, vhost{}, worker.blame(err)
	}
	login, err := contract.ReadLogin(s.config.SecretDir)
	if err != nil {
		return nil, vhost{}, fmt.Errorf("cannot read the workers' Secret: %w", err)
	}
	up, err := upstreamOf(login)
	if err != nil {
		return nil, vhost{}, err
	}

	// keepOpen lets the last connection that was dialled outlive the handshake's context.
	keepOpen := func() bool { return false }
	defer func() { keepOpen() }()
	dial := func() (*peer, error) {
		conn, err := up.dial(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the broker: %w", err)
		}
		keepOpen = closeWith(ctx, conn)
		return newPeer(errBroker, conn, maxBrokerFrame), nil
	}
	settings, _ := s.Settings()
	h := &handshake{worker: worker, dial: dial, up: up}
	opened, err := h.run(s.config.Pod, settings.Mode == contract.Enforce)
	if err != nil {
		h.disconnect()
		return nil, vhost{}, err
	}
	return h.broker, opened, nil
}
