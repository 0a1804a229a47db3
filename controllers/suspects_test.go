//go:build integration

package controllers_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/origin"
)

// runRequeuers runs workers that nack the message "poison" with requeue, as pika and amqplib do by default.
func (w *world) runRequeuers() *node {
	f := w.newFleet(0)
	return f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			for d := range consumeTasks(conn) {
				if string(d.Body) == "poison" {
					_ = d.Nack(false, true) // the test may be over
				} else {
					_ = d.Ack(false)
				}
			}
		})
	})
}

func TestARequeuedPoisonMessageGoesThroughItsRetriesAfterTheOthersAreDone(t *testing.T) {
	w := newWorld(t)
	n := w.runRequeuers()
	w.apply(tasks, steered(1, "")+"queue: {type: Classic}\nfailures: {retryDelays: [100ms, 100ms]}")
	n.awaitOnePod()
	w.Publish(tasks, "poison", "good", "better")

	dead := w.takeDead()
	from := origin.Of(&dead)
	if string(dead.Body) != "poison" || from.Attempt != 3 || dead.Headers[origin.HeaderReason] != "requeued" {
		t.Errorf("dead is %q with %v", dead.Body, dead.Headers)
	}
	w.awaitCounts("0/0/0/0")
}

// Under a rate limit the sidecar cancels consumers all the time, and the broker counts a message that
// crosses a cancel as returned.
func TestADeliveryLimitCountsOnlyJobsThatWentWrong(t *testing.T) {
	w := newWorld(t)
	n := w.runRequeuers()
	w.apply(tasks, steered(1, "rateLimit: {jobs: 100}")+"queue: {type: Quorum}\nfailures: {deliveryLimit: 1, retryDelays: [1h]}")
	n.awaitOnePod()
	w.awaitSetting(tasks, "delivery-limit", fmt.Sprint(math.MaxInt32))
	w.publish(300, "good")
	w.Publish(tasks, "poison")

	dead := w.takeDead()
	if string(dead.Body) != "poison" || dead.Headers[origin.HeaderReason] != "delivery_limit" {
		t.Errorf("dead is %q with %v", dead.Body, dead.Headers)
	}
	w.awaitCounts("0/0/0/0")
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
}
