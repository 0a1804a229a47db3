package poller

import (
	"context"
	"time"
)

// pace calls read whenever the period has passed, until ctx ends. A listing that is slow is
// costly to the broker, so it is then made less often.
func pace(ctx context.Context, period func() time.Duration, read func()) {
	const tick, dutyCycle, slowest = 250 * time.Millisecond, 10, 5 * time.Second
	var last time.Time
	var took time.Duration
	for {
		if time.Since(last) >= max(period(), min(dutyCycle*took, slowest)) {
			last = time.Now()
			read()
			took = time.Since(last)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(untilNext(tick)):
		}
	}
}

// untilNext lets the loops of many logins wake together, since waking up costs more than asking.
func untilNext(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}
