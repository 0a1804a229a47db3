//go:build integration

package controllers_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

// Fifty WorkQueues have twenty pods each. Their sidecars are this process, which sends what a busy one
// would, as often as one may. The cost is beyond that of the same WorkQueues with no pods.
func BenchmarkThousandReportingSidecars(b *testing.B) {
	const queues, podsEach = 50, 20
	e := newEstate(b, queues, "Classic")
	operator := e.operator.process.Process.Pid
	cores, megabytes := e.cores(operator)[0], e.megabytes()
	for _, name := range e.names {
		e.apply(name, fmt.Sprintf("workers: {targetRef: {name: %s}, sidecar: {}}\nscaling: {minReplicas: %d, maxReplicas: %[2]d}", name, podsEach))
	}
	var pods corev1.PodList
	e.until(func() error {
		must(b, api.List(b.Context(), &pods, client.InNamespace(e.ns)))
		return equal("the pods", len(pods.Items), queues*podsEach)
	})
	var sent atomic.Int64
	for _, pod := range pods.Items {
		var secret corev1.Secret
		name := workload.DeploymentOf(&pod)
		e.get(workload.SecretName(name), &secret)
		_, settings := workload.ReadSecretData(secret.Data)
		report := contract.Report{Pod: e.ns + "/" + pod.Name, Run: "1", Revision: settings.Revision, Gate: contract.GateOpen, Connections: 1, Connects: 1, Prefetch: 1}
		setRunning(b.Context(), &pod, servePodIP(b.Context(), func(conn net.Conn) {
			_, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			for n, report := int64(1), report; err == nil; n++ {
				report.Uptime = time.Duration(n) * contract.ReportGap
				report.Queues = []contract.QueueReport{{Name: name, Consumers: 1, Held: 1, Delivered: n + 1, Acked: n, Timed: n, JobTime: report.Uptime}}
				err = json.NewEncoder(conn).Encode(report)
				sent.Add(1)
				time.Sleep(contract.ReportGap)
			}
		}))
	}
	e.until(func() error {
		return equal("the busy pods", e.operator.metric("workqueue_operator_replicas", `state="busy"`), queues*podsEach)
	})
	e.awaitCondition(e.names[0], v1alpha1.ConditionReady, "True", v1alpha1.ReasonReady)
	before, began := sent.Load(), time.Now()
	b.ReportMetric(e.cores(operator)[0]-cores, "cores-added")
	b.ReportMetric(float64(sent.Load()-before)/time.Since(began).Seconds(), "reports/s")
	b.ReportMetric(e.megabytes()-megabytes, "MB-added")
}
