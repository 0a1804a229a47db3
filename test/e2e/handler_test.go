//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

// applyExample runs a file of examples/ under the restricted level, with one text replaced.
func applyExample(t *testing.T, file, old, replacement string) *example {
	t.Helper()
	ns := kube.NewNamespace(t, cluster.Restricted)
	e := &example{Namespace: ns, t: t, logs: ns.FollowLogs("worker")}
	manifest := kube.File(t, "examples/"+file)
	if !strings.Contains(manifest, old) {
		t.Fatalf("%s lacks %q", file, old)
	}
	manifest = strings.Replace(manifest, old, replacement, 1)
	ns.Apply(strings.Replace(manifest, "amqp://guest:guest@rabbitmq.default.svc:5672/%2F", ns.Vhost.URL(), 1))
	e.AwaitReady("tasks")
	e.AwaitPods(0) // the first is from before the operator's settings
	return e
}

func (e *example) awaitTrouble(text string) {
	e.t.Helper()
	await.Until(e.t, cluster.Patience, func() error {
		flowing := meta.FindStatusCondition(e.WorkQueue("tasks").Status.Conditions, v1alpha1.ConditionFlowing)
		if flowing == nil || flowing.Reason != string(v1alpha1.ReasonHandlerUnavailable) || !strings.Contains(flowing.Message, text) {
			return fmt.Errorf("the condition is %+v, want %q in it", flowing, text)
		}
		return nil
	})
}

func TestAWebServiceIsAWorkerOnceItsPortIsRight(t *testing.T) {
	t.Parallel()
	e := applyExample(t, "http-handler.yaml", "port: 8080", "port: 8081")
	e.publish(2)
	e.awaitTrouble("port 8081")
	e.Kubectl("patch", "workqueue", "tasks", "--type=merge", `--patch={"spec":{"workers":{"handler":{"http":{"port":8080}}}}}`)
	e.awaitDone()
	e.AwaitReady("tasks")
}

// The image has no shell, and the job's user is not the sidecar's.
func TestACommandFinishesItsJobThroughARollout(t *testing.T) {
	t.Parallel()
	const privileges = "allowPrivilegeEscalation: false"
	e := applyExample(t, "command.yaml", privileges, privileges+"\n          readOnlyRootFilesystem: true\n          runAsUser: 12345")
	e.tasks = []string{"long" + strings.Repeat(".", 12)}
	e.Vhost.Publish("tasks", e.tasks...)
	await.Until(t, cluster.Patience, func() error {
		if q, err := e.Vhost.Inspect("tasks"); err != nil || q.Messages > 0 {
			return fmt.Errorf("the job has not started: %w", err)
		}
		return nil
	})
	first := e.Pods()[0].Name
	e.Kubectl("rollout", "restart", "deployment/tasks-worker")
	e.publish(2)
	e.awaitDone()
	if pod := e.logs.Containing("done long")[0].Pod; pod != first {
		t.Errorf("the job began in %s and was done in %s", first, pod)
	}
}

const (
	oneJobWorker = workerDeployment + `{name: worker, image: "localhost/replay:local", args: [worker, -one]}`
	podPerJob    = "jobsPerPod: 1, sidecar: {}"
)

func TestAProgramThatTakesOneMessageAndExitsGetsAPodForEach(t *testing.T) {
	t.Parallel()
	newSite(t).doesEachInItsOwnPod(oneJobWorker, podPerJob, 4, 2)
}

func (s *site) doesEachInItsOwnPod(deployment, workers string, jobs, mostPods int) {
	s.t.Helper()
	s.applyWorkQueue(workers, fmt.Sprint("messagesPerPod: 1, scaleDownDelay: 5s, maxReplicas: ", mostPods))
	s.Apply(deployment)
	s.AwaitReady("tasks")
	s.AwaitPods(0)
	warnings := func() string {
		return s.Kubectl("get", "events", "--field-selector=type=Warning,involvedObject.kind=WorkQueue", "--output=jsonpath={.items[*].message}")
	}
	before, began := warnings(), time.Now()
	for range jobs {
		s.submit(2 * time.Second)
	}
	s.awaitAllDone()
	s.t.Logf("%d jobs took %s", jobs, time.Since(began).Round(time.Second))
	s.AwaitPods(0)
	if after := warnings(); after != before {
		s.t.Errorf("the WorkQueue has new warnings: %s", after)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.starts) != jobs || len(s.podIPs) != jobs {
		s.t.Errorf("%d jobs were started %d times, in %d pods", jobs, len(s.starts), len(s.podIPs))
	}
}
