//go:build integration && chaos

package controllers_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

// consumeWith acks each message of the queue tasks after its job, until the connection ends.
func consumeWith(conn *amqp.Connection, job func()) {
	for d := range consumeTasks(conn) {
		job()
		_ = d.Ack(false) // a lost connection ends the loop
	}
}

func TestASaturatedDependencyIsNamedAndHoldsThePodsUntilItRecovers(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	twoAtOnce := make(chan struct{}, 2)
	query := func() {
		select {
		case twoAtOnce <- struct{}{}:
			defer func() { <-twoAtOnce }()
		case <-f.released:
		}
		time.Sleep(500 * time.Millisecond)
	}
	f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) { consumeWith(conn, query) })
	})
	w.apply(tasks, withSidecar+"\nscaling: {maxReplicas: 10}")
	w.awaitReady(tasks)
	w.publish(6000, "")

	isHeld := func() error {
		wq := w.wq(tasks)
		if replicas := *w.deployment("worker").Spec.Replicas; replicas > 5 {
			return fmt.Errorf("the replicas went %v, for %q", f.replicas(), wq.Status.Decision)
		}
		return hasCondition(wq, v1alpha1.ConditionScalingActive, metav1.ConditionTrue, v1alpha1.ReasonDependencySaturated)
	}
	await.Until(t, 3*time.Minute, isHeld)
	await.Throughout(t, 90*time.Second, isHeld)
	w.awaitReady(tasks)

	f.release()
	soFar := len(f.replicas())
	await.Until(t, 2*time.Minute, func() error {
		if !slices.Contains(f.replicas()[soFar:], 10) {
			return fmt.Errorf("the replicas went %v, for %q", f.replicas(), w.wq(tasks).Status.Decision)
		}
		return nil
	})
	t.Log("the replicas went", f.replicas())
}
