//go:build integration

package sidecar

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// The broker of these tests closes the connection over an eleventh consumer on a channel.

// ackOneByOne settles messages singly, each time waiting for the one that takes its place.
func (f *fixture) ackOneByOne(deliveries <-chan amqp.Delivery, held, count int) {
	f.t.Helper()
	var buffer []amqp.Delivery
	for range held {
		buffer = append(buffer, f.next(deliveries))
	}
	for range count {
		must(f.t, buffer[0].Ack(false))
		buffer = append(buffer[1:], f.next(deliveries))
	}
}

func TestAChannelStaysWithinTenConsumersAsItsUpstreamConsumersAreReplaced(t *testing.T) {
	const prefetch = 15
	onBothTypes(t, func(t *testing.T, queueType string) {
		f := startOn(t, queueType, sidecartest.Prefetch(prefetch))
		sidecartest.Fill(f.vhost, tasks, 100)
		_, ch := f.Connect()
		deliveries := f.consume(ch, tasks)
		f.holds(prefetch)
		f.change(sidecartest.Prefetch(prefetch), sidecartest.Paused)
		f.change(sidecartest.Prefetch(prefetch))
		f.ackOneByOne(deliveries, prefetch, 2*prefetch)

		// The worker's own consumers take their places back.
		for range 9 {
			f.consume(ch, other)
		}
		f.holds(prefetch)
	})
}

func TestARateLimitStaysWithinTenConsumers(t *testing.T) {
	t.Parallel()
	const prefetch = 15
	f := start(t, sidecartest.Prefetch(prefetch), sidecartest.Rate(20))
	sidecartest.Fill(f.vhost, tasks, 100)
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	var held []amqp.Delivery
	for range prefetch {
		held = append(held, f.next(deliveries))
	}
	// The jobs are slow, so the pod has earned more starts than it can use when each one ends.
	for _, d := range held {
		time.Sleep(200 * time.Millisecond) // the job
		must(t, d.Ack(false))
		f.next(deliveries)
	}
}
