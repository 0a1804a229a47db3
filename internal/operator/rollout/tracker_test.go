package rollout_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/rollout"
)

// haltedWorld has halted revision 2.
func haltedWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(1)
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictHalted {
		t.Fatalf("it is %s: %s", got.Verdict, got.Message)
	}
	w.pass(w.settingsDelay)
	return w
}

func wantMentions(t *testing.T, message string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("%q does not mention %q", message, part)
		}
	}
}

func TestAHaltOutlastsRestartsAndTheLastOldPod(t *testing.T) {
	w := haltedWorld(t)
	wantMentions(t, w.result.Halted.Message, "Revision 2 is halted", "Revision 1 does the work",
		"kubectl rollout undo deployment/worker -n shop --to-revision=1", "workqueue.dev/accept-template=new")

	w.tracker = rollout.Restore(w.result.Revisions)
	for _, pod := range w.podsOf(newTemplate) {
		pod.start(w)
	}
	w.addPods(newTemplate, 1)
	w.pass(5 * time.Minute)
	w.removePods(oldTemplate)
	w.pass(5 * time.Second)
	if w.failedIn(newTemplate) > 0 || !w.isHeld(newTemplate) {
		t.Errorf("it is %s, and has failed %d more jobs", w.newest().Verdict, w.failedIn(newTemplate))
	}
	wantMentions(t, w.result.Halted.Message, "No old pod is left", "--to-revision=1")
}

func TestARollbackClearsAHaltAndTheSameReleaseIsThenJudgedAgain(t *testing.T) {
	w := haltedWorld(t)
	w.release(oldTemplate, 1)
	w.observe()
	if w.result.Halted.Exists() || w.isHeld(oldTemplate) || !w.isHeld(newTemplate) {
		t.Fatalf("after the rollback the revisions are %+v", w.result.Revisions)
	}

	w.fails = failsAtRandom(w, 0)
	w.release(newTemplate, 0)
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictPassed || got.Revision != 4 {
		t.Errorf("released again it is %+v", got)
	}
}

func TestAFixClearsAHalt(t *testing.T) {
	w := haltedWorld(t)
	w.release("fix", 2)
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictPassed || w.result.Halted.Exists() {
		t.Errorf("the fix is %+v, and the halt %q", got, w.result.Halted)
	}
}

func TestTheAnnotationLetsOnlyItsRevisionThrough(t *testing.T) {
	w := haltedWorld(t)
	w.wq.Annotations = map[string]string{v1alpha1.AcceptTemplateAnnotation: oldTemplate}
	w.pass(2 * time.Second)
	if !w.isHeld(newTemplate) {
		t.Fatal("the template of another revision has let it through")
	}
	w.wq.Annotations[v1alpha1.AcceptTemplateAnnotation] = newTemplate
	w.pass(2 * time.Second)
	if w.isHeld(newTemplate) || w.result.Halted.Exists() || w.newest().Verdict != v1alpha1.VerdictAccepted {
		t.Errorf("it is %+v", w.newest())
	}
}

func TestRemovingTheGuardClearsAHalt(t *testing.T) {
	w := haltedWorld(t)
	w.wq.Spec.Workers.RolloutGuard = nil
	w.pass(2 * time.Second)
	if w.isHeld(newTemplate) || w.result.Halted.Exists() || w.result.Settings != nil {
		t.Errorf("it is %+v", w.newest())
	}
}

func TestARevisionThatWasRolledOutWhileTheOperatorWasAwayIsTrusted(t *testing.T) {
	w := newWorld(1)
	w.removePods(oldTemplate)
	w.release("missed", 3)
	w.underWay = nil
	w.now += 2 * time.Minute
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	w.awaitVerdict(time.Minute)
	wantMentions(t, w.result.Halted.Message, "Revision 3 is halted", "Revision 2 does the work")
}

// unguardedWorld has done some jobs with revision 1.
func unguardedWorld() *world {
	w := newWorld(1)
	w.wq.Spec.Workers.RolloutGuard = nil
	w.pass(10 * time.Second)
	return w
}

func (w *world) replaceAllPods(template string) {
	w.pods = nil
	w.release(template, 4)
}

