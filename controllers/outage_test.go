//go:build integration

package controllers_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

func TestInAnOutageNoMessageDiesAndTheWorkQueueIsNotReadyUntilItEnds(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	f.outage.Store(true)
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			for d := range consumeTasks(conn) {
				if f.outage.Load() {
					return // as a worker does that raises, and closes its connection
				}
				if d.Ack(false) == nil {
					f.count(&f.acked)
				}
			}
		})
	})
	w.apply(tasks, steered(1, ""))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.publish(100, "1ms")
	w.awaitTrouble(tasks, v1alpha1.ReasonJobsFailing, "channel is closed", "back off", "no retry is used up")
	w.until(func() error {
		return equal("the restraint", w.wq(tasks).Status.Pods[0].Restraint, v1alpha1.RestraintBackoff)
	})

	f.outage.Store(false)
	f.awaitCount(&f.acked, 100)
	w.awaitCounts("0/0/0/0")
	w.awaitReady(tasks)
}

func TestPodsThatTakeThirtySecondsToReconnectAreNotReplaced(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			f.consume(conn, p.name, consumer{prefetch: 1, anonymous: true})
			select {
			case <-ctx.Done():
			case <-time.After(30 * time.Second):
			}
		})
	})
	w.apply(tasks, steered(2, ""))
	w.awaitPods(2, v1alpha1.PodIdle, v1alpha1.SourceReport)
	before := w.pods()
	w.closeWorkersConnections(2)
	w.publish(3, "1ms")
	w.awaitTrouble(tasks, v1alpha1.ReasonConnectionLost, "has lost its connection")
	f.awaitCount(&f.acked, 3)
	must(t, equal("the pods", fmt.Sprint(w.pods()), fmt.Sprint(before)))
}

// closeWorkersConnections has the broker end the connections of so many consumers, as it does when it stops.
func (w *world) closeWorkersConnections(count int) {
	w.t.Helper()
	var consumers []struct {
		Channel struct {
			Connection string `json:"connection_name"`
		} `json:"channel_details"`
	}
	w.until(func() error {
		if err := w.Broker.Request(http.MethodGet, w.Path("consumers"), nil, &consumers); err != nil {
			return err
		}
		return equal("the consumers", len(consumers), count)
	})
	for _, c := range consumers {
		w.Do(http.MethodDelete, "connections/"+url.PathEscape(c.Channel.Connection), nil, nil)
	}
}

func TestAPodThatWaitsOutARestartBackOffIsReplacedWhileMessagesWait(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	var hasCrashed atomic.Bool
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		if hasCrashed.Swap(true) {
			f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) { f.consume(conn, p.name, consumer{prefetch: 1, anonymous: true}) })
			return
		}
		running, crash := context.WithCancel(ctx)
		defer crash()
		f.reconnect(running, p.URL(), func(conn *amqp.Connection) {
			if _, gotOne := <-consumeTasks(conn); gotOne {
				crash()
			}
		})
		w.setCrashLooping(ctx, p.name)
	})
	w.apply(tasks, steered(1, ""))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	first := w.pods()[0]
	w.publish(60, "1ms")
	f.awaitCount(&f.acked, 60)
	w.awaitEvent(corev1.EventTypeWarning, "Replaced", first, "restart back-off")
}

// setCrashLooping says of a pod what the kubelet does after its worker's sixth crash, when it waits 160 seconds.
func (w *world) setCrashLooping(ctx context.Context, name string) {
	status := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"False"}],"containerStatuses":[{
		"name":"app","image":"app","imageID":"","ready":false,"restartCount":5,"state":{"waiting":{"reason":"CrashLoopBackOff"}},
		"lastState":{"terminated":{"exitCode":137,"reason":"OOMKilled","finishedAt":%q}}}]}}`, time.Now().Format(time.RFC3339))
	pod := &corev1.Pod{ObjectMeta: w.meta(name)}
	if err := api.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, status)); err != nil && ctx.Err() == nil {
		w.t.Error(err)
	}
}

func TestAPodWhoseJobHasTimedOutIsNamedAndReplaced(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	var hasHung atomic.Bool
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			for d := range consumeTasks(conn) {
				if !hasHung.Swap(true) {
					<-ctx.Done()
				} else if d.Ack(false) == nil && string(d.Body) != hold {
					f.count(&f.acked)
				}
			}
		})
	})
	w.apply(tasks, steered(1, "jobTimeout: 2s"))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	first := w.pods()[0]
	w.Publish(tasks, hold, "1ms", "1ms")
	w.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonJobTimedOut), first, "2s")
	w.awaitEvent(corev1.EventTypeWarning, "Replaced", first, "timeout")
	f.awaitCount(&f.acked, 2)
	w.awaitCondition(tasks, v1alpha1.ConditionFlowing, metav1.ConditionTrue, v1alpha1.ReasonFlowing)
}

func TestRaisingTheAckTimeoutForANewHandlerIsNoRepair(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	w.apply(tasks, "queue: {type: Quorum}\nworkers: {targetRef: {name: worker}, handler: {http: {port: 8080}}}")
	w.until(func() error {
		declared := w.wq(tasks).Status.Declared
		return equal("the ack timeout being raised", declared != nil && declared.InForce.AckTimeout != "", true)
	})
	await.Throughout(t, time.Second, func() error {
		return equal("a repair", slices.Contains(w.warnings(), "Repaired"), false)
	})
}
