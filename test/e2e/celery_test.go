//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"workqueue.dev/operator/internal/cli/plugin"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

// A shop is examples/celery, running in a namespace of its own.
type shop struct {
	*cluster.Namespace
	t      *testing.T
	logs   *cluster.Logs
	python string
}

func newShop(t *testing.T) *shop {
	t.Helper()
	ns := kube.NewNamespace(t, cluster.Privileged)
	s := &shop{ns, t, ns.FollowLogs("worker"), filepath.Join(kube.Root, ".tools", "clients")}
	// The example's image is not built: the code comes from a ConfigMap, and Celery from pip.
	ns.Kubectl("create", "configmap", "app", "--from-file", "examples/celery/shop.py")
	runtime := `image: python:3.12-slim
        command: [sh, -c, 'pip install celery==5.6.3 && exec "$@"', sh, python]`
	mounts, volumes := "{name: app, mountPath: /app}, {name: tmp, mountPath: /tmp}", "{name: app, configMap: {name: app}}, {name: tmp, emptyDir: {}}"
	if os.Getenv("CLUSTER_DRIVER") == "node" {
		// This cluster reaches no registry, so the pod borrows Python and its C library from the host.
		runtime = "image: localhost/replay:local\n        command: [/python/bin/python]"
		for name, path := range map[string]string{"python": s.python, "lib": "/lib", "lib64": "/lib64"} {
			mounts += fmt.Sprintf(", {name: %[1]s, mountPath: /%[1]s, readOnly: true}", name)
			volumes += fmt.Sprintf(", {name: %s, hostPath: {path: %q}}", name, path)
		}
	}
	manifest := strings.NewReplacer("image: localhost/shop:dev", runtime, "command: [python, ", "args: [").Replace(kube.File(t, "examples/celery/workqueue.yaml"))
	ns.Apply(fmt.Sprintf("%s        workingDir: /app\n        volumeMounts: [%s]\n      volumes: [%s]\n", manifest, mounts, volumes))
	return s
}

// send is a producer outside the cluster, with the same code.
func (s *shop) send(calls string) {
	s.t.Helper()
	kube.Run(s.t, "env", "PYTHONPATH=examples/celery", "CELERY_BROKER_URL="+s.Vhost.URL(), s.python+"/bin/python", "-B", "-c", "from shop import *; "+calls)
}

func (s *shop) awaitLines(text string, want int) []cluster.Line {
	s.t.Helper()
	await.Until(s.t, cluster.Patience, func() error {
		if got := len(s.logs.Containing(text)); got != want {
			return fmt.Errorf("the workers wrote %q %d times, want %d", text, got, want)
		}
		return nil
	})
	return s.logs.Containing(text)
}

// awaitDead asks the broker and the status.
func (s *shop) awaitDead(want map[string]int) {
	s.t.Helper()
	await.Until(s.t, cluster.Patience, func() error {
		reported := map[string]int{}
		for _, queue := range s.WorkQueue("shop").Status.Queues {
			if queue.MessagesDead != nil {
				reported[queue.Name] = int(*queue.MessagesDead)
			}
		}
		for name, count := range want {
			if dead, err := s.Vhost.Inspect(contract.DeadQueue(name)); err != nil || dead.Messages != count || reported[name] != count {
				return fmt.Errorf("%s has %d dead (%w), and the status says %v; want %v", name, dead.Messages, err, reported, want)
			}
		}
		return nil
	})
}

func (s *shop) plugin(args ...string) string {
	s.t.Helper()
	streams, _, out, complaints := genericiooptions.NewTestIOStreams()
	if code := plugin.Run(s.t.Context(), slices.Concat(args, []string{"--namespace", s.Name}), streams); code != 0 {
		s.t.Fatalf("kubectl workqueue %q exited with %d:\n%s%s", args, code, out, complaints)
	}
	return out.String()
}

func TestACeleryApplicationRunsFromOneWorkQueue(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.AwaitReady("shop")
	s.AwaitPods(0)
	for _, name := range []string{"high", "default", "low"} {
		var queue struct{ Type string }
		if s.Vhost.Do(http.MethodGet, s.Vhost.Path("queues", name), nil, &queue); queue.Type != "quorum" {
			t.Errorf("queue %s is %s", name, queue.Type)
		}
	}

	// An extra queue alone starts a pod.
	s.send("charge.delay(1)")
	s.awaitLines("done charge 1", 1)

	// Order 13 fails on every queue, is retried once, and is kept.
	s.send("[task.delay(13) for task in (charge, email, ship, report)]")
	s.awaitDead(map[string]int{"high": 1, "default": 2, "low": 1})

	// The release that mends it rolls out in the middle of a task.
	s.send("report.delay(2)")
	pod := s.awaitLines("began report 2", 1)[0].Pod
	s.Kubectl("set", "env", "deployment/shop-worker", "SHOP_REFUSES-")
	await.Until(t, cluster.Patience, func() error {
		for _, p := range s.Pods() {
			if p.Name == pod && p.DeletionTimestamp == nil {
				return fmt.Errorf("%s is not being replaced", pod)
			}
		}
		return nil
	})
	if len(s.logs.Containing("done report 2")) > 0 {
		t.Error("the task was over before the rollout reached its pod")
	}
	s.Kubectl("rollout", "status", "deployment/shop-worker", "--timeout", cluster.Patience.String())

	s.plugin("redrive", "shop", "--queue", "default", "--header", "task=shop.email")
	s.awaitLines("done email 13", 1)
	if done := s.awaitLines("done report 2", 1); done[0].Pod != pod {
		t.Errorf("%s began the task, and %s finished it", pod, done[0].Pod)
	}

	s.AwaitPods(0)
	s.AwaitReady("shop")
	s.awaitDead(map[string]int{"high": 1, "default": 1, "low": 1})
	for text, want := range map[string]int{"began charge 13": 2, "began email 13": 3, "began ship 13": 2, "began report 13": 2, "began report 2": 1} {
		s.awaitLines(text, want)
	}
	if dead := s.plugin("dead", "shop", "--queue", "default", "--group-by", "header:task"); !strings.Contains(dead, "shop.ship") || strings.Contains(dead, "shop.email") {
		t.Errorf("want only shop.ship dead on the queue default:\n%s", dead)
	}
}
