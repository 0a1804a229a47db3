package suspect

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A Standing says what is to be done with a message that has been delivered to the sidecar.
type Standing struct {
	// Blamed is why the message is to be failed without another run, or "".
	Blamed contract.FailureReason
	// IsSuspect is false for a message that can simply be passed on. The other fields are for a suspect.
	IsSuspect bool
	// Isolate is true if its trial proves nothing, and may end other jobs, unless it runs alone.
	Isolate bool
	// Released is true if it has been sent back to its queue for a trial, which it is to get when it comes.
	Released bool
	// HasWaited is true once the delay after its last mishap is over, so that it may be tried if no other
	// message waits. IsDue is true once it is to be tried even ahead of others, since some have succeeded.
	HasWaited bool
	IsDue     bool
	// Turn is lowest for the suspect whose last mishap is the longest ago. Took is how long its job had run by then.
	Turn int
	Took time.Duration
}

// Arrived is for each message that the broker delivers.
func (l *List) Arrived(m Message, now time.Duration) Standing {
	if m.isNew() {
		return Standing{}
	}
	r := l.byFingerprint[m.Fingerprint]
	switch {
	case r != nil && r.Blamed != "" && !m.Redelivered:
		r.noteEarlierBlame(r.Blamed) // another pod has failed it, and this is its retry
	case m.IsRetry && isForMishaps(m.LastFailure) && (r == nil || r.BlamedBefore != m.LastFailure):
		r = l.touch(m.Fingerprint, now)
		r.noteEarlierBlame(m.LastFailure)
		l.sendToBack(r)
	}
	return l.Standing(m.Fingerprint, now)
}

// Standing is that of a message which has arrived.
func (l *List) Standing(fingerprint uint64, now time.Duration) Standing {
	r := l.byFingerprint[fingerprint]
	if r == nil {
		return Standing{}
	}
	dueAt := r.trialAt
	if r.Isolate && !r.LongAgo {
		dueAt = r.wentWrongAt + contract.CrashTrialDelay
	}
	return Standing{
		Blamed:    r.Blamed,
		IsSuspect: r.IsSuspect,
		Isolate:   r.Isolate,
		Released:  r.released,
		HasWaited: now >= r.trialAt,
		IsDue:     r.Overtaken && now >= dueAt && !l.hasHadTrial,
		Turn:      r.turn,
		Took:      r.Took,
	}
}

// BeginTrial says that a suspect is about to be tried. No other is due before the next success, since several
// trials in a row would look like an outage, and would keep the good messages waiting.
func (l *List) BeginTrial() { l.hasHadTrial = true }

// Release says that a suspect has been sent back to its queue for a trial.
func (l *List) Release(fingerprint uint64) {
	if r := l.byFingerprint[fingerprint]; r != nil {
		r.released = true
	}
}
