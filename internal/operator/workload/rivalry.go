package workload

import "time"

const (
	// maxResetInterval is longer than the usual sync intervals of Argo CD and Flux.
	maxResetInterval = 15 * time.Minute
	// minRivalryDuration is the least time for which a rival is named after its last reset.
	minRivalryDuration = time.Minute
)

// A Rivalry notices another writer that keeps resetting the replicas. A single reset may be a person's.
type Rivalry struct {
	manager                  string
	lastReset, previousReset time.Time
}

// Overwrote notes which field manager's replicas the operator has just replaced; "" is its own.
func (r Rivalry) Overwrote(manager string, now time.Time) Rivalry {
	switch manager {
	case "":
		return r
	case r.manager:
		return Rivalry{manager: manager, lastReset: now, previousReset: r.lastReset}
	}
	return Rivalry{manager: manager, lastReset: now}
}

// Rival names the writer, or is "". It is named until it has missed two of its resets.
func (r Rivalry) Rival(now time.Time) (manager string, namedFor time.Duration) {
	interval := r.lastReset.Sub(r.previousReset)
	if r.previousReset.IsZero() || interval > maxResetInterval {
		return "", 0
	}
	end := r.lastReset.Add(max(minRivalryDuration, 2*interval))
	if !end.After(now) {
		return "", 0
	}
	return r.manager, end.Sub(now)
}
