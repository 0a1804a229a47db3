package suspect

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A pod whose worker keeps crashing is replaced, since the kubelet would keep it waiting for minutes. Its
// successor must not begin again from nothing, or a few poison messages at the head of the queue would
// use up one pod after another. So reports carry the evidence, and the operator hands it on in the settings.

// Evidence gives the records with the latest mishaps, newest last. It leaves out those that this pod has
// added nothing to, which would otherwise be handed on for ever.
func (l *List) Evidence(most int) []contract.Evidence {
	var all []contract.Evidence
	for _, r := range l.records {
		if !r.isOnlyInherited {
			evidence := r.Evidence
			evidence.Contrast = r.Contrast && !l.history.othersGoWrong(r.Fingerprint)
			all = append(all, evidence)
		}
	}
	return all[max(len(all)-most, 0):]
}

// Inherit takes another pod's evidence, unless this pod has seen more of the message.
func (l *List) Inherit(evidence contract.Evidence, now time.Duration) {
	known := l.byFingerprint[evidence.Fingerprint]
	if known != nil && !evidence.GoesBeyond(known.Evidence) {
		return
	}
	r := l.touch(evidence.Fingerprint)
	isNews := r.Alone == 0 && evidence.Alone > 0
	evidence.Contrast = evidence.Contrast || r.Contrast
	r.Evidence = evidence
	r.isOnlyInherited = true
	r.overtaken = evidence.Contrast || evidence.BlamedBefore
	r.trialAt = now
	r.successesBefore = l.history.successes
	l.awaitsSuccess = true
	switch {
	case !isNews:
	case r.overtaken:
		r.newsAt = l.history.addEarlierMishap()
	default:
		r.newsAt = l.history.addMishap(r.Fingerprint)
	}
}
