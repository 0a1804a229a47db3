//go:build integration

package controllers_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// awaitEachQueue takes name=ready/unacked/retrying/dead for each of status.queues, and a pattern's matches before that.
func (w *world) awaitEachQueue(want ...string) {
	w.t.Helper()
	w.until(func() error {
		var got []string
		for _, q := range w.wq(tasks).Status.Queues {
			var counts []string
			for _, count := range []*int64{q.MessagesReady, q.MessagesUnacked, q.MessagesRetrying, q.MessagesDead} {
				if counts = append(counts, "-"); count != nil {
					counts[len(counts)-1] = fmt.Sprint(*count)
				}
			}
			if q.Matches != nil {
				q.Name = fmt.Sprint(*q.Matches, q.Pattern)
			}
			got = append(got, q.Name+"="+strings.Join(counts, "/"))
		}
		return equal("the queues", fmt.Sprint(got), fmt.Sprint(want))
	})
}

func (w *world) rejectOneOf(queue string) {
	w.t.Helper()
	w.Publish(queue, fail)
	delivery, _, err := w.Channel().Get(queue, false)
	must(w.t, err)
	must(w.t, delivery.Reject(false))
}

func (w *world) queueNames() string {
	w.t.Helper()
	var queues []struct{ Name string }
	w.Do(http.MethodGet, w.Path("queues")+"?disable_stats=true&sort=name", nil, &queues)
	return fmt.Sprint(queues)
}

func TestADeclaredExtraQueueIsKeptRepairedOwnedAndDeleted(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	w.Declare("watched", nil)
	const spec = workers + "queue: {type: Quorum, ackTimeout: 1h, deletionPolicy: Delete}\n" +
		"scaling: {maxReplicas: 5, extraQueues: [{name: high, declare: true}, {name: watched%s}]}"
	w.apply(tasks, fmt.Sprintf(spec, ""))
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonMayDropMessages, `"watched"`, "declare: true")
	w.awaitSetting("high", "consumer-timeout", "3600000")
	w.rejectOneOf("high")
	w.Publish("watched", hold, hold)
	w.awaitEachQueue("tasks=0/0/0/0", "high=0/0/0/1", "watched=2/0/-/-")
	w.awaitCounts("2/0/0/1")

	w.Do(http.MethodDelete, w.Path("queues", "high"), nil, nil)
	w.awaitEvent(corev1.EventTypeWarning, "Repaired", `queue "high"`)
	w.Declare("high", amqp.Table{"x-queue-type": "quorum"})

	w.apply("later", "queue: {name: high.dead}")
	w.awaitTrouble("later", v1alpha1.ReasonQueueInUse, w.ns+"/tasks", `"high"`)
	w.delete(w.wq("later"))

	w.apply(tasks, fmt.Sprintf(spec, ", declare: true"))
	w.awaitTrouble(tasks, v1alpha1.ReasonQueueConflict, `"watched" exists as classic`)
	wq := w.wq(tasks)
	w.delete(wq)
	w.awaitGone(wq)
	w.awaitEvent(corev1.EventTypeWarning, "QueueLeft", `"watched"`)
	must(t, equal("the queues that are left", w.queueNames(), "[{watched} {watched.dead}]"))
}

func TestAnExtraQueueThatAnotherWorkQueueHasIsLeftToIt(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	const spec = workers + "scaling: {maxReplicas: 5, extraQueues: [%s]}"
	w.apply(tasks, fmt.Sprintf(spec, ""))
	w.awaitReady(tasks)
	w.until(func() error {
		return equal("a later second", time.Since(w.wq(tasks).CreationTimestamp.Time) > time.Second, true)
	})
	w.apply("newer", "queue: {messageTTL: 1h}")
	w.awaitReady("newer")
	w.apply(tasks, fmt.Sprintf(spec, "{name: newer, declare: true}, {name: tasks.dead, declare: true}"))
	w.awaitTrouble(tasks, v1alpha1.ReasonQueueInUse, w.ns+"/newer", `"tasks.dead" is not declared`)
	must(t, isReady(w.wq("newer")))
	w.apply(tasks, fmt.Sprintf(spec, "{name: newer}"))
	w.awaitReady(tasks) // the other's policy keeps its failures
	w.awaitSetting("newer", "message-ttl", "3600000")
}

func TestPatternsAndGoneQueuesSizeTheFleet(t *testing.T) {
	w := newWorld(t)
	for _, queue := range []string{"tenant-a", "tenant-b", "tenant-a.dead", "gone"} {
		w.Declare(queue, nil)
		w.Publish(queue, hold, hold)
	}
	f := w.newFleet(0)
	const spec = workers + "failures: {action: Discard}\nscaling: {maxReplicas: 50, messagesPerPod: 1, scaleDownDelay: 1s, extraQueues: [{pattern: '%s'}, {name: gone}]}"
	w.apply(tasks, fmt.Sprintf(spec, "^tenant-"))
	w.awaitEachQueue("tasks=0/0/0/-", "2^tenant-=4/0/-/-", "gone=2/0/-/-")
	f.awaitReplicas(6)
	w.awaitReady(tasks)

	w.apply(tasks, fmt.Sprintf(spec, "^tenant-("))
	w.awaitTrouble(tasks, v1alpha1.ReasonPatternInvalid, "missing closing )")
	w.apply(tasks, fmt.Sprintf(spec, "^tenant-"))
	for _, queue := range []string{"tenant-a", "tenant-b", "gone"} {
		w.Do(http.MethodDelete, w.Path("queues", queue), nil, nil)
	}
	f.awaitReplicas(0)
	w.awaitEachQueue("tasks=0/0/0/-", "0^tenant-=0/0/-/-", "gone=0/0/-/-")
	w.awaitCondition(tasks, v1alpha1.ConditionQueueDeclared, metav1.ConditionTrue, v1alpha1.ReasonQueueNotFound, `"gone"`)
}

