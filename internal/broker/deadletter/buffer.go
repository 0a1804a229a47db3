package deadletter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/transfer"
)

const (
	// maxHeldPerChannel is how many messages a channel holds before another is opened. For each ack,
	// the broker walks past all the unacked messages of that channel.
	maxHeldPerChannel = 4096
	// A batch is given up as complete once the queue is empty and nothing has arrived for maxQuietChecks
	// intervals in all. Messages that have left the queue may take that long.
	quietCheckInterval = time.Second
	maxQuietChecks     = 10
)

// An unackedBuffer takes a queue's messages in batches, and holds those that are to stay, so that the
// broker delivers the next ones. It only leaves them unacked, and stores nothing but their tags. So
// they go back unchanged, however this process ends.
//
// Each batch from take must be acked, requeued or held before the next one is taken.
type unackedBuffer struct {
	conn    *client.Conn
	queue   string
	classic bool

	// channels is in the order of the messages that they hold. The last one took the last batch.
	channels []*holdingChannel
	// lastWasRequeued says that the last message taken had been requeued to a quorum queue before.
	lastWasRequeued bool
}

func (b *unackedBuffer) current() *holdingChannel { return b.channels[len(b.channels)-1] }

// countReady returns the number of messages that are ready in the queue. It first makes sure that the
// current channel has room for another batch.
func (b *unackedBuffer) countReady() (int, error) {
	if len(b.channels) == 0 || b.current().held() >= maxHeldPerChannel {
		source, err := transfer.OpenSource(b.conn, b.queue)
		if err != nil {
			return 0, err
		}
		b.channels = append(b.channels, &holdingChannel{source: source})
	}
	return b.current().source.CountReady()
}

// take returns the next messages, at most limit of them, and none if the queue has no more. It can
// return messages together with an error.
//
// It starts a consumer for each batch. One that acks nothing gets exactly its prefetch, and costs a
// quorum queue two writes, where basic.get would cost one for each message.
func (b *unackedBuffer) take(ctx context.Context, limit int, keepBody client.Keep) ([]*client.Delivery, error) {
	ready, err := b.countReady()
	if err != nil {
		return nil, err
	}
	size := min(limit, ready)
	if size == 0 {
		return nil, nil
	}

	source := b.current().source
	consumer, err := source.Consume(size, keepBody)
	if err != nil {
		return nil, err
	}
	batch, receiveErr := receive(ctx, source, consumer, size)
	cancelErr := consumer.Cancel()
	batch = append(batch, consumer.Arrived()...)

	if len(batch) > 0 {
		b.lastWasRequeued = wasRequeued(batch[len(batch)-1])
	}
	return batch, cmp.Or(receiveErr, cancelErr)
}

// receive waits for size deliveries. It returns fewer if someone else has taken the rest.
func receive(ctx context.Context, source *transfer.Source, consumer *client.Consumer, size int) ([]*client.Delivery, error) {
	var batch []*client.Delivery
	quietChecks := 0
	for len(batch) < size {
		select {
		case d := <-consumer.Deliveries:
			batch = append(batch, d)
		case <-time.After(quietCheckInterval):
			quietChecks++
			ready, err := source.CountReady()
			if err != nil {
				return batch, err
			}
			if ready == 0 && quietChecks >= maxQuietChecks {
				return batch, nil
			}
		case <-consumer.Ended:
			return batch, source.WhyConsumerEnded()
		case <-ctx.Done():
			return batch, ctx.Err()
		}
	}
	return batch, nil
}

// wasRequeued goes by either of a quorum queue's counts. From RabbitMQ 4.3, a nack sets only the second.
func wasRequeued(d *client.Delivery) bool {
	hasCount := d.Headers["x-delivery-count"] != nil || d.Headers["x-acquired-count"] != nil
	return d.Redelivered && hasCount
}

// ack removes messages of the last batch from the queue.
func (b *unackedBuffer) ack(tags []uint64) error {
	return b.current().source.Ack(tags)
}

// requeueNow returns messages of the last batch to the queue, so that the next batch has them again.
func (b *unackedBuffer) requeueNow(tags []uint64) error {
	if len(tags) == 0 {
		return nil
	}
	channel := b.current()
	return channel.requeueAndWait(len(tags), func() error { return channel.source.Requeue(tags) })
}

// hold keeps messages of the last batch unacked until requeueAll.
func (b *unackedBuffer) hold(deliveries []*client.Delivery) {
	if len(deliveries) > 0 {
		b.current().hold(deliveries)
	}
}

// requeueAll returns the held messages to the queue in their order, which merely closing the channels
// would not keep. It leaves the buffer empty, and ready to be used again.
func (b *unackedBuffer) requeueAll(ctx context.Context) error {
	defer b.closeChannels()
	takeErr := b.holdEarlierRequeues(ctx)

	if b.classic {
		// A classic queue sorts requeued messages itself. For each nack it walks past all the older
		// ones that have come back, so the newest go first.
		slices.Reverse(b.channels)
	}
	for _, channel := range b.channels {
		requeue := channel.requeueInOrder
		if b.classic {
			requeue = channel.requeueAtOnce
		}
		if err := requeue(); err != nil {
			return err
		}
	}
	return takeErr
}

// holdEarlierRequeues takes the rest of the messages that an earlier scan requeued. A quorum queue
// keeps requeued messages in a list of their own, which it delivers first and adds to at the end. If
// some were left in that list, the held messages would come back behind them.
func (b *unackedBuffer) holdEarlierRequeues(ctx context.Context) error {
	if len(b.channels) == 0 || b.channels[0].held() == 0 {
		return nil
	}
	for b.lastWasRequeued && ctx.Err() == nil {
		batch, err := b.take(ctx, transfer.MaxBatch, keepNoBody)
		b.hold(batch)
		if err != nil || len(batch) == 0 {
			return err
		}
	}
	return nil
}

func (b *unackedBuffer) closeChannels() {
	for _, channel := range b.channels {
		channel.source.Close()
	}
	b.channels = nil
	b.lastWasRequeued = false
}
