package suspect

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// maxRecords bounds a list's memory. The record that has gone longest without a mishap makes way.
	maxRecords = 256
	// The wait before a suspect's next trial doubles from firstTrialDelay to longestTrialDelay.
	firstTrialDelay   = time.Second
	longestTrialDelay = 20 * time.Second
)

// A List has what one pod knows against the messages of one queue. Its zero value is ready for use.
type List struct {
	// records are in the order of their last mishaps, and byFingerprint finds them.
	records       []*record
	byFingerprint map[uint64]*record
	history       history
	// awaitsSuccess is true while some record has not been overtaken since its last mishap.
	awaitsSuccess bool
	// hasHadTrial is true from a suspect's trial until the next success.
	hasHadTrial bool
	lastTurn    int
}

// A record is of a message that has had a mishap.
type record struct {
	contract.Evidence
	// firstStartedAt is when the job began in which it first went wrong. Only a job that began
	// then or later shows that the worker was able to work at the time.
	firstStartedAt time.Duration
	// historyPlace is the place in the history of its first mishap alone, and successesBefore counts the successes before its last.
	historyPlace    int
	successesBefore int

	// wentWrongAt is when it last did, or when this pod heard so.
	wentWrongAt time.Duration
	// turn is its last mishap's place among all that the list has heard of.
	turn int
	// trialAt is the earliest time for its next trial, and released whether it has been sent back for that.
	trialAt  time.Duration
	released bool

	// isOnlyInherited is true while all of the evidence is another pod's.
	isOnlyInherited bool
	// touchedAt is when it last went wrong, or was heard of.
	touchedAt time.Duration
}

// A Message is one delivery.
type Message struct {
	Fingerprint uint64
	// Redelivered is the broker's flag, and IsRetry is true if an earlier attempt at the message has failed.
	Redelivered bool
	IsRetry     bool
	// LastFailure is why that attempt failed, if the message says.
	LastFailure contract.FailureReason
}

// isNew is true for a message that no worker has seen, although it may look like one that a worker has.
func (m Message) isNew() bool { return !m.Redelivered && !m.IsRetry }

// Rules are what a queue's settings say of blame.
type Rules struct {
	MayBlame bool
	// DeliveryLimit takes the place of the need for a contrast. Mishaps do not count toward it while other messages
	// go wrong too, unless the queue is Ordered, where no other can get past to end that.
	DeliveryLimit *int32
	Ordered       bool
}

// A Mishap is one job that went wrong without a verdict.
type Mishap struct {
	Message Message
	Kind    contract.Mishap
	// Alone is true if no other message can have caused it.
	Alone bool
	// OtherQueuesGoWrong is true if a new message of another queue has, since the pod's last success.
	OtherQueuesGoWrong bool
	StartedAt          time.Duration
}

// WentWrong records a mishap. It returns why the message is to be failed, or "" if it is not. The
// caller says with Rejected when it has done that.
func (l *List) WentWrong(m Mishap, rules Rules, now time.Duration) contract.FailureReason {
	r := l.touch(m.Message.Fingerprint, now)
	if r.Mishaps == 0 {
		r.firstStartedAt = m.StartedAt
	}
	r.Mishaps++
	l.sendToBack(r)
	r.Took = now - m.StartedAt
	r.released = false
	r.LongAgo = false
	r.Overtaken = false
	r.trialAt = now + trialDelay(r.Mishaps)
	l.awaitsSuccess = true
	if !m.Alone || m.Kind.IsCrash() {
		r.Isolate = true
	}
	r.IsSuspect = r.IsSuspect || l.makesSuspect(r, m)
	if !m.Alone {
		return ""
	}

	if r.Alone == 0 || m.Message.isNew() {
		r.historyPlace = l.history.addMishap(r.Fingerprint)
	}
	r.Alone++
	r.successesBefore = l.history.successes
	l.history.noteInARow(r.Fingerprint)
	if m.Kind.IsCrash() {
		r.Crashes++
	}
	othersGoWrong := m.OtherQueuesGoWrong || l.history.othersGoWrong(r.Fingerprint)
	limitAlwaysCounts := rules.Ordered && rules.DeliveryLimit != nil
	if othersGoWrong && !limitAlwaysCounts {
		return ""
	}
	r.Returns++
	if r.Contrast {
		r.Trials++
	}
	if rules.MayBlame {
		r.Blamed = l.blame(r, m, rules)
	}
	return r.Blamed
}

// makesSuspect reports whether a mishap is enough to have other messages pass this one.
func (l *List) makesSuspect(r *record, m Mishap) bool {
	if !m.Alone {
		// Where each crash ends the pod, only a trial gets the message to run alone.
		return r.Alone > 0 || r.Mishaps >= minMishaps
	}
	// A first mishap that follows a success is often nothing, as when a worker exits after its last job. So
	// the message gets another go at once. Without that success, trying another message tells more.
	return r.Mishaps > 1 || !l.history.endsInSuccess()
}

// sendToBack has a message that has just had its turn wait for the others.
func (l *List) sendToBack(r *record) {
	r.wentWrongAt = r.touchedAt
	l.lastTurn++
	r.turn = l.lastTurn
}

