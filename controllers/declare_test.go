//go:build integration

package controllers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestAMissingQueueIsDeclaredAndItsFirstMessageStartsAPod(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"scaling: {maxReplicas: 5, scaleDownDelay: 1s}")
	w.awaitReady(tasks)
	w.awaitEvent(corev1.EventTypeNormal, "Declared", `queue "tasks"`)
	w.publish(1, hold)
	w.awaitCounts("0/1/0/0")
	w.until(func() error {
		table := strings.Fields(w.kubectl("", "get", "wq"))
		return equal("kubectl get", strings.Join(table[:len(table)-1], " "), "NAME WAITING UNACKED DEAD PODS READY REASON AGE tasks 0 1 0 1 True Ready")
	})
	f.release()
	f.wantHistory(0, 0, 1, 0)
}

func TestSettingsChangeUnderStoredMessagesAndAWorkerCanStillRedeclare(t *testing.T) {
	w := newWorld(t)
	for name, arguments := range map[string]amqp.Table{"Classic": nil, "Quorum": {"x-queue-type": "quorum"}} {
		queue := strings.ToLower(name)
		w.apply(queue, fmt.Sprintf("queue: {type: %s, messageTTL: 1h, maxLength: 1000}", name))
		w.awaitReady(queue)
		w.awaitSetting(queue, "dead-letter-exchange", contract.FailuresExchange)
		w.Declare(queue, arguments)
		w.Publish(queue, strings.Split("0123456789", "")...)

		w.apply(queue, fmt.Sprintf("queue: {type: %s, messageTTL: 2h, maxLength: 3, ackTimeout: 3h}", name))
		w.awaitSetting(queue, "message-ttl", "7200000")
		w.awaitSetting(queue, "max-length", "3")
		w.awaitSetting(queue, "consumer-timeout", "10800000")
		w.awaitStored(queue, 10)
	}
}

func TestArgumentsKeepTheirTypes(t *testing.T) {
	w := newWorld(t)
	w.apply(tasks, "queue: {type: Classic, arguments: {x-single-active-consumer: true, x-max-priority: 5}}")
	w.awaitReady(tasks)
	w.Declare(tasks, amqp.Table{"x-single-active-consumer": true, "x-max-priority": 5})
}

func TestAQueueOfAnotherTypeIsKeptNamedAndStillScaled(t *testing.T) {
	w := newWorld(t)
	w.Declare(tasks, nil)
	w.publish(10, hold)
	f := w.newFleet(0)
	w.apply(tasks, scaled+"queue: {type: Quorum, deletionPolicy: Delete}")
	w.awaitTrouble(tasks, v1alpha1.ReasonQueueConflict, "classic", "Quorum", "spec.queue.type")
	f.wantHistory(0, 0, 10)

	w.delete(w.wq(tasks))
	w.awaitGone(&v1alpha1.WorkQueue{ObjectMeta: w.meta(tasks)})
	w.awaitStored(tasks, 10)
}

func TestAnAdministratorsPolicyStaysInForceAndIsFollowed(t *testing.T) {
	w := newWorld(t)
	limit := func(bytes int) {
		w.Do(http.MethodPut, w.Path("policies", "all"), map[string]any{"pattern": ".*", "definition": map[string]int{"max-length-bytes": bytes}}, nil)
	}
	limit(1 << 20)
	w.apply(tasks, "queue: {messageTTL: 1h}")
	w.awaitSetting(tasks, "message-ttl", "3600000")
	w.awaitSetting(tasks, "max-length-bytes", "1048576")
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonMayDropMessages, "tasks.dead", "max-length-bytes")
	limit(2 << 20)
	w.awaitSetting(tasks, "max-length-bytes", "2097152")
}

func TestAMissingExchangeIsNamedAndDriftIsRepaired(t *testing.T) {
	w := newWorld(t)
	const bound = "queue: {messageTTL: 1h, bindings: [{exchange: events, routingKey: %s}]}"
	w.apply(tasks, fmt.Sprintf(bound, "old"))
	w.awaitTrouble(tasks, v1alpha1.ReasonExchangeNotFound, "events")
	must(t, w.Channel().ExchangeDeclare("events", amqp.ExchangeTopic, true, false, false, false, nil))
	w.awaitReady(tasks)
	awaitKeys := func(want string) {
		w.until(func() error {
			var bindings []struct {
				Key string `json:"routing_key"`
			}
			w.Do(http.MethodGet, w.Path("bindings", "e", "events", "q", tasks), nil, &bindings)
			return equal("the bindings", fmt.Sprint(bindings), want)
		})
	}
	w.apply(tasks, fmt.Sprintf(bound, "new"))
	awaitKeys("[{new}]")
	w.awaitReady(tasks)

	w.Do(http.MethodDelete, w.Path("queues", tasks), nil, nil)
	w.awaitEvent(corev1.EventTypeWarning, "Repaired", `queue "tasks"`)
	awaitKeys("[{new}]")
	w.awaitReady(tasks)

	policy := w.wq(tasks).Status.Declared.Policy
	must(t, w.Channel().QueueUnbind(tasks, "new", "events", nil))
	w.Do(http.MethodDelete, w.Path("policies", policy), nil, nil)
	w.awaitEvent(corev1.EventTypeWarning, "Repaired", policy)
	awaitKeys("[{new}]")
	w.awaitSetting(tasks, "message-ttl", "3600000")
}

func TestEqualSettingsShareOnePolicyAndAWrongWorkQueueStopsNoOther(t *testing.T) {
	w := newWorld(t)
	w.apply("wrong", "queue: {type: Quorum, arguments: {x-max-length: many}}")
	w.apply("a", "queue: {name: 'a.*', messageTTL: 1h}")
	w.apply("b", "queue: {messageTTL: 60m}")
	w.Declare("abc", nil)
	w.awaitTrouble("wrong", v1alpha1.ReasonDeclareRefused, "x-max-length")
	w.awaitReady("a")
	w.awaitReady("b")
	must(t, equal("the policy", w.wq("a").Status.Declared.Policy, w.wq("b").Status.Declared.Policy))
	w.awaitSetting("a.*", "message-ttl", "3600000")
	w.awaitSetting("abc", "message-ttl", "")
}
