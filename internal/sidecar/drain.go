package sidecar

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// A drain is the pod's one way from taking work to holding none.
type drain struct {
	begun, done chan struct{}
	// hookWait is how long the worker's hook waits for a drain to begin.
	hookWait time.Duration
	// linger is how long a connection may stay once the drain is done.
	linger time.Duration
	log    *slog.Logger

	mu       sync.Mutex
	draining bool
	holders  int
}

func newDrain(log *slog.Logger) *drain {
	return &drain{
		begun: make(chan struct{}), done: make(chan struct{}),
		hookWait: 10 * time.Second, linger: 3 * time.Second, log: log,
	}
}

// hold keeps the drain from being done until release is called, which may be more than once. A
// connection that comes too late for that finds the gate shut.
func (d *drain) hold() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.draining {
		return func() {}
	}
	d.holders++
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.holders--
		d.finishIfIdle()
	})
}

func (d *drain) begin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.draining {
		return
	}
	d.log.Info("Draining", "connections", d.holders)
	d.draining = true
	close(d.begun)
	d.finishIfIdle()
}

func (d *drain) finishIfIdle() {
	if d.draining && d.holders == 0 {
		d.log.Info("Drained: the worker holds no message")
		close(d.done)
	}
}

// ServeHTTP is the worker's preStop hook. Anyone can reach it, so it only ever watches.
func (d *drain) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-d.begun:
	case <-time.After(d.hookWait):
		// A failed liveness probe runs this hook and not the sidecar's.
		_, _ = fmt.Fprintln(w, "not draining")
		return
	case <-r.Context().Done():
		return
	}
	select {
	case <-d.done:
		_, _ = fmt.Fprintln(w, "drained")
	case <-r.Context().Done():
	}
}
