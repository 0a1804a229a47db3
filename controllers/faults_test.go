//go:build integration

package controllers_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

// A fault is something that happens to a broker, and the reasons that may name it.
type fault struct {
	name       string
	begin, end func() error
	reasons    []v1alpha1.Reason
}

var unreachable = []v1alpha1.Reason{v1alpha1.ReasonBrokerUnreachable, v1alpha1.ReasonManagementUnreachable}

func killed(b *broker.Broker) fault {
	return fault{"killed", func() error { b.Kill(); return nil }, b.Start, unreachable}
}

func eval(b *broker.Broker, format string, args ...any) func() error {
	return func() error { return b.Ctl("eval", fmt.Sprintf(format, args...)) }
}

func managementDown(b *broker.Broker) fault {
	return fault{
		"only management down", eval(b, "ok = application:stop(rabbitmq_management)."), eval(b, "ok = application:start(rabbitmq_management)."),
		[]v1alpha1.Reason{v1alpha1.ReasonManagementUnreachable},
	}
}

// busyFleet has five pods that each hold a job, and that go at the first sign of an empty queue.
func busyFleet(w *world, queueType string) *fleet {
	w.t.Helper()
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"queue: {type: "+queueType+"}\nscaling: {maxReplicas: 5, messagesPerPod: 1, scaleDownDelay: 0s}")
	w.awaitReady(tasks)
	w.publish(5, hold)
	w.awaitCounts("0/5/0/0")
	f.awaitReplicas(5)
	return f
}

// endure gives how long the fault took to be named, and to heal.
func (f *fleet) endure(fault fault) (named, healed time.Duration) {
	f.t.Helper()
	before := f.replicas()
	awaitNamed := func(want bool) {
		f.until(func() error {
			conditions := f.wq(tasks).Status.Conditions
			got := slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return slices.Contains(fault.reasons, v1alpha1.Reason(c.Reason)) })
			return equal(fmt.Sprintf("%s being named in %+v", fault.name, conditions), got, want)
		})
	}
	awaitNamed(false)
	must(f.t, fault.begin())
	began := time.Now()
	awaitNamed(true)
	named = time.Since(began)
	f.wantHistory(settled, before...)

	must(f.t, fault.end())
	ended := time.Now()
	f.awaitReady(tasks)
	awaitNamed(false)
	healed = time.Since(ended)
	f.awaitCounts("0/5/0/0")
	f.wantHistory(0, before...)
	return named, healed
}

func TestABrokenBrokerRemovesNoPod(t *testing.T) {
	t.Parallel()
	b := broker.New(t, broker.Options{})
	f := busyFleet(newNamespace(t, b.NewVhost(t)).served(), "Quorum")
	for _, fault := range []fault{managementDown(b), killed(b)} {
		f.endure(fault)
	}
}

func TestAnOperatorKilledAmidTenThousandMovesLosesNone(t *testing.T) {
	const total, retrying = 10000, "tasks.retry.1h"
	w := newWorld(t)
	w.apply(tasks, "queue: {type: Quorum}\nfailures: {retryDelays: [1h]}")
	w.awaitReady(tasks)
	w.awaitSetting(tasks, "dead-letter-strategy", "at-least-once")
	w.operator.kill()
	// The broker dead-letters a few hundred a second, so the rest are copies of one real failure.
	w.publish(1, fail)
	w.reject(1)
	w.awaitStored("tasks.failed", 1)
	ch := w.Channel()
	failed, _, err := ch.Get("tasks.failed", true)
	must(t, err)
	messages, missing := make([]amqp.Publishing, total), map[string]bool{}
	for i := range messages {
		messages[i] = amqp.Publishing{MessageId: fmt.Sprint(i), Headers: failed.Headers, DeliveryMode: amqp.Persistent}
		missing[messages[i].MessageId] = true
	}
	w.PublishMessages("tasks.failed", messages...)

	moved := func() int {
		queue, err := ch.QueueDeclarePassive(retrying, true, false, false, false, nil)
		must(t, err)
		return queue.Messages
	}
	w.operator.start()
	for began := time.Now(); moved() < total/10 && time.Since(began) < patience; {
		time.Sleep(5 * time.Millisecond)
	}
	w.operator.kill()
	if got := moved(); got < total/10 || got >= total {
		t.Fatalf("the operator was killed after %d moves, which is not amid %d", got, total)
	}
	w.operator.start()

	deliveries, err := ch.Consume(retrying, "", true, false, false, false, nil)
	for must(t, err); len(missing) > 0; {
		select {
		case d := <-deliveries:
			delete(missing, d.MessageId)
		case <-time.After(patience):
			t.Fatalf("%d messages never arrived", len(missing))
		}
	}
	w.awaitStored("tasks.failed", 0)
}

func TestWithoutABrokerTheFallbackHoldsAndNothingLeaks(t *testing.T) {
	w := newWorld(t)
	nobody, err := broker.FreeAddress()
	must(t, err)
	w.secret("rabbitmq", map[string]string{"uri": "amqp://guest:guest@" + nobody, "managementUri": "http://" + nobody})
	f := w.newFleet(0)
	w.apply(tasks, workers+"scaling: {maxReplicas: 5, fallbackReplicas: 2}\nfailures: {action: Discard}")
	w.awaitTrouble(tasks, v1alpha1.ReasonBrokerUnreachable, nobody, "refused")
	w.awaitCounts("-/-/-/-")
	f.wantHistory(0, 0, 2)
	w.awaitDecision("fallbackReplicas")
	w.staysFlat(10)
}

// staysFlat watches the operator's sockets and goroutines while each WorkQueue fails so many polls.
func (w *world) staysFlat(polls float64) {
	w.t.Helper()
	failed := func() float64 {
		return w.operator.metric("workqueue_operator_broker_errors_total", `workqueue="tasks"`)
	}
	const sockets, goroutines, slack = "process_open_fds", "go_goroutines", 6
	before, until := map[string]float64{sockets: w.operator.metric(sockets), goroutines: w.operator.metric(goroutines)}, failed()+polls
	await.Until(w.t, time.Duration(polls)*time.Second+patience, func() error { return equal("having failed enough", failed() >= until, true) })
	for name, was := range before {
		if now := w.operator.metric(name); now > was+slack {
			w.t.Errorf("%s went from %v to %v", name, was, now)
		}
	}
}
