//go:build integration

package controllers_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

// steered is a spec for so many pods with a sidecar, and further fields of spec.workers.
func steered(pods int, fields string) string {
	return fmt.Sprintf("workers: {targetRef: {name: worker}, sidecar: {}, %s}\nscaling: {minReplicas: %d, maxReplicas: %[2]d}\n", fields, pods)
}

// awaitPods returns once the status lists just so many pods, all in the state and from the source.
func (w *world) awaitPods(count int, state v1alpha1.PodState, source v1alpha1.PodSource) {
	w.t.Helper()
	w.until(func() error {
		pods := w.wq(tasks).Status.Pods
		if len(pods) != count || slices.ContainsFunc(pods, func(p v1alpha1.PodStatus) bool { return p.State != state || p.Source != source }) {
			return fmt.Errorf("the pods are %v, want %d that are %s by their %s", pods, count, state, source)
		}
		return nil
	})
}

func (f *fleet) wantStarted(want int) {
	f.t.Helper()
	f.awaitCount(&f.started, want)
	await.Throughout(f.t, 3*time.Second, func() error { return equal("the jobs started", f.read(&f.started), want) })
}

func TestANewPrefetchReachesRunningPodsWithNoRollout(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	// Messages wait for as long as the test takes, which is to be no missed target.
	spec := strings.Replace(steered(2, "prefetch: 1"), "scaling: {", "scaling: {targetWait: 1h, ", 1)
	w.apply(tasks, spec)
	w.awaitPods(2, v1alpha1.PodIdle, v1alpha1.SourceReport)
	pods := w.pods()
	w.publish(10, hold)
	w.awaitCounts("8/2/0/0")
	w.awaitPods(2, v1alpha1.PodBusy, v1alpha1.SourceReport)

	w.apply(tasks, strings.NewReplacer("prefetch: 1", "prefetch: 3", "scaling: {", "scaling: {extraQueues: [{pattern: ^other-}], ").Replace(spec))
	w.awaitCounts("4/6/0/0")
	w.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionTrue, v1alpha1.ReasonConform, "prefetch 3")
	n.release()
	n.awaitCount(&n.acked, 10)
	must(t, equal("the pods", fmt.Sprint(w.pods()), fmt.Sprint(pods)))
	must(t, equal("the jobs redelivered", n.read(&n.redelivered), 0))
	must(t, equal("the warnings", fmt.Sprint(w.warnings()), "[]"))
}

func TestAPauseOutlastsTheOperatorTheSidecarAndThePod(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	w.apply(tasks, steered(2, ""))
	w.awaitPods(2, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.apply(tasks, steered(2, "paused: true"))
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonPaused, "unpause")

	w.operator.kill()
	w.publish(5, "1ms")
	n.killSidecars()
	w.delete(&corev1.Pod{ObjectMeta: w.meta(w.pods()[0])})
	n.wantStarted(0)
	w.operator.start()
	w.awaitCounts("5/0/0/0")
	n.wantStarted(0)

	w.apply(tasks, steered(2, ""))
	n.awaitCount(&n.acked, 5)
	w.awaitReady(tasks)
}

func TestAPauseGetsThroughWhileTheBrokersSecretIsGone(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	w.apply(tasks, steered(1, ""))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.delete(&corev1.Secret{ObjectMeta: w.meta("rabbitmq")})
	w.awaitTrouble(tasks, v1alpha1.ReasonSecretNotFound)
	w.apply(tasks, steered(1, "paused: true"))
	w.awaitCondition(tasks, v1alpha1.ConditionFlowing, metav1.ConditionFalse, v1alpha1.ReasonPaused)
	w.publish(1, "1ms")
	n.wantStarted(0)
}

func TestTheRateLimitHoldsOverAllPodsAsTheyAreAdded(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	const limit = "rateLimit: {jobs: 10}"
	w.apply(tasks, steered(1, limit))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	began := time.Now()
	w.publish(120, "1ms")
	w.apply(tasks, steered(4, limit))
	w.until(func() error {
		// Each pod may have saved up a job, and a little more.
		if started, allowed := n.read(&n.started), 10*time.Since(began).Seconds()+6; float64(started) > allowed {
			t.Fatalf("%d jobs have started, but only %.0f were allowed", started, allowed)
		}
		return equal("the jobs done", n.read(&n.acked), 120)
	})
	w.awaitPods(4, v1alpha1.PodIdle, v1alpha1.SourceReport)

	// Once the shares are even, nothing is written.
	w.awaitCounts("0/0/0/0")
	w.until(func() error {
		before := w.operator.apiWrites()
		time.Sleep(6 * time.Second)
		return equal("the writes", w.operator.apiWrites(), before)
	})
}

