package controllers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
)

// outdatedPods are named prefix0, prefix1 and so on. They report settings that no test stores.
func outdatedPods(prefix string, count int) pods.List {
	var list pods.List
	for i := range count {
		name := fmt.Sprint(prefix, i)
		list = append(list, &pods.Pod{Name: name, UID: types.UID(name), SidecarImage: "sidecar", Report: &contract.Report{Revision: "outdated"}})
	}
	return list
}

func storedSettings() *workersSecret {
	return &workersSecret{settings: &contract.Settings{Revision: "latest"}}
}

func TestAPodThatCannotBeAnnotatedHoldsUpNoOtherAndIsNamed(t *testing.T) {
	p, _, api := newStubbedPass()
	api.refusedPod = "pod0"
	var r refresher
	// The second pass comes within the back-off.
	for range 2 {
		refused := p.refreshPods(t.Context(), outdatedPods("pod", 3), storedSettings(), &r)
		if refused.Reason != v1alpha1.ReasonWriteRefused || !strings.Contains(refused.Message, "pod0") {
			t.Errorf("the problem is %+v", refused)
		}
	}
	if len(api.writtenPods) != 2 {
		t.Errorf("it patched %v", api.writtenPods)
	}
}

func TestAPodThatCannotBeDeletedHoldsUpNoOtherReplacement(t *testing.T) {
	p, _, api := newStubbedPass()
	api.refusedPod = "pod0"
	var replacements []health.Replacement
	for _, pod := range outdatedPods("pod", 2) {
		replacements = append(replacements, health.Replacement{Pod: pod, Cause: health.CauseExhausted})
	}
	if err := p.replacePods(t.Context(), replacements); err == nil || len(api.writtenPods) != 1 {
		t.Errorf("it deleted %v, with the error %v", api.writtenPods, err)
	}
}

func TestAHaltReachesThePodsWhileARefusedTemplateBacksOff(t *testing.T) {
	p, f, api := newStubbedPass()
	f.target.pods = outdatedPods("pod", 1)
	var c configurer
	for _, guard := range []*contract.Rollout{{}, {Halted: []string{"bad"}}} {
		api.writtenPods = nil
		f.target.rollout.Settings = guard
		result, err := p.configure(t.Context(), f, &health.Monitor{}, &c)
		if err != nil || result.findings[0].Reason != v1alpha1.ReasonWriteRefused {
			t.Fatalf("got %+v and %v", result.findings, err)
		}
		if c.secret.settings.Rollout != guard || len(api.writtenPods) != 1 {
			t.Errorf("the Secret has %+v, want %+v, and it patched %v", c.secret.settings.Rollout, guard, api.writtenPods)
		}
		p.now = c.refresher.last["pod0"].endedAt.Add(time.Nanosecond)
		c.refusedAt = p.now
	}
	if api.deploymentWrites != 1 {
		t.Errorf("the template was applied %d times", api.deploymentWrites)
	}
}

func TestAPassRefreshesOnlySoManyPodsWithTheCanariesFirstAndEachInItsTurn(t *testing.T) {
	p, _, api := newStubbedPass()
	canary := outdatedPods("canary", 1)[0]
	canary.Report.HoldsRollout = true
	const passes = 4
	list := append(outdatedPods("old", passes*(refreshesPerPass-1)), canary)
	stored := storedSettings()
	var r refresher
	refreshed := map[string]bool{}
	for range passes {
		// The settings change before each pass.
		stored.changedAt = time.Now().Add(time.Hour)
		api.writtenPods = nil
		p.nextPass = 0
		if refused := p.refreshPods(t.Context(), list, stored, &r); refused.Exists() {
			t.Fatal(refused)
		}
		if len(api.writtenPods) != refreshesPerPass || !slices.Contains(api.writtenPods, canary.Name) {
			t.Fatalf("it patched %v", api.writtenPods)
		}
		if p.nextPass != refreshBatchGap {
			t.Errorf("the next pass is in %s", p.nextPass)
		}
		for _, name := range api.writtenPods {
			refreshed[name] = true
		}
	}
	if len(refreshed) != len(list) {
		t.Errorf("%d of %d pods were refreshed", len(refreshed), len(list))
	}
}

func TestASlowPassIsNotFollowedByTheSameRefreshesAtOnce(t *testing.T) {
	p, _, api := newStubbedPass()
	var r refresher
	for _, began := range []time.Time{p.now.Add(-time.Minute), p.now} {
		p.now = began
		if refused := p.refreshPods(t.Context(), outdatedPods("pod", 1), storedSettings(), &r); refused.Exists() {
			t.Fatal(refused)
		}
	}
	if len(api.writtenPods) != 1 {
		t.Errorf("it patched %v", api.writtenPods)
	}
}
