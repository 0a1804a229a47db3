package pods

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// evidenceLifetime outlasts the start of the pod that takes another's place, and a trial or two in it.
const evidenceLifetime = 10 * time.Minute

// handedOverEvidence is what pods that are going or gone knew against messages. The settings take it to
// the other pods, so that finding a poison message does not begin again with each of them.
type handedOverEvidence struct {
	// entries are in the order of their last changes.
	entries []evidenceEntry
}

type evidenceEntry struct {
	contract.Evidence
	changedAt time.Time
}

// update takes the evidence of the terminating pods, and returns all that has not expired.
func (h *handedOverEvidence) update(list List, now time.Time) []contract.Evidence {
	for _, pod := range list {
		if pod.Terminating && pod.Report != nil {
			for _, evidence := range pod.Report.Evidence {
				h.add(evidence, now)
			}
		}
	}
	h.entries = slices.DeleteFunc(h.entries, func(e evidenceEntry) bool { return now.Sub(e.changedAt) >= evidenceLifetime })
	h.entries = h.entries[max(len(h.entries)-contract.MaxEvidence, 0):]

	var all []contract.Evidence
	for _, entry := range h.entries {
		all = append(all, entry.Evidence)
	}
	return all
}

func (h *handedOverEvidence) add(evidence contract.Evidence, now time.Time) {
	i := slices.IndexFunc(h.entries, func(e evidenceEntry) bool {
		return e.Queue == evidence.Queue && e.Fingerprint == evidence.Fingerprint
	})
	if i >= 0 {
		if !evidence.GoesBeyond(h.entries[i].Evidence) {
			return
		}
		h.entries = slices.Delete(h.entries, i, i+1)
	}
	h.entries = append(h.entries, evidenceEntry{Evidence: evidence, changedAt: now})
}
