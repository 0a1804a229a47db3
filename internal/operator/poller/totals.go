package poller

import (
	"time"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// quorumLag is how old a quorum queue's totals can be. A classic queue's are fresh.
const quorumLag = 5500 * time.Millisecond

// totals are one listing of the vhost's queues. The zero value stands for a listing that has failed.
type totals struct {
	requestedAt time.Time
	receivedAt  time.Time
	byName      map[string]counts
	// generation grows whenever a queue comes or goes, so that patterns are matched again only then.
	generation int
}

// counts are a queue's row in the totals.
type counts struct {
	// queueType is "" for a queue that the totals leave out.
	queueType    string
	singleActive bool
	unavailable  bool
	// known is false if the row has no numbers.
	known   bool
	ready   int64
	unacked int64
	leaving int64
}

func (c counts) isEmpty() bool { return c.ready+c.unacked+c.leaving == 0 }

func newTotals(rows []rabbitmq.QueueTotals, requestedAt, receivedAt time.Time, previous totals) totals {
	t := totals{
		requestedAt: requestedAt,
		receivedAt:  receivedAt,
		byName:      make(map[string]counts, len(rows)),
		generation:  previous.generation,
	}
	sameQueues := len(rows) == len(previous.byName)
	for _, row := range rows {
		t.byName[row.Name] = countsOf(row)
		if _, existed := previous.byName[row.Name]; !existed {
			sameQueues = false
		}
	}
	if !sameQueues {
		t.generation++
	}
	return t
}

func countsOf(row rabbitmq.QueueTotals) counts {
	c := counts{queueType: row.Type, singleActive: row.SingleActive, unavailable: row.Unavailable}
	if row.Ready != nil && row.Unacked != nil {
		c.known = true
		c.ready = *row.Ready
		c.unacked = *row.Unacked
		c.leaving = row.Leaving
	}
	return c
}

func (t totals) exist() bool { return !t.requestedAt.IsZero() }

// listing gives counts the times of these totals.
func (t totals) listing(c counts) listing {
	return listing{requestedAt: t.requestedAt, receivedAt: t.receivedAt, counts: c}
}

// A listing is what one listing of the totals said of a queue, and when. The zero value means that
// there was none.
type listing struct {
	requestedAt time.Time
	receivedAt  time.Time
	counts      counts
}

func (l listing) exists() bool { return !l.requestedAt.IsZero() }

// hasQueue is false for a queue that does not exist, and for some that are unavailable.
func (l listing) hasQueue() bool { return l.counts.queueType != "" }

// isClassicAndDown is how a classic queue is listed while its node is down.
func (l listing) isClassicAndDown() bool {
	return l.counts.queueType == topology.Classic && !l.counts.known
}

func (l listing) stats() *queuestats.Listing {
	asOf := l.requestedAt
	if l.counts.queueType != topology.Classic {
		asOf = asOf.Add(-quorumLag)
	}
	return &queuestats.Listing{Ready: l.counts.ready, Unacked: l.counts.unacked, At: l.receivedAt, AsOf: asOf}
}
