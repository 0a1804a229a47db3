//go:build e2e && chaos

package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
)

// batchWorker acks every fifth message, and as PID 1 it ignores SIGTERM and outlasts its connection.
const batchWorker = `import os, time, pika
try:
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKQUEUE_URL"])).channel()
    channel.basic_qos(prefetch_count=5)
    for method, _, _ in channel.consume(os.environ["WORKQUEUE_QUEUE"]):
        if method.delivery_tag % 5 == 0:
            channel.basic_ack(method.delivery_tag, multiple=True)
finally:
    time.sleep(3600)
`

func TestAWorkerThatAcksInBatchesIsStalledUntilThePrefetchIsRaisedAndNamedWhenItDoesNotExit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.applyWorkQueue("sidecar: {}, drainTimeout: 2m", "minReplicas: 1, maxReplicas: 1")
	s.Apply(pythonWorker(batchWorker))
	s.awaitIdle(1)
	s.Vhost.Publish("tasks", strings.Split("0123456789", "")...)
	s.awaitStatus("Stalled, with both prefetches", func(status v1alpha1.WorkQueueStatus) bool {
		c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		return c.Reason == string(v1alpha1.ReasonStalled) && strings.Contains(c.Message, "a prefetch of 5, and 1 is enforced")
	})

	s.applyWorkQueue("sidecar: {}, drainTimeout: 2m, prefetch: 5", "minReplicas: 1, maxReplicas: 1")
	s.awaitStatus("nothing left", func(status v1alpha1.WorkQueueStatus) bool {
		return status.MessagesUnacked != nil && *status.MessagesReady+*status.MessagesUnacked == 0
	})
	s.AwaitReady("tasks")
	s.Kubectl("delete", "pod", s.Pods()[0].Name, "--wait=false")
	s.awaitReason(v1alpha1.ConditionWorkersConfigured, v1alpha1.ReasonIgnoresSIGTERM)
}