func TestWithoutTheGuardAFailingReleaseIsNamedEvenAfterARestart(t *testing.T) {
	w := unguardedWorld()
	w.fails = newRevisionFails
	w.replaceAllPods(newTemplate)
	w.pass(time.Second)
	want := []string{"revision 2", "revision 1", "kubectl rollout undo deployment/worker -n shop --to-revision=1"}
	wantMentions(t, w.result.Blame.Message, want...)

	w.tracker = rollout.Restore(w.result.Revisions)
	w.pass(time.Minute)
	wantMentions(t, w.result.Blame.Message, want...)
	if got := w.result.Revisions; *got[0].FailurePercent != 100 || *got[1].FailurePercent != 0 {
		t.Errorf("the revisions are %+v", got)
	}

	w.replaceAllPods(oldTemplate)
	w.pass(time.Second)
	if w.result.Blame.Exists() {
		t.Errorf("after the undo: %s", w.result.Blame)
	}
}

func TestAnOutageIsNotBlamedOnARelease(t *testing.T) {
	t.Run("that came before it", func(t *testing.T) {
		w := unguardedWorld()
		w.replaceAllPods(newTemplate)
		w.pass(10 * time.Second)
		w.fails = failsAtRandom(w, 1)
		w.pass(10 * time.Second)
		if w.result.Blame.Exists() {
			t.Error(w.result.Blame)
		}
	})
	t.Run("that came during it", func(t *testing.T) {
		w := unguardedWorld()
		w.fails = failsAtRandom(w, 1)
		w.failureTime = w.jobTime
		w.pass(2 * time.Second)
		w.replaceAllPods(newTemplate)
		w.pass(10 * time.Second)
		if w.result.Blame.Exists() {
			t.Error(w.result.Blame)
		}
	})
}

func TestAPoisonMessageIsNotBlamedOnARelease(t *testing.T) {
	w := unguardedWorld()
	w.fails = newRevisionFails
	w.requeues = true
	w.redelivers = true
	w.replaceAllPods(newTemplate)
	w.pass(10 * time.Second)
	if w.result.Blame.Exists() {
		t.Error(w.result.Blame)
	}

	w.redelivers = false
	w.pass(time.Second)
	wantMentions(t, w.result.Blame.Message, "the release is the likely cause")
}

func TestFewRevisionsAreKeptHoweverManyFail(t *testing.T) {
	w := unguardedWorld()
	w.fails = failsAtRandom(w, 1)
	for i := range 20 {
		w.replaceAllPods(fmt.Sprint("bad", i))
		w.pass(time.Second)
		if len(w.result.Revisions) > 4 {
			t.Fatalf("the revisions are %+v", w.result.Revisions)
		}
	}
}

func TestHealthAndScalingSeeNoIdleHaltedPodAndTakeAStartedCanaryForReady(t *testing.T) {
	result := rollout.Result{Settings: &contract.Rollout{Halted: []string{"bad"}}}
	created := time.Unix(1e9, 0)
	list := pods.List{
		{Name: "halted", Template: "bad"},
		{Name: "halted but busy", Template: "bad", Held: 1},
		{Name: "loading", CreatedAt: created, Report: &contract.Report{HoldsRollout: true}},
		{Name: "cut off", CreatedAt: created, WorkerUpSince: created, Report: &contract.Report{HoldsRollout: true, Refusals: 1}},
	}
	ready := map[string]bool{}
	for _, pod := range result.EffectivePods(list) {
		ready[pod.Name] = pod.Ready()
	}
	if want := map[string]bool{"halted but busy": false, "loading": false, "cut off": true}; !maps.Equal(ready, want) {
		t.Errorf("the pods' readiness is %v, want %v", ready, want)
	}
}

func TestNothingIsRenewedOnceNoRolloutIsHeld(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	w.pass(2 * time.Second)
	w.backlog = 0
	w.removePods(newTemplate)
	w.release("fix", 2)
	w.awaitVerdict(time.Minute)
	if w.result.Again != 0 || w.result.Settings.Renewal != 0 {
		t.Errorf("the next observation is in %s, and the settings are %+v", w.result.Again, w.result.Settings)
	}
}
