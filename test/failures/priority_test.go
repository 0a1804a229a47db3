//go:build integration

package failures_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/deadletter"
)

// From RabbitMQ 4.3, a quorum queue delivers a message without a priority before one with a low priority.
func TestNewerMessagesWithoutAPriorityHideNoOlderOneFromARedrive(t *testing.T) {
	t.Parallel()
	f := newFixture(t, current, quorum, 0)
	began := time.Now()
	f.PublishMessages(f.Dead, amqp.Publishing{Body: []byte("old"), Priority: 1})
	newer := amqp.Publishing{Headers: amqp.Table{"x-workqueue-failed-at": began.Add(time.Hour)}}
	f.PublishMessages(f.Dead, newer, newer)

	moved, err := f.scanner(1).Redrive(t.Context(), f.conn, deadletter.RedriveOptions{WorkQueue: f.Work, ID: "once", StartedAt: began})
	f.must(err)
	if moved != 1 {
		t.Fatal("the old message was not moved")
	}
	f.wantBodies(f.Work, []string{"old"})
}
