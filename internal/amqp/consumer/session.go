package consumer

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

// A session is one connection. It has a consumer at the broker whenever jobs can be started.
type session struct {
	*Consumer
	Source
	channel   *amqp.Channel
	closed    chan *amqp.Error
	cancelled chan string

	jobs sync.WaitGroup
	// kept offers the messages that Return declined, until stopped is closed.
	kept    chan *amqp.Delivery
	stopped chan struct{}

	mu sync.Mutex
	// settledAt is a ring of the times at which the last messages were settled, and oldest its start.
	settledAt [maxAcksUnderWay + 1]time.Time
	oldest    int
}

func newSession(c *Consumer, source Source) *session {
	return &session{Consumer: c, Source: source, kept: make(chan *amqp.Delivery), stopped: make(chan struct{})}
}

// serve starts jobs until ctx or the consumer ends.
func (s *session) serve(ctx context.Context) error {
	defer close(s.stopped)
	// This releases the last context from WaitUntilReady, which would otherwise last as long as the consumer.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for round := 0; ; round++ {
		ready, tag := ctx, consumerTag
		if s.WaitUntilReady != nil {
			ready = s.WaitUntilReady(ctx)
			tag = fmt.Sprint(consumerTag, "-", round)
		}
		if ctx.Err() != nil {
			return nil
		}
		deliveries, err := s.consume(ctx, tag)
		if err != nil {
			return err
		}
		if round == 0 {
			s.Log.Info("Consuming")
		}
		unstarted, err := s.startJobs(ready, deliveries)
		s.cancel(tag, unstarted, deliveries)
		if err != nil {
			return err
		}
	}
}

// consume never asks for RabbitMQ's no-ack. That ignores the prefetch, and loses whatever has
// been sent to a worker that stops.
func (s *session) consume(ctx context.Context, tag string) (<-chan amqp.Delivery, error) {
	if s.channel == nil {
		// A consume blocks for a minute while the queue's node is down, and takes no context. Only the
		// first may be cut short, as later ones share the connection with running jobs.
		keepConnection := context.AfterFunc(ctx, s.disconnect)
		defer keepConnection()
		if err := s.openChannel(); err != nil {
			return nil, err
		}
	}
	return s.channel.Consume(s.Queue, tag, false, false, false, false, s.Arguments)
}

func (s *session) openChannel() error {
	channel, err := s.Conn.Channel()
	if err != nil {
		return err
	}
	s.channel = channel
	s.closed = channel.NotifyClose(make(chan *amqp.Error, 1))
	s.cancelled = channel.NotifyCancel(make(chan string, 1))
	return channel.Qos(s.Prefetch, 0, false)
}

// startJobs returns when ready or the consumer ends, with any message that was waiting for a slot.
func (s *session) startJobs(ready context.Context, deliveries <-chan amqp.Delivery) (*amqp.Delivery, error) {
	for {
		var d *amqp.Delivery
		select {
		case d = <-s.kept:
		case delivery, ok := <-deliveries:
			if !ok {
				return nil, s.whyEnded()
			}
			d = &delivery
		case <-ready.Done():
			return nil, nil
		}
		slot := s.Slots.ask()
		select {
		case <-slot:
		case <-ready.Done():
		case <-s.cancelled: // closed with the channel, too
			s.Slots.release(slot)
			return d, s.whyEnded()
		}
		if ready.Err() != nil {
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
		case <-s.stopped:
			s.Return(d, true)
		}
	})
}

func (s *session) noteSettled() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settledAt[s.oldest] = time.Now()
	s.oldest = (s.oldest + 1) % len(s.settledAt)
}

// close waits for the session's jobs, since a message can be acked only where it was delivered.
func (s *session) close() {
	s.jobs.Wait()
	mayHoldMany := s.Enforced || s.Prefetch == 0 || s.Prefetch > maxAcksUnderWay
	justSettledMany := time.Since(s.settledAt[s.oldest]) < linger
	if mayHoldMany && justSettledMany && !s.channel.IsClosed() {
		time.Sleep(linger)
	}
	s.disconnect()
}

func (s *session) disconnect() {
	_ = s.Conn.CloseDeadline(time.Now().Add(closeTimeout)) // it may be closed already
}