func TestRetriesThatWaitForRoomAreCounted(t *testing.T) {
	w := newWorld(t)
	for _, kind := range []string{"Classic", "Quorum"} {
		w.apply(tasks, "queue: {deletionPolicy: Delete, maxLength: 2, type: "+kind+"}\nfailures: {retryDelays: [10ms]}")
		w.awaitReady(tasks)
		w.awaitSetting(tasks, "max-length", "2")
		w.Publish("tasks.retry.10ms", slices.Repeat([]string{hold}, 15)...)
		w.until(func() error {
			s := w.wq(tasks).Status
			if s.MessagesReady == nil || s.MessagesRetrying == nil || *s.MessagesReady < 2 {
				return fmt.Errorf("the %s queue is not full", kind)
			}
			return equal("the waiting and retrying messages", *s.MessagesReady+*s.MessagesRetrying, 15)
		})
		wq := w.wq(tasks)
		w.delete(wq)
		w.awaitGone(wq)
	}
}

func TestTwoSpellingsOfOneBrokerAreOneBroker(t *testing.T) {
	w := newWorld(t)
	respelled := secretFor(w.Vhost)
	for key, value := range respelled {
		respelled[key] = strings.Replace(value, rabbit.Host, "localhost", 1)
	}
	w.secret("respelled", respelled)
	const newer = "broker: {secretRef: {name: respelled}}\nqueue: {name: tasks, deletionPolicy: Delete, messageTTL: 1h}"
	w.apply(tasks, "")
	w.awaitReady(tasks)
	w.publish(3, hold)
	w.apply("the-newer", newer)
	w.awaitTrouble("the-newer", v1alpha1.ReasonQueueInUse, w.ns+"/tasks")
	w.awaitSetting(tasks, "message-ttl", "")

	// Statuses from before identities, in which both have declared, and a deletion that waited for the upgrade.
	w.operator.kill()
	for name, address := range map[string]string{tasks: rabbit.Address(), "the-newer": fmt.Sprint("localhost:", rabbit.Port)} {
		wq := w.wq(name)
		wq.Status.Declared = &v1alpha1.Declared{Broker: address, Vhost: w.Name, Queues: []string{tasks, "tasks.dead"}}
		must(t, api.Status().Update(t.Context(), wq))
	}
	wq := w.wq("the-newer")
	w.delete(wq)
	w.operator.start()
	w.awaitGone(wq)
	w.awaitEvent(corev1.EventTypeWarning, "QueueLeft", w.ns+"/tasks")
	w.awaitStored(tasks, 3)
}

func TestACARefIsFollowedAndReachesTheWorkers(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	w.secret("rabbitmq", map[string]string{
		"host": "localhost", "port": fmt.Sprint(rabbit.TLSPort), "username": "guest", "password": "guest",
		"managementUri": fmt.Sprint("https://localhost:", rabbit.ManagementTLSPort),
	})
	w.apply(tasks, workers+"broker: {secretRef: {name: rabbitmq}, caRef: {name: ca}, vhost: "+w.Name+"}")
	w.awaitTrouble(tasks, v1alpha1.ReasonSecretNotFound, `"ca"`)
	w.secret("ca", map[string]string{"tls.crt": rabbit.PKI.CA})
	w.awaitTrouble(tasks, v1alpha1.ReasonSecretInvalid, `"ca"`, "ca.crt")
	w.secret("ca", map[string]string{"ca.crt": rabbit.PKI.ClientCert})
	w.awaitTrouble(tasks, v1alpha1.ReasonTLSFailed, "caRef")
	w.secret("ca", map[string]string{"ca.crt": rabbit.PKI.CA})
	w.awaitReady(tasks)
	w.until(func() error {
		var derived corev1.Secret
		w.get("worker-workqueue", &derived)
		return equal("the workers' CA", string(derived.Data[contract.KeyCA]), rabbit.PKI.CA)
	})
}

func TestAWrongPasswordForTheWorkersIsNamedAtZeroPods(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	user := w.addUser("worker", "")["username"]
	w.secret("own", map[string]string{"username": user, "password": "guessed"})
	w.apply(tasks, "workers: {targetRef: {name: worker}, secretRef: {name: own}}")
	w.awaitTrouble(tasks, v1alpha1.ReasonLoginRefused, `"own"`, user)
	w.secret("own", map[string]string{"username": user, "password": password})
	w.awaitReady(tasks)
}
