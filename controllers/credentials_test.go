//go:build integration

package controllers_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/test/await"
)

func (w *world) restartedForCredentials(deployment string) bool {
	return w.deployment(deployment).Spec.Template.Annotations[workload.CredentialsAnnotation] != ""
}

func (w *world) awaitOldCredentials(name string, words ...string) {
	w.t.Helper()
	w.awaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonOldCredentials, words...)
}

func (w *world) awaitNewPods(old []string) {
	w.t.Helper()
	w.until(func() error {
		pods := w.pods()
		if len(pods) != len(old) || slices.ContainsFunc(pods, func(pod string) bool { return slices.Contains(old, pod) }) {
			return fmt.Errorf("the pods are %v, and were %v", pods, old)
		}
		return nil
	})
}

func TestPodsWithTheSidecarMoveToANewUserAndAreNamedUntilTheyHaveDrained(t *testing.T) {
	w := newWorld(t)
	first := w.addUser("first", "")
	w.secret("own", first)
	n := w.newFleet(0).runSidecars()
	w.apply(tasks, steered(1, "secretRef: {name: own}"))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.publish(1, hold)
	w.awaitPods(1, v1alpha1.PodBusy, v1alpha1.SourceReport)
	old := w.pods()
	// The finalizer stands in for the kubelet, which keeps a pod until it has drained.
	w.kubectl("", "patch", "pod", old[0], "--patch", "metadata: {finalizers: [example.com/draining]}")

	w.Do(http.MethodPut, "users/"+first["username"], map[string]string{"password": "renewed", "tags": ""}, nil)
	first["password"] = "renewed"
	w.secret("own", first)
	w.until(func() error {
		return equal("the new password being passed on", strings.Contains(w.workersURL(), "renewed"), true)
	})
	w.secret("own", map[string]string{"username": "mistyped", "password": password})
	w.awaitTrouble(tasks, v1alpha1.ReasonLoginRefused, old[0], "once the broker accepts")
	must(t, equal("a restart for a new password or a refused user", w.restartedForCredentials("worker"), false))

	second := w.addUser("second", "")
	w.secret("own", second)
	w.until(func() error {
		var pod corev1.Pod
		w.get(old[0], &pod)
		return equal("the old pod draining", pod.DeletionTimestamp != nil, true)
	})
	w.awaitOldCredentials(tasks, old[0], "being replaced")
	n.release()
	n.awaitCount(&n.acked, 1)
	w.kubectl("", "patch", "pod", old[0], "--type=merge", "--patch", "metadata: {finalizers: null}")
	w.awaitNewPods(old)
	w.awaitReady(tasks)
	w.until(func() error {
		var connections []struct{ User string }
		w.Do(http.MethodGet, w.Path("vhosts")+"/connections", nil, &connections)
		users := fmt.Sprint(connections)
		return equal("only the new user among "+users, strings.Contains(users, second["username"]) && !strings.Contains(users, first["username"]), true)
	})
	must(t, equal("the jobs redelivered", n.read(&n.redelivered), 0))
}

func TestPodsWithoutTheSidecarMoveToANewUserOnlyOnceTheQueueIsIdle(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"scaling: {minReplicas: 1, maxReplicas: 1}")
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceBroker)
	w.publish(1, hold)
	w.awaitCounts("0/1/0/0")
	old := w.pods()

	w.secret("rabbitmq", w.addUser("second", enoughTags))
	w.awaitOldCredentials(tasks, old[0], "once the queue is idle")
	w.operator.restart()
	await.Throughout(t, 12*time.Second, func() error { return equal("a restart during the job", w.restartedForCredentials("worker"), false) })
	f.release()
	w.awaitNewPods(old)
	w.awaitReady(tasks)
	must(t, equal("the jobs redelivered", f.read(&f.redelivered), 0))
}

func TestDeploymentsThatShareASecretTakeTurnsAtItsNewUser(t *testing.T) {
	t.Parallel()
	// Both ask for a turn before the cache shows that the first has taken it.
	stale := staleKubeconfig(t, "deployments", time.Second)
	w := newNamespace(t, rabbit.NewVhost(t)).served("--sidecar-upgrades-concurrent=1", "--kubeconfig", stale)
	// Their pods never become ready, so a rollout never ends.
	for _, name := range []string{"a", "b"} {
		w.deploy(name, 0)
		w.apply(name, fmt.Sprintf("workers: {targetRef: {name: %s}}\nscaling: {minReplicas: 1, maxReplicas: 1}", name))
	}
	w.until(func() error { return equal("the pods", len(w.pods()), 2) })
	w.secret("rabbitmq", w.addUser("second", enoughTags))
	w.until(func() error {
		return equal("a restart", w.restartedForCredentials("a") || w.restartedForCredentials("b"), true)
	})
	first, second := "a", "b"
	if !w.restartedForCredentials(first) {
		first, second = second, first
	}
	w.awaitOldCredentials(second, "turn")
	w.kubectl("", "patch", "deployment", first, "--patch", `{"spec":{"progressDeadlineSeconds":1}}`)
	w.until(func() error { return equal("the second restart", w.restartedForCredentials(second), true) })
}
