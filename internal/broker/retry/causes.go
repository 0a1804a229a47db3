package retry

import (
	"context"
	"time"

	"workqueue.dev/operator/internal/broker/failure"
)

const (
	// The pause between two looks for a record doubles from firstPause to longestPause.
	firstPause   = 2 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

// Causes has the sidecars' records of failed jobs. It is safe for concurrent use.
type Causes interface {
	// Take removes the record of a message's failure in a work queue, or gives nil. Unless this is the last
	// chance, it leaves a record if a better one may be on its way.
	Take(queue string, m failure.Message, lastChance bool) *Match
	// Expect says that a record is missing, and gives the longest that it is worth waiting for, which may be 0.
	Expect() time.Duration
}

// A Match is the record that was found for a message.
type Match struct {
	Reason failure.Reason
	Cause  failure.Cause
	// Permanent is true for a failure that skips its retries.
	Permanent bool
	// PutBack keeps the record for the next try, after the message could not be moved.
	PutBack func()
}

// putBack does nothing for a message that has no match.
func (m *Match) putBack() {
	if m != nil {
		m.PutBack()
	}
}

// A matcher finds the records of one failed queue's messages.
//
// A record leaves its sidecar before the reject does. So once the matcher has waited in vain, the
// messages that were in the failed queue when it began have had their wait too. A storm of failures
// without records thus costs one wait for each backlog, and not one for each message.
type matcher struct {
	// causes may be nil.
	causes Causes
	// queue is the work queue.
	queue string
	// alreadyWaited is how many of the coming messages have had their wait.
	alreadyWaited int
}

// match gives a record or nil for each message. CountBacklog gives the number of messages behind these.
//
// It fails, and takes no record, if ctx ends the wait for one. The next mover may get that record in time.
func (m *matcher) match(ctx context.Context, messages []failure.Message, countBacklog func() int) ([]*Match, error) {
	matches := make([]*Match, len(messages))
	if m.causes == nil {
		return matches, nil
	}
	waited := min(m.alreadyWaited, len(messages))
	m.alreadyWaited -= waited
	m.take(messages[:waited], matches[:waited], true)

	newMessages := messages[waited:]
	newMatches := matches[waited:]
	if foundAll := m.take(newMessages, newMatches, false); foundAll {
		return matches, nil
	}
	if m.causes.Expect() > 0 {
		backlog := countBacklog()
		foundAll, err := m.await(ctx, newMessages, newMatches)
		if err != nil {
			for _, match := range matches {
				match.putBack()
			}
			return nil, err
		}
		if !foundAll {
			m.alreadyWaited = backlog
		}
	}
	m.take(newMessages, newMatches, true)
	return matches, nil
}

func (m *matcher) await(ctx context.Context, messages []failure.Message, matches []*Match) (foundAll bool, _ error) {
	began := time.Now()
	for pause := firstPause; time.Since(began) < m.causes.Expect(); pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if m.take(messages, matches, false) {
			return true, nil
		}
	}
	return false, nil
}

// take fills in the matches that are missing, as far as it can.
func (m *matcher) take(messages []failure.Message, matches []*Match, lastChance bool) (foundAll bool) {
	foundAll = true
	for i, message := range messages {
		// No sidecar sees a message fail in another way, such as by its TTL.
		if matches[i] != nil || message.Failure.Reason != failure.Rejected {
			continue
		}
		matches[i] = m.causes.Take(m.queue, message, lastChance)
		if matches[i] == nil {
			foundAll = false
		}
	}
	return foundAll
}
