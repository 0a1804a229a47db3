package health

import (
	"time"

	"workqueue.dev/operator/internal/operator/pods"
)

// progress times how long work has stood still. Each time is zero while it does not apply.
type progress struct {
	// stillSince is when work last moved or began to wait.
	stillSince time.Time
	// holdingSince is since when pods hold messages, and emptySince since when they hold none.
	holdingSince time.Time
	emptySince   time.Time
	// unconsumedSince has the named queues in which messages wait, and that no working pod asks.
	unconsumedSince map[string]time.Time
	// waitedAt is when messages last waited, and idleSince since when none waits or is held.
	waitedAt  time.Time
	idleSince time.Time
	streak    streak
	// longestPause is the longest that the worker is known to take no work by its own habit.
	longestPause time.Duration
	// confirmed is Flow.Confirmed, and stalled whether the last verdict was a stall.
	confirmed bool
	stalled   bool

	// These are the broker's last known counts.
	messages int64
	finished *int64
}

func (p *progress) observe(in Input) {
	listing := in.Counts.Listing
	holding := listing != nil && listing.Unacked > 0
	if in.State.Pods.Any(func(pod *pods.Pod) bool { return pod.JudgedFromReport && pod.Held > 0 }) {
		holding = true
	}
	hasWork := in.messagesWait() || holding
	if in.messagesWait() {
		p.waitedAt = in.Now
	}
	hasSuspects := in.State.Pods.Any(func(pod *pods.Pod) bool { return pod.Suspects > 0 })
	p.idleSince = pods.Since(p.idleSince, listing != nil && !hasWork && !hasSuspects, in.Now)

	brokerSawAcks := p.readCounts(in)
	hasUnreportedWork := in.State.Pods.Any(func(pod *pods.Pod) bool { return pod.TakesWork && !pod.JudgedFromReport })
	succeeded := in.jobJustSucceeded() || brokerSawAcks && hasUnreportedWork
	if succeeded || p.isQuiet(in.Now) || in.Spec.Workers.Paused {
		p.streak = streak{}
	} else {
		p.streak.observe(in, pods.Lasted(p.idleSince, reconnectTime, in.Now))
	}

	// Progress means that a job has finished, whether it succeeded or failed.
	latest := in.State.Outcomes.Latest
	moved := succeeded || brokerSawAcks || latest.Failed > latest.Requeued || latest.DeadLettered > 0
	if moved {
		p.stillSince = time.Time{}
	}
	switch {
	case listing == nil:
		p.confirmed = false
	case moved || !hasWork:
		p.confirmed = true
	}

	shouldMove := listing != nil && hasWork && !in.Spec.Workers.Paused
	p.stillSince = pods.Since(p.stillSince, shouldMove, in.Now)
	p.holdingSince = pods.Since(p.holdingSince, holding, in.Now)
	p.emptySince = pods.Since(p.emptySince, !holding, in.Now)
	p.timeUnconsumedQueues(in)
}

// isQuiet tells whether the queues have been empty for so long that nothing can be said of how jobs go.
func (p *progress) isQuiet(now time.Time) bool { return pods.Lasted(p.idleSince, quietTime, now) }

// readCounts tells whether the broker shows that messages were acked since the last time. A count of
// messages also falls through expiry or a purge, so it is used only where nothing else can tell.
func (p *progress) readCounts(in Input) bool {
	var fewerMessages, moreAcks bool
	counts := in.Counts
	if counts.Listing != nil {
		messages := counts.Listing.Ready + counts.Listing.Unacked
		fewerMessages = messages < p.messages
		p.messages = messages
	}
	if counts.Finished != nil {
		moreAcks = p.finished != nil && *counts.Finished > *p.finished
		p.finished = counts.Finished
		return moreAcks
	}
	return fewerMessages && in.State.Pods.Any(func(pod *pods.Pod) bool { return pod.Ready() && !pod.JudgedFromReport })
}

func (p *progress) timeUnconsumedQueues(in Input) {
	working := in.State.Pods.Live().Where(func(pod *pods.Pod) bool { return pod.TakesWork })
	since := map[string]time.Time{}
	for _, queue := range in.Counts.Queues {
		if queue.Name == "" || queue.Probe == nil || len(working) == 0 {
			continue
		}
		waitsForNobody := queue.Probe.Ready > 0 && queue.Probe.Consumers == 0
		mayBeAsked := working.Any(func(pod *pods.Pod) bool { return p.mayAskFor(pod, queue.Name, in) })
		if waitsForNobody && !mayBeAsked {
			since[queue.Name] = pods.Since(p.unconsumedSince[queue.Name], true, in.Now)
		}
	}
	p.unconsumedSince = since
}

// mayAskFor tells whether the pod could be asking for the queue's messages although the broker shows no consumer.
func (p *progress) mayAskFor(pod *pods.Pod, queue string, in Input) bool {
	if !pod.JudgedFromReport {
		return in.State.Broker.ByPod[pod.Name].Polls || pod.HasSidecar()
	}
	// A worker that polls several queues asks for none while it runs a job.
	pollGap := max(startTimeout(in), 2*p.longestPause, 2*in.Usual.Job)
	for _, reported := range pod.Report.Queues {
		mayBeThatQueue := reported.Name == queue || reported.Name == ""
		polls := in.Now.Sub(pod.PolledAt[reported.Name]) < pollGap
		inUse := reported.Consumers > 0 || reported.Held > 0 || polls
		if mayBeThatQueue && inUse {
			return true
		}
	}
	return false
}
