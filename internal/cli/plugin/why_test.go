//go:build integration

package plugin

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

const scaled = "{workers: {targetRef: {name: worker}}, scaling: {maxReplicas: 20}}"

func TestWhyShowsTheDecisionAndEachPod(t *testing.T) {
	u := newUser(t)
	u.create("tasks", scaled)
	u.run("why tasks").ends(exitOK, "- waiting", "The operator has not reported")
	u.report("tasks", `observedGeneration: 1, messagesReady: 2, messagesUnacked: 1, decision: "2 waiting and 1 running: 3 pods",
		pods: [{name: a, state: Idle}, {name: b, state: Busy}, {name: c, state: Draining}, {name: d, state: Starting}]`)
	u.run("why tasks").ends(exitOK, "2 waiting, 1 unacked", "0 to 20 pods, for a wait of 5s", "Decision: 2 waiting and 1 running: 3 pods",
		"Pods: 1 busy, 1 idle, 1 starting, 1 draining\n a idle\n b busy\n c draining\n d starting\n", "Nothing is wrong.")
}

func TestWhyMissesAReportOnlyFromAPodThatHasTheSidecar(t *testing.T) {
	u := newUser(t)
	for name, c := range map[string]struct{ spec, want string }{
		"plain":   {scaled, "They have no sidecar"},
		"sidecar": {"{workers: {targetRef: {name: other}, sidecar: {}}}", "No report comes from 1 of them"},
	} {
		u.create(name, c.spec)
		u.report(name, "observedGeneration: 1, pods: [{name: a, state: Idle, source: Broker}, {name: b, state: Draining, source: Broker}]")
		u.run("why "+name).ends(exitOK, c.want)
	}
}

func TestWhyNamesEachFaultOnceWithItsRemedy(t *testing.T) {
	u := newUser(t)
	u.create("tasks", scaled)
	const message = "Exchange \x1b[2J is missing. Create it."
	u.report("tasks", "observedGeneration: 1, messagesReady: 900, desiredReplicas: 20, messagesDead: 3, conditions: [%s, %s]",
		condition("Ready", metav1.ConditionFalse, v1alpha1.ReasonExchangeNotFound, message),
		condition("QueueDeclared", metav1.ConditionFalse, v1alpha1.ReasonExchangeNotFound, message))
	out := u.run("why tasks").ends(exitOK, "QueueDeclared is False: ExchangeNotFound", `Exchange \x1b[2J is missing. Create it.`,
		"raise spec.scaling.maxReplicas", "3 messages failed", "kubectl workqueue dead tasks -n "+u.namespace)
	if strings.Count(out, "Create it.") != 1 {
		t.Errorf("said twice:\n%s", out)
	}
}

func TestWhyGivesNoAdviceThatCannotHelpAndHidesNoCaveat(t *testing.T) {
	u := newUser(t)
	u.create("tasks", scaled)
	u.report("tasks", "observedGeneration: 1, messagesReady: 900, desiredReplicas: 20, conditions: [%s, %s]",
		condition("WorkersConfigured", metav1.ConditionFalse, v1alpha1.ReasonPodsFailing, "exceeded quota"),
		condition("QueueDeclared", metav1.ConditionTrue, v1alpha1.ReasonMayDropMessages, "It expires."))
	if out := u.run("why tasks").ends(exitOK, "may set policies", "exceeded quota", "MayDropMessages", "It expires."); strings.Contains(out, "maxReplicas") {
		t.Errorf("more pods are advised:\n%s", out)
	}
}

func TestWhyShowsATrialsCountBesideTheRealOne(t *testing.T) {
	u := newUser(t)
	u.create("tasks", "{suspend: true, workers: {targetRef: {name: worker}, sidecar: {}}, scaling: {maxReplicas: 20}}")
	u.report("tasks", "observedGeneration: 1, replicas: 3, desiredReplicas: 7")
	u.run("why tasks").ends(exitOK, "would run 7 pods, and the Deployment has 3", "first rollout is not drained")
}

func TestWhyExplainsRestrainedPodsAndEarlyAcks(t *testing.T) {
	u := newUser(t)
	u.create("tasks", scaled)
	u.report("tasks", `observedGeneration: 1, conditions: [%s],
		pods: [{name: a, state: Busy, restraint: Cautious}, {name: b, state: Idle, restraint: Backoff, suspects: 2}]`,
		condition("Flowing", metav1.ConditionTrue, v1alpha1.ReasonFlowing, v1alpha1.RemarkEarlyAcks))
	u.run("why tasks").ends(exitOK, "a busy, one job at a time", "b idle, backing off, holds back 2 suspect messages",
		"poison message", "No retry is used up", "task_acks_late")
}
