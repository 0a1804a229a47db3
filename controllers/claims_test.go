//go:build integration

package controllers_test

import (
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestTheOlderWorkQueueKeepsTheDeploymentAndTheQueue(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	w.apply(tasks, workers)
	w.awaitReady(tasks)
	w.apply("a-deployment", workers)
	w.apply("a-queue", "queue: {name: tasks}")
	w.apply("a-helper", "queue: {name: tasks.dead, deletionPolicy: Delete}")
	w.awaitTrouble("a-deployment", v1alpha1.ReasonDeploymentInUse, `"tasks"`)
	w.awaitTrouble("a-queue", v1alpha1.ReasonQueueInUse, w.ns+"/tasks")
	w.awaitTrouble("a-helper", v1alpha1.ReasonQueueInUse, w.ns+"/tasks")
	must(t, isReady(w.wq(tasks)))

	helper := w.wq("a-helper")
	w.Publish("tasks.dead", "kept")
	w.delete(helper)
	w.awaitGone(helper)
	w.awaitStored("tasks.dead", 1)

	w.delete(w.wq(tasks))
	w.awaitReady("a-deployment")
	w.awaitReady("a-queue")
	must(t, equal("the workers' queue", containsAll(variables(w.podSpec("worker").Containers[0]), "QUEUE=a-deployment"), true))
}

// Its operator serves all namespaces, so it is not parallel.
func TestAnotherNamespaceCanClaimAQueueOnlyByLoggingIn(t *testing.T) {
	vhost := rabbit.NewVhost(t)
	impostor, owner, late := newNamespace(t, vhost), newNamespace(t, vhost), newNamespace(t, vhost)
	newOperator(t)
	guess := secretFor(vhost)
	guess["password"] = "guessed"
	impostor.secret("rabbitmq", guess)
	impostor.apply(tasks, "")
	impostor.awaitTrouble(tasks, v1alpha1.ReasonLoginRefused)
	owner.apply(tasks, "")
	owner.awaitReady(tasks)
	late.apply(tasks, "")
	late.awaitTrouble(tasks, v1alpha1.ReasonQueueInUse, owner.ns+"/tasks")
}

func TestAnOlderAutoscalerKeepsTheReplicasUntilItGoes(t *testing.T) {
	w := newWorld(t)
	w.Declare(tasks, nil)
	w.publish(3, hold)
	f := w.newFleet(1)
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: w.meta("keda-hpa"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		MaxReplicas: 5, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "worker"},
	}}
	must(t, api.Create(t.Context(), hpa))
	w.apply(tasks, scaled)
	w.awaitTrouble(tasks, v1alpha1.ReasonOtherAutoscaler, `"keda-hpa"`)
	w.awaitDecision("not applied", "3 pods")
	f.wantHistory(0, 1)
	w.delete(hpa)
	f.wantHistory(0, 1, 3)
}
