//go:build integration

package controllers_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

const withSidecar = "workers: {targetRef: {name: worker}, sidecar: {}}"

// lineUp lists the init containers and then the others, with a * for one that waits for the drain.
func (w *world) lineUp() string {
	pod := w.podSpec("worker")
	var names []string
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.HTTPGet != nil {
			c.Name += "*"
		}
		names = append(names, c.Name)
	}
	return fmt.Sprint(names)
}

func TestTheSidecarStartsFirstAndEveryContainerWaitsAndCanStillBeRemoved(t *testing.T) {
	const proxy, waiter = "      - {name: proxy, image: app}\n", "      initContainers: [{name: wait, image: app}]\n"
	for _, how := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(how, func(t *testing.T) {
			w := newWorld(t)
			w.kubectl(deployment("worker")+proxy+waiter, "apply", how, "--filename=-")
			w.apply(tasks, withSidecar)
			w.awaitReady(tasks)
			w.kubectl(deployment("worker")+proxy+waiter, "apply", how, "--filename=-")
			must(t, equal("the containers", w.lineUp(), "[workqueue-sidecar wait app* proxy*]"))
			var sets appsv1.ReplicaSetList
			w.until(func() error {
				must(t, api.List(t.Context(), &sets, client.InNamespace(w.ns)))
				return equal("the templates so far", len(sets.Items), 2)
			})

			w.kubectl(deployment("worker"), "apply", how, "--filename=-")
			w.until(func() error { return equal("the containers", w.lineUp(), "[workqueue-sidecar app*]") })
			w.kubectl(deployment("worker")+proxy+waiter, "apply", how, "--filename=-")
			w.until(func() error { return equal("the containers", w.lineUp(), "[workqueue-sidecar wait app* proxy*]") })
			w.apply(tasks, "")
			w.until(func() error { return equal("the containers", w.lineUp(), "[wait app proxy]") })
		})
	}
}

func TestAHookOfTheUsersOwnThatWaitsForTheDrainCanBeAddedLater(t *testing.T) {
	w := newWorld(t)
	w.kubectl(deployment("worker"), "apply", "--server-side", "--filename=-")
	w.apply(tasks, withSidecar)
	w.awaitReady(tasks)
	hook := fmt.Sprintf(`exec: {command: [sh, -c, "wget -qO- %s; ./flush"]}`, workload.DrainURL)
	w.kubectl("", "patch", "deployment", "worker", "--patch",
		"spec: {template: {spec: {containers: [{name: app, lifecycle: {preStop: {httpGet: null, "+hook+"}}}]}}}")
	w.kubectl(deployment("worker")+"        lifecycle: {preStop: {"+hook+"}}\n", "apply", "--server-side", "--filename=-")
	w.apply(tasks, withSidecar+"\nqueue: {maxLength: 1}")
	w.awaitReady(tasks)
	must(t, equal("the user's hook staying", w.podSpec("worker").Containers[0].Lifecycle.PreStop.Exec != nil, true))
}

func TestARestartedSidecarIsReported(t *testing.T) {
	w := newWorld(t)
	w.newFleet(0)
	w.apply(tasks, steered(1, ""))
	w.until(func() error { return equal("the pods", len(w.pods()), 1) })
	w.kubectl("", "patch", "pod", w.pods()[0], "--subresource=status", "--patch", fmt.Sprintf(
		`status: {initContainerStatuses: [{name: workqueue-sidecar, restartCount: 1, state: {running: {}}, lastState: {terminated: {reason: OOMKilled, exitCode: 137, finishedAt: %q}}}]}`,
		w.wq(tasks).CreationTimestamp.UTC().Format("2006-01-02T15:04:05Z")))
	w.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonSidecarRestarted), "OOMKilled", "limits.memory")
}

func TestADeploymentAndItsWorkQueueMadeTogetherGiveNoWarning(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, withSidecar)
	w.newFleet(2).runSidecars()
	w.awaitPods(2, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.awaitReady(tasks)
	must(t, equal("the warnings", fmt.Sprint(w.warnings()), "[]"))
}
