// Package proxy moves AMQP frames between a worker and the broker. It has the sidecar's sockets,
// goroutines, lock and clock, and leaves every decision about the frames to package flowcontrol.
//
// Each of the worker's connections gets one of its own to the broker. A handshake opens the two with
// the credentials in the workers' Secret, and a session then relays frames until either side ends.
package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// A Proxy serves all the connections of one pod's worker. It is safe for concurrent use.
type Proxy struct {
	podName string
	// secretDir is where the workers' Secret is mounted.
	secretDir string
	log       *slog.Logger
	started   time.Time
	drain     *drain

	// mu guards the pod, all of its connections and their buffers, and the timer.
	mu  sync.Mutex
	pod *flowcontrol.Pod
	// timer wakes the pod at the uptime timerSetFor.
	timer       *time.Timer
	timerSetFor time.Duration
}

// New takes no work until it is configured. The pod's name is "namespace/name".
func New(podName, secretDir string, log *slog.Logger) *Proxy {
	p := &Proxy{
		podName:     podName,
		secretDir:   secretDir,
		log:         log,
		started:     time.Now(),
		drain:       newDrain(log),
		pod:         flowcontrol.NewPod(podName),
		timerSetFor: gate.Never,
	}
	p.timer = time.AfterFunc(gate.Never, func() {
		p.withPod(func(*flowcontrol.Pod) { p.timerSetFor = gate.Never })
	})
	return p
}

// Close stops the proxy's timer, once nothing is being served.
func (p *Proxy) Close() { p.timer.Stop() }

// withPod is the way to the pod and its connections, and keeps flowcontrol's rules for its caller. Only taking
// a buffer of frames, which changes no state of theirs, needs nothing but the lock.
func (p *Proxy) withPod(use func(*flowcontrol.Pod)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(p.started)
	p.pod.SetTime(now)
	use(p.pod)
	p.pod.Allocate()
	p.drain.setLostJobs(p.pod.HasLostJobs())
	if wakeAt := p.pod.WakeAt(); wakeAt != p.timerSetFor {
		p.timerSetFor = wakeAt
		p.timer.Reset(wakeAt - now)
	}
}

// Configure applies new settings to all connections.
func (p *Proxy) Configure(settings *flowcontrol.Settings) {
	p.withPod(func(pod *flowcontrol.Pod) { pod.Configure(settings) })
}

// Settings are the latest. Until there are any, they are paused and have no Version.
func (p *Proxy) Settings() (settings *flowcontrol.Settings) {
	p.withPod(func(pod *flowcontrol.Pod) { settings = pod.Settings() })
	return settings
}

// Report has all that is known from the worker's connections.
func (p *Proxy) Report() (report contract.Report) {
	p.withPod(func(pod *flowcontrol.Pod) { report = pod.Report() })
	report.Uptime = time.Since(p.started)
	select {
	case <-p.Drained():
		report.Gate = contract.GateDrained
	default:
	}
	return report
}

// Drain makes the worker get no more work, for good. It may be called more than once.
func (p *Proxy) Drain() {
	p.withPod((*flowcontrol.Pod).Drain)
	p.drain.begin()
}

// Draining is closed once Drain has been called.
func (p *Proxy) Draining() <-chan struct{} { return p.drain.begun }

// Drained is closed once the worker then holds no work, and the broker has read its last ack.
func (p *Proxy) Drained() <-chan struct{} { return p.drain.done }

// ServeWorker serves one of the worker's connections until it or ctx ends.
func (p *Proxy) ServeWorker(ctx context.Context, conn net.Conn) { p.serve(ctx, conn, nil) }

// serve is given a handler only for the connection of the sidecar's own consumer.
func (p *Proxy) serve(ctx context.Context, conn net.Conn, handler *HandlerConn) {
	worker := newPeer(errWorker, conn, maxWorkerFrame)
	defer worker.frames.Close()

	broker, vhost, err := p.open(ctx, worker)
	switch {
	case err == nil:
		err = runSession(ctx, p, worker, broker, vhost, handler)
	case errors.Is(err, errPortProbe):
		return
	case !errors.Is(err, errWorker):
		p.withPod(func(pod *flowcontrol.Pod) { pod.NoteRefusal(err) })
	}
	if err != nil && ctx.Err() == nil {
		p.log.Warn("Connection closed", "from", conn.RemoteAddr().String(), "reason", err)
	}
}