// blame is for a message that has just gone wrong alone, while no other does.
func (l *List) blame(r *record, m Mishap, rules Rules) contract.FailureReason {
	if rules.DeliveryLimit != nil {
		if r.Returns > int(*rules.DeliveryLimit) {
			return contract.ReasonDeliveryLimit
		}
		return ""
	}
	standard := standardFor(m.Kind)
	ofThisKind := r.Alone - r.Crashes
	if m.Kind.IsCrash() {
		ofThisKind = r.Crashes
	}
	isRepeated := r.Mishaps >= minMishaps && ofThisKind >= minAlone
	isProven := isRepeated && r.Trials >= standard.trialsNeeded(l.history.mishapShare(r.historyPlace))
	// A message that has been redriven is no retry, and begins afresh.
	wasProven := m.Message.IsRetry && isForMishaps(r.BlamedBefore)
	if (isProven || wasProven) && !m.Message.isNew() {
		return standard.reason
	}
	return ""
}

func trialDelay(mishaps int) time.Duration {
	const enoughDoublings = 10
	doublings := min(max(mishaps-2, 0), enoughDoublings)
	return min(firstTrialDelay<<doublings, longestTrialDelay)
}

// TimedOut blames a message whose job has outlasted the ack timeout, and which the broker has requeued.
func (l *List) TimedOut(fingerprint uint64, now time.Duration) {
	r := l.touch(fingerprint, now)
	r.Mishaps++
	r.Blamed = contract.ReasonTimeout
	r.Overtaken = false
	l.awaitsSuccess = true
}

// Rejected says that a message which was blamed has been failed. Its retries need no new contrast.
func (l *List) Rejected(fingerprint uint64) {
	if r := l.byFingerprint[fingerprint]; r != nil && r.Blamed != "" {
		r.noteEarlierBlame(r.Blamed)
	}
}

func (r *record) noteEarlierBlame(reason contract.FailureReason) {
	r.Evidence = contract.Evidence{Fingerprint: r.Fingerprint, Isolate: r.Isolate, Took: r.Took}
	r.BlamedBefore = reason
	if !isForMishaps(reason) {
		return // it has passed a limit, and its next attempt starts with a fresh one
	}
	r.Mishaps = minMishaps
	r.Alone = 1
	r.IsSuspect = true
	r.Isolate = r.Isolate || reason == contract.ReasonCrashed
	r.Overtaken = true
	r.trialAt = 0
}

// Succeeded records a job that was acked.
func (l *List) Succeeded(fingerprint uint64, startedAt time.Duration) {
	l.history.addSuccess()
	l.hasHadTrial = false
	if r := l.byFingerprint[fingerprint]; r != nil {
		l.acquit(r)
	}
	if !l.awaitsSuccess {
		return
	}
	l.awaitsSuccess = false
	for _, r := range l.records {
		if startedAt < r.firstStartedAt {
			l.awaitsSuccess = true
			continue
		}
		if !r.Overtaken || !r.Contrast {
			r.isOnlyInherited = false
		}
		r.Overtaken = true
		r.Contrast = true
	}
}

// acquit forgets a message that has succeeded. If it was a suspect, then the cause lay elsewhere, and so
// it did for the others that went wrong at the same time.
func (l *List) acquit(acquitted *record) {
	l.forgetWhere(func(r *record) bool {
		// The counts of successes can match by chance, since a record from another pod has no true one. If r went
		// wrong both before and after some success, and the acquitted message saw none, r has a cause of its own.
		wentWrongAroundASuccess := r.Contrast && !r.Overtaken
		hasOwnCause := wentWrongAroundASuccess && !acquitted.Contrast
		isOfSameTime := r.successesBefore == acquitted.successesBefore && !hasOwnCause
		isOfSameSource := r.isOnlyInherited || !acquitted.isOnlyInherited
		wentWrongWithIt := isOfSameTime && isOfSameSource && r.Trials == 0 && r.BlamedBefore == ""
		return r == acquitted || (acquitted.IsSuspect && wentWrongWithIt)
	})
}

// Forget is for a message that has failed by a verdict.
func (l *List) Forget(fingerprint uint64) {
	if l.byFingerprint[fingerprint] != nil {
		l.forgetWhere(func(r *record) bool { return r.Fingerprint == fingerprint })
	}
}

// Knows reports whether a message has had a mishap.
func (l *List) Knows(fingerprint uint64) bool { return l.byFingerprint[fingerprint] != nil }

// IsSuspect reports whether a message has had enough mishaps to be withheld.
func (l *List) IsSuspect(fingerprint uint64) bool {
	r := l.byFingerprint[fingerprint]
	return r != nil && r.IsSuspect
}

// touch gives a message's record, which it makes the newest.
func (l *List) touch(fingerprint uint64, now time.Duration) *record {
	r := l.byFingerprint[fingerprint]
	if r == nil {
		r = &record{Evidence: contract.Evidence{Fingerprint: fingerprint}}
	}
	r.isOnlyInherited = false
	r.touchedAt = now
	l.Forget(fingerprint)
	if len(l.records) >= maxRecords {
		l.Forget(l.records[0].Fingerprint)
	}
	if l.byFingerprint == nil {
		l.byFingerprint = map[uint64]*record{}
	}
	l.records = append(l.records, r)
	l.byFingerprint[fingerprint] = r
	return r
}

func (l *List) forgetWhere(matches func(*record) bool) {
	l.records = slices.DeleteFunc(l.records, func(r *record) bool {
		if !matches(r) {
			return false
		}
		delete(l.byFingerprint, r.Fingerprint)
		return true
	})
}
