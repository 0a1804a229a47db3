//go:build integration

package controllers_test

import (
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestANoAckWorkerWithoutTheSidecarKeepsItsPodAndItsWarning(t *testing.T) {
	w := newWorld(t)
	var acks atomic.Bool
	f := w.newFleet(0).runEach(func(string) consumer { return consumer{prefetch: 1, autoAck: !acks.Load()} })
	w.apply(tasks, workers+"scaling: {maxReplicas: 1, scaleDownDelay: 0s}")
	w.awaitReady(tasks)
	w.publish(40, hold)
	awaitHold := func() {
		t.Helper()
		w.until(func() error {
			decision := w.wq(tasks).Status.Decision
			return equal("the hold in "+decision, strings.Contains(decision, "stay for 30m after the last delivery"), true)
		})
	}
	awaitHold()
	w.operator.restart()
	f.wantHistory(settled, 0, 1)
	awaitHold()

	// A stated drainTimeout ends the hold, and the warning outlasts both the pod and the operator.
	f.release()
	f.awaitCount(&f.acked, 40)
	w.apply(tasks, "workers: {targetRef: {name: worker}, drainTimeout: 1s}\nscaling: {maxReplicas: 1, scaleDownDelay: 0s}")
	w.awaitPods(0, "", "")
	w.operator.restart()
	w.apply(tasks, workers+"scaling: {maxReplicas: 2}")
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonMayDropMessages, "no-ack when it last ran")

	acks.Store(true)
	w.publish(1, "1ms")
	w.awaitReady(tasks)
}

func TestARefusedReportIsLoggedAndItsReasonIsInTheStatus(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	n.reports.Store(new(func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\ngarbage\n") // the operator may hang up
		_, _ = io.Copy(io.Discard, conn)
	}))
	w.apply(tasks, steered(1, ""))
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonReportsMissing, "is refused", "not the JSON of a report")
	log, err := os.ReadFile(w.operator.log)
	must(t, err)
	must(t, equal("the log lines", strings.Count(string(log), "Refused a pod's report"), 1))
	n.reports.Store(nil)
	w.awaitReady(tasks)
}
