package scaling

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// Patience is how long counts may be missing before that is a fault. A new queue has none for 5 s.
const Patience = 10 * time.Second

// A Decision is a number of pods, its explanation, and what was measured on the way.
type Decision struct {
	Replicas int32
	// Reason lets a user check the arithmetic. It does not change while nothing happens.
	Reason string
	// Remove names the pods that should be the ones to go.
	Remove []string
	// Caveat is a schedule that cannot be read, or a target that is missed.
	Caveat problem.Problem
	// Again is how soon the next decision is due even if no input changes, or 0 for never.
	Again time.Duration

	// JobTime is 0 until it is learned. ExpectedWait is that of a message that arrives now, and nil if unknown.
	JobTime      time.Duration
	ExpectedWait *time.Duration
	// Waits are those of the jobs that have started since the last decision.
	Waits []Wait
	// UnknownFor is how long the counts have not been whole.
	UnknownFor time.Duration
}

// A moment is the inputs of one decision.
type moment struct {
	Policy
	Counts
	Fleet
	now time.Time
}

// Decide is to be called when an input changes, and after Decision.Again.
func Decide(p Policy, m Memory, c Counts, f Fleet, now time.Time) (Decision, Memory) {
	f.Pods = believable(f.Pods)
	c = WithoutHeldRejects(c, f.Pods)
	at := moment{p, c, f, now}
	m.queues = slices.Clone(m.queues)
	d := Decision{UnknownFor: m.timeUnknown(at)}
	scheduled := schedule(p.Schedules, m.starts.lead(), now)
	minimum := []step{{p.Min, "minReplicas"}, scheduled.floor}

	s := steps{{f.Replicas, "the broker cannot be read, so nothing changes"}}
	if c.Probe != nil {
		e := m.estimate(at)
		// The minimum comes first, so that holds that come and go do not show in an idle queue's reason.
		s = e.size(&m).atLeast(minimum...).atLeast(e.holds(&m)...)
		d.ExpectedWait, d.Waits, d.Caveat = e.expectedWait(), e.waits, m.missed(e)
	} else {
		m.loseTrack(now)
	}
	if d.UnknownFor >= Patience && !p.Paused {
		s = s.atLeast(step{p.Fallback, "fallbackReplicas"})
	}
	s = s.atLeast(minimum...)
	if p.AwaitsDeadLettering {
		// No pod is removed either, since it could not be started again when work comes.
		s = append(s, step{f.Replicas, "nothing changes until failed messages are kept"})
	}
	s = s.atMost(step{p.Max, "maxReplicas"})

	d.Replicas, d.Reason, d.Remove = s.pods(), s.String(), removalOrder(f, s.pods())
	d.JobTime, d.Caveat = m.jobTime(), scheduled.invalid.And(d.Caveat)
	d.Again = soonest(now, at.nextLook(max(p.Min, scheduled.floor.pods), d.UnknownFor), scheduled.changesAt, m.forecast.changesAt(now), m.waitsExpireAt())
	return d, m
}

// nextLook is zero at the minimum with no work: there is nothing to time, and news brings the next decision.
func (at moment) nextLook(minimum int32, unknownFor time.Duration) time.Time {
	resting := at.Listing != nil && at.Probe != nil && at.Listing.Unacked == 0 && (at.Probe.Ready == 0 || at.Paused)
	if at.Replicas > minimum || !resting && (at.Replicas > 0 || len(at.Pods) > 0 || unknownFor <= Patience) {
		return at.now.Add(time.Second)
	}
	return time.Time{}
}

// soonest is the time until the first of these moments that is still to come, or 0.
func soonest(now time.Time, moments ...time.Time) (first time.Duration) {
	for _, moment := range moments {
		if after := moment.Sub(now); after > 0 && (first == 0 || after < first) {
			first = after
		}
	}
	return first
}

func (m *Memory) timeUnknown(at moment) time.Duration {
	if at.Probe != nil && at.Listing != nil {
		m.unknownSince = time.Time{}
		return 0
	}
	if m.unknownSince.IsZero() {
		m.unknownSince = at.now
	}
	return at.now.Sub(m.unknownSince)
}

func duration(d time.Duration) v1alpha1.Duration {
	if d == 0 {
		return ""
	}
	return v1alpha1.Duration(d.String())
}
