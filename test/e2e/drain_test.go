//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

func (s *site) rollOut() {
	s.t.Helper()
	s.Kubectl("set", "env", "deployment/worker", fmt.Sprint("ROLLOUT=", time.Now().UnixNano()))
	s.Kubectl("rollout", "status", "deployment/worker", "--timeout", cluster.Patience.String())
}

func (s *site) evictAll() {
	s.t.Helper()
	for _, pod := range s.Pods() {
		must(s.t, client.IgnoreNotFound(kube.SubResource("eviction").Create(s.t.Context(), &pod, &policyv1.Eviction{})))
	}
}

func (s *site) awaitPrefetch(want int) {
	s.t.Helper()
	await.Until(s.t, cluster.Patience, func() error {
		var consumers []struct {
			Prefetch int `json:"prefetch_count"`
		}
		s.Vhost.Do(http.MethodGet, s.Vhost.Path("consumers"), nil, &consumers)
		if len(consumers) != 2 || consumers[0].Prefetch != want || consumers[1].Prefetch != want {
			return fmt.Errorf("the consumers have the prefetch %v, want two with %d", consumers, want)
		}
		return nil
	})
}

// disrupt puts a two-minute job through four rollouts, an eviction and a scale-down. Its pod is
// draining after the first of them, so each of the others gets a running job of its own.
func (s *site) disrupt(workers string, prefetch int) {
	s.t.Helper()
	s.applyWorkQueue(workers, "minReplicas: 2, maxReplicas: 2")
	s.Apply(stubbornWorker)
	s.AwaitReady("tasks")
	s.Kubectl("rollout", "status", "deployment/worker", "--timeout", cluster.Patience.String())
	s.AwaitPods(2)
	s.awaitPrefetch(prefetch)

	s.start(2 * time.Minute)
	scaleDown := func() {
		s.startUnlessInterrupted()
		s.applyWorkQueue(workers, "minReplicas: 1, maxReplicas: 1")
	}
	for i, disruption := range []func(){s.rollOut, s.rollOut, s.rollOut, s.rollOut, s.evictAll, scaleDown} {
		if i > 0 && !s.startUnlessInterrupted() {
			return
		}
		disruption()
	}
}

// startUnlessInterrupted gives up at the first interruption, after which a job can wait behind the long one.
func (s *site) startUnlessInterrupted() (started bool) {
	s.t.Helper()
	id := s.submit(15 * time.Second)
	await.Until(s.t, cluster.Patience, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if started = s.started[id] && len(s.interrupted) == 0; !started && len(s.interrupted) == 0 {
			return fmt.Errorf("job %d has not started", id)
		}
		return nil
	})
	return started
}

func TestBehindTheSidecarNoJobIsInterrupted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.disrupt("sidecar: {}", 1)
	s.awaitAllDone()
	s.AwaitPods(1)
	if cut := s.interruptions(); len(cut) > 0 {
		t.Errorf("jobs were interrupted at %v", cut)
	}
	if queue, err := s.Vhost.Inspect("tasks"); err != nil || queue.Messages > 0 {
		t.Errorf("%d messages were requeued: %v", queue.Messages, err)
	}
}

func TestWithoutTheSidecarJobsAreInterrupted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.disrupt("", 500)
	await.Until(t, cluster.Patience, func() error {
		if len(s.interruptions()) == 0 {
			return errors.New("no job was interrupted")
		}
		return nil
	})
}

// A script that is PID 1 ignores SIGTERM, and would stay for the whole drainTimeout.
func TestAPythonWorkerIsGoneSoonAfterItsLastJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	logs := s.FollowLogs("worker")
	s.applyWorkQueue("sidecar: {}, drainTimeout: 1h", "minReplicas: 1, maxReplicas: 1")
	s.Apply(pythonWorker(kube.File(t, "test/clients/recipes/pika/worker.py")))
	s.AwaitReady("tasks")
	const long = "long..............."
	s.Vhost.Publish("tasks", long)
	await.Until(t, cluster.Patience, func() error {
		if wq := s.WorkQueue("tasks"); wq.Status.MessagesUnacked == nil || *wq.Status.MessagesUnacked != 1 || len(s.Pods()) != 1 {
			return errors.New("no job is running")
		}
		return nil
	})
	pod := s.Pods()[0].Name
	s.Kubectl("delete", "pod", pod, "--timeout", cluster.Patience.String())
	if lines := logs.Containing("done " + long); len(lines) != 1 || lines[0].Pod != pod {
		t.Errorf("want the job done once, by %s; got %v", pod, lines)
	}
}

func pythonWorker(script string) string {
	container := fmt.Sprintf(`image: python:3.12-slim
        command: [sh, -c, 'pip install pika==1.3.1 && exec python -c "$0"', %q]`, script)
	if os.Getenv("CLUSTER_DRIVER") == "node" {
		// This cluster reaches no registry, so the pod borrows Python and its C library from the host.
		container = fmt.Sprintf(`image: localhost/replay:local
        command: [/python/bin/python, -c, %q]
        volumeMounts: [{name: python, mountPath: /python}, {name: lib, mountPath: /lib}, {name: lib64, mountPath: /lib64}]
      volumes:
      - {name: python, hostPath: {path: %q}}
      - {name: lib, hostPath: {path: /lib}}
      - {name: lib64, hostPath: {path: /lib64}}`, script, filepath.Join(kube.Root, ".tools", "clients"))
	}
	return workerDeployment + `name: worker
        ` + container
}
