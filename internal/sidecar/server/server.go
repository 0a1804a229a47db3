// Package server is the sidecar's HTTP server. It has the hook that holds back a worker's SIGTERM until
// its jobs are done, and the stream of reports that the operator reads.
//
// Anyone on the cluster's network can reach it, so it only ever watches. No request changes anything.
package server

import (
	"fmt"
	"net/http"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// drainStartTimeout is how long the worker's hook waits for a drain to begin.
const drainStartTimeout = 10 * time.Second

// A Sidecar is what the server tells of.
type Sidecar interface {
	Report() contract.Report
	// Draining is closed once the pod takes no more work, and Drained once it then holds none.
	Draining() <-chan struct{}
	Drained() <-chan struct{}
}

// New gives a server that is yet to be started.
func New(sidecar Sidecar) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET "+contract.DrainedPath, drainHook{sidecar})
	mux.Handle("GET "+contract.ReportsPath, &reportStreams{sidecar: sidecar})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 4 << 10}
	server.SetKeepAlivesEnabled(false)
	return server
}

// drainHook is the worker's preStop hook. The kubelet sends the worker SIGTERM when it returns.
type drainHook struct{ sidecar Sidecar }

func (h drainHook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	select {
	case <-h.sidecar.Draining():
	case <-time.After(drainStartTimeout):
		// A failed liveness probe runs the worker's hook, but not the sidecar's, which begins the drain.
		_, _ = fmt.Fprintln(w, "not draining")
		return
	case <-request.Context().Done():
		return
	}
	select {
	case <-h.sidecar.Drained():
		_, _ = fmt.Fprintln(w, "drained")
	case <-request.Context().Done():
	}
}
