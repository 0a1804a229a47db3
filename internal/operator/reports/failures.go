package reports

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
)

const (
	// failureBytesPerSecond bounds what one pod's failures can cost. It is a thousand or more of them.
	failureBytesPerSecond = 2 << 20
	// failureMemory is how long a queue counts as failing after a record.
	failureMemory = time.Minute
)

// A failureReader takes the failures out of one pod's streams. Its errors never quote a line, which
// holds users' data.
type failureReader struct {
	// pod is "namespace/name".
	pod    string
	failed func(contract.JobRecord)
	pace   *rate.Limiter

	// A new stream repeats what an earlier one has brought. Next is the number of this run's next failure.
	run  string
	next int64
}

func newFailureReader(pod string, failed func(contract.JobRecord)) *failureReader {
	return &failureReader{pod: pod, failed: failed, pace: rate.NewLimiter(failureBytesPerSecond, failureBytesPerSecond)}
}

func (r *failureReader) read(ctx context.Context, line []byte) error {
	if err := r.pace.WaitN(ctx, max(len(line), bufferBytes)); err != nil {
		return err
	}
	var parsed contract.FailureLine
	if json.Unmarshal(line, &parsed) != nil {
		return refuse("it is not the JSON of failed jobs")
	}
	failures := parsed.Failures
	if failures.Pod != r.pod {
		return refuse("another pod answers at this address")
	}
	if failures.Run != r.run {
		r.run = failures.Run
		r.next = 0
	}
	for i, job := range failures.Jobs {
		if number := failures.First + int64(i); number >= r.next {
			r.next = number + 1
			r.failed(job)
		}
	}
	return nil
}

// noteFailure passes a record on, and wakes the controller for the first in a while.
func (l *Listener) noteFailure(owner types.NamespacedName, pod string, job contract.JobRecord) {
	l.events.Failed(owner, pod, job)

	l.mu.Lock()
	w := l.workQueues[owner]
	isFirst := w != nil && !w.isFailing()
	if w != nil {
		w.failedAt = time.Now()
	}
	l.mu.Unlock()
	if isFirst {
		l.events.Changed(owner)
	}
}

// IsFailing reports whether any of a WorkQueue's pods has lately sent the record of a failure.
func (l *Listener) IsFailing(owner types.NamespacedName) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.workQueues[owner]
	return w != nil && w.isFailing()
}

func (w *workQueue) isFailing() bool { return time.Since(w.failedAt) < failureMemory }

const (
	// recordTimeout is how long a record may take. Most come before their messages, but Kubernetes takes a
	// second or so to report a container's exit.
	recordTimeout = 2 * time.Second
	// A new pod can fail a job before the kubelet has published its address, which on a busy node takes many
	// seconds. So while a pod is younger than newPodAge and has not been heard from, a record may take longer.
	newPodRecordTimeout = 30 * time.Second
	newPodAge           = time.Minute
)

// ExpectRecords gives the longest that a missing record of a WorkQueue may take to come, or 0 if it has no
// pod with a sidecar. Those that are not connected are tried again at once.
func (l *Listener) ExpectRecords(owner types.NamespacedName) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.workQueues[owner]
	if w == nil {
		return 0
	}
	var timeout time.Duration
	for _, s := range w.streams {
		s.redialSoon()
		timeout = max(timeout, recordTimeout)
		if s.latest.Load() == nil && time.Since(s.startedAt) < newPodAge {
			timeout = newPodRecordTimeout
		}
	}
	return timeout
}
