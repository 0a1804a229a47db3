package transfer

import (
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
)

// A Source is a channel on which the messages of one queue are taken. When it closes, the messages
// that it has not acked go back to the queue.
//
// It acks and requeues in transactions, which make one command of a whole batch. That matters because
// the broker's channel holds back its commands to a quorum queue beyond 32, and drops them if it closes.
type Source struct {
	conn    *client.Conn
	queue   string
	channel *amqp.Channel
	closed  chan *amqp.Error
}

// OpenSource opens a channel for the queue, without checking that the queue exists.
func OpenSource(conn *client.Conn, queue string) (*Source, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	source := &Source{
		conn:    conn,
		queue:   queue,
		channel: channel,
		closed:  channel.NotifyClose(make(chan *amqp.Error, 1)),
	}
	if err := channel.Tx(); err != nil {
		return nil, err
	}
	return source, nil
}

// Close closes the channel.
func (s *Source) Close() {
	_ = s.channel.Close() // It fails only if the channel is closed already.
}

// Consume starts a consumer. The caller must cancel it, even if it has ended.
func (s *Source) Consume(prefetch int, keep client.Keep) (*client.Consumer, error) {
	return s.conn.Consume(s.channel, s.queue, prefetch, keep)
}

// WhyConsumerEnded explains a consumer that has ended without being cancelled by the caller.
func (s *Source) WhyConsumerEnded() error {
	if !s.channel.IsClosed() {
		return errors.New("the broker cancelled the consumer, as it does when the queue is deleted")
	}
	if err := <-s.closed; err != nil {
		return err
	}
	return amqp.ErrClosed
}

// CountReady asks the broker how many messages are ready in the queue.
func (s *Source) CountReady() (int, error) {
	queue, err := s.channel.QueueDeclarePassive(s.queue, true, false, false, false, nil)
	return queue.Messages, err
}

// Ack removes the messages from the queue.
func (s *Source) Ack(tags []uint64) error {
	return s.settle(tags, func(tag uint64) error { return s.channel.Ack(tag, false) })
}

// Requeue returns the messages to the queue.
func (s *Source) Requeue(tags []uint64) error {
	return s.settle(tags, func(tag uint64) error { return s.channel.Nack(tag, false, true) })
}

// RequeueUpTo returns every unacked message to the queue, up to and including the one with this tag.
func (s *Source) RequeueUpTo(tag uint64) error {
	if err := s.channel.Nack(tag, true, true); err != nil {
		return err
	}
	return s.channel.TxCommit()
}

// settle acks or requeues the messages in one transaction.
func (s *Source) settle(tags []uint64, settleOne func(tag uint64) error) error {
	if len(tags) == 0 {
		return nil
	}
	for _, tag := range tags {
		if err := settleOne(tag); err != nil {
			return err
		}
	}
	return s.channel.TxCommit()
}
