//go:build integration

package plugin

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestTopPutsTheLongestBacklogFirstAndNeverShowsUnknownAsZero(t *testing.T) {
	u := newUser(t)
	u.create("a-new", "")
	u.create("b-paused", "suspend: true")
	u.create("c-busy", "")
	u.report("b-paused", "messagesReady: 0")
	u.report("c-busy", "messagesReady: 42, messagesUnacked: 6, messagesRetrying: 2, messagesDead: 1, replicas: 7, desiredReplicas: 18, conditions: [%s]",
		condition("Ready", metav1.ConditionTrue, v1alpha1.ReasonReady, ""))
	u.run("top").ends(exitOK, "NAME WAITING UNACKED RETRYING DEAD PODS DESIRED STATUS\n"+
		"c-busy 42 6 2 1 7 18 Ready\na-new - - - - - - Pending\nb-paused 0 - - - - - Suspended\n")
	u.run("top -n default -A -l of="+u.namespace).ends(exitOK, "NAMESPACE NAME", u.namespace+" c-busy 42")
	if out := u.run("top wq/a-new --no-headers").ends(exitOK, "a-new"); strings.Count(out, "\n") != 1 {
		t.Errorf("want one row, got:\n%s", out)
	}
}

func TestWatchDrawsTheBacklogAndOutlastsAnError(t *testing.T) {
	u := newUser(t)
	wq := u.create("tasks", "")
	u.report("tasks", "messagesReady: 0")
	top := u.run("top tasks -w --interval 100ms")
	top.awaits("BACKLOG", "tasks 0", "▁")
	u.report("tasks", "messagesReady: 70")
	top.awaits("tasks 70", "▁█")
	u.ok(api.Delete(t.Context(), wq))
	top.awaits("not found (trying again)")
	u.create("tasks", "")
	top.awaits("trying again", "tasks -", "·")
	top.interrupt()
	top.ends(exitOK)
}

func TestTopAndWhyShowEachQueueAndWhatIsMeasured(t *testing.T) {
	u := newUser(t)
	u.create("tasks", scaled)
	u.report("tasks", `messagesReady: 9, busyReplicas: 2, jobDuration: 1.5s, failurePercent: 4, waitP95: 3s, podStartDuration: 20s,
		queues: [{name: tasks, messagesReady: 2, messagesDead: 1, jobDuration: 1s}, {pattern: ^t-, matches: 30, messagesReady: 7}]`)
	u.run("top").ends(exitOK, "STATUS BUSY JOB FAILED WAIT\n", "Pending 2 1.5s 4% 3s\n", "tasks 2 - - 1 1s", "^t-(30) 7 - - - -")
	u.run("why tasks").ends(exitOK, "a job takes 1.5s; a pod starts in 20s; 95% of messages wait at most 3s; 4% of", "tasks 2 - - 1 1s", "^t-(30) 7")
}
