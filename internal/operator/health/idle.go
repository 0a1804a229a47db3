package health

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// resubscribeTimeout lets a client that lost its consumer reconnect by itself. Many try every 30 seconds.
	resubscribeTimeout = 45 * time.Second
	// Each replacement that did not help makes the timeout idleTimeoutGrowth times as long, up to longestIdleTimeout.
	idleTimeoutGrowth  = 3
	longestIdleTimeout = time.Hour
	// A longer silence is more likely a fault that somebody has fixed than a habit of the worker's.
	longestLearnedPause = 10 * time.Minute
	// The growth is forgotten after growthMemory without a replacement, and a learned pause after
	// pauseMemory without one like it.
	growthMemory = 2 * longestIdleTimeout
	pauseMemory  = 24 * time.Hour
)

// An idleTimeout says how long a pod may take no work before it is replaced. Nothing tells a worker that has
// given up from one that is loading or sleeping, so it learns from each wrong guess.
type idleTimeout struct {
	// brokerIsAway is true while the operator's probes fail, and brokerReturnedAt is when they last ceased to.
	brokerIsAway     bool
	brokerReturnedAt time.Time

	// silences has the pods that take no work.
	silences map[types.UID]silence
	// longestPause is the longest silence that a pod has ended by itself, and pausedAt when one last came near that.
	longestPause time.Duration
	pausedAt     time.Time

	// growths counts how often the timeout has grown.
	growths int
	// These describe the last replacement. predecessors are all the pods that existed then.
	replacedAt       time.Time
	replacedTemplate string
	predecessors     map[types.UID]bool
}

// A silence is a time in which a running worker neither consumes nor polls.
type silence struct {
	since time.Time
	// workedAt is the pod's WorkedAt, which changes when the silence ends.
	workedAt time.Time
}

func (t *idleTimeout) observe(in Input) {
	if t.brokerIsAway && in.Counts.Probe != nil {
		t.brokerReturnedAt = in.Now
	}
	t.brokerIsAway = in.Counts.Probe == nil
	if in.Now.Sub(t.pausedAt) >= pauseMemory {
		t.longestPause = 0
	}
	if in.Now.Sub(t.replacedAt) >= growthMemory {
		t.growths = 0
	}

	earlier := t.silences
	t.silences = nil
	for _, pod := range in.State.Pods {
		if t.brokerIsAway || !couldTakeWork(pod) {
			continue
		}
		if past, wasSilent := earlier[pod.UID]; wasSilent && pod.WorkedAt.After(past.workedAt) {
			t.learnPause(in.Now.Sub(past.since), in.Now)
		}
		// What a refused worker waits for is an obstacle, and says nothing of its habits.
		if pod.WorkedAt.Before(in.Now) && pod.Report.Refusal == "" {
			if t.silences == nil {
				t.silences = map[types.UID]silence{}
			}
			t.silences[pod.UID] = silence{since: t.silentSince(pod), workedAt: pod.WorkedAt}
		}
	}
}

// couldTakeWork is false for a pod that Kubernetes or its handler's probes are still waiting for.
func couldTakeWork(pod *pods.Pod) bool {
	return pod.Report != nil && pod.Ready() && pod.Report.HandlerTrouble == ""
}

func (t *idleTimeout) learnPause(pause time.Duration, now time.Time) {
	if 2*pause >= t.longestPause {
		t.pausedAt = now
	}
	t.longestPause = max(t.longestPause, min(pause, longestLearnedPause))
}

// silentSince is when the pod last took work, or when the last obstacle to that ended.
func (t *idleTimeout) silentSince(pod *pods.Pod) time.Time {
	since := pod.CreatedAt
	events := []time.Time{pod.ReadySince, pod.WorkedAt, t.brokerReturnedAt}
	if pod.WorkedAt.IsZero() {
		// While it keeps trying and has never got through, a new pod would be refused as well.
		events = append(events, pod.RefusedAt)
	}
	for _, event := range events {
		if event.After(since) {
			since = event
		}
	}
	return since
}

// isOver tells whether the pod has taken no work for too long.
func (t *idleTimeout) isOver(pod *pods.Pod, in Input) bool {
	asksForNothing := couldTakeWork(pod) && !pod.TakesWork
	if !asksForNothing && !awaitsRestart(pod, in.Now) {
		return false
	}
	return in.Now.Sub(t.silentSince(pod)) >= t.limitFor(pod, in)
}

func (t *idleTimeout) limitFor(pod *pods.Pod, in Input) time.Duration {
	// A worker that has yet to begin may be loading, and one that polls may be asleep.
	limit := 2 * startTimeout(in)
	workedSinceStart := pod.WorkedAt.After(pod.ReadySince) && pod.WorkedAt.After(pod.StoppedAt.Add(lateReport))
	// After a crash, a supervisor in the container may be loading the worker again.
	mayBeLoading := !workedSinceStart || pod.Report.Mishap == contract.MishapCrashed
	lostItsConsumer := !mayBeLoading && len(pod.PolledAt) == 0
	switch {
	case pod.LostJobs > 0:
		limit = max(limit, 2*in.Usual.Job)
	case lostItsConsumer:
		limit = resubscribeTimeout
	}
	if pod.Template == t.replacedTemplate {
		for i := 0; i < t.growths && limit < longestIdleTimeout; i++ {
			limit *= idleTimeoutGrowth
		}
	}
	return max(min(limit, longestIdleTimeout), 2*t.longestPause)
}

// allowsAnother tells whether the last replacement has had its chance, so that pods go one at a time.
func (t *idleTimeout) allowsAnother(live pods.List, in Input) bool {
	successorWorks := live.Any(func(pod *pods.Pod) bool { return !t.predecessors[pod.UID] && !pod.WorkedAt.IsZero() })
	return successorWorks || in.Now.Sub(t.replacedAt) >= 2*startTimeout(in)
}

// noteReplacement makes the timeout grow with the first replacement, since that may have been a wrong
// guess. After that it grows when a successor has fallen silent too, with nothing to cut it off.
func (t *idleTimeout) noteReplacement(pod *pods.Pod, in Input) {
	if pod.Template != t.replacedTemplate {
		t.growths = 0
	}
	wasCutOff := pod.Report.Refusal != "" || pod.Report.Mishap != ""
	workedUntilCutOff := wasCutOff && !pod.WorkedAt.IsZero()
	didNotHelp := !t.predecessors[pod.UID] && !workedUntilCutOff
	if t.growths == 0 || didNotHelp {
		t.growths++
	}
	t.replacedAt = in.Now
	t.replacedTemplate = pod.Template
	t.predecessors = map[types.UID]bool{}
	for _, other := range in.State.Pods {
		t.predecessors[other.UID] = true
	}
}
