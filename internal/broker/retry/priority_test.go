//go:build integration

package retry_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/retry"
)

// From RabbitMQ 4.3, a quorum queue delivers a message without a priority before one with a low priority.
func TestNewerMessagesWithoutAPriorityHideNoOlderOneFromARedrive(t *testing.T) {
	t.Parallel()
	f := newFixture(t, current, quorum, 0)
	began := time.Now()
	f.PublishMessages(f.Dead, amqp.Publishing{Body: []byte("old"), Priority: 1})
	newer := amqp.Publishing{Headers: amqp.Table{"x-workqueue-failed-at": began.Add(time.Hour)}}
	f.PublishMessages(f.Dead, newer, newer)

	moved, err := f.sieve(1).Redrive(t.Context(), f.conn, retry.Redrive{Work: f.Work, ID: "once", Began: began})
	f.must(err)
	if moved != 1 {
		t.Fatal("the old message was not moved")
	}
	f.wantBodies(f.Work, []string{"old"})
}
