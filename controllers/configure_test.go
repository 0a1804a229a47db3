//go:build integration

package controllers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

func (w *world) podSpec(name string) corev1.PodSpec {
	w.t.Helper()
	return w.deployment(name).Spec.Template.Spec
}

// variables has "from" for a value that is a reference.
func variables(c corev1.Container) string {
	var pairs []string
	for _, v := range c.Env {
		if v.ValueFrom != nil {
			v.Value = "from"
		}
		pairs = append(pairs, strings.TrimPrefix(v.Name, "WORKQUEUE_")+"="+v.Value)
	}
	return strings.Join(pairs, " ")
}

func TestTheWorkersGetTheSpecsSettingsAndTheirOwnLogin(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	user := w.addUser("worker", "")["username"]
	w.secret("own", map[string]string{"username": user, "password": password})
	w.apply(tasks, `queue: {name: $(HOME)}
workers:
  targetRef: {name: worker}
  secretRef: {name: own}
  concurrency: 3
  ackMode: Auto
  drainTimeout: 2h
  env: [{name: BROKER, value: $(WORKQUEUE_URL)}]`)
	w.awaitReady(tasks)
	pod := w.podSpec("worker")
	must(t, equal("the variables", variables(pod.Containers[0]),
		"URL=from QUEUE=$$(HOME) PREFETCH=3 CONCURRENCY=3 ACK_MODE=auto POD_NAME=from POD_NAMESPACE=from SECRET_DIR=/var/run/workqueue BROKER=$(WORKQUEUE_URL)"))
	must(t, equal("the grace period", *pod.TerminationGracePeriodSeconds, 7200))
	must(t, equal("the workers having their own user", strings.Contains(w.workersURL(), user), true))
	w.awaitSetting("$(HOME)", "consumer-timeout", "7200000")

	derived := &corev1.Secret{ObjectMeta: w.meta("worker-workqueue")}
	w.delete(derived)
	w.until(func() error { return api.Get(t.Context(), client.ObjectKeyFromObject(derived), derived) })
	must(t, equal("the Secret's owner", derived.OwnerReferences[0].UID, w.deployment("worker").UID))
}

func TestAMissingDeploymentOrContainerIsNamedAndHeals(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "workers: {targetRef: {name: worker}, container: second, sidecar: {}}")
	w.awaitTrouble(tasks, v1alpha1.ReasonDeploymentNotFound, `"worker"`)
	w.applyManifest(deployment("worker"))
	w.awaitTrouble(tasks, v1alpha1.ReasonContainerNotFound, `"second"`, "app")
	whole := deployment("worker") + "      - {name: second, image: app}\n"
	w.applyManifest(whole + "      hostNetwork: true\n")
	w.awaitTrouble(tasks, v1alpha1.ReasonHostNetwork)
	w.applyManifest(whole)
	w.awaitReady(tasks)

	w.delete(w.deployment("worker"))
	w.awaitTrouble(tasks, v1alpha1.ReasonDeploymentNotFound)
	w.applyManifest(whole)
	w.awaitReady(tasks)
	pod := w.podSpec("worker")
	if len(pod.InitContainers) != 1 || len(pod.Containers[0].Env) > 0 || pod.Containers[1].Lifecycle == nil {
		t.Errorf("want the sidecar, and only the second container changed: %+v", pod)
	}
}

func TestWhatTheManifestStatesIsLeftAloneAndReported(t *testing.T) {
	w := newWorld(t)
	w.kubectl(deployment("worker")+`        env: [{name: WORKQUEUE_PREFETCH, value: "9"}]
        lifecycle: {preStop: {exec: {command: [stop]}}}
      terminationGracePeriodSeconds: 30
`, "apply", "--filename=-")
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}")
	w.awaitTrouble(tasks, v1alpha1.ReasonOverridden, "WORKQUEUE_PREFETCH", "preStop", "terminationGracePeriodSeconds")
	pod := w.podSpec("worker")
	if c := pod.Containers[0]; !strings.Contains(variables(c), "PREFETCH=9") || c.Lifecycle.PreStop.Exec == nil || *pod.TerminationGracePeriodSeconds != 30 {
		t.Errorf("a stated field was changed: %+v", pod)
	}

	w.kubectl(deployment("worker"), "apply", "--filename=-")
	w.awaitReady(tasks)
	pod = w.podSpec("worker")
	if c := pod.Containers[0]; !strings.Contains(variables(c), "PREFETCH=from") || w.derived("prefetch") != "1" || c.Lifecycle.PreStop.HTTPGet == nil || *pod.TerminationGracePeriodSeconds != 1800 {
		t.Errorf("a field that is no longer stated was not set: %+v", pod)
	}
}

