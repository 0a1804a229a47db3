package rollout_test

import (
	"fmt"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/rollout"
)

// restartOperator keeps only the status.
func (w *world) restartOperator() {
	w.tracker = rollout.Restore(w.result.Revisions)
	w.podTracker = pods.Tracker{}
}

// suspectWorld has a revision that has failed all its jobs, and the queue ran empty before its verdict.
func suspectWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(1)
	w.fails = newRevisionFails
	w.backlog = 25
	w.release(newTemplate, 2)
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictJudging {
		t.Fatalf("it is %s: %s", got.Verdict, got.Message)
	}
	return w
}

func TestARestartOfTheOperatorDoesNotLetAFailingReleaseThrough(t *testing.T) {
	w := suspectWorld(t)
	w.restartOperator()
	if got := w.awaitVerdict(10 * time.Minute); got.Verdict != v1alpha1.VerdictJudging {
		t.Fatalf("it is %s: %s", got.Verdict, got.Message)
	}
	w.backlog = 200
	got := w.awaitVerdict(time.Minute)
	if got.Verdict != v1alpha1.VerdictHalted {
		t.Fatalf("after the next burst it is %s: %s", got.Verdict, got.Message)
	}
	wantMentions(t, got.Message, fmt.Sprintf("%d of its %d jobs failed", w.failedIn(newTemplate), got.Jobs))
}

func TestAFailingReleaseThatWaitsForMessagesIsNamedButNotHeldForEver(t *testing.T) {
	w := suspectWorld(t)
	drainTimeout := w.wq.Spec.Workers.EffectiveDrainTimeout()
	wantMentions(t, w.result.Blame.Message, "Revision 2 has failed all its jobs", "--to-revision=1")
	wantMentions(t, w.newest().Message, "no job ends for "+drainTimeout.String())

	w.restartOperator()
	if got := w.awaitVerdict(drainTimeout + time.Second); got.Verdict != v1alpha1.VerdictUnjudged {
		t.Errorf("it is %s: %s", got.Verdict, got.Message)
	}
}

func TestAReleaseThatHasDoneJobsIsNotSaidToHaveHadNone(t *testing.T) {
	w := newWorld(1)
	w.backlog = 12
	w.release(newTemplate, 2)
	got := w.awaitVerdict(time.Minute)
	wantMentions(t, got.Message, fmt.Sprintf("0 of its %d jobs failed", got.Jobs))
}

func TestAGoodReleaseIsNotHaltedAcrossARestartOfTheOperator(t *testing.T) {
	checkGoodReleases(t, func(w *world) {
		w.awaitVerdict(w.settingsDelay + time.Duration(pick(w, 1, 3, 10))*w.jobTime)
		w.restartOperator()
	})
}
