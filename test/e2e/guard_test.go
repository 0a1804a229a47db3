//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

// releasedWorker takes half a second for a job, unless the chart's value release is "bad".
const releasedWorker = `import os, signal, sys, time, pika
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKQUEUE_URL"])).channel()
for method, _, body in channel.consume(os.environ["WORKQUEUE_QUEUE"]):
    if "{{ .Values.release }}" == "bad":
        channel.basic_reject(method.delivery_tag, requeue=False)
        print("rejected", flush=True)
    else:
        time.sleep(0.5)
        channel.basic_ack(method.delivery_tag)
        print("done by {{ .Values.release }}", flush=True)
`

const guardedWorkQueue = `apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: tasks}
spec:
  broker: {secretRef: {name: rabbitmq}}
  failures: {retryDelays: [10s, 1m]}
  workers: {targetRef: {name: worker}, sidecar: {}, %s}
  scaling: {minReplicas: 4, maxReplicas: 4}
`

// releaseBacklog keeps four pods busy for longer than a rollout takes.
const releaseBacklog = 400

// A workerChart is a user's Helm chart, with a WorkQueue and its Deployment.
type workerChart struct {
	*site
	dir       string
	published int
}

// installWorkerChart takes further fields of spec.workers, and returns once four pods of the release "first" are idle.
func installWorkerChart(t testing.TB, workers string) *workerChart {
	t.Helper()
	c := &workerChart{site: newSite(t), dir: t.TempDir()}
	must(t, os.Mkdir(filepath.Join(c.dir, "templates"), 0o700))
	for name, content := range map[string]string{
		"Chart.yaml":               "apiVersion: v2\nname: worker\nversion: 1.0.0\n",
		"templates/workqueue.yaml": fmt.Sprintf(guardedWorkQueue, workers),
		"templates/worker.yaml":    pythonWorker(releasedWorker),
	} {
		must(t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
	}
	must(t, c.upgrade("first", "--install"))
	c.awaitIdle(4)
	return c
}

func (c *workerChart) upgrade(release string, flags ...string) error {
	args := []string{"upgrade", "worker", c.dir, "--namespace", c.Name, "--set", "release=" + release}
	_, err := kube.Try("", "helm", append(args, flags...)...)
	return err
}

func (c *workerChart) publish(count int) {
	var bodies []string
	for range count {
		c.published++
		bodies = append(bodies, fmt.Sprint(c.published))
	}
	c.Vhost.Publish("tasks", bodies...)
}

// topUp keeps messages waiting, so that the canaries find some however slowly they start.
func (c *workerChart) topUp() {
	c.t.Helper()
	const backlog = 60
	queue, err := c.Vhost.Inspect("tasks")
	must(c.t, err)
	if queue.Messages < backlog {
		c.publish(backlog)
	}
}

// upgradeWithBacklog waits for the release for as long as the timeout, and gives Helm's error.
func (c *workerChart) upgradeWithBacklog(release string, timeout time.Duration) error {
	c.t.Helper()
	c.topUp()
	ended := make(chan error, 1)
	go func() { ended <- c.upgrade(release, "--wait", "--timeout", timeout.String()) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(time.Second):
			c.topUp()
		}
	}
}

// isTimeout goes by what Helm and kubectl print.
func isTimeout(err error) bool {
	if err == nil {
		return false
	}
	return strings.Contains(err.Error(), "context deadline exceeded") || strings.Contains(err.Error(), "timed out waiting")
}

// This follows docs/guides/bad-release.md.
func TestABadReleaseIsHaltedAndAGoodOneGoesThrough(t *testing.T) {
	t.Parallel()
	c := installWorkerChart(t, "rolloutGuard: {}")
	logs := c.FollowLogs("worker")

	if err := c.upgradeWithBacklog("bad", 30*time.Second); !isTimeout(err) {
		t.Fatalf("helm did not wait for the bad release until its timeout: %v", err)
	}
	await.Until(t, cluster.Patience, func() error {
		c.topUp()
		if got := c.WorkQueue("tasks").Status.Revisions[0]; got.Verdict != v1alpha1.VerdictHalted {
			return fmt.Errorf("the bad release is %+v", got)
		}
		return nil
	})
	c.awaitReason(v1alpha1.ConditionReady, v1alpha1.ReasonRolloutHalted)
	if _, err := kube.Try("", "kubectl", "rollout", "status", "deployment/worker", "--namespace", c.Name, "--timeout=3s"); !isTimeout(err) {
		t.Errorf("kubectl rollout status did not wait until its timeout: %v", err)
	}
	await.Until(t, 2*cluster.Patience, func() error {
		if done := len(logs.Containing("done by first")); done != c.published {
			return fmt.Errorf("the old pods have done %d of %d jobs", done, c.published)
		}
		return nil
	})
	failed := len(logs.Containing("rejected"))
	t.Logf("%d attempts failed: %+v", failed, c.WorkQueue("tasks").Status.Revisions[0])
	if failed == 0 || failed > 20 {
		t.Error("want 1 to 20")
	}

	must(t, c.upgradeWithBacklog("fixed", 2*time.Minute))
	c.awaitReason(v1alpha1.ConditionWorkersConfigured, v1alpha1.ReasonConfigured)
	if got := c.WorkQueue("tasks").Status.Revisions[0]; got.Verdict != v1alpha1.VerdictPassed {
		t.Errorf("the fix is %+v", got)
	}
}

// BenchmarkGoodRelease times a rollout of four pods with a backlog.
func BenchmarkGoodRelease(b *testing.B) {
	for name, workers := range map[string]string{"guarded": "rolloutGuard: {}", "unguarded": ""} {
		b.Run(name, func(b *testing.B) {
			c := installWorkerChart(b, workers)
			for i := 0; b.Loop(); i++ {
				b.StopTimer()
				c.AwaitPods(4)
				c.publish(releaseBacklog)
				b.StartTimer()
				began := time.Now()
				must(b, c.upgrade(fmt.Sprint("good-", i)))
				c.Kubectl("rollout", "status", "deployment/worker", "--timeout=3m")
				b.Log(time.Since(began).Round(100 * time.Millisecond))
			}
		})
	}
}
