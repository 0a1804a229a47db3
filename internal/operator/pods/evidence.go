package pods

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// evidenceLifetime outlasts the start of the pod that takes another's place, and a trial or two in it.
	evidenceLifetime = 10 * time.Minute
	// Evidence is also kept for twice the time that the job takes, which counts up to longestTrial.
	longestTrial = 24 * time.Hour
	// evidenceIntervalPerPod spaces out the changes of the shared evidence, since each is a write to every pod.
	evidenceIntervalPerPod = 250 * time.Millisecond
)

// sharedEvidence is what pods know against messages, and cannot settle by themselves. The settings take it
// to the other pods.
type sharedEvidence struct {
	// entries are in the order of their last changes.
	entries []evidenceEntry
	// published is the entries as they were at publishedAt.
	published   []contract.Evidence
	publishedAt time.Time
	// isRestored is true once it has taken over what the stored settings had.
	isRestored bool
}

type evidenceEntry struct {
	contract.Evidence
	// template is that of the pods that it comes from. It is "" for restored evidence until there is a pod.
	template string
	// wentWrongAt is when its mishaps last grew.
	changedAt, wentWrongAt time.Time
}

// restore takes over what an earlier run of the operator has published, the first time that it is given
// settings. The pods that it came from may have gone.
func (s *sharedEvidence) restore(stored *contract.Settings, now time.Time) {
	if s.isRestored || stored == nil {
		return
	}
	s.isRestored = true
	for _, evidence := range stored.Evidence {
		template := evidence.OnlyFor
		evidence.OnlyFor = ""
		s.add(evidenceEntry{Evidence: evidence, template: template, changedAt: now, wentWrongAt: now}, true)
	}
}

// attributeRestored gives a template to the evidence that was published without one, as it is while all
// pods have the same. If there has been a release since, that is the oldest pod's.
func (s *sharedEvidence) attributeRestored(list List) {
	for i := range s.entries {
		if entry := &s.entries[i]; entry.template == "" && len(list) > 0 {
			oldest := slices.MinFunc(list, func(a, b *Pod) int { return a.CreatedAt.Compare(b.CreatedAt) })
			entry.template = oldest.Template
		}
	}
}

// update takes the pods' evidence, and returns what the settings are to have.
func (s *sharedEvidence) update(list List, now time.Time) []contract.Evidence {
	s.attributeRestored(list)
	for _, pod := range list {
		if pod.Report == nil {
			continue
		}
		for _, evidence := range pod.Report.Evidence {
			s.add(evidenceEntry{Evidence: evidence, template: pod.Template, changedAt: now, wentWrongAt: now}, needsOtherPods(pod, evidence))
		}
	}
	s.entries = slices.DeleteFunc(s.entries, func(e evidenceEntry) bool {
		return now.Sub(e.changedAt) >= evidenceLifetime+2*min(e.Took, longestTrial)
	})
	s.entries = s.entries[max(len(s.entries)-contract.MaxEvidence, 0):]

	var latest []contract.Evidence
	for i := range s.entries {
		entry := &s.entries[i]
		if entry.Isolate && entry.IsSuspect && entry.Overtaken && now.Sub(entry.wentWrongAt) >= contract.CrashTrialDelay {
			entry.LongAgo = true
		}
		latest = append(latest, entry.publishedFor(list))
	}
	mayChange := now.Sub(s.publishedAt) >= time.Duration(len(list)-1)*evidenceIntervalPerPod
	if mayChange && !slices.Equal(latest, s.published) {
		s.published = latest
		s.publishedAt = now
	}
	return s.published
}

// publishedFor names the evidence's release while another one has pods.
func (e evidenceEntry) publishedFor(list List) contract.Evidence {
	published := e.Evidence
	if list.Any(func(pod *Pod) bool { return !pod.Terminating && pod.Template != e.template }) {
		published.OnlyFor = e.template
	}
	return published
}

// needsOtherPods tells whether the evidence is of use to them. A pod that sees other jobs succeed finds a
// poison message by itself, though each pod that has to do so for one that crashes pays with restarts. A
// pod that sees all jobs go wrong has nothing to tell.
func needsOtherPods(pod *Pod, evidence contract.Evidence) bool {
	isUnsettled := evidence.IsSuspect && evidence.BlamedBefore == "" && pod.Gate != contract.GateBackoff
	needsHelp := isUnsettled && (evidence.Isolate || !evidence.Contrast)
	return pod.Terminating || evidence.Blamed != "" || needsHelp
}

// add brings a message's entry up to date. It makes a new entry only with mayCreate.
func (s *sharedEvidence) add(latest evidenceEntry, mayCreate bool) {
	i := slices.IndexFunc(s.entries, func(e evidenceEntry) bool {
		return e.Queue == latest.Queue && e.Fingerprint == latest.Fingerprint && e.template == latest.template
	})
	if i < 0 && !mayCreate {
		return
	}
	if i >= 0 {
		known := &s.entries[i]
		latest.Evidence = known.Merge(latest.Evidence)
		if latest.Mishaps == known.Mishaps {
			latest.wentWrongAt = known.wentWrongAt
		}
		if latest.Evidence == known.Evidence {
			if known.Blamed != "" {
				known.changedAt = latest.changedAt // it must outlast the pod that reports it
			}
			return
		}
		s.entries = slices.Delete(s.entries, i, i+1)
	}
	s.entries = append(s.entries, latest)
}
