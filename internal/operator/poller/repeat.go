package poller

import (
	"context"
	"time"
)

const (
	// tick is how often a loop looks whether its period, which can change, has passed.
	tick = 250 * time.Millisecond
	// A listing that is slow is costly to the broker. So the next starts only after costFactor times as
	// long as it took, but after maxCostPeriod at the latest.
	costFactor    = 10
	maxCostPeriod = 5 * time.Second
)

// repeat calls poll at once, and then whenever the period has passed, until ctx ends.
func repeat(ctx context.Context, period func() time.Duration, poll func(context.Context)) {
	var lastStart time.Time
	var costPeriod time.Duration
	for {
		if time.Since(lastStart) >= max(period(), costPeriod) {
			lastStart = time.Now()
			poll(ctx)
			costPeriod = min(costFactor*time.Since(lastStart), maxCostPeriod)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(untilNextMultiple(tick)):
		}
	}
}

// untilNextMultiple lets the loops of many users wake together, since waking up costs more than asking.
func untilNextMultiple(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}
