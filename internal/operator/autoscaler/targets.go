package autoscaler

import (
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/problem"
)

// A targetMonitor says when a queue misses its target, and why. The percentile covers some minutes,
// so the cause is the one that messages have waited for longest in that time, and not the present one.
type targetMonitor struct {
	// blames has an entry for each queue whose wait is known.
	blames map[queueID]*blame
	// pausedAt is the last check under a pause, or the first after it.
	pausedAt  time.Time
	wasPaused bool
}

type queueID struct{ name, pattern string }

// check names the first queue that misses its target.
func (m *targetMonitor) check(p *config.Policy, s *metrics.Snapshot, present decision.Cause) problem.Problem {
	if m.wasPaused || p.Paused {
		m.pausedAt = s.Now
	}
	m.wasPaused = p.Paused
	// The waits of a pause were asked for, and messagesPerPod has no target.
	hasTarget := p.MessagesPerPod == 0 && s.Now.Sub(m.pausedAt) >= config.WaitWindow

	var missed problem.Problem
	blames := make(map[queueID]*blame, len(s.Queues))
	for i := range s.Queues {
		queue := &s.Queues[i]
		if queue.WaitP95 == nil {
			continue
		}
		id := queueID{name: queue.Counts.Name, pattern: queue.Counts.Pattern}
		b := m.blames[id]
		if b == nil {
			b = &blame{}
		}
		blames[id] = b
		if !hasTarget {
			continue
		}
		b.add(queue, present, s.Now)
		b.correct(s)
		cause, known := b.mainCause(queue, present)
		if known && queue.MissesTarget() && !missed.Exists() {
			missed = decision.TargetMissed(p, s, queue, cause)
		}
	}
	m.blames = blames
	return missed
}

// A blame is the seconds that a queue's messages have waited for each cause. They fade with their age.
type blame struct {
	seconds   [decision.CauseCount]float64
	updatedAt time.Time
	// stalledAt is when messages last waited while no job ended.
	stalledAt time.Time
}

func (b *blame) add(queue *metrics.Queue, present decision.Cause, now time.Time) {
	if queue.Waiting+queue.Buffered == 0 {
		return
	}
	elapsed := max(now.Sub(b.updatedAt), 0)
	meanAge := config.WaitWindow / 2
	kept := math.Exp(-elapsed.Seconds() / meanAge.Seconds())
	for cause := range b.seconds {
		b.seconds[cause] *= kept
	}
	// Decisions come at least this often while messages wait, so none waited for the rest of a longer gap.
	waited := min(elapsed, config.DecisionPeriod).Seconds()
	b.seconds[present] += float64(queue.Waiting) * waited
	b.seconds[decision.CausePrefetch] += float64(queue.Buffered) * waited
	b.updatedAt = now
	if present == decision.CauseNoJobEnds {
		b.stalledAt = now
	}
}

// correct moves the blame where later events have shown it to belong.
func (b *blame) correct(s *metrics.Snapshot) {
	// A job has ended after all, so the pods were at their limit, and were only slow.
	if s.History.JobEndedAt.After(b.stalledAt) {
		b.move(decision.CauseNoJobEnds, decision.CauseMaxReplicas)
	}
	// Neither more pods nor earlier ones would have helped.
	if s.Bottleneck.Confirmed() {
		b.move(decision.CauseMaxReplicas, decision.CauseBottleneck)
		b.move(decision.CausePodStarts, decision.CauseBottleneck)
	}
}

func (b *blame) move(from, to decision.Cause) {
	b.seconds[to] += b.seconds[from]
	b.seconds[from] = 0
}

func (b *blame) mainCause(queue *metrics.Queue, present decision.Cause) (cause decision.Cause, known bool) {
	most := slices.Max(b.seconds[:])
	cause = decision.Cause(slices.Index(b.seconds[:], most))
	// A fault is named from when it begins until it is fixed, and no longer. Crashes are named at once too,
	// but keep their blame afterwards, since no condition is left to tell of them.
	isBroken := present.IsFault() || present == decision.CauseCrashes
	if queue.Waiting > 0 && (cause.IsFault() || isBroken) {
		cause = present
	}
	return cause, most > 0
}
