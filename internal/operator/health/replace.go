package health

import (
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// lateEndAllowance lets a job that has only just passed its timeout end by itself, which saves the pod.
	lateEndAllowance = 5 * time.Second
	// timedOutGracePeriod is short because a hung worker may ignore SIGTERM. It must be given with the
	// first delete, since a second one cannot shorten it.
	timedOutGracePeriod = 10 * time.Second

	// restartWorthAwaiting is the longest restart back-off that a new pod would not beat.
	restartWorthAwaiting = 10 * time.Second
	// outagePace is the time between two replacements of crashed pods while no job succeeds. It is short
	// enough for work to resume within a minute of an outage's end.
	outagePace = 30 * time.Second
	// lateReport is how long after a worker's end, which Kubernetes gives in whole seconds, the news of
	// its own last jobs can arrive.
	lateReport = 2 * time.Second
)

// A Cause is why a pod is replaced. It completes the sentence "Deleted pod NAME, because".
type Cause string

// These are all the causes.
const (
	CauseExhausted    Cause = "it has done its jobsPerPod"
	CauseTimedOut     Cause = "a job has passed its timeout there, and no other job is left to finish"
	CauseRestartDelay Cause = "its worker has stopped, messages wait, and a new pod starts sooner than the kubelet's restart back-off ends"
	CauseTakesNoWork  Cause = "it held no message and took none while messages waited"
)

// A Replacement is a pod that should make way for a new one.
type Replacement struct {
	Pod   *pods.Pod
	Cause Cause
}

// IsRoutine tells whether the spec asks for the replacement, so that it is no sign of trouble.
func (r Replacement) IsRoutine() bool {
	return r.Cause == CauseExhausted || r.Cause == CauseRestartDelay && r.Pod.Exited
}

// GracePeriod is how long the pod gets to end, or 0 for its own grace period.
func (r Replacement) GracePeriod() time.Duration {
	if r.Cause == CauseTimedOut {
		return timedOutGracePeriod
	}
	return 0
}

// A replacer decides which pods to replace. A pod that has said that it will take no more work goes
// at once. The other two causes are only suspicions, so they need waiting messages, and are paced.
type replacer struct {
	idleTimeout idleTimeout
	// restartReplacedAt is when a pod was last replaced for CauseRestartDelay.
	restartReplacedAt time.Time
}

func (r *replacer) begin(in Input) []Replacement {
	live := in.State.Pods.Live()
	var found []Replacement
	var delayed, idle pods.List
	for _, pod := range live.Where(isFullyObserved) {
		switch {
		case hasOnlyOverdueJobs(pod, in):
			found = append(found, Replacement{Pod: pod, Cause: CauseTimedOut})
		case !canGoWithoutHarm(pod):
		case isUsedUp(pod, in):
			found = append(found, Replacement{Pod: pod, Cause: CauseExhausted})
		case !in.messagesWait() || in.Spec.Workers.Paused || !newPodCouldHelp(pod):
		case awaitsRestart(pod, in.Now) && !pod.WorkedAt.IsZero():
			delayed = append(delayed, pod)
		case r.idleTimeout.isOver(pod, in):
			idle = append(idle, pod)
		}
	}
	for _, pod := range r.chooseDelayed(delayed, live, in) {
		found = append(found, Replacement{Pod: pod, Cause: CauseRestartDelay})
		r.restartReplacedAt = in.Now
	}
	if len(idle) > 0 && r.idleTimeout.allowsAnother(live, in) {
		found = append(found, Replacement{Pod: idle[0], Cause: CauseTakesNoWork})
		r.idleTimeout.noteReplacement(idle[0], in)
	}
	return found
}

// isFullyObserved tells whether the pod's report and the broker together show all that it does.
func isFullyObserved(pod *pods.Pod) bool {
	return pod.Report != nil && !pod.Bypasses && pod.ActivityKnown
}

// hasOnlyOverdueJobs tells whether a job has timed out in the pod, and none that is still in time runs there.
func hasOnlyOverdueJobs(pod *pods.Pod, in Input) bool {
	if pod.Gate != contract.GateTimedOut || pod.HeldRejects > 0 {
		return false
	}
	wait := lateEndAllowance
	if pod.LostJobs > 0 {
		// Nothing says when those began, but it was before the gate closed.
		wait += in.Spec.Workers.EffectiveJobTimeout()
	}
	noOtherJobRuns := pod.Report.OnlyOverdueJobs || pod.Held <= pod.Overdue+pod.Deferred
	return noOtherJobRuns && pods.Lasted(pod.TimedOutSince, wait, in.Now)
}

// canGoWithoutHarm tells whether deleting the pod cuts off no job. Its drain waits for lost jobs.
func canGoWithoutHarm(pod *pods.Pod) bool {
	// A no-ack worker may be running a job for as long as it lives.
	mayRunUnseenJob := pod.AskedNoAck || pod.LostJobs > 0 && !pod.DrainsSafely
	return pod.Held == 0 && (pod.WorkerIsDown() || !mayRunUnseenJob)
}

// isUsedUp tells whether the pod has done its jobsPerPod, and can go. Rejects that it withholds would
// go to the next pod and use up some of its jobs, and some of their own delivery limit. That is worth it
// only if messages wait, and this pod has got more done than rejecting.
func isUsedUp(pod *pods.Pod, in Input) bool {
	if !pod.Exhausted() {
		return false
	}
	return pod.HeldRejects == 0 || in.messagesWait() && pod.Report.Total().Acked > 0
}

func newPodCouldHelp(pod *pods.Pod) bool {
	switch {
	case pod.HeldRejects > 0:
		// They would go to the next pod and be rejected again, which counts toward their delivery limit.
		return false
	case pod.Report.VhostRefused:
		// A new sidecar would know of the name only once the worker had lost another result to it.
		return false
	}
	return true
}

// awaitsRestart tells whether the pod's worker is down for longer than a new pod would take.
func awaitsRestart(pod *pods.Pod, now time.Time) bool {
	return pod.WorkerIsDown() && pod.RestartsAt.Sub(now) > restartWorthAwaiting
}

// chooseDelayed picks from the pods that wait out a restart back-off. While jobs succeed, each is capacity
// that is missed. Otherwise it may be an outage, in which one pod that can try a message is enough.
func (r *replacer) chooseDelayed(delayed, live pods.List, in Input) pods.List {
	if len(delayed) == 0 {
		return nil
	}
	succeededAt := in.State.Outcomes.SucceededAt
	helped := !succeededAt.Before(r.restartReplacedAt)
	missed := delayed.Where(func(p *pods.Pod) bool { return succeededAt.After(p.StoppedAt.Add(lateReport)) })
	if len(missed) > 0 && helped {
		return missed[:min(int64(len(missed)), in.Counts.Probe.Ready)]
	}
	isTooSoon := !helped && in.Now.Sub(r.restartReplacedAt) < outagePace
	if isTooSoon || live.Any(func(p *pods.Pod) bool { return willTryAMessage(p, in) }) {
		return nil
	}
	return delayed[:1]
}

// willTryAMessage tells whether the pod is free to take a message, or will be within moments.
func willTryAMessage(pod *pods.Pod, in Input) bool {
	switch {
	case pod.WorkerIsDown():
		return !awaitsRestart(pod, in.Now)
	case pod.TakesWork:
		return pod.Held == 0 && pod.Slots(1) > 0
	}
	isStarting := pod.WorkedAt.IsZero() && pod.Failing == ""
	return isStarting && in.Now.Sub(pod.CreatedAt) < startTimeout(in)
}
