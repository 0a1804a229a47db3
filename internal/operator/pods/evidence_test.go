package pods

import (
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

func TestEvidenceIsSharedOnlyWhereOtherPodsCanUseIt(t *testing.T) {
	suspect := contract.Evidence{Fingerprint: 1, Mishaps: 2, Alone: 2, IsSuspect: true}
	contrasted := suspect
	contrasted.Contrast = true
	for name, c := range map[string]struct {
		pod      Pod
		evidence contract.Evidence
		shared   bool
	}{
		"a suspect with no contrast":     {Pod{}, suspect, true},
		"one that the pod can settle":    {Pod{}, contrasted, false},
		"the same, from a pod that goes": {Pod{Terminating: true}, contrasted, true},
		"a first mishap":                 {Pod{}, contract.Evidence{Fingerprint: 1, Mishaps: 1, Alone: 1}, false},
		"an outage":                      {Pod{Gate: contract.GateBackoff}, suspect, false},
	} {
		t.Run(name, func(t *testing.T) {
			var shared sharedEvidence
			now := time.Unix(1e9, 0)
			c.pod.Report = &contract.Report{Evidence: []contract.Evidence{c.evidence}}
			shared.update(List{&c.pod}, now)

			// It outlasts the pod, but not for ever.
			if got := shared.update(nil, now.Add(evidenceLifetime-time.Second)); (len(got) == 1) != c.shared {
				t.Errorf("the settings get %+v", got)
			}
			if got := shared.update(nil, now.Add(evidenceLifetime)); len(got) > 0 {
				t.Errorf("in the end they still get %+v", got)
			}
		})
	}
}

func TestAContrastInOneReleaseIsNoneInAnother(t *testing.T) {
	evidence := contract.Evidence{Fingerprint: 1, Mishaps: 2, Alone: 2, Trials: 1, Contrast: true}
	old := &Pod{Template: "old", Terminating: true, Report: &contract.Report{Evidence: []contract.Evidence{evidence}}}
	for successor, keepsContrast := range map[string]bool{"old": true, "new": false} {
		var shared sharedEvidence
		got := shared.update(List{old, {Template: successor}}, time.Unix(1e9, 0))
		valid := got[0].ValidFor(successor)
		if valid.Contrast != keepsContrast || (valid.Trials > 0) != keepsContrast {
			t.Errorf("a pod of the %s release gets %+v", successor, valid)
		}
	}
}

func TestPodsThatDoNotLastAreToldWhenASuspectHasWaitedLongEnough(t *testing.T) {
	evidence := contract.Evidence{Fingerprint: 1, Mishaps: 1, Alone: 1, IsSuspect: true, Isolate: true, Overtaken: true}
	list := List{{Terminating: true, Report: &contract.Report{Evidence: []contract.Evidence{evidence}}}}
	var shared sharedEvidence
	now := time.Unix(1e9, 0)
	if got := shared.update(list, now); got[0].LongAgo {
		t.Error("it is due at once")
	}
	if got := shared.update(list, now.Add(contract.CrashTrialDelay)); !got[0].LongAgo {
		t.Error("it is not due after the delay")
	}
}

func TestEvidenceOutlastsARestartOfTheOperatorButNotForEver(t *testing.T) {
	stored := &contract.Settings{Evidence: []contract.Evidence{
		{Fingerprint: 1, Mishaps: 2, Blamed: contract.ReasonCrashed},
		{Fingerprint: 2, Mishaps: 1, Contrast: true, OnlyFor: "earlier"},
	}}
	var tracker Tracker
	now := time.Unix(1e9, 0)
	observe := func(list ...*Pod) []contract.Evidence {
		now = now.Add(time.Second)
		return tracker.Observe(Sources{Pods: list, StoredSettings: stored}, now).Evidence
	}
	old := &Pod{UID: "old", Template: "old"}
	if got := observe(old); !slices.Equal(got, stored.Evidence) {
		t.Fatalf("the settings get %+v", got)
	}
	if got := observe(old, &Pod{UID: "new", Template: "new"}); got[0].OnlyFor != "old" {
		t.Errorf("after a release they get %+v", got)
	}
	now = now.Add(evidenceLifetime)
	if got := observe(old); len(got) > 0 {
		t.Errorf("in the end they still get %+v", got)
	}
}
