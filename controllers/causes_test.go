//go:build integration

package controllers_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/contract"
)

func (w *world) takeDead() (dead amqp.Delivery) {
	w.t.Helper()
	ch := w.Channel()
	w.until(func() (err error) {
		var found bool
		dead, found, err = ch.Get(contract.DeadQueue(tasks), true)
		if err == nil && !found {
			return errors.New("no message is dead")
		}
		return err
	})
	return dead
}

func (n *node) awaitOnePod() (pod *sidecarPod) {
	n.t.Helper()
	n.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	n.podsMu.Lock()
	defer n.podsMu.Unlock()
	return n.running[n.pods()[0]]
}

func TestADeadMessageHasItsPodAndTimesEvenIfTheOperatorWasAway(t *testing.T) {
	w := newWorld(t)
	n := w.newFleet(0).runSidecars()
	w.apply(tasks, steered(1, "")+"queue: {type: Quorum}")
	pod := n.awaitOnePod()
	wantCause := func(id string) {
		t.Helper()
		dead := w.takeDead()
		startedAt, _ := dead.Headers[origin.HeaderStartedAt].(time.Time)
		hasCause := dead.Headers[origin.HeaderPod] == pod.name && time.Since(startedAt).Abs() < patience
		if dead.MessageId != id || !hasCause || dead.Headers[origin.HeaderReason] != "rejected" || dead.Headers["x-death"] == nil {
			t.Errorf("dead is %q with %v", dead.MessageId, dead.Headers)
		}
	}
	w.PublishMessages(tasks, amqp.Publishing{MessageId: "order-7", Body: []byte(fail)})
	wantCause("order-7")

	answer, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", pod.DrainPort, contract.ReportsPath))
	must(t, err)
	must(t, answer.Body.Close())
	must(t, equal("the answer to a stranger", answer.StatusCode, http.StatusForbidden))

	w.operator.kill()
	w.PublishMessages(tasks, amqp.Publishing{MessageId: "order-8", Body: []byte(fail)})
	w.awaitStored(contract.FailedQueue(tasks), 1)
	w.operator.start()
	wantCause("order-8")
	if shown := w.kubectl("", "get", "workqueues,events", "-o", "yaml"); strings.Contains(shown, "order-") {
		t.Errorf("a message's id is in:\n%s", shown)
	}
}

func TestAMessageThatKillsItsWorkerIsRetriedAndThenDeadWithTheExitCode(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	retriedAfter := make(chan any, 100)
	n := f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			for d := range consumeTasks(conn) {
				if string(d.Body) != "poison" {
					_ = d.Ack(false) // the test may be over
					continue
				}
				if reason := d.Headers[origin.HeaderReason]; reason != nil {
					retriedAfter <- reason
				}
				_ = conn.CloseDeadline(time.Now()) // this sends no connection.close
				w.reportOOMKill(ctx, p.name)
				return
			}
		})
	})
	w.apply(tasks, steered(1, "")+"failures: {retryDelays: [100ms]}")
	n.awaitOnePod()
	w.Publish(tasks, "poison")
	w.until(func() error {
		w.Publish(tasks, "good")
		dead, err := w.Inspect(contract.DeadQueue(tasks))
		must(t, err)
		return equal("the dead messages", dead.Messages, 1)
	})

	headers := w.takeDead().Headers
	text, _ := headers[origin.HeaderError].(string)
	if headers[origin.HeaderReason] != "crashed" || !strings.Contains(text, "exit code 137 (OOMKilled)") {
		t.Errorf("the dead message has %v", headers)
	}
	if len(retriedAfter) == 0 || <-retriedAfter != "crashed" {
		t.Error("the retry did not say that its first attempt had crashed")
	}
}

// reportOOMKill plays the kubelet, which has started the container again at once.
func (w *world) reportOOMKill(ctx context.Context, pod string) {
	status := fmt.Appendf(nil, `{"status":{"containerStatuses":[{"name":"app","image":"app","imageID":"","ready":true,"restartCount":1,
		"state":{"running":{}},"lastState":{"terminated":{"exitCode":137,"reason":"OOMKilled","finishedAt":%q}}}]}}`, time.Now().Format(time.RFC3339))
	_ = api.Status().Patch(ctx, &corev1.Pod{ObjectMeta: w.meta(pod)}, client.RawPatch(types.MergePatchType, status)) // it may be gone already
}

// Four pods reject 100 messages a second between them, of which every tenth is like the one before.
func BenchmarkCausesAtHundredFailuresASecond(b *testing.B) {
	const perSecond, failures = 100, 3000
	w := newNamespace(b, rabbit.NewVhost(b)).served()
	w.newFleet(0).runSidecars()
	w.apply(tasks, steered(4, "")+"queue: {type: Quorum}")
	w.awaitPods(4, v1alpha1.PodIdle, v1alpha1.SourceReport)

	ch := w.Channel()
	began := time.Now()
	for i := range failures {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / perSecond)))
		message := amqp.Publishing{MessageId: fmt.Sprint(i * 9 / 10), Body: []byte(fail), DeliveryMode: amqp.Persistent}
		must(b, ch.Publish("", tasks, false, false, message))
	}
	w.awaitStored(contract.DeadQueue(tasks), failures)
	b.ReportMetric(failures/time.Since(began).Seconds(), "failures/s")

	deliveries, err := ch.Consume(contract.DeadQueue(tasks), "", true, false, false, false, nil)
	must(b, err)
	withCause := 0
	for range failures {
		if d := <-deliveries; d.Headers[origin.HeaderPod] != nil {
			withCause++
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(withCause)/failures, "%-with-cause")
}

func TestASecretWithoutATokenGetsOneAndKeepsItWhenItIsDeleted(t *testing.T) {
	w := newWorld(t)
	w.newFleet(0).runSidecars()
	w.apply(tasks, steered(1, ""))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	awaitToken := func() (token string) {
		var secret corev1.Secret
		w.until(func() error {
			err := api.Get(t.Context(), client.ObjectKey{Namespace: w.ns, Name: "worker-workqueue"}, &secret)
			token = string(secret.Data[contract.KeyToken])
			return cmp.Or(err, equal("having a token", token != "", true))
		})
		return token
	}

	first := awaitToken()
	w.delete(&corev1.Secret{ObjectMeta: w.meta("worker-workqueue")})
	must(t, equal("the token of the new Secret", awaitToken(), first))

	w.operator.kill()
	w.kubectl("", "patch", "secret/worker-workqueue", "--type=json", "-p", `[{"op": "remove", "path": "/data/report-token"}]`)
	w.operator.start()
	if awaitToken() == first {
		t.Error("a new operator has made the same token")
	}
	// The pod has to be told of it.
	w.publish(1, hold)
	w.awaitPods(1, v1alpha1.PodBusy, v1alpha1.SourceReport)
}
