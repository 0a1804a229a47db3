//go:build unix

package sidecartest

import (
	"fmt"
	"strconv"
	"testing"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

// Fill publishes messages numbered from 1.
func Fill(v *broker.Vhost, queue string, count int) {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i + 1)
	}
	v.Publish(queue, bodies...)
}

// Settles waits until a queue has these counts, and checks that they stay.
func Settles(t testing.TB, v *broker.Vhost, queue string, ready, consumers int) {
	t.Helper()
	check := func() error {
		q, err := v.Inspect(queue)
		if err == nil && (q.Messages != ready || q.Consumers != consumers) {
			return fmt.Errorf("%s has %d ready and %d consumers, want %d and %d", queue, q.Messages, q.Consumers, ready, consumers)
		}
		return err
	}
	await.Until(t, Patience, check)
	await.Throughout(t, Glance, check)
}
