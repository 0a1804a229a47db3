// Package server is the sidecar's HTTP server. It has the hook that holds back a worker's SIGTERM until
// its jobs are done, the stream of reports that the operator reads, and the records of jobs.
//
// Anyone on the cluster's network can reach it, so it only ever watches. No request changes anything,
// and all but the hook and the readiness probe need the pod's token.
package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/joblog"
)

const (
	// drainStartTimeout is how long the worker's hook waits for a drain to begin.
	drainStartTimeout = 10 * time.Second
	// closeTimeout is how long the streams may take to send their last records.
	closeTimeout = 300 * time.Millisecond
)

// A Sidecar is what the server tells of.
type Sidecar interface {
	Report() contract.Report
	RunningJobs() []contract.Job
	// Draining is closed once the pod takes no more work, and Drained once it then holds none.
	Draining() <-chan struct{}
	Drained() <-chan struct{}
}

// A Server serves one sidecar.
type Server struct {
	sidecar Sidecar
	jobs    *joblog.Log
	token   tokenFile

	http        *http.Server
	endRequests context.CancelFunc
}

// New gives a server that is yet to be started. The pod is "namespace/name", and secretDir is where the
// workers' Secret is mounted.
func New(sidecar Sidecar, jobs *joblog.Log, pod, secretDir string) *Server {
	requests, endRequests := context.WithCancel(context.Background())
	s := &Server{sidecar: sidecar, jobs: jobs, token: tokenFile{secretDir: secretDir, pod: pod}, endRequests: endRequests}

	// Users who watch jobs must not displace the operator.
	var reportStreams, jobStreams streamLimit
	mux := http.NewServeMux()
	mux.Handle("GET "+contract.DrainedPath, drainHook{sidecar})
	mux.Handle("GET "+contract.ReadyPath, readinessProbe{sidecar})
	mux.Handle("GET "+contract.ReportsPath, s.token.require(readsCounts, reportStreams.limit(s.serveReports)))
	mux.Handle("GET "+contract.JobsPath, s.token.require(readsRecords, s.serveRunningJobs))
	mux.Handle("GET "+contract.EndedJobsPath, s.token.require(readsRecords, jobStreams.limit(s.serveEndedJobs)))

	s.http = &http.Server{
		Handler:           mux,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    4 << 10,
	}
	s.http.SetKeepAlivesEnabled(false)
	return s
}

// Serve answers requests until ctx ends. It returns once the streams have sent what was left.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	go func() { _ = s.http.Serve(listener) }() // it ends only by being closed
	<-ctx.Done()
	s.endRequests()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = s.http.Shutdown(closing) // whatever is still open is closed next
	_ = s.http.Close()
	_ = listener.Close()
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
