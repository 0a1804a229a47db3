//go:build integration

package controllers_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/broker"
)

func (w *world) reject(count int) {
	w.t.Helper()
	w.rejectIn(tasks, count)
}

func (w *world) rejectIn(queue string, count int) {
	w.t.Helper()
	ch := w.Channel()
	for range count {
		w.until(func() error {
			d, ok, err := ch.Get(queue, false)
			if err != nil || !ok {
				return fmt.Errorf("no message to reject: %w", err)
			}
			return d.Reject(false)
		})
	}
}

func (w *world) redrive(request string) {
	w.t.Helper()
	w.kubectl("", "annotate", "--overwrite", "workqueue/tasks", v1alpha1.RedriveAnnotation+"="+request)
}

func (w *world) awaitRedrive(what string, done func(v1alpha1.Redrive) bool) {
	w.t.Helper()
	w.until(func() error {
		if r := w.wq(tasks).Status.Redrive; r == nil || !done(*r) {
			return fmt.Errorf("the redrive is %+v, want it %s", r, what)
		}
		return nil
	})
}

func TestFailuresAreRetriedKeptAndSentBack(t *testing.T) {
	t.Parallel()
	for line, b := range map[string]*broker.Broker{"current": rabbit, "older": broker.New(t, broker.Options{Line: broker.Older})} {
		for _, kind := range []string{"Quorum", "Classic"} {
			t.Run(line+" "+kind, func(t *testing.T) {
				t.Parallel()
				w := newNamespace(t, b.NewVhost(t)).served()
				f := w.newFleet(0).run()
				w.apply(tasks, scaled+"queue: {type: "+kind+"}\nfailures: {retryDelays: [200ms, 400ms]}")
				w.awaitReady(tasks)
				w.Publish(tasks, failTwice, fail)
				f.awaitCount(&f.started, 6)
				f.awaitCount(&f.acked, 1)
				w.awaitCounts("0/0/0/1")

				w.redrive("1")
				w.awaitEvent(corev1.EventTypeNormal, "Redriven", "Moved 1 ")
				f.awaitCount(&f.started, 9)
				w.awaitStored("tasks.dead", 1)
			})
		}
	}
}

func TestByDefaultRejectedExpiredAndCrashingMessagesAreKept(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "queue: {type: Quorum}")
	w.awaitReady(tasks)
	w.awaitSetting(tasks, "dead-letter-strategy", "at-least-once")
	w.operator.kill()
	w.publish(1, fail)
	w.reject(1)
	w.PublishMessages(tasks, amqp.Publishing{Expiration: "1"})
	w.awaitStored("tasks.dead", 2)
	w.publish(1, "crash")
	// The broker takes a moment to put the message back, so a try may find none.
	w.until(func() error {
		ch := w.Channel()
		_, gotOne, err := ch.Get(tasks, false)
		must(t, errors.Join(err, ch.Close()))
		if gotOne {
			return errors.New("the message is still being delivered")
		}
		dead, err := w.Inspect("tasks.dead")
		return errors.Join(err, equal("the dead messages", dead.Messages, 3))
	})
}

func TestAWaitingRetryHoldsNoPodAndOutlastsItsDelayBeingRemoved(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	w.apply(tasks, workers+"failures: {retryDelays: [1h, 3600000ms]}")
	w.awaitReady(tasks)
	must(t, equal("the queues", fmt.Sprint(slices.Sorted(slices.Values(w.wq(tasks).Status.Declared.Queues))), "[tasks tasks.dead tasks.failed tasks.retry.1h]"))
	w.publish(1, fail)
	w.reject(1)
	w.awaitStored("tasks.retry.1h", 1)
	w.awaitCounts("0/0/1/0")

	w.apply(tasks, scaled)
	w.awaitReady(tasks)
	w.awaitCounts("0/0/1/0")
	f.wantHistory(0, 0)

	// A reject makes the retry queue dead-letter the message, just as the end of its delay would.
	w.rejectIn("tasks.retry.1h", 1)
	f.wantHistory(0, 0, 1)
	w.reject(1)
	w.awaitCounts("0/0/0/1")
}

func TestFailuresFromWhileTheOperatorWasAwayAreNotStranded(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "failures: {retryDelays: [1h]}")
	w.awaitReady(tasks)
	w.operator.kill()
	w.publish(3, fail)
	w.reject(3)
	w.awaitStored("tasks.failed", 3)
	w.apply(tasks, "")
	w.operator.start()
	w.awaitStored("tasks.dead", 3)
	w.awaitCounts("0/0/0/3")
}

func TestAnAdoptedQueueKeepsItsDeadLetterExchange(t *testing.T) {
	w := newWorld(t)
	w.Declare("theirs", nil)
	w.Declare(tasks, nil)
	w.Do(http.MethodPut, w.Path("policies", "theirs"), map[string]any{
		"pattern": "^tasks$", "definition": map[string]string{"dead-letter-exchange": "", "dead-letter-routing-key": "theirs"},
	}, nil)
	w.apply(tasks, "queue: {messageTTL: 1h}")
	w.awaitSetting(tasks, "message-ttl", "3600000")
	w.publish(1, fail)
	w.reject(1)
	w.awaitStored("theirs", 1)
}

func TestARedriveWaitsForRoomAndResumesAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "queue: {maxLength: 4}")
	w.awaitReady(tasks)
	w.Publish("tasks.dead", slices.Repeat([]string{hold}, 10)...)
	w.redrive("1")
	w.awaitRedrive("held up", func(r v1alpha1.Redrive) bool { return r.Total == 10 && r.Moved == 4 && r.Message != "" })
	w.operator.kill()
	w.Publish("tasks.dead", "died later")
	w.apply(tasks, "")
	w.operator.start()
	w.awaitRedrive("complete", func(r v1alpha1.Redrive) bool { return r.Moved == 10 && r.CompletionTime != nil })
	w.operator.restart()
	w.awaitCounts("10/0/0/1")
}

