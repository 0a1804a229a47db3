package gate

import "time"

// minPatience is the least time for which a job must run before it is taken not to be about to go wrong.
const minPatience = 30 * time.Second

// patienceFor is for a worker whose last job went wrong after this long.
func patienceFor(took time.Duration) time.Duration { return max(minPatience, 2*took) }

// A caution has a pod take one message at a time, so that the next crash can be laid to one of them.
//
// The messages that a crash has sent back are at the head of the queue, so the caution ends with the first
// one that has not been delivered before. It also ends when one has run for longer than the crash took, or
// else a worker that waits for a full batch would wait for ever.
type caution struct {
	patience time.Duration
	// until is Never before the pod's next message.
	until time.Duration
	// outlastsNewMessages is set when the usual caution has not been enough, as when the message that
	// causes the crashes was in another pod at the time.
	outlastsNewMessages bool
}

func (c *caution) isOn(now time.Duration) bool { return now < c.until }

func (c *caution) took(now time.Duration, redelivered bool) {
	switch {
	case !c.isOn(now):
	case !redelivered && !c.outlastsNewMessages:
		c.until = now
	case redelivered || c.until == Never:
		c.until = now + c.patience
	}
}
