package plugin

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// podsInterval is how often new pods are looked for. Their sidecars keep what has ended meanwhile.
	podsInterval = time.Second
	// failuresToWarn is how often in a row a pod cannot be read before that is said. A pod that starts or
	// ends is out of reach for a moment.
	failuresToWarn = 5
)

// A jobFollower passes on the jobs of all of a WorkQueue's pods as they end, while pods come and go.
type jobFollower struct {
	reader *sidecarReader
	// since is the time after which a job must have ended.
	since time.Time
	// These two are never called at the same time.
	ended func(podJob)
	warn  func(format string, args ...any)

	mu sync.Mutex
}

// run returns nil when ctx ends.
func (f *jobFollower) run(ctx context.Context) error {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	// isGone has a channel for each pod that is followed, which is closed when the pod has gone.
	isGone := map[string]chan struct{}{}
	failures := 0
	for {
		pods, err := f.reader.pods(ctx)
		failures++
		if err == nil {
			failures = 0
			forgetOthers(isGone, pods)
		} else if failures == failuresToWarn {
			f.locked(func() { f.warn("New pods are not noticed at present: %v", err) })
		}
		for _, pod := range pods {
			if isGone[pod] == nil {
				gone := make(chan struct{})
				isGone[pod] = gone
				following.Go(func() { f.followPod(ctx, pod, gone, fail) })
			}
		}

		select {
		case <-time.After(podsInterval):
		case <-ctx.Done():
			if cause := context.Cause(ctx); errors.Is(cause, errNoPodProxy) {
				return cause
			}
			return nil
		}
	}
}

func forgetOthers(isGone map[string]chan struct{}, pods []string) {
	for pod, gone := range isGone {
		if !slices.Contains(pods, pod) {
			close(gone)
			delete(isGone, pod)
		}
	}
}

// followPod reads each stream to its end, since that has a pod's last jobs.
func (f *jobFollower) followPod(ctx context.Context, pod string, gone <-chan struct{}, fail func(error)) {
	readUntil := f.since
	failures := 0
	for {
		query := url.Values{contract.SinceParameter: {time.Since(readUntil).String()}}
		err := f.reader.read(ctx, pod, contract.EndedJobsPath, query, func(jobs []podJob, dropped int64) {
			readUntil = time.Now()
			failures = 0
			f.locked(func() { f.pass(pod, jobs, dropped) })
		})
		if errors.Is(err, errNoPodProxy) {
			fail(err)
			return
		}
		failures++
		if err != nil && failures == failuresToWarn {
			f.locked(func() { f.warn("The jobs of pod %s are missing at present: %v", pod, err) })
		}

		select {
		case <-time.After(podsInterval):
		case <-ctx.Done():
			return
		case <-gone:
			if readUntil.Equal(f.since) && failures < failuresToWarn {
				f.locked(func() { f.warn("Pod %s went before its jobs could be read.", pod) })
			}
			return
		}
	}
}

func (f *jobFollower) pass(pod string, jobs []podJob, dropped int64) {
	if dropped > 0 {
		f.warn("Pod %s dropped at least %s before they could be read. Those of successful jobs go first.", pod, plural(dropped, "record"))
	}
	for _, job := range jobs {
		f.ended(job)
	}
}

func (f *jobFollower) locked(call func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	call()
}