func TestARestoredManifestRedrivesNothing(t *testing.T) {
	w := newWorld(t)
	w.Declare("tasks.dead", nil)
	w.Publish("tasks.dead", hold)
	w.applyManifest(`{apiVersion: workqueue.dev/v1alpha1, kind: WorkQueue, spec: {broker: {secretRef: {name: rabbitmq}}},
  metadata: {name: tasks, annotations: {workqueue.dev/redrive: "1"}}}`)
	w.awaitRedrive("complete", func(r v1alpha1.Redrive) bool { return r.Moved == 0 && r.CompletionTime != nil })
	w.awaitCounts("0/0/0/1")
}

func TestAMessageThatCannotBeMovedHoldsUpNoOtherAndIsNamed(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{tasks, "other"} {
		w.apply(name, "failures: {retryDelays: [1h]}")
		w.awaitReady(name)
	}
	w.PublishMessages(tasks, amqp.Publishing{Headers: amqp.Table{"h": strings.Repeat("x", 130_800)}})
	w.reject(1)
	w.awaitStored("tasks.dead", 1)

	// Only another protocol can bring headers that no AMQP frame holds.
	w.Do(http.MethodPost, w.Path("exchanges", "amq.default", "publish"), map[string]any{
		"routing_key": "tasks.failed", "payload": "", "payload_encoding": "string",
		"properties": map[string]any{"headers": map[string]string{"h": strings.Repeat("x", 140_000)}},
	}, nil)
	w.awaitTrouble(tasks, v1alpha1.ReasonRetriesStalled, "frame_max", `purge tasks`, `--queue "tasks.failed" --limit 1`)
	w.publish(1, fail)
	w.reject(1)
	w.awaitStored("tasks.retry.1h", 1)
	w.Publish("other.failed", fail)
	w.awaitStored("other.dead", 1)
	must(t, isReady(w.wq("other")))
	w.redrive("1")
	w.awaitStored(tasks, 1)
}

func TestEachDeclaredQueueKeepsItsOwnFailuresAndARedriveCoversAll(t *testing.T) {
	w := newWorld(t)
	w.newFleet(0)
	spec := workers + "scaling: {maxReplicas: 1, extraQueues: [{name: low, declare: true}]}\nfailures: {retryDelays: [100ms]}\n"
	w.apply(tasks, spec+"queue: {type: Quorum}")
	w.awaitSetting("low", "dead-letter-strategy", "at-least-once")
	w.awaitSetting(tasks, "dead-letter-strategy", "at-least-once")
	w.publish(1, fail)
	w.Publish("low", fail, fail)
	w.reject(2)
	w.rejectIn("low", 4)
	w.awaitStored("tasks.dead", 1)
	w.awaitStored("low.dead", 2)

	w.redrive("1")
	w.awaitRedrive("complete", func(r v1alpha1.Redrive) bool {
		return r.CompletionTime != nil && r.Moved == 3 && slices.Equal(r.Queues, []v1alpha1.RedrivenQueue{{Name: tasks, Total: 1, Moved: 1}, {Name: "low", Total: 2, Moved: 2}})
	})
	w.awaitStored(tasks, 1)
	w.awaitStored("low", 2)
}

// BenchmarkHugeRetries has 20 WorkQueues retry three messages of 15 MB each, all at once.
func BenchmarkHugeRetries(b *testing.B) {
	const queues, each = 20, 3
	e := newEstate(b, 0, "")
	name := func(i int) string { return fmt.Sprint("q", i) }
	for i := range queues {
		e.apply(name(i), "failures: {retryDelays: [1h]}")
	}
	for i := range queues {
		e.awaitReady(name(i))
	}
	e.operator.kill()
	for i := range queues {
		e.Publish(name(i), slices.Repeat([]string{strings.Repeat("x", 15_000_000)}, each)...)
		e.rejectIn(name(i), each)
		e.awaitStored(name(i)+".failed", each)
	}
	e.operator.start()
	began := time.Now()
	for i := range queues {
		e.awaitStored(name(i)+".retry.1h", each)
	}
	b.ReportMetric(time.Since(began).Seconds(), "moved-s")
	status := e.procFields(e.operator.process.Process.Pid, "status")
	b.ReportMetric(e.number(status[slices.Index(status, "VmHWM:")+1])/1024, "peak-rss-MiB")
}

func TestStalledRetriesQuoteTheBrokersTroubleAsOneSentence(t *testing.T) {
	w := newWorld(t)
	w.secret("rabbitmq", w.addUser("operator", "monitoring,policymaker"))
	w.apply(tasks, "failures: {retryDelays: [1h]}")
	w.awaitReady(tasks)

	user := w.ns + "-operator"
	w.Do(http.MethodPut, "user-limits/"+user+"/max-connections", map[string]int{"value": 0}, nil)
	var message string
	w.until(func() error {
		w.Do(http.MethodDelete, "connections/username/"+user, nil, nil)
		wq := w.wq(tasks)
		message = meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionQueueDeclared).Message
		return hasCondition(wq, v1alpha1.ConditionQueueDeclared, metav1.ConditionFalse, v1alpha1.ReasonRetriesStalled, "connection limit")
	})
	if !strings.HasSuffix(message, "or close connections.") {
		t.Errorf("got %q", message)
	}
}
