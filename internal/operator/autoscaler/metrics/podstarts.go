package metrics

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/pods"
)

// A podStartTimer times each pod from its creation until it takes work.
type podStartTimer struct {
	// starts are the latest, oldest first, and usual is their median, or 0.
	starts []time.Duration
	usual  time.Duration

	// byPod is by the pod's name. spare is the map before it, kept to save allocating one for each snapshot.
	byPod map[string]podStart
	spare map[string]podStart
	// lostTrackAt is when the broker last could not be read.
	lostTrackAt time.Time
}

type podStart struct {
	createdAt time.Time
	// workingAt is when it was last taken to be working, and zero while it is starting.
	workingAt time.Time
}

func (t *podStartTimer) add(took time.Duration) {
	t.starts = append(t.starts, max(took, config.PodStartPrecision))
	if len(t.starts) > config.PodStartsKept {
		t.starts = t.starts[1:]
	}
	sorted := slices.Sorted(slices.Values(t.starts))
	t.usual = sorted[len(sorted)/2].Round(config.PodStartPrecision)
}

// restore begins with the fewest starts that have this median and this maximum. Either may be 0 for unknown.
func (t *podStartTimer) restore(usual, slowest time.Duration) {
	if usual == 0 {
		return
	}
	t.add(usual)
	if slowest > usual {
		t.add(usual)
		t.add(slowest)
	}
}

// slowest leaves out most of an outlier. It is 0 before the first start.
func (t *podStartTimer) slowest() time.Duration {
	if len(t.starts) == 0 {
		return 0
	}
	return min(slices.Max(t.starts), 2*t.usual)
}

// lead is how long before they are needed several pods must be asked for.
func (t *podStartTimer) lead() time.Duration {
	if len(t.starts) == 0 {
		return config.UnknownPodStart
	}
	return t.slowest() + config.DecisionPeriod
}

func (t *podStartTimer) loseTrack(now time.Time) {
	t.byPod = nil
	t.lostTrackAt = now
}

// observe times the starts that have just ended, and counts into s.Capacity the pods that are starting
// and those that are not consuming.
func (t *podStartTimer) observe(s *Snapshot, scalingSince time.Time) {
	next := t.spare
	if next == nil {
		next = map[string]podStart{}
	}
	clear(next)

	presumed := presumedWorking(s)
	for _, pod := range s.Pods {
		start, seenBefore := t.byPod[pod.Name]
		if !seenBefore {
			start.createdAt = creationTime(pod, s.Now)
		}
		age := s.Now.Sub(start.createdAt)
		switch {
		case pod.Terminating:
		case pod.TakesWork || slices.Contains(presumed, pod):
			seenStarting := seenBefore && start.workingAt.IsZero() && !pod.CreatedAt.IsZero()
			// One that was there long before the operator may have worked and stopped.
			predatesOperator := start.createdAt.Before(scalingSince.Add(-config.UnknownPodStart))
			if seenStarting && !predatesOperator && !t.wasInterrupted(pod, start) {
				t.add(age)
			}
			start.workingAt = s.Now
		case couldWork(pod) && t.isOverdue(start, s.Now):
			s.Capacity.NotConsumingPods++
		case start.workingAt.IsZero():
			s.Capacity.StartingPods++
			s.Capacity.StartProgress += min(age, t.usual)
		}
		next[pod.Name] = start
	}
	t.spare = t.byPod
	t.byPod = next
}

// wasInterrupted tells whether the pod's age includes the broker's absence, or a restart after a crash
// during a job. Neither is part of a start.
func (t *podStartTimer) wasInterrupted(pod *pods.Pod, start podStart) bool {
	hasCrashed := pod.Report != nil && pod.Report.Crashes > 0
	return hasCrashed || start.createdAt.Before(t.lostTrackAt)
}

// isOverdue tells whether a pod that takes no work has had time enough to show that it does.
func (t *podStartTimer) isOverdue(start podStart, now time.Time) bool {
	if !start.workingAt.IsZero() {
		return now.Sub(start.workingAt) > config.BrokerViewAge
	}
	return now.Sub(start.createdAt) > 2*t.lead()+config.BrokerViewAge
}

// creationTime prefers the operator's own clock for a pod that has only just appeared.
func creationTime(pod *pods.Pod, now time.Time) time.Time {
	if pod.CreatedAt.IsZero() || now.Sub(pod.CreatedAt) < config.CreationTimeError {
		return now
	}
	return pod.CreatedAt
}

// couldWork tells whether the pod is known to have nothing else to do.
func couldWork(pod *pods.Pod) bool {
	knownToBeEmpty := pod.ActivityKnown && !IsBusy(pod)
	return pod.Ready() && knownToBeEmpty && !pod.Exhausted()
}

// presumedWorking accounts for the consumers that the probe has counted, but that the broker's view
// of the pods does not show yet. It takes them to be on the oldest of the ready pods that do not report.
func presumedWorking(s *Snapshot) pods.List {
	if s.Counts.Probe.Consumers == 0 {
		return nil
	}
	unaccounted := int(s.Capacity.TakingPods)
	var candidates pods.List
	for _, pod := range s.Pods {
		switch {
		case pod.Terminating:
		case pod.TakesWork:
			unaccounted--
		case pod.Ready() && !pod.JudgedFromReport:
			candidates = append(candidates, pod)
		}
	}
	if unaccounted <= 0 {
		return nil
	}
	slices.SortStableFunc(candidates, func(a, b *pods.Pod) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return candidates[:min(unaccounted, len(candidates))]
}
