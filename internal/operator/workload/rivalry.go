package workload

import "time"

const (
	// rivalMemory is longer than the usual intervals of Argo CD and Flux.
	rivalMemory = 15 * time.Minute
	leastTruce  = time.Minute
)

// A Rivalry notices another writer that keeps resetting the replicas. Once may be a person.
type Rivalry struct {
	manager      string
	last, before time.Time
}

// Overwrote notes whose replicas the operator has just replaced; "" is its own.
func (r Rivalry) Overwrote(manager string, now time.Time) Rivalry {
	switch manager {
	case "":
		return r
	case r.manager:
		return Rivalry{manager, now, r.last}
	}
	return Rivalry{manager: manager, last: now}
}

// Rival names the writer, or is "". It stands until that has missed two of its turns.
func (r Rivalry) Rival(now time.Time) (manager string, lasts time.Duration) {
	gap := r.last.Sub(r.before)
	if r.before.IsZero() || gap > rivalMemory {
		return "", 0
	}
	if lasts = r.last.Add(max(leastTruce, 2*gap)).Sub(now); lasts <= 0 {
		return "", 0
	}
	return r.manager, lasts
}
