package poller

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

// neverMatched is no generation of the totals.
const neverMatched = -1

// A pattern adds up the queues that match it. It uses the totals alone, so it costs no request for
// each queue.
type pattern struct {
	text    string
	parsed  topology.QueuePattern
	invalid problem.Problem

	// matches are sorted, and are those of one generation of the totals. Observations share the slice,
	// so it is replaced, never changed.
	matches    []string
	generation int
	// mayHaveMessages are the matches that were not known to be empty.
	mayHaveMessages []string
	// untouched are the matches that have ready messages, and no unacked ones.
	untouched []queuestats.Backlog
	// missing are queues that may have had messages, and have left the totals. Such a queue may only be
	// unavailable, so it is probed until it is back or known to be gone. Meanwhile the sum is unknown.
	missing []string

	// sum has the type classic only if all matches do, since the type says how old it can be.
	sum listing
	// uncounted names a queue that keeps the sum from being known, if there is one.
	uncounted string
	backlogAt time.Time
}

func newPattern(text string) *pattern {
	parsed, err := topology.ParseQueuePattern(text)
	return &pattern{text: text, parsed: parsed, invalid: problem.From(err, v1alpha1.ReasonPatternInvalid)}
}

// update takes new totals. It leaves out the queues that count elsewhere, and learns from the probed
// queues whether a missing one is gone.
func (p *pattern) update(t totals, countsElsewhere func(queue string) bool, probed map[string]*queue) {
	if !t.exist() || p.invalid.Exists() {
		p.sum = listing{}
		return
	}
	if p.generation != t.generation {
		p.match(t, countsElsewhere)
	}
	p.updateMissing(t, probed)
	p.addUp(t)
}

func (p *pattern) match(t totals, countsElsewhere func(queue string) bool) {
	p.generation = t.generation
	p.matches = nil
	for name := range t.byName {
		if p.parsed.Matches(name) && !countsElsewhere(name) {
			p.matches = append(p.matches, name)
		}
	}
	slices.Sort(p.matches)
}

func (p *pattern) updateMissing(t totals, probed map[string]*queue) {
	var missing []string
	for _, name := range slices.Concat(p.missing, p.mayHaveMessages) {
		if _, listed := t.byName[name]; listed {
			continue
		}
		// For a user that may not probe it, a queue would stay missing for ever.
		if q := probed[name]; q != nil && (q.isGone() || q.probe.failure.Kind == rabbitmq.PermissionDenied) {
			continue
		}
		missing = append(missing, name)
	}
	p.missing = missing
}

func (p *pattern) addUp(t totals) {
	sum := counts{queueType: topology.Classic, singleActive: len(p.matches) > 0}
	p.untouched = p.untouched[:0]
	p.mayHaveMessages = p.mayHaveMessages[:0]
	p.uncounted = ""
	for _, name := range p.matches {
		c := t.byName[name]
		sum.ready += c.ready
		sum.unacked += c.unacked
		sum.singleActive = sum.singleActive && c.singleActive
		if c.ready > 0 && c.unacked == 0 {
			p.untouched = append(p.untouched, queuestats.Backlog{Queue: name, Ready: c.ready})
		}
		if c.queueType != topology.Classic {
			sum.queueType = c.queueType
		}
		if !c.known {
			p.uncounted = name
		}
		if !c.known || c.ready+c.unacked > 0 {
			p.mayHaveMessages = append(p.mayHaveMessages, name)
		}
	}
	if len(p.missing) > 0 {
		p.uncounted = p.missing[0]
	}
	sum.known = p.uncounted == ""
	if sum.ready > 0 {
		p.backlogAt = t.requestedAt
	}
	p.sum = t.listing(sum)
}

// stats gives a sum that leaves out a queue only as a probe, which may add pods but removes none.
func (p *pattern) stats(channels consumers.Index) (queuestats.QueueCounts, problem.Problem) {
	stats := queuestats.QueueCounts{Pattern: p.text}
	if !p.sum.exists() {
		return stats, p.invalid
	}
	stats.Probe = &queuestats.Probe{Ready: p.sum.counts.ready, BacklogAt: p.backlogAt}
	for _, name := range p.matches {
		stats.Probe.Consumers += channels.Count(name)
	}
	stats.SingleActive = p.sum.counts.singleActive
	stats.MatchesWithMessages = int64(len(p.mayHaveMessages))
	for _, backlog := range p.untouched {
		if channels.Count(backlog.Queue) == 0 {
			stats.Unattended = append(stats.Unattended, backlog)
		}
	}
	if p.uncounted != "" {
		return stats, noCounts(p.uncounted)
	}
	stats.Listing = p.sum.stats()
	return stats, problem.Problem{}
}
