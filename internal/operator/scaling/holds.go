package scaling

import (
	"slices"
	"time"
)

const (
	// freshListing is how long after it arrives a listing may remove pods.
	freshListing = 3 * time.Second
	// podViewAge is the oldest that the broker's view of a pod can be by the time it is used.
	podViewAge = 10 * time.Second
)

// A hold says why no pod may be removed yet, or "".
type hold func(estimate, *Memory) string

// The first of these that applies is the one shown.
var everyHold = []hold{justStarted, rollingOut, neverAcks, autoAcked, wrongPodMayGo, messagesWait, busyPodsUnseen, countIsOld, ackModeUnseen}

// holds keep the pods that cannot be removed safely yet.
func (e estimate) holds(m *Memory) []step {
	if e.Listing == nil {
		return []step{{e.Replicas, "nothing is removed while a count is unknown"}}
	}
	busy := e.holding - e.mayDrain(m.jobTime())
	kept := []step{{busy, "pods that hold work stay"}}
	if rejecting, _ := e.onlyHoldingRejects(); rejecting > 0 {
		kept = append(kept, step{min(busy+rejecting, e.Replicas), "pods that hold rejected messages stay"})
	}
	if e.now.Sub(m.activeAt) < e.ScaleDownDelay && !e.Paused {
		kept = append(kept, step{min(e.Replicas, 1), "there was work within " + words(e.ScaleDownDelay)})
	}
	for _, hold := range everyHold {
		if why := hold(e, m); why != "" {
			return append(kept, step{e.Replicas, why})
		}
	}
	return kept
}

// mayDrain is the busy pods that can go all the same. The broker spreads jobs over all pods, so where
// each has several slots, none would ever be idle.
func (e estimate) mayDrain(jobTime time.Duration) (pods int32) {
	// Some jobs take many times the mean, and all must end within the drain.
	const margin = 10
	if e.perPod == 1 || e.Paused || !e.protected || e.silent > 0 || jobTime == 0 || jobTime > e.drainTime()/margin {
		return 0
	}
	for _, pod := range e.Pods {
		if !pod.Terminating && pod.Unacked > 0 && !pod.parks() && !pod.holdsRejects() {
			pods++
		}
	}
	return pods
}

// drainTime is how long every pod really gets to drain, which a cluster can make less than the drainTimeout.
func (e estimate) drainTime() time.Duration {
	shortest := e.DrainTimeout
	for _, pod := range e.Pods {
		if !pod.Terminating && pod.GracePeriod > 0 {
			shortest = min(shortest, pod.GracePeriod)
		}
	}
	return shortest
}

// parks tells whether the pod holds a message for later, which would hold up its drain.
func (pod Pod) parks() bool { return pod.Report != nil && pod.Report.Total().Parked > 0 }

func when(applies bool, sentence string) string {
	if applies {
		return sentence
	}
	return ""
}

func justStarted(e estimate, m *Memory) string {
	return when(e.now.Sub(m.since) < e.ScaleDownDelay, "nothing is removed in the first "+words(e.ScaleDownDelay))
}

func rollingOut(e estimate, _ *Memory) string {
	return when(e.RollingOut, "nothing is removed during a rollout")
}

// neverAcks is for a worker that takes messages with no-ack although the spec promises to lose none.
func neverAcks(e estimate, m *Memory) string {
	return when(e.autoAck && !e.AutoAck && e.now.Sub(m.busyAt(e)) < e.DrainTimeout,
		"a worker does not ack, so its pods stay for "+words(e.DrainTimeout)+" after the last delivery")
}

// ackModeUnseen covers the seconds in which a no-ack worker has emptied the queue, but is not yet among
// the broker's consumers. It ends by time, since some brokers never show their consumers to the operator.
func ackModeUnseen(e estimate, m *Memory) string {
	if e.protected || e.AutoAck || e.Probe.Consumers == 0 {
		return ""
	}
	seen := slices.ContainsFunc(e.Pods, func(pod Pod) bool { return pod.TakesWork && !pod.Terminating })
	return when(!seen && e.now.Sub(m.busyAt(e)) < 2*podViewAge, "the broker has yet to show whether the worker acks")
}

func autoAcked(e estimate, m *Memory) string {
	// Deliveries tell how many auto-acked jobs run, but not where, so only pods that drain may go.
	estimated := e.protected && e.MessagesPerPod == 0 && m.jobTime() > 0 && e.Finished != nil
	return when(e.autoAck && !estimated && e.now.Sub(m.busyAt(e)) < e.ScaleDownDelay+m.jobTime(), "auto-acked jobs may be running")
}

// busyAt is the last time at which a job may have begun, which includes all before the operator looked.
func (m *Memory) busyAt(e estimate) time.Time {
	if e.Paused {
		return latest(m.since, latest(m.takingAt, m.deliveredAt))
	}
	return latest(m.since, m.activeAt)
}

func wrongPodMayGo(e estimate, _ *Memory) string { return e.unsafe }

func messagesWait(e estimate, _ *Memory) string {
	return when(e.pressing() > 0, "nothing is removed while messages wait")
}

func busyPodsUnseen(e estimate, m *Memory) string {
	// The view never catches up with jobs that are shorter than its period, so they are not waited for.
	behind := e.unplaced && (m.jobTime() == 0 || m.jobTime() >= counterPeriod)
	// It may be from before the last jobs were handed out, and add up by chance.
	suspect := e.unacked > 0 && e.now.Sub(m.fullAt) < podViewAge
	return when(!e.protected && e.silent > 0 && (behind || suspect), "the broker has yet to show which pods are busy")
}

func countIsOld(e estimate, m *Memory) string {
	// What has left the queue may be running, and not be in the unacked count yet.
	overtaken := e.Listing.Ready > 0 || e.Listing.AsOf.Before(e.Probe.BacklogAt)
	switch {
	case e.Paused:
		overtaken = e.silent > 0 && e.Listing.AsOf.Before(m.takingAt)
	case e.limit.sheds && e.waiting > 0, e.silent == 0 && e.Probe.Consumers > 0 && m.forecast != nil:
		overtaken = false
	}
	return when(overtaken || e.now.Sub(e.Listing.At) > freshListing, "waiting for a newer unacked count")
}
