package gate

import (
	"math"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// slack is how much of its share a pod may save beyond one start. It makes up for the time
	// that the broker takes to deliver.
	slack = 100 * time.Millisecond
	// fallbackAfter is how long a new pod waits for the operator to give it a share.
	fallbackAfter = time.Minute
)

// A bucket holds the starts that a pod has earned. It begins empty, so that neither new pods nor
// new shares ever add to the sum of the shares.
type bucket struct {
	share float64
	// It held tokens at filled, and has earned since.
	tokens float64
	filled time.Duration
	named  bool
}

func (b *bucket) configure(rate *contract.Rate, pod string, now time.Duration) {
	if rate == nil {
		*b = bucket{}
		return
	}
	b.tokens, b.filled = b.level(now), now
	share, named := rate.Shares[pod]
	if b.named = b.named || named; !b.named {
		share, b.filled = rate.Fallback, max(now, fallbackAfter)
	}
	b.share = max(share, 0)
}

func (b *bucket) size() float64 { return min(1+b.share*slack.Seconds(), Unlimited-1) }

func (b *bucket) level(now time.Duration) float64 {
	return min(b.tokens+b.share*max(now-b.filled, 0).Seconds(), b.size())
}

func (b *bucket) whole(now time.Duration) int {
	if b.share == 0 {
		return 0
	}
	return int(b.level(now))
}

// spend runs up no debt for the messages that were under way when a limit came.
func (b *bucket) spend(now time.Duration) {
	b.tokens, b.filled = max(b.level(now)-1, 0), max(now, b.filled)
}

// next is when there is one more whole token, or an hour on if that is sooner.
func (b *bucket) next(now time.Duration) time.Duration {
	level := b.level(now)
	goal := math.Floor(level) + 1
	if b.share == 0 || goal > b.size() {
		return Never
	}
	wait := min((goal-level)/b.share, time.Hour.Seconds())
	return max(now, b.filled) + time.Duration(wait*float64(time.Second)) + time.Millisecond
}
