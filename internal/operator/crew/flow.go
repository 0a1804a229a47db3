package crew

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/scaling"
	"workqueue.dev/operator/internal/problem"
)

const (
	// passing is how long a fault may last and be no more than a reconnect.
	passing = 10 * time.Second
	// leastPatience is how long work may stand still, however quick jobs and pods are.
	leastPatience = time.Minute
	// firstJobPatience is for a first job in a worker that may be waiting for more messages than it gets.
	firstJobPatience = 2 * time.Minute
	// A job or a start may take so many times the usual.
	jobSlack, startSlack = 10, 3
	// failingJobs are enough to tell an outage from bad luck.
	failingJobs = 10
)

// Work is what waits, and what to expect of the pods.
type Work struct {
	Spec   *v1alpha1.WorkQueueSpec
	Counts scaling.Counts
	// Replicas is what the Deployment asks for. CannotGrow is why it does not get them, or "".
	Replicas   int32
	CannotGrow string
	// JobTime and StartTime are 0 until they are learned.
	JobTime, StartTime time.Duration
}

func (w Work) waiting() bool { return w.Counts.Probe != nil && w.Counts.Probe.Ready > 0 }

// startPatience is how long it may take until a pod takes work.
func (w Work) startPatience() time.Duration { return max(leastPatience, startSlack*w.StartTime) }

type flowMemory struct {
	// stillSince is when work last moved or began to wait, and zero while there is none.
	stillSince time.Time
	// unheldSince is when pods last held a message, and heldSince when they last held none.
	unheldSince, heldSince time.Time
	messages               int64
	finished               *int64
	sure                   bool
	// neglectedSince has the queues in which messages wait, and that no working pod asks.
	neglectedSince map[string]time.Time
	// replaced counts the rounds of replacing pods since a job was last done.
	replaced   int
	replacedAt time.Time
}

// observe takes any sign of progress, since each source can be missing or seconds old.
func (f *flowMemory) observe(w Work, held bool, doneAt, now time.Time) {
	var moved bool
	if l := w.Counts.Listing; l != nil {
		moved, f.messages = l.Ready+l.Unacked < f.messages, l.Ready+l.Unacked
	}
	if finished := w.Counts.Finished; finished != nil {
		moved, f.finished = moved || f.finished != nil && *finished > *f.finished, finished
	}
	if moved = moved || doneAt.Equal(now); moved {
		f.stillSince = time.Time{}
	}
	f.sure = w.Counts.Listing != nil && (f.sure || moved || !w.waiting() && !held)
	if doneAt.Equal(now) {
		f.replaced = 0
	}
	keepSince(&f.stillSince, w.Counts.Listing != nil && (w.waiting() || held) && !w.Spec.Workers.Paused, now)
	keepSince(&f.heldSince, held, now)
	keepSince(&f.unheldSince, !held, now)
}

// Flow says why work does not get done. The caveat is for work that does, but badly. It is sure that
// nothing is stuck only once it has seen work move, or none to do.
func (m *Memory) Flow(crew Crew, w Work, now time.Time) (stuck, caveat problem.Problem, sure bool) {
	live := crew.live()
	w.Counts = scaling.WithoutHeldRejects(w.Counts, crew.ForScaling())
	held := w.Counts.Listing != nil && w.Counts.Listing.Unacked > 0 || slices.ContainsFunc(crew, func(p Member) bool { return p.Reported && p.Held > 0 })
	m.flow.observe(w, held, m.jobs.doneAt, now)
	recent := m.Recent()
	failing := cmp.Or(breakerOpen(live, w), m.failing(w))
	stuck = cmp.Or(refused(live, now), m.handlerDown(live, w, now), failing, m.crashing(live, now),
		m.neglected(live, w, now), m.notConsuming(live, w, now), m.stalled(live, w, now))
	if m.flow.sure = m.flow.sure && !stuck.Exists(); !failing.Exists() && recent.Failed >= failingJobs && recent.Failed >= recent.Done {
		caveat = problem.New(v1alpha1.ReasonJobsFailing, "Most of the last minute's jobs failed. See the workers' log.%s", breakerAdvice(w))
	}
	// A job that is too long for the ack timeout is the cause of the stall or the failures, so it comes first.
	timeouts := m.AckTimeouts(w.Spec, now)
	if stuck.Reason == v1alpha1.ReasonStalled || stuck.Reason == v1alpha1.ReasonJobsFailing {
		return timeouts.And(stuck), caveat, m.flow.sure
	}
	return stuck, timeouts.And(caveat), m.flow.sure
}

// jobPatience is how long no job may end. Until one has, only the drain's timeout says how long a job can be.
func (w Work) jobPatience(starved bool) time.Duration {
	longest := cmp.Or(w.Spec.Workers.EffectiveDrainTimeout(), v1alpha1.DefaultSidecarDrainTimeout)
	switch {
	case w.JobTime > 0:
		longest = jobSlack * w.JobTime
	case starved && longest <= v1alpha1.DefaultSidecarDrainTimeout:
		longest = firstJobPatience
	}
	return max(longest, leastPatience) + w.rateGap()
}

// rateGap is the longest that a rate limit may keep all pods from starting a job.
func (w Work) rateGap() time.Duration {
	if w.Spec.Workers.RateLimit == nil {
		return 0
	}
	return time.Duration(float64(max(w.Replicas, 1)) / w.Spec.Workers.RateLimit.PerSecond() * float64(time.Second))
}
