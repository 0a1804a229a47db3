package consume

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	consumerTag  = "workqueue-worker"
	closeTimeout = 5 * time.Second

	// A channel passes at most this many acks at a time to a quorum queue, and drops the rest if
	// it closes. Nothing says when they have gone, so a session that has just sent more lingers.
	maxAcksUnderWay = 32
	linger          = 2 * time.Second
)

var errCancelled = errors.New("the broker cancelled the consumer, as it does when the queue is deleted")

// A session is one connection, with one consumer for each turn.
type session struct {
	*Consumer
	Source
	channel   *amqp.Channel
	closed    chan *amqp.Error
	cancelled chan string

	jobs sync.WaitGroup
	// kept offers the messages that Return declined, until over is closed.
	kept chan *amqp.Delivery
	over chan struct{}

	mu sync.Mutex
	// settled has the times at which the last messages left, as a ring whose oldest is at.
	settled [maxAcksUnderWay + 1]time.Time
	at      int
}

func newSession(c *Consumer, source Source) *session {
	return &session{Consumer: c, Source: source, kept: make(chan *amqp.Delivery), over: make(chan struct{})}
}

// serve starts jobs until ctx or the consumer ends.
func (s *session) serve(ctx context.Context) error {
	defer close(s.over)
	for turns, tag := 0, consumerTag; ; turns++ {
		turn := ctx
		if s.Turn != nil {
			turn, tag = s.Turn(ctx), fmt.Sprint(consumerTag, "-", turns)
		}
		if ctx.Err() != nil {
			return nil
		}
		deliveries, err := s.consume(ctx, tag)
		if err != nil {
			return err
		}
		if turns == 0 {
			s.Log.Info("Consuming")
		}
		next, err := s.startJobs(turn, deliveries)
		s.cancel(tag, next, deliveries)
		if err != nil {
			return err
		}
	}
}

// consume never asks for RabbitMQ's no-ack. That ignores the prefetch, and loses whatever has
// been sent to a worker that stops.
func (s *session) consume(ctx context.Context, tag string) (_ <-chan amqp.Delivery, err error) {
	if s.channel == nil {
		// A consume blocks for a minute while the queue's node is down, and takes no context. Only the
		// first may be cut short, as later ones share the connection with running jobs.
		defer context.AfterFunc(ctx, s.disconnect)()
		if s.channel, err = s.Conn.Channel(); err != nil {
			return nil, err
		}
		s.closed = s.channel.NotifyClose(make(chan *amqp.Error, 1))
		s.cancelled = s.channel.NotifyCancel(make(chan string, 1))
		if err = s.channel.Qos(s.Prefetch, 0, false); err != nil {
			return nil, err
		}
	}
	return s.channel.Consume(s.Queue, tag, false, false, false, false, s.Arguments)
}

// startJobs returns when the turn or the consumer ends, with any message that was waiting for a slot.
func (s *session) startJobs(turn context.Context, deliveries <-chan amqp.Delivery) (*amqp.Delivery, error) {
	for {
		var d *amqp.Delivery
		select {
		case d = <-s.kept:
		case delivery, ok := <-deliveries:
			if !ok {
				return nil, s.whyEnded()
			}
			d = &delivery
		case <-turn.Done():
			return nil, nil
		}
		slot := s.Slots.ask()
		select {
		case <-slot:
		case <-turn.Done():
		case <-s.cancelled: // closed with the channel, too
			s.Slots.release(slot)
			return d, s.whyEnded()
		}
		if turn.Err() != nil {
			s.Slots.release(slot)
			return d, nil
		}
		s.jobs.Go(func() {
			defer s.Slots.release(slot)
			defer s.noteSettled()
			if !s.Do(d) {
				s.handBack(d)
			}
		})
	}
}

func (s *session) whyEnded() error {
	if !s.channel.IsClosed() {
		return errCancelled
	}
	if err := <-s.closed; err != nil {
		return err
	}
	return amqp.ErrClosed
}

// cancel hands back what has not started, which would otherwise wait for the longest running job.
// It fails only on a closed channel, and that requeues too.
func (s *session) cancel(tag string, next *amqp.Delivery, rest <-chan amqp.Delivery) {
	if s.channel.Cancel(tag, false) != nil {
		return
	}
	if next != nil {
		s.handBack(next)
	}
	for d := range rest {
		s.handBack(&d)
	}
}

func (s *session) handBack(d *amqp.Delivery) {
	if s.Return(d, false) {
		s.noteSettled()
		return
	}
	s.jobs.Go(func() {
		select {
		case s.kept <- d:
		case <-s.over:
			s.Return(d, true)
		}
	})
}

func (s *session) noteSettled() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled[s.at], s.at = time.Now(), (s.at+1)%len(s.settled)
}

// close waits for the session's jobs, since a message can be acked only where it was delivered.
func (s *session) close() {
	s.jobs.Wait()
	burst := (s.Enforced || s.Prefetch == 0 || s.Prefetch > maxAcksUnderWay) && time.Since(s.settled[s.at]) < linger
	if burst && !s.channel.IsClosed() {
		time.Sleep(linger)
	}
	s.disconnect()
}

func (s *session) disconnect() {
	_ = s.Conn.CloseDeadline(time.Now().Add(closeTimeout)) // it may be closed already
}
