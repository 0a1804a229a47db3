//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

func (s *site) awaitStatus(what string, is func(v1alpha1.WorkQueueStatus) bool) {
	s.t.Helper()
	await.Until(s.t, cluster.Patience, func() error {
		if wq := s.WorkQueue("tasks"); wq.Status.ObservedGeneration != wq.Generation || !is(wq.Status) {
			return fmt.Errorf("want %s, got %+v", what, wq.Status)
		}
		return nil
	})
}

func (s *site) awaitReason(kind string, reason v1alpha1.Reason) {
	s.t.Helper()
	s.awaitStatus(string(reason), func(status v1alpha1.WorkQueueStatus) bool {
		c := meta.FindStatusCondition(status.Conditions, kind)
		return c != nil && c.Reason == string(reason)
	})
}

// awaitIdle returns once just so many pods have reported that they wait for work.
func (s *site) awaitIdle(pods int) {
	s.t.Helper()
	s.awaitStatus(fmt.Sprint(pods, " idle pods"), func(status v1alpha1.WorkQueueStatus) bool {
		return len(status.Pods) == pods && !slices.ContainsFunc(status.Pods, func(p v1alpha1.PodStatus) bool {
			return p.State != v1alpha1.PodIdle || p.Source != v1alpha1.SourceReport
		})
	})
}

func TestAMessageThatCrashesTheWorkerIsDeadLetteredAndTheRestAreDone(t *testing.T) {
	t.Parallel()
	for queueType, prefetch := range map[string]int{"Classic": 10, "Quorum": 1} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.queueType = queueType
			s.applyWorkQueue(fmt.Sprint("sidecar: {}, prefetch: ", prefetch), "minReplicas: 3, maxReplicas: 3")
			s.Apply(stubbornWorker)
			s.awaitIdle(3)
			began := time.Now()
			s.Vhost.Publish("tasks", "this is no job")
			for range 35 {
				s.submit(100 * time.Millisecond)
			}
			s.awaitAllDone()
			t.Logf("the others were done after %s", time.Since(began).Round(time.Second))
			s.awaitStatus("just one dead message", func(status v1alpha1.WorkQueueStatus) bool {
				return status.MessagesDead != nil && *status.MessagesDead == 1 && status.MessagesReady != nil && *status.MessagesReady == 0
			})
			// The status also counts a message that is still on its way to the dead-letter queue.
			ch := s.Vhost.Channel()
			await.Until(t, cluster.Patience, func() error {
				d, _, err := ch.Get("tasks.dead", true)
				must(t, err)
				if string(d.Body) != "this is no job" {
					return fmt.Errorf("the dead message is %q", d.Body)
				}
				return nil
			})
		})
	}
}

func TestAPodUnderAQuotaWithAnInitContainerAndASecondContainerIsPausedAndDrained(t *testing.T) {
	t.Parallel()
	const limits = "resources: {limits: {cpu: 200m}, requests: {cpu: 10m}}"
	s := newSite(t)
	s.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: cpu}, spec: {hard: {limits.cpu: 4}}}")
	s.Vhost.Declare("hello", nil)
	s.applyWorkQueue("sidecar: {}, drainTimeout: 5m", "minReplicas: 1, maxReplicas: 1")
	s.Apply(workerDeployment + `{name: worker, image: "localhost/replay:local", args: [worker], ` + limits + `}
      - {name: proxy, image: "localhost/replay:local", args: [serve], ` + limits + `}
      initContainers:
      - {name: hello, image: "localhost/workqueue-example:dev", command: [/producer, -url=amqp://localhost, -queue=hello, hello], ` + limits + `}
`)
	s.awaitIdle(1)
	s.start(25 * time.Second)
	s.applyWorkQueue("sidecar: {}, drainTimeout: 5m, paused: true", "minReplicas: 1, maxReplicas: 1")
	s.awaitReason(v1alpha1.ConditionReady, v1alpha1.ReasonPaused)
	waiting := s.submit(time.Millisecond)

	name := s.Pods()[0].Name
	s.Kubectl("delete", "pod", name, "--wait=false")
	await.Until(t, cluster.Patience, func() error {
		pods := s.Pods()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.done[1] {
			return nil
		}
		for _, pod := range pods {
			if pod.Name == name && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running == nil }) {
				t.Fatalf("a container ended before the job: %+v", pod.Status.ContainerStatuses)
			}
		}
		return errors.New("the job is not done")
	})
	s.awaitIdle(1)
	if queue, err := s.Vhost.Inspect("tasks"); err != nil || queue.Messages != 1 {
		t.Errorf("%d messages wait in the pause, want job %d: %v", queue.Messages, waiting, err)
	}
	s.applyWorkQueue("sidecar: {}, drainTimeout: 5m", "minReplicas: 1, maxReplicas: 1")
	s.awaitAllDone()
}
