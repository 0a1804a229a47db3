package contract

import "time"

// MaxEvidence is the most messages that a Report or the Settings have Evidence of.
const MaxEvidence = 32

// CrashTrialDelay is how long a suspect that may crash the worker lets other messages go first. Each
// crash costs them a restart, and the kubelet makes each restart slower than the last.
const CrashTrialDelay = time.Minute

// Evidence is what a sidecar knows against one message. Package suspect explains it. It holds nothing
// of the message but a checksum.
type Evidence struct {
	// Queue is the Name of an entry of Settings.Queues, or else its Pattern.
	Queue       string `json:"queue"`
	Fingerprint uint64 `json:"fingerprint,string"`

	// OnlyFor is set by the operator while several releases have pods. It is the pod template that the evidence comes from.
	OnlyFor string `json:"onlyFor,omitempty"`

	// Mishaps counts the times that it went wrong, and Alone those that no other message can have caused.
	// Of those, Returns happened while no other message went wrong, and Trials also had a Contrast.
	Mishaps int `json:"mishaps,omitempty"`
	Alone   int `json:"alone,omitempty"`
	Returns int `json:"returns,omitempty"`
	Trials  int `json:"trials,omitempty"`
	// Crashes are those of Alone that ended the worker's channel. The others were requeues.
	Crashes int `json:"crashes,omitempty"`
	// IsSuspect is true once there is enough against it to withhold it.
	IsSuspect bool `json:"suspect,omitempty"`
	// Contrast is true once another message has succeeded since this one first went wrong.
	Contrast bool `json:"contrast,omitempty"`
	// Overtaken is true once one has since it last went wrong, which makes it due for a trial.
	Overtaken bool `json:"overtaken,omitempty"`
	// LongAgo is set by the operator once that was CrashTrialDelay ago, since a pod may not live that long.
	LongAgo bool `json:"longAgo,omitempty"`
	// Isolate is true if it must run alone, since it takes other jobs with it.
	Isolate bool `json:"isolate,omitempty"`
	// Took is how long its job last ran before it went wrong.
	Took time.Duration `json:"took,omitempty"`
	// Blamed is why it is to be failed when it next comes. It moves to BlamedBefore once that has been done.
	Blamed       FailureReason `json:"blamed,omitempty"`
	BlamedBefore FailureReason `json:"blamedBefore,omitempty"`
}

// ValidFor leaves out the contrast, and what rests on it, for a pod of another release or of an unknown one. That
// other messages succeed in one release says nothing of a message that goes wrong in another.
func (e Evidence) ValidFor(template string) Evidence {
	if e.OnlyFor != "" && e.OnlyFor != template {
		e.Contrast = false
		e.Trials = 0
	}
	e.OnlyFor = ""
	return e
}

// Merge joins what two pods know against one message. Each may have built on the other's, so it takes the
// one that has got further, and does not add them up.
func (e Evidence) Merge(other Evidence) Evidence {
	switch {
	case e.BlamedBefore != "" && other.BlamedBefore == "":
		return e
	case e.BlamedBefore == "" && other.BlamedBefore != "":
		return other
	}
	merged := e
	if other.Mishaps > e.Mishaps {
		merged = other
	}
	if other.Mishaps == e.Mishaps {
		merged.Overtaken = e.Overtaken || other.Overtaken
		merged.LongAgo = e.LongAgo || other.LongAgo
	}
	merged.Trials = max(e.Trials, other.Trials)
	merged.IsSuspect = e.IsSuspect || other.IsSuspect
	merged.Contrast = e.Contrast || other.Contrast
	return merged
}
