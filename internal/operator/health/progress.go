package health

import (
	"time"

	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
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
	// confirmed is Flow.Confirmed.
	confirmed bool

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

	// Any sign of progress will do, since each source can be missing or seconds old.
	countsMoved := p.readCounts(in.Counts)
	moved := countsMoved || in.jobJustSucceeded()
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

// readCounts tells whether the broker has fewer messages, or has counted more acks, than the last time.
func (p *progress) readCounts(counts queuestats.Counts) bool {
	var fewerMessages, moreAcks bool
	if counts.Listing != nil {
		messages := counts.Listing.Ready + counts.Listing.Unacked
		fewerMessages = messages < p.messages
		p.messages = messages
	}
	if counts.Finished != nil {
		moreAcks = p.finished != nil && *counts.Finished > *p.finished
		p.finished = counts.Finished
	}
	return fewerMessages || moreAcks
}

func (p *progress) timeUnconsumedQueues(in Input) {
	working := in.State.Pods.Live().Where(func(pod *pods.Pod) bool { return pod.TakesWork })
	since := map[string]time.Time{}
	for _, queue := range in.Counts.Queues {
		if queue.Name == "" || queue.Probe == nil || len(working) == 0 {
			continue
		}
		waitsForNobody := queue.Probe.Ready > 0 && queue.Probe.Consumers == 0
		mayBeAsked := working.Any(func(pod *pods.Pod) bool { return mayAskFor(pod, queue.Name, in.State.Broker) })
		if waitsForNobody && !mayBeAsked {
			since[queue.Name] = pods.Since(p.unconsumedSince[queue.Name], true, in.Now)
		}
	}
	p.unconsumedSince = since
}

// mayAskFor tells whether the pod could be asking for the queue's messages although the broker shows no consumer.
func mayAskFor(pod *pods.Pod, queue string, broker pods.BrokerView) bool {
	if !pod.JudgedFromReport {
		return broker.ByPod[pod.Name].Polls || pod.HasSidecar()
	}
	for _, reported := range pod.Report.Queues {
		mayBeThatQueue := reported.Name == queue || reported.Name == ""
		inUse := reported.Consumers > 0 || reported.Held > 0 || reported.Polls > 0
		if mayBeThatQueue && inUse {
			return true
		}
	}
	return false
}
