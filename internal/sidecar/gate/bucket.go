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

// A tokenBucket holds the job starts that a pod has earned under the rate limit. It begins empty, so
// that neither new pods nor new shares ever add to the sum of the shares.
type tokenBucket struct {
	// share is the starts that it earns each second.
	share float64
	// It held tokens at the time countedAt, and has earned more since.
	tokens    float64
	countedAt time.Duration
	// hasBeenNamed is whether the operator has ever given this pod a share.
	hasBeenNamed bool
}

func (b *tokenBucket) configure(rate *contract.Rate, pod string, now time.Duration) {
	if rate == nil {
		*b = tokenBucket{}
		return
	}
	b.tokens = b.level(now)
	b.countedAt = now
	share, isNamed := rate.Shares[pod]
	if isNamed {
		b.hasBeenNamed = true
	}
	if !b.hasBeenNamed {
		share = rate.Fallback
		b.countedAt = max(now, fallbackAfter)
	}
	b.share = max(share, 0)
}

func (b *tokenBucket) capacity() float64 { return min(1+b.share*slack.Seconds(), Unlimited-1) }

func (b *tokenBucket) level(now time.Duration) float64 {
	earned := b.share * max(now-b.countedAt, 0).Seconds()
	return min(b.tokens+earned, b.capacity())
}

func (b *tokenBucket) wholeTokens(now time.Duration) int {
	if b.share == 0 {
		return 0
	}
	return int(b.level(now))
}

// spend runs up no debt for the messages that were under way when a limit came.
func (b *tokenBucket) spend(now time.Duration) {
	b.tokens = max(b.level(now)-1, 0)
	b.countedAt = max(now, b.countedAt)
}

// nextToken is when there is one more whole token, or an hour from now if that is sooner.
func (b *tokenBucket) nextToken(now time.Duration) time.Duration {
	level := b.level(now)
	goal := math.Floor(level) + 1
	if b.share == 0 || goal > b.capacity() {
		return Never
	}
	seconds := min((goal-level)/b.share, time.Hour.Seconds())
	const roundingMargin = time.Millisecond
	return max(now, b.countedAt) + time.Duration(seconds*float64(time.Second)) + roundingMargin
}
