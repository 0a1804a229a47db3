package poller

import (
	"time"

	"workqueue.dev/operator/internal/broker/topology"
)

// recoveryMemory is how long a queue that the totals leave out is expected back. It may have been deleted.
const recoveryMemory = time.Hour

// A recoveryGuard keeps a quorum queue that is coming back from being taken for empty. After a restart the
// broker lists such a queue as running, with zeros, until its leader first publishes its counts. A probe
// answers 0 in that time too, so nothing else contradicts the zeros.
type recoveryGuard struct {
	// nonEmpty are the quorum queues whose last known counts had a message.
	nonEmpty map[string]*nonEmptyQueue
}

type nonEmptyQueue struct {
	// interruptedAt is when its counts were last found missing, or zero if they have not been since it had a message.
	interruptedAt time.Time
	// resumedAt is when it was listed with counts again, or zero.
	resumedAt time.Time
}

// interrupt notes that a listing has failed.
func (g *recoveryGuard) interrupt(now time.Time) {
	for _, q := range g.nonEmpty {
		*q = nonEmptyQueue{interruptedAt: now}
	}
}

// hideEarlyZeros marks as unknown the zeros that follow an interruption, until the broker must have counted again.
func (g *recoveryGuard) hideEarlyZeros(t totals) {
	for name, q := range g.nonEmpty {
		c, isListed := t.byName[name]
		wasInterrupted := !q.interruptedAt.IsZero()
		switch {
		case !isListed && wasInterrupted:
			q.resumedAt = time.Time{}
			if t.receivedAt.Sub(q.interruptedAt) > recoveryMemory {
				delete(g.nonEmpty, name)
			}
		case !c.known:
			*q = nonEmptyQueue{interruptedAt: t.receivedAt}
		case wasInterrupted && c.isEmpty() && q.mayBeUncounted(t):
			c.known = false
			t.byName[name] = c
		default:
			delete(g.nonEmpty, name)
		}
	}

	if g.nonEmpty == nil {
		g.nonEmpty = map[string]*nonEmptyQueue{}
	}
	for name, c := range t.byName {
		if c.queueType == topology.Quorum && !c.isEmpty() {
			g.nonEmpty[name] = &nonEmptyQueue{}
		}
	}
}

// mayBeUncounted starts the wait with the first totals that it is given.
func (q *nonEmptyQueue) mayBeUncounted(t totals) bool {
	if q.resumedAt.IsZero() {
		q.resumedAt = t.receivedAt
	}
	return t.requestedAt.Sub(q.resumedAt) < quorumLag
}
