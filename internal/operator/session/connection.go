package session

import (
	"context"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

const retryPause = 2 * time.Second

// A sharedConnection is open while somebody uses it. It is apart from the poller's, since a
// broker alarm blocks a connection that publishes.
type sharedConnection struct {
	client *rabbitmq.Client

	mu       sync.Mutex
	conn     *client.Conn
	users    int
	err      error
	failedAt time.Time
}

func (s *sharedConnection) use(ctx context.Context, work func(*client.Conn) error) error {
	conn, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer s.release()
	return work(conn)
}

func (s *sharedConnection) acquire(ctx context.Context) (*client.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil || s.conn.IsClosed() {
		// One failed dial answers for all who waited on it.
		if time.Since(s.failedAt) < retryPause {
			return nil, s.err
		}
		if s.conn, s.err = client.Open(func(filter client.Filter) (*amqp.Connection, error) {
			return s.client.DialFiltered(ctx, "mover", filter)
		}); s.err != nil {
			if ctx.Err() == nil { // a task that was ended says nothing about the broker
				s.failedAt = time.Now()
			}
			return nil, s.err
		}
	}
	s.users++
	return s.conn, nil
}

func (s *sharedConnection) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users--; s.users == 0 && s.conn != nil {
		rabbitmq.Hangup(s.conn.Connection)
		s.conn = nil
	}
}
