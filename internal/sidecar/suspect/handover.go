package suspect

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// One pod alone may never find a poison message. If its worker keeps crashing it is replaced, and a few
// such messages at the head of a queue would use up one pod after another. Or all the jobs that succeed may
// run in other pods. So reports carry the evidence, and the operator hands it on in the settings.

// reportedFor outlasts the kubelet's longest restart back-off. A message that has not been seen for so long,
// and for twice the time that its job takes, has probably been done in another pod.
const reportedFor = 6 * time.Minute

// Evidence gives the records with the latest mishaps, newest last. It leaves out those that this pod has
// added nothing to, or nothing lately, which would otherwise be handed on for ever.
func (l *List) Evidence(most int, now time.Duration) []contract.Evidence {
	var all []contract.Evidence
	for _, r := range l.records {
		isRecent := now < r.touchedAt+reportedFor+2*r.Took
		// If no job has succeeded here since the blame, the pod may be stuck, and its replacement must hear of it.
		isStuckOnIt := r.Blamed != "" && !r.Overtaken
		if !r.isOnlyInherited && (isRecent || isStuckOnIt) {
			evidence := r.Evidence
			evidence.Contrast = r.Contrast && !l.history.othersGoWrong(r.Fingerprint)
			all = append(all, evidence)
		}
	}
	return all[max(len(all)-most, 0):]
}

// Inherit takes what another pod's evidence adds to this one's.
func (l *List) Inherit(evidence contract.Evidence, now time.Duration) {
	evidence.Queue = ""
	known := l.byFingerprint[evidence.Fingerprint]
	if known != nil {
		evidence = known.Merge(evidence)
		if evidence == known.Evidence {
			return
		}
	}
	isOnlyInherited := known == nil || known.isOnlyInherited
	r := l.touch(evidence.Fingerprint, now)
	if known == nil {
		r.firstStartedAt = now
		r.successesBefore = l.history.successes
	}
	isNews := r.Alone == 0 && evidence.Alone > 0
	if evidence.Mishaps > r.Mishaps {
		l.sendToBack(r)
	}
	if evidence.Alone > r.Alone && !evidence.Overtaken {
		// The messages that go wrong in an outage may each do so in a different pod.
		l.history.noteInARow(r.Fingerprint)
	}
	// Overtaken alone shows no success, since it is also set to make the retry of a blamed message due at once.
	succeedsElsewhere := evidence.Overtaken && evidence.Contrast
	if known != nil && !r.Overtaken && succeedsElsewhere {
		// Work succeeds elsewhere, so what this pod remembers of an outage is out of date. If it gets
		// nothing but this message, it would never learn that by itself.
		l.history.endRow()
	}
	r.Evidence = evidence
	r.isOnlyInherited = isOnlyInherited
	l.awaitsSuccess = true
	switch {
	case !isNews:
	case evidence.Contrast || evidence.BlamedBefore != "":
		r.historyPlace = l.history.addEarlierMishap()
		l.history.addEarlierSuccess() // the one that gave it its contrast
	default:
		r.historyPlace = l.history.addMishap(r.Fingerprint)
	}
}
