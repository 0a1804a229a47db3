//go:build unix

package handler

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"workqueue.dev/operator/internal/amqp/consumer"
)

const (
	// probeInterval is short, since it adds to a pod's start.
	probeInterval = 50 * time.Millisecond
	// The wait after a job that did not start doubles from minBackoff to maxBackoff, unless the handler
	// names a time of its own, which may be up to maxRetryAfter.
	minBackoff    = 250 * time.Millisecond
	maxBackoff    = 5 * time.Second
	maxRetryAfter = time.Hour
	// recoveredAfter is how long the handler must stay ready for its trouble to be over, if no job ends sooner.
	recoveredAfter = 5 * time.Second
)

// readiness tracks whether the handler takes jobs. While it does not, no message is taken from a queue.
// It becomes ready when a probe succeeds, and unready when it turns a job down.
type readiness struct {
	probe  func() error
	report func(trouble string)
	log    *slog.Logger

	mu sync.Mutex
	// ready is a context that has ended while the handler is not ready, and setUnready ends it.
	ready      context.Context
	setUnready context.CancelFunc
	// becameReady is closed and replaced each time that the handler becomes ready.
	becameReady chan struct{}
	// notBefore is the end of the present back-off, and backoff its length.
	notBefore time.Time
	backoff   time.Duration
	trouble   string
}

func newReadiness(probe func() error, report func(trouble string), log *slog.Logger) *readiness {
	r := &readiness{probe: probe, report: report, log: log, becameReady: make(chan struct{})}
	r.ready, r.setUnready = context.WithCancel(context.Background())
	r.setUnready()
	return r
}

// run probes the handler whenever it is not ready, until ctx ends.
func (r *readiness) run(ctx context.Context) {
	for ctx.Err() == nil {
		ready, retryIn := r.check(ctx)
		if ready == nil {
			consumer.Sleep(ctx, retryIn)
			continue
		}
		if consumer.Sleep(ready, recoveredAfter) {
			r.jobAccepted()
		}
		<-ready.Done()
	}
}

// check probes once. It gives the context for which the handler is ready, or else when to try again.
func (r *readiness) check(ctx context.Context) (ready context.Context, retryIn time.Duration) {
	err := r.probe()
	r.mu.Lock()
	defer r.mu.Unlock()
	if wait := time.Until(r.notBefore); wait > 0 {
		return nil, wait
	}
	if err != nil {
		r.backoff = 0
		r.setTrouble(err.Error())
		return nil, probeInterval
	}
	if r.backoff == 0 {
		r.setTrouble("") // being out of reach was all of its trouble
	}
	r.ready, r.setUnready = context.WithCancel(ctx)
	close(r.becameReady)
	r.becameReady = make(chan struct{})
	return r.ready, 0
}

// wait returns once the handler is ready or ctx ends. The context that it gives ends when either changes.
func (r *readiness) wait(ctx context.Context) context.Context {
	for {
		r.mu.Lock()
		ready, becameReady := r.ready, r.becameReady
		r.mu.Unlock()
		if ready.Err() == nil {
			// As a child of ready it ends before jobRefused returns, so that no further job is tried.
			both, cancel := context.WithCancel(ready)
			stopWatching := context.AfterFunc(ctx, cancel)
			context.AfterFunc(both, func() { stopWatching() })
			return both
		}
		select {
		case <-becameReady:
		case <-ctx.Done():
			return ctx
		}
	}
}

// jobRefused makes the handler unready for a while. Jobs that are refused together lengthen that only once.
func (r *readiness) jobRefused(why notStartedError) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ready.Err() == nil {
		r.backoff = min(max(2*r.backoff, minBackoff), maxBackoff)
		r.setUnready()
	}
	wait := cmp.Or(why.retryAfter, r.backoff)
	wait = min(max(wait, minBackoff), maxRetryAfter)
	if end := time.Now().Add(wait); end.After(r.notBefore) {
		r.notBefore = end
	}
	r.setTrouble(why.Error())
}

// jobAccepted notes that the handler does take jobs.
func (r *readiness) jobAccepted() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ready.Err() == nil {
		r.backoff = 0
		r.setTrouble("")
	}
}

func (r *readiness) setTrouble(trouble string) {
	if trouble == r.trouble {
		return
	}
	r.trouble = trouble
	r.report(trouble)
	if trouble == "" {
		r.log.Info("The handler takes jobs")
	} else {
		r.log.Warn("The handler takes no jobs", "reason", trouble)
	}
}
