package proxy

import (
	"log/slog"
	"sync"
)

// A drain waits for the last of the pod's connections to be done with its work, and for the jobs that have lost theirs.
type drain struct {
	begun, done chan struct{}
	log         *slog.Logger

	mu       sync.Mutex
	draining bool
	// connections counts those that the drain has to wait for.
	connections int
	hasLostJobs bool
	finished    bool
}

func newDrain(log *slog.Logger) *drain {
	return &drain{begun: make(chan struct{}), done: make(chan struct{}), log: log}
}

// waitFor keeps the drain from being done until release is called, which may be more than once.
// A connection that comes after the drain has begun gets no work, so it is not waited for.
func (d *drain) waitFor() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.draining {
		return func() {}
	}
	d.connections++
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.connections--
		d.finishIfIdle()
	})
}

func (d *drain) setLostJobs(has bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hasLostJobs = has
	d.finishIfIdle()
}

func (d *drain) begin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.draining {
		return
	}
	d.log.Info("Draining", "connections", d.connections)
	d.draining = true
	close(d.begun)
	d.finishIfIdle()
}

func (d *drain) finishIfIdle() {
	isIdle := d.connections == 0 && !d.hasLostJobs
	if d.draining && isIdle && !d.finished {
		d.finished = true
		d.log.Info("Drained: the worker holds no message")
		close(d.done)
	}
}
