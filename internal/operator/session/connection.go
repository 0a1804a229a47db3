package session

import (
	"context"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// A sharedConnection is the movers' AMQP connection, which is open while any of them uses it. It is
// apart from the poller's, since a broker alarm blocks a connection that publishes.
type sharedConnection struct {
	client *rabbitmq.Client

	mu           sync.Mutex
	conn         *client.Conn
	users        int
	dialErr      error
	dialFailedAt time.Time
}

// use calls work with an open connection.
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
		if err := s.dial(ctx); err != nil {
			return nil, err
		}
	}
	s.users++
	return s.conn, nil
}

// dial is called with the lock held. One failure answers for all who waited for that lock.
func (s *sharedConnection) dial(ctx context.Context) error {
	if time.Since(s.dialFailedAt) < retryDelay {
		return s.dialErr
	}
	conn, err := client.Open(func(filter client.Filter) (*amqp.Connection, error) {
		return s.client.DialFiltered(ctx, "mover", filter)
	})
	s.conn = conn
	// The failure of a task that was stopped says nothing about the broker.
	if err != nil && ctx.Err() == nil {
		s.dialErr = err
		s.dialFailedAt = time.Now()
	}
	return err
}

func (s *sharedConnection) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	if s.users == 0 && s.conn != nil {
		rabbitmq.Hangup(s.conn.Connection)
		s.conn = nil
	}
}
