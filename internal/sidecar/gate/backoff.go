package gate

import "time"

const (
	// mishapsForOutage is how many different messages must go wrong in a row before a pod backs off.
	mishapsForOutage = 3
	// The pause between tries doubles from firstPause, which is short, since a worker that requeues routinely
	// gets there by chance. The longest is how soon work resumes after an outage, and what each of a run of
	// poison messages costs. A try that crashes the worker is dearer than one that is requeued.
	firstPause             = 100 * time.Millisecond
	longestPause           = 5 * time.Second
	longestPauseAfterCrash = 20 * time.Second
)

// A Mishap is a job that has gone wrong without a verdict.
type Mishap struct {
	DeliveredAt time.Duration
	IsCrash     bool
	// IsAnotherMessage is false if the last one was the same message's. One message that keeps going wrong is no outage.
	IsAnotherMessage bool
}

// A backoff slows a pod down while every job goes wrong. The pod then tries one message after each pause,
// until one succeeds or runs for so long that it has evidently got past the trouble.
type backoff struct {
	// mishaps counts the different messages that have gone wrong since the last success.
	mishaps int
	pause   time.Duration
	// pausedAt is when the present pause began. nextTryAt is when it ends, or Never during a try.
	pausedAt  time.Duration
	nextTryAt time.Duration
	// patience is how long a try must last to end the back-off. endsAt is when the present one has, or Never.
	patience time.Duration
	endsAt   time.Duration
}

func (b *backoff) isOn(now time.Duration) bool {
	return b.mishaps >= mishapsForOutage && now < b.endsAt
}

func (b *backoff) room(now time.Duration) int {
	if now < b.nextTryAt {
		return 0
	}
	return 1
}

// next is when the room next changes by itself.
func (b *backoff) next(now time.Duration) time.Duration {
	switch {
	case !b.isOn(now):
		return Never
	case now < b.nextTryAt:
		return min(b.nextTryAt, b.endsAt)
	}
	return b.endsAt
}

func (b *backoff) took(now time.Duration) {
	if b.isOn(now) && now >= b.nextTryAt {
		b.nextTryAt = Never
		b.endsAt = now + b.patience
	}
}

// tryProvedNothing allows the next try at once.
func (b *backoff) tryProvedNothing(now time.Duration) {
	if b.isOn(now) && b.nextTryAt == Never {
		b.nextTryAt = now
		b.endsAt = Never
	}
}

func (b *backoff) wentWrong(m Mishap, now time.Duration) {
	if m.IsAnotherMessage {
		b.mishaps++
	}
	if b.mishaps < mishapsForOutage {
		return
	}
	longest := longestPause
	if m.IsCrash {
		longest = longestPauseAfterCrash
	}
	// Jobs that go wrong together lengthen the pause only once.
	if b.pause == 0 || m.DeliveredAt > b.pausedAt {
		b.pause = min(max(2*b.pause, firstPause), longest)
	}
	b.pausedAt = now
	b.nextTryAt = now + b.pause
	b.patience = patienceFor(now - m.DeliveredAt)
	b.endsAt = Never
}
