//go:build integration

package sidecar

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func TestAJobPastItsTimeoutFailsOnlyOnceItHasEnded(t *testing.T) {
	t.Parallel()
	timeout := func(s *contract.Settings) { s.JobTimeout = time.Second }
	for name, end := range map[string]func(*amqp.Connection, amqp.Delivery) error{
		"by a late ack":   func(_ *amqp.Connection, d amqp.Delivery) error { return d.Ack(false) },
		"with its worker": func(conn *amqp.Connection, _ amqp.Delivery) error { return conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startKeeping(t, "classic", sidecartest.Concurrency(2), timeout)
			f.vhost.Publish(tasks, "hangs")
			conn, ch := f.Connect()
			hung := receive(t, f.consume(ch, tasks))
			f.gateIs(contract.GateTimedOut)

			// The pod takes nothing more, and a drain does not wait for the job. But its retry must.
			f.vhost.Publish(tasks, "next")
			f.settles(tasks, 1, 0)
			f.terminate().Returns("drained")
			f.settles(other, 0, 0)

			must(t, end(conn, hung))
			f.settles(other, 1, 0)
			f.settles(tasks, 1, 0)
		})
	}
}
