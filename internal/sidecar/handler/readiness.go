//go:build unix

package handler

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"workqueue.dev/operator/internal/amqp/consumer"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/handler/outcome"
)

const (
	// reachInterval is short, since it adds to a pod's start.
	reachInterval = 50 * time.Millisecond
	// probeInterval is between two tries of the container's probes. An idle handler's port is checked at the
	// same interval, which is shorter than any restart of its container.
	probeInterval = 250 * time.Millisecond
	// retryInterval is the wait after a job that could not be handed over.
	retryInterval = time.Second
	// troubleLifetime is how long a job's trouble is reported if no other job ends. It is longer than
	// flowcontrol waits between two tries.
	troubleLifetime = 45 * time.Second
)

// readiness tracks whether the handler can be offered jobs. While it cannot, no message is taken.
//
// The handler is ready once its target can be reached and the container's probes have passed. The probes
// are not run again until the target has been out of reach, as it is when the container restarts. So a
// service that is too busy to answer a probe still gets its jobs.
type readiness struct {
	readinessOptions

	mu sync.Mutex
	// ready is a context that has ended while the handler is not ready, and setUnready ends it.
	ready      context.Context
	setUnready context.CancelFunc
	// becameReady is closed and replaced each time that the handler becomes ready.
	becameReady chan struct{}
	// hasStarted is true from when the probes pass until the target is next out of reach.
	hasStarted bool
	// notBefore is the end of a pause, such as one for Retry-After.
	notBefore time.Time

	// startTrouble is why the target has not started, and jobTrouble why it did not take the last job.
	startTrouble, jobTrouble string
	jobTroubleExpiry         *time.Timer
	reported                 string
}

type readinessOptions struct {
	// reach says why the target cannot be reached.
	reach  func() error
	probes probes
	isIdle func() bool
	report func(trouble string)
	log    *slog.Logger
}

func newReadiness(options readinessOptions) *readiness {
	r := &readiness{readinessOptions: options, becameReady: make(chan struct{})}
	r.ready, r.setUnready = context.WithCancel(context.Background())
	r.setUnready()
	r.jobTroubleExpiry = time.AfterFunc(troubleLifetime, func() {
		r.update(func() { r.jobTrouble = "" })
	})
	return r
}

// run makes the handler ready whenever it can be, until ctx ends.
func (r *readiness) run(ctx context.Context) {
	for ctx.Err() == nil {
		r.mu.Lock()
		ready, hasStarted, pauseLeft := r.ready, r.hasStarted, time.Until(r.notBefore)
		r.mu.Unlock()
		switch {
		case !hasStarted:
			r.awaitStart(ctx)
		case ready.Err() == nil:
			r.watchForRestart(ready)
		case pauseLeft > 0:
			consumer.Sleep(ctx, min(pauseLeft, probeInterval))
			r.noticeRestart()
		default:
			r.becomeReady(ctx)
		}
	}
}

// awaitStart returns once the target can be reached and the probes pass, or ctx ends.
func (r *readiness) awaitStart(ctx context.Context) {
	for ctx.Err() == nil {
		if !r.checkReachable() {
			consumer.Sleep(ctx, reachInterval)
			continue
		}
		if r.awaitProbes(ctx) {
			r.update(func() {
				r.hasStarted = true
				r.startTrouble = ""
			})
			return
		}
	}
}

// awaitProbes reports whether they passed before the target went out of reach or ctx ended.
func (r *readiness) awaitProbes(ctx context.Context) (passed bool) {
	reachableSince := time.Now()
	for {
		err := r.probes.check(ctx, time.Since(reachableSince))
		if err == nil {
			return true
		}
		r.update(func() { r.startTrouble = err.Error() })
		if !consumer.Sleep(ctx, probeInterval) || !r.checkReachable() {
			return false
		}
	}
}

// watchForRestart returns once the handler is no longer ready.
func (r *readiness) watchForRestart(ready context.Context) {
	if r.probes.isEmpty() {
		<-ready.Done()
		return
	}
	for consumer.Sleep(ready, probeInterval) {
		r.noticeRestart()
	}
}

// noticeRestart is for a target that has no job, which would otherwise notice by breaking off.
func (r *readiness) noticeRestart() {
	if !r.probes.isEmpty() && r.isIdle() {
		r.checkReachable()
	}
}

// checkReachable has the handler wait for a new start if its target is out of reach.
func (r *readiness) checkReachable() bool {
	err := r.reach()
	if err == nil {
		return true
	}
	r.update(func() {
		r.hasStarted = false
		r.startTrouble = err.Error()
		r.jobTrouble = ""
		r.setUnready()
	})
	return false
}

func (r *readiness) becomeReady(ctx context.Context) {
	r.update(func() {
		if !r.hasStarted || time.Now().Before(r.notBefore) {
			return // a job has ended badly in the meantime
		}
		r.ready, r.setUnready = context.WithCancel(ctx)
		close(r.becameReady)
		r.becameReady = make(chan struct{})
	})
}

// wait returns once the handler is ready or ctx ends. The context that it gives ends when either changes.
func (r *readiness) wait(ctx context.Context) context.Context {
	for {
		r.mu.Lock()
		ready, becameReady := r.ready, r.becameReady
		r.mu.Unlock()
		if ready.Err() == nil {
			// As a child of ready it ends before jobEnded returns, so that no further job is tried.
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

// jobEnded takes what a job has shown of the target.
func (r *readiness) jobEnded(result outcome.Outcome) {
	r.update(func() {
		r.jobTrouble = result.Trouble
		if result.Trouble != "" {
			r.jobTroubleExpiry.Reset(result.RetryAfter + troubleLifetime)
		}
		if result.Explanation.Kind == flowcontrol.NotOffered {
			r.hasStarted = false
			r.pauseLocked(retryInterval)
		} else if result.RetryAfter > 0 {
			r.pauseLocked(result.RetryAfter)
		}
	})
}

// pause makes the handler unready for at least this long.
func (r *readiness) pause(length time.Duration) {
	r.update(func() { r.pauseLocked(length) })
}

func (r *readiness) pauseLocked(length time.Duration) {
	r.setUnready()
	if end := time.Now().Add(length); end.After(r.notBefore) {
		r.notBefore = end
	}
}

// update makes a change under the lock, and reports the trouble if that has changed.
func (r *readiness) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	trouble := cmp.Or(r.startTrouble, r.jobTrouble)
	if trouble == r.reported {
		return
	}
	r.reported = trouble
	r.report(trouble)
	if trouble == "" {
		r.log.Info("The handler takes jobs")
	} else {
		r.log.Warn("The handler takes no jobs", "reason", trouble)
	}
}
