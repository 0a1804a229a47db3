package poller

import (
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// A pattern's queues are counted from the listing alone, however many there are.
type pattern struct {
	topology.Pattern
	text    string
	invalid problem.Problem

	// matches are those of one edition of the totals. The slice is replaced, never changed.
	matches []string
	edition int
	// held are the matches that were not known to be empty. One of those that leaves the listing may
	// only be unavailable, so it is doubted, and probed, until it is back or known to be gone.
	held, doubted []string

	// sum has what is known. It is a classic queue's only if all matches are.
	sum listing
	// uncounted is a match that has no counts, if there is one.
	uncounted string
	backlogAt time.Time
}

// patternsOf keeps what is known of the patterns that stay.
func patternsOf(consumed []v1alpha1.QueueReference, before []*pattern) (patterns []*pattern) {
	for _, reference := range consumed {
		if reference.Name != "" {
			continue
		}
		parsed, err := topology.ParseQueuePattern(reference.Pattern)
		p := &pattern{Pattern: parsed, text: reference.Pattern, invalid: problem.From(err, v1alpha1.ReasonPatternInvalid)}
		if at := slices.IndexFunc(before, func(old *pattern) bool { return old.text == p.text }); at >= 0 {
			p = before[at]
		}
		p.edition, patterns = -1, append(patterns, p)
	}
	return patterns
}

// countPatterns needs the lock.
func (s *Poller) countPatterns(key Key, w *watcher, t totals) {
	for i, p := range w.patterns {
		before, matches := p.sum.counts, len(p.matches)
		if p.sum = (listing{}); !t.requestedAt.IsZero() && !p.invalid.Exists() {
			if p.edition != t.edition {
				p.match(t, w.Consumed, w.patterns[:i])
			}
			p.doubted = slices.DeleteFunc(slices.Concat(p.doubted, p.held), func(name string) bool {
				_, listed := t.byName[name]
				q := s.queues[name]
				// A login that may not ask would be in doubt for ever.
				return listed || q != nil && (q.gone() || q.probe.failure.Reason == v1alpha1.ReasonPermissionDenied)
			})
			p.count(t)
		}
		if before != p.sum.counts || matches != len(p.matches) {
			s.lister.events.Changed(key, p.sum.counts.ready > before.ready)
		}
	}
}

// match leaves out the queues that have a name or an earlier pattern, so that none counts twice.
func (p *pattern) match(t totals, named []v1alpha1.QueueReference, earlier []*pattern) {
	p.matches, p.edition = nil, t.edition
	for name := range t.byName {
		if p.Matches(name) && !slices.ContainsFunc(earlier, func(other *pattern) bool { return other.Matches(name) }) &&
			!slices.ContainsFunc(named, func(r v1alpha1.QueueReference) bool { return r.Name == name }) {
			p.matches = append(p.matches, name)
		}
	}
	slices.Sort(p.matches)
}

func (p *pattern) count(t totals) {
	sum := counts{queueType: topology.Classic}
	p.held, p.uncounted = p.held[:0], ""
	for _, name := range p.matches {
		c := t.byName[name]
		sum.ready, sum.unacked = sum.ready+c.ready, sum.unacked+c.unacked
		if c.queueType != topology.Classic {
			sum.queueType = c.queueType
		}
		if !c.known {
			p.uncounted = name
		}
		if !c.known || c.ready+c.unacked > 0 {
			p.held = append(p.held, name)
		}
	}
	if len(p.doubted) > 0 {
		p.uncounted = p.doubted[0]
	}
	if sum.known = p.uncounted == ""; sum.ready > 0 {
		p.backlogAt = t.requestedAt
	}
	p.sum = listing{t.requestedAt, t.receivedAt, sum}
}
