package retry

import (
	"cmp"
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
)

const (
	// windDown is how long a batch that is under way may take once its context has ended.
	windDown       = 3 * time.Second
	returnPatience = 10 * time.Second
)

// within runs work. No call of the library takes a context, and the connection is not ours to
// close: so once ctx ends, work that is stuck on the broker is left to end with the connection.
func within(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(windDown):
		return ctx.Err()
	}
}

// A source is a channel that a queue's messages are taken on. What it has not acked goes back on close.
//
// It settles in transactions, which make one command of a batch. A channel holds back its commands to
// a quorum queue beyond 32, and drops them if it closes.
type source struct {
	*amqp.Channel
	queue     string
	closed    chan *amqp.Error
	contested bool
}

func openSource(conn *client.Conn, queue string) (*source, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	return &source{Channel: channel, queue: queue, closed: channel.NotifyClose(make(chan *amqp.Error, 1))}, channel.Tx()
}

func (s *source) close() { _ = s.Close() } // it fails only if it has closed

func (s *source) ack(tags []uint64) error {
	return s.commit(tags, func(tag uint64) error { return s.Ack(tag, false) })
}

func (s *source) requeue(tags []uint64) error {
	return s.commit(tags, func(tag uint64) error { return s.Nack(tag, false, true) })
}

func (s *source) commit(tags []uint64, settle func(tag uint64) error) (err error) {
	if len(tags) == 0 {
		return nil
	}
	for _, tag := range tags {
		err = cmp.Or(err, settle(tag))
	}
	return cmp.Or(err, s.TxCommit())
}

func (s *source) ready() (int, error) {
	queue, err := s.QueueDeclarePassive(s.queue, true, false, false, false, nil)
	return queue.Messages, err
}

// returning waits until the n messages that giveBack returns are ready, since a nack has no answer.
// If they are not, someone else is taking them, and it does not wait again.
func (s *source) returning(n int, giveBack func() error) error {
	before, err := s.ready()
	if err != nil {
		return err
	}
	if err := giveBack(); err != nil {
		return err
	}
	for began := time.Now(); !s.contested; time.Sleep(time.Millisecond + time.Since(began)/10) {
		s.contested = time.Since(began) > returnPatience
		if now, err := s.ready(); err != nil || now >= before+n {
			return err
		}
	}
	return nil
}

func (s *source) whyEnded() error {
	if !s.IsClosed() {
		return errors.New("the broker cancelled the consumer, as it does when the queue is deleted")
	}
	if err := <-s.closed; err != nil {
		return err
	}
	return amqp.ErrClosed
}
