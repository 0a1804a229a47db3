//go:build e2e && chaos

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

const (
	commandWorker = workerDeployment + `{name: worker, image: "localhost/replay:local"}`
	command       = "handler: {exec: {command: [/replay, once]}}"
)

// This is also the benchmark of jobsPerPod: it logs how long the jobs took.
func TestTwentyJobsGetTwentyPods(t *testing.T) {
	t.Run("amqp", func(t *testing.T) { newSite(t).doesEachInItsOwnPod(oneJobWorker, podPerJob, 20, 5) })
	t.Run("exec", func(t *testing.T) {
		newSite(t).doesEachInItsOwnPod(commandWorker, "jobsPerPod: 1, "+command, 20, 5)
	})
}

// It reads the logs of short-lived pods, which a busy machine may not serve in time, so it runs alone.
func TestTheExampleOfAPodForEachJob(t *testing.T) {
	e := applyExample(t, "pod-per-job.yaml", "", "")
	e.publish(3)
	if pods := e.awaitDone(); pods != 3 {
		t.Errorf("3 jobs ran in %d pods", pods)
	}
}

func TestACommandGetsMoreBodiesAtOnceThanTheSidecarHasMemory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(commandWorker)
	s.applyWorkQueue("concurrency: 8, "+command, "minReplicas: 1, maxReplicas: 1")
	s.AwaitReady("tasks")
	for range 8 {
		_, body := s.nextJob(10 * time.Second)
		s.Vhost.Publish("tasks", body+strings.Repeat(" ", 15_000_000))
	}
	s.awaitAllDone()
	if restarts := s.Pods()[0].Status.InitContainerStatuses[0].RestartCount; restarts > 0 || len(s.interruptions()) > 0 {
		t.Errorf("the sidecar restarted %d times, and %d jobs were interrupted", restarts, len(s.interruptions()))
	}
}

func TestAStatedCommandAndAMissingOneAreNamedAndSpendNothing(t *testing.T) {
	t.Parallel()
	e := applyExample(t, "command.yaml", "[/command]", "[/missing]")
	e.publish(1)
	e.awaitTrouble(`"/missing" cannot be started`)
	e.Kubectl("patch", "workqueue", "tasks", "--type=merge", `--patch={"spec":{"workers":{"handler":{"exec":{"command":["/command"]}}}}}`)
	e.awaitDone()

	e.Kubectl("patch", "deployment", "tasks-worker", `--patch={"spec":{"template":{"spec":{"containers":[{"name":"worker","command":["/service"]}]}}}}`)
	await.Until(t, cluster.Patience, func() error {
		if ready := meta.FindStatusCondition(e.WorkQueue("tasks").Status.Conditions, v1alpha1.ConditionReady); !strings.Contains(ready.Message, "Remove both there") {
			return fmt.Errorf("the condition is %+v", ready)
		}
		return nil
	})
	e.Kubectl("patch", "deployment", "tasks-worker", `--patch={"spec":{"template":{"spec":{"containers":[{"name":"worker","command":null}]}}}}`)
	e.publish(1)
	e.awaitDone()
}