func TestAnOutageOpensTheBreakerOrIsNamedWithoutOne(t *testing.T) {
	for name, c := range map[string]struct {
		failures string
		reason   v1alpha1.Reason
	}{
		"breaker": {"failures: {retryDelays: [5s, 10s, 1m], breaker: {probeInterval: 2s}}", v1alpha1.ReasonBreakerOpen},
		"none":    {"failures: {retryDelays: [5s, 10s, 1m]}", v1alpha1.ReasonJobsFailing},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f := w.newFleet(0)
			f.outage.Store(true)
			f.runSidecars()
			w.apply(tasks, steered(2, "")+c.failures)
			w.awaitReady(tasks)
			w.publish(100, "1ms")
			w.awaitTrouble(tasks, c.reason)
			w.until(func() error { return equal("the failures", ptr.Deref(w.wq(tasks).Status.FailurePercent, 0), 100) })
			if failed := f.read(&f.started); name == "breaker" && failed >= 100 {
				t.Errorf("%d jobs failed", failed)
			}
			f.outage.Store(false)
			f.awaitCount(&f.acked, 100)
			w.awaitCounts("0/0/0/0")
			w.until(func() error {
				return equal("the jobs reported", w.operator.metric("workqueue_operator_jobs_total", `result="done"`), 100)
			})
		})
	}
}

func TestAPodThatLostItsConsumerIsReplaced(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			f.consume(conn, p.name, consumer{prefetch: 1, anonymous: true})
			<-ctx.Done()
		})
	})
	w.apply(tasks, steered(1, ""))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	first := w.pods()[0]
	_, err := w.Channel().QueueDelete(tasks, false, false, false)
	must(t, err)
	w.awaitEvent(corev1.EventTypeWarning, "Repaired")
	w.publish(3, "1ms")
	f.awaitCount(&f.acked, 3)
	w.awaitEvent(corev1.EventTypeWarning, "Replaced", first)
}

func TestARefusedWorkerIsQuotedAndUnderEnforceConsumes(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			if ch, err := conn.Channel(); err == nil {
				if _, err := ch.QueueDeclare(tasks, true, false, false, false, amqp.Table{"x-max-priority": 5}); err == nil {
					f.consume(conn, p.name, consumer{prefetch: 1, anonymous: true})
				}
			}
		})
	})
	const spec = "queue: {type: Quorum}\nscaling: {minReplicas: 1, maxReplicas: 1}\nworkers: {targetRef: {name: worker}, sidecar: {mode: %s}}"
	w.apply(tasks, fmt.Sprintf(spec, v1alpha1.SidecarDrainOnly))
	w.awaitTrouble(tasks, v1alpha1.ReasonWorkerRefused, "406", "PRECONDITION_FAILED")
	w.apply(tasks, fmt.Sprintf(spec, v1alpha1.SidecarEnforce))
	w.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionFalse, v1alpha1.ReasonSettingsDiffer, "x-max-priority")
	w.publish(1, "1ms")
	f.awaitCount(&f.acked, 1)
	w.awaitReady(tasks)
}

func TestAWorkerThatGoesPastItsSidecarIsNamedAndItsBusyPodStays(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, f.URL(), func(conn *amqp.Connection) { f.consume(conn, p.name, consumer{prefetch: 1}) })
	})
	w.apply(tasks, steered(3, ""))
	w.awaitTrouble(tasks, v1alpha1.ReasonSidecarBypassed, "WORKQUEUE_URL")
	w.publish(1, hold)
	w.awaitCounts("0/1/0/0")
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {maxReplicas: 3, scaleDownDelay: 0s}")
	w.awaitPods(1, v1alpha1.PodBusy, v1alpha1.SourceBroker)
	must(t, equal("the jobs redelivered", f.read(&f.redelivered), 0))
}

func TestAPodWhoseReportsCannotBeReadIsJudgedFromTheBroker(t *testing.T) {
	const header = "HTTP/1.1 200 OK\r\n\r\n"
	faults := []func(net.Conn){
		func(net.Conn) {},
		func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
		func(conn net.Conn) { _, _ = io.WriteString(conn, header+"\x00garbage\n") },
		func(conn net.Conn) {
			_, err := io.WriteString(conn, header)
			for sent := 0; sent < 100 && err == nil; sent++ {
				_, err = conn.Write(bytes.Repeat([]byte(" "), 1<<20))
			}
		},
	}
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	var dialled atomic.Int64
	n.reports.Store(new(func(conn net.Conn) { faults[int(dialled.Add(1))%len(faults)](conn) }))
	w.apply(tasks, steered(4, ""))
	w.awaitPods(4, v1alpha1.PodIdle, v1alpha1.SourceBroker)
	w.publish(2, hold)
	w.awaitCounts("0/2/0/0")
	w.until(func() error {
		return equal("the busy pods", w.operator.metric("workqueue_operator_replicas", `state="busy"`), 2)
	})
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {maxReplicas: 4, scaleDownDelay: 0s}")
	w.awaitPods(2, v1alpha1.PodBusy, v1alpha1.SourceBroker)

	// Orders go by another way, so they still arrive.
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}, paused: true}\nscaling: {maxReplicas: 4, scaleDownDelay: 0s}")
	w.awaitCondition(tasks, v1alpha1.ConditionFlowing, metav1.ConditionFalse, v1alpha1.ReasonPaused)
	w.awaitCondition(tasks, v1alpha1.ConditionWorkersConfigured, metav1.ConditionTrue, v1alpha1.ReasonReportsMissing, "15680")
	w.publish(1, "1ms")
	n.release()
	n.awaitCount(&n.acked, 2)
	n.wantStarted(2)
	must(t, equal("the jobs redelivered", n.read(&n.redelivered), 0))
}
