package poller

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// quorumLag is how old a quorum queue's totals can be. A classic queue's are fresh.
const quorumLag = 5500 * time.Millisecond

// totals are the management API's, the only source of an unacked count.
type totals struct {
	requestedAt, receivedAt time.Time
	byName                  map[string]counts
	// edition grows whenever a queue comes or goes.
	edition int
}

// A listing is a queue's row in the totals.
type listing struct {
	// requestedAt is zero if there was no listing.
	requestedAt, receivedAt time.Time
	counts                  counts
}

type counts struct {
	// queueType is "" for a queue that the listing leaves out.
	queueType                        string
	known, singleActive, unavailable bool
	ready, unacked, leaving          int64
}

func totalsOf(began time.Time, rows []rabbitmq.QueueTotals, last totals) totals {
	t := totals{requestedAt: began, receivedAt: time.Now(), byName: make(map[string]counts, len(rows)), edition: last.edition}
	changed := len(rows) != len(last.byName)
	for _, row := range rows {
		c := counts{queueType: row.Type, singleActive: row.SingleActive, unavailable: row.Unavailable}
		if row.Ready != nil && row.Unacked != nil {
			c.known, c.ready, c.unacked, c.leaving = true, *row.Ready, *row.Unacked, row.Leaving
		}
		_, before := last.byName[row.Name]
		t.byName[row.Name], changed = c, changed || !before
	}
	if changed {
		t.edition++
	}
	return t
}

func (t totals) of(queue string) listing {
	return listing{t.requestedAt, t.receivedAt, t.byName[queue]}
}

func (l listing) down() bool { return l.counts.queueType == topology.Classic && !l.counts.known }

// asOf is the oldest moment that the counts can be from.
func (l listing) asOf() time.Time {
	if l.counts.queueType == topology.Classic {
		return l.requestedAt
	}
	return l.requestedAt.Add(-quorumLag)
}

// storeTotals needs the lock.
func (s *Poller) storeTotals(t totals, err error) {
	if err != nil {
		t = totals{}
		s.failures++
	}
	for name, q := range s.queues {
		before, goneBefore := q.listed.counts, q.gone()
		if q.listed = t.of(name); !q.listed.counts.known {
			q.paired = q.listed
		}
		if q.listed.down() {
			q.probe = probe{backlogAt: q.probe.backlogAt}
		}
		if err == nil && before.queueType != "" && q.listed.counts.queueType == "" {
			s.lister.events.Vanished()
		}
		if before != q.listed.counts || goneBefore != q.gone() {
			s.notify(q, false)
		}
	}
	for key, w := range s.watchers {
		if len(w.patterns) > 0 {
			s.rewatch(key, w, func() { s.countPatterns(key, w, t) })
		}
	}
	s.changeHealth(func(h *health) {
		h.listed, h.management = err == nil, problem.From(err, v1alpha1.ReasonManagementUnreachable)
	})
}
