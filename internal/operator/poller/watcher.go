package poller

import (
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
)

// Interest is what one WorkQueue needs to know.
type Interest struct {
	// Namespace is that of its pods.
	Namespace string
	// Consumed queues have their demand added up. The first is the main one.
	Consumed []v1alpha1.QueueReference
	// Auxiliary queues are only counted.
	Auxiliary []string
	// Urgent asks for ready counts as often as the budget allows.
	Urgent bool
	// HasPods is true while there are pods, whose consumers and acks then matter.
	HasPods bool
}

// A watcher is one WorkQueue.
type watcher struct {
	interest Interest
	// patterns are those of the consumed queues, in order.
	patterns []*pattern
}

// setInterest keeps what is known of the patterns that stay.
func (w *watcher) setInterest(interest Interest) {
	sameQueues := slices.Equal(w.interest.Consumed, interest.Consumed)
	w.interest = interest
	if sameQueues {
		return
	}
	var patterns []*pattern
	for _, reference := range interest.Consumed {
		if reference.Name != "" {
			continue
		}
		p := newPattern(reference.Pattern)
		if at := slices.IndexFunc(w.patterns, func(old *pattern) bool { return old.text == p.text }); at >= 0 {
			p = w.patterns[at]
		}
		// The other references decide which of its matches count, so it has to match again.
		p.generation = neverMatched
		patterns = append(patterns, p)
	}
	w.patterns = patterns
}

// probedQueues are those that are asked about one by one.
func (w *watcher) probedQueues() []string {
	var names []string
	for _, reference := range w.interest.Consumed {
		if reference.Name != "" {
			names = append(names, reference.Name)
		}
	}
	for _, p := range w.patterns {
		names = append(names, p.missing...)
	}
	return names
}

// trackedQueues are those for which the Poller has to keep a queue.
func (w *watcher) trackedQueues() []string {
	return append(w.probedQueues(), w.interest.Auxiliary...)
}

// countsBefore tells whether a queue is consumed by name, or matches a pattern before the one with
// this index. No queue may count twice.
func (w *watcher) countsBefore(patternIndex int, queue string) bool {
	for _, earlier := range w.patterns[:patternIndex] {
		if earlier.parsed.Matches(queue) {
			return true
		}
	}
	return slices.ContainsFunc(w.interest.Consumed, func(r v1alpha1.QueueReference) bool { return r.Name == queue })
}

// needsFrequentTotals is true while there are pods, and where only the totals can start one.
func (w *watcher) needsFrequentTotals() bool {
	scalesByPattern := w.interest.Urgent && len(w.patterns) > 0
	return w.interest.HasPods || scalesByPattern
}
