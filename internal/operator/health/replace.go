package health

import (
	"time"

	"workqueue.dev/operator/internal/operator/pods"
)

// A Replacement is a pod that should make way for a new one.
type Replacement struct {
	Pod *pods.Pod
	// Exhausted is true if it has done its jobsPerPod, which is routine. Otherwise it takes no work.
	Exhausted bool
}

// replaceable finds the pods that have done their jobsPerPod, and those that take no work.
func replaceable(in Input, brokerReturnedAt time.Time) (exhausted, idle []Replacement) {
	for _, pod := range in.State.Pods.Live().Where(holdsNothing) {
		// A no-ack worker may still be running its last job, until it exits.
		lastJobEnded := !pod.AskedNoAck || pod.Exited
		switch {
		case pod.Exhausted() && lastJobEnded:
			exhausted = append(exhausted, Replacement{Pod: pod, Exhausted: true})
		case worthReplacing(pod, in, brokerReturnedAt):
			idle = append(idle, Replacement{Pod: pod})
		}
	}
	return exhausted, idle
}

// holdsNothing is false for a pod that has no fresh report or bypasses its sidecar. For any other it
// goes by Held, which is the broker's count until the pod's template is proven to use the sidecar.
// Held rejects count too: they would go to the next pod and be rejected again, which counts toward
// their delivery limit.
func holdsNothing(pod *pods.Pod) bool {
	if pod.Report == nil || pod.Bypasses {
		return false
	}
	return pod.Held == 0 && pod.HeldRejects == 0
}

// worthReplacing tells whether a new pod is likely to do better than this one, which must have a report.
func worthReplacing(pod *pods.Pod, in Input, brokerReturnedAt time.Time) bool {
	mayBeWorking := !pod.ActivityKnown || pod.TakesWork || pod.AskedNoAck
	workedSinceReady := pod.WorkedAt.After(pod.ReadySince)
	// A worker cannot be blamed for the time in which the broker was away.
	hasIdled := func(since time.Time, timeout time.Duration) bool {
		return lasted(since, timeout, in.Now) && in.Now.Sub(brokerReturnedAt) >= timeout
	}
	switch {
	case pod.Report.VhostRefused:
		// A new sidecar would know of the name only once the worker had lost another result to it.
		return false
	case pod.Exited:
		return true // it found the queue empty, and the kubelet would keep it waiting for minutes
	case !pod.Ready() || mayBeWorking || pod.Report.HandlerTrouble != "":
		return false
	case workedSinceReady:
		// It has worked and then stopped. It is replaced even if the broker now refuses it.
		return hasIdled(pod.WorkedAt, resubscribeTimeout)
	case pod.Report.Refusal != "":
		// It has not worked since it became ready, and a new pod would be refused as well.
		return false
	}
	// One that has yet to work may only be slow to start.
	return hasIdled(pod.ReadySince, 2*startTimeout(in))
}

// A replacementBackOff spaces out the rounds of replacing idle pods, until a job gets done.
type replacementBackOff struct {
	// delay is 0 before the first round.
	delay       time.Duration
	lastRoundAt time.Time
}

func (b *replacementBackOff) isOver(now time.Time) bool { return now.Sub(b.lastRoundAt) >= b.delay }

func (b *replacementBackOff) reset() { b.delay = 0 }

func (b *replacementBackOff) extend(now time.Time) {
	if b.delay == 0 {
		b.delay = firstBackOff
	} else {
		b.delay = min(2*b.delay, longestBackOff)
	}
	b.lastRoundAt = now
}