func TestApplyingTheManifestAgainOrRestartingStartsNoRollout(t *testing.T) {
	manifest := deployment("worker") + "        env: [{name: OWN, value: x}]\n"
	chart := t.TempDir()
	must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"), 0o600))
	must(t, os.WriteFile(filepath.Join(chart, "templates", "worker.yaml"), []byte(manifest), 0o600))
	t.Parallel()
	for name, command := range map[string][]string{
		"client-side": {"kubectl", "apply", "--filename=-"},
		"server-side": {"kubectl", "apply", "--server-side", "--filename=-"},
		"Helm":        {"helm", "upgrade", "--install", "app", chart},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.run(manifest, command[0], command[1:]...)
			w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {minReplicas: 3, maxReplicas: 3}")
			w.awaitReady(tasks)
			before := w.deployment("worker").Spec
			var generation int64
			for range 5 {
				w.run(manifest, command[0], command[1:]...)
				generation = w.deployment("worker").Generation
			}
			w.operator.restart()
			w.publish(1, hold)
			w.awaitCounts("1/0/0/0")

			var sets appsv1.ReplicaSetList
			must(t, api.List(t.Context(), &sets, client.InNamespace(w.ns)))
			// One is from before the WorkQueue.
			if after := w.deployment("worker"); !equality.Semantic.DeepEqual(after.Spec, before) || after.Generation != generation || len(sets.Items) > 2 {
				t.Errorf("there are %d ReplicaSets, and\n%+v\nbecame\n%+v", len(sets.Items), before, after.Spec)
			}
			must(t, equal("the replicas", *before.Replicas, 3))
		})
	}
}

func TestADeploymentThatIsNoLongerNamedIsAsItWas(t *testing.T) {
	w := newWorld(t)
	original := map[string]corev1.PodSpec{}
	for _, name := range []string{"first", "second"} {
		w.deploy(name, 0)
		original[name] = w.podSpec(name)
	}
	for _, target := range []string{"first", "second", ""} {
		spec := fmt.Sprintf("workers: {targetRef: {name: %s}, sidecar: {}}", target)
		if target == "" {
			spec = ""
		}
		w.apply(tasks, spec)
		w.until(func() error {
			for name, pod := range original {
				if now := w.podSpec(name); equality.Semantic.DeepEqual(now, pod) == (name == target) {
					return fmt.Errorf("with the target %q, %s has %+v", target, name, now)
				}
			}
			return nil
		})
	}
}

func TestAnotherSecretWithTheDerivedNameIsNotOverwritten(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	w.secret("worker-workqueue", map[string]string{"url": "mine"})
	w.apply(tasks, workers)
	w.awaitTrouble(tasks, v1alpha1.ReasonWriteRefused, "worker-workqueue")
	must(t, equal("the Secret", w.workersURL(), "mine"))
}

func TestFailingPodsAndAPausedRolloutAreNamedAndScalingGoesOn(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(1).run()
	w.until(func() error { return equal("the ready pods", w.deployment("worker").Status.ReadyReplicas, 1) })
	w.kubectl("", "rollout", "pause", "deployment/worker")
	w.Declare(tasks, nil)
	w.publish(3, hold)
	w.apply(tasks, scaled)
	w.awaitTrouble(tasks, v1alpha1.ReasonRolloutStuck, "paused")
	f.awaitCount(&f.started, 3)

	pod := &corev1.Pod{ObjectMeta: w.meta(w.pods()[0])}
	must(t, api.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(
		`{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"no room"}]}}`))))
	w.awaitTrouble(tasks, v1alpha1.ReasonPodsFailing, pod.Name, "no room")
	await.Throughout(t, settled, func() error { return equal("the jobs redelivered", f.read(&f.redelivered), 0) })
}

// derived reads a key of the workers' Secret.
func (w *world) derived(key string) string {
	w.t.Helper()
	var secret corev1.Secret
	w.get("worker-workqueue", &secret)
	return string(secret.Data[key])
}
