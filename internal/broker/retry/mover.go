package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/transfer"
)

const (
	// maxPrefetch is the most messages that a mover has under way.
	maxPrefetch = 64
	// idleTimeout is how long a mover is idle before it gives up its publishing channel and its prefetch.
	idleTimeout = 5 * time.Second
	// reportDelay is how long the other messages go on behind an unpublishable one, before the mover ends
	// to report it. If the report has to be put off, that is by reportRecheckDelay.
	reportDelay        = 5 * time.Second
	reportRecheckDelay = time.Second
)

// Move consumes route.Failed, moves each message on, and calls onMoved for it. It returns nil when
// ctx ends. After an error, the messages that were not moved are still in route.Failed. The error
// wraps transfer.ErrUnpublishable some seconds after it has met such a message, and meanwhile the
// others go on.
//
// Causes is nil if no sidecar records the route's failures.
//
// It uses one channel of conn while it is idle, and two while it is busy. A broker alarm blocks a
// connection that publishes, so conn should not be one that reads counts.
func Move(ctx context.Context, conn *client.Conn, route Route, causes Causes, onMoved func(to Destination)) error {
	err := transfer.Run(ctx, func() error {
		source, err := transfer.OpenSource(conn, route.Failed)
		if err != nil {
			return err
		}
		defer source.Close()
		publisher := transfer.NewPublisher(conn)
		defer publisher.Close()

		m := &mover{
			route:     route,
			frameSize: conn.Config.FrameSize,
			source:    source,
			publisher: publisher,
			matcher:   &matcher{causes: causes, queue: route.Work},
			onMoved:   onMoved,
			window:    initialWindow(),
		}
		return m.run(ctx)
	})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("moving messages from %q: %w", route.Failed, err)
}

func initialWindow() transfer.Window { return transfer.NewWindow(1, maxPrefetch) }

// A mover is the state of one call of Move.
type mover struct {
	route     Route
	frameSize int
	source    *transfer.Source
	publisher *transfer.Publisher
	matcher   *matcher
	onMoved   func(Destination)

	window transfer.Window
	// skipped are the present consumer's deliveries that came without their bodies, for lack of memory.
	skipped transfer.Skipped
	// unpublishable is the error for the first message that the broker would not take. Such a message
	// stays unacked, so that those behind it go on.
	unpublishable error
	// lastUnpublishableAt is when the latest such message was met.
	lastUnpublishableAt time.Time
	// reportDue fires when it is time to report them. It is nil until there is one.
	reportDue <-chan time.Time
}

// run starts one consumer after another, because a consumer's prefetch cannot be changed.
func (m *mover) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := m.runConsumer(ctx); err != nil {
			return err
		}
	}
	return nil
}

// runConsumer starts a consumer, moves what it brings for as long as it suits, and cancels it.
func (m *mover) runConsumer(ctx context.Context) error {
	memory := &transfer.Reservation{}
	defer memory.Close()
	// What the last consumer skipped comes again first, so there has to be room for it.
	if err := memory.WaitForRoom(ctx, m.skipped.LargestBody); err != nil {
		return err
	}
	m.skipped = transfer.Skipped{}

	consumer, err := m.source.Consume(m.window.Size(), memory.Keep)
	if err != nil {
		return err
	}
	if err := m.moveDeliveries(ctx, consumer, memory); err != nil {
		memory.Close() // If the broker hangs, so does Cancel, and other movers may need the memory.
		_ = consumer.Cancel()
		return err
	}
	if err := consumer.Cancel(); err != nil {
		return err
	}

	// These were on their way when the consumer was cancelled.
	if _, err := m.moveBatch(ctx, consumer.Arrived(), consumer, memory); err != nil {
		return err
	}
	return m.source.Requeue(m.skipped.Tags)
}

// moveDeliveries returns nil when ctx has ended or a new consumer is needed.
func (m *mover) moveDeliveries(ctx context.Context, consumer *client.Consumer, memory *transfer.Reservation) error {
	idle := time.NewTimer(idleTimeout)
	defer idle.Stop()

	prefetch := m.window.Size()
	for m.window.Size() == prefetch {
		select {
		case first := <-consumer.Deliveries:
			batch := append([]*client.Delivery{first}, consumer.Arrived()...)
			moved, err := m.moveBatch(ctx, batch, consumer, memory)
			if err != nil {
				return err
			}
			if moved < len(batch) {
				return nil // What is left unacked takes up this consumer's prefetch.
			}
			idle.Reset(idleTimeout)

		case <-m.reportDue:
			if !m.isAmongUnpublishable() {
				return m.unpublishable
			}
			m.reportDue = time.After(reportRecheckDelay)

		case <-idle.C:
			m.publisher.Close()
			memory.Shrink()
			m.window = initialWindow()

		case <-consumer.Ended:
			return m.source.WhyConsumerEnded()
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// moveBatch stores the copies of the deliveries, acks those whose copies are confirmed, and returns
// their number. A message that is skipped or unpublishable stays unacked, and is not an error.
func (m *mover) moveBatch(ctx context.Context, deliveries []*client.Delivery, consumer *client.Consumer, memory *transfer.Reservation) (int, error) {
	var messages []failure.Message
	bodyBytes := 0
	for _, d := range deliveries {
		m.window.Observe(d.Weight)
		bodyBytes += len(d.Body)
		if d.Whole() {
			messages = append(messages, failure.ReadNew(d))
		} else {
			m.skipped.Add(d.Tag, d.Size)
		}
	}

	countBacklog := func() int {
		ready, _ := m.source.CountReady() // If the channel has closed, the acks say so.
		return ready + len(consumer.Deliveries)
	}
	matches, err := m.matcher.match(ctx, messages, countBacklog)
	if err != nil {
		return 0, err
	}
	var planned []move
	for i, match := range matches {
		planned = append(planned, planMove(m.route, m.frameSize, messages[i], match))
	}

	stored, publishErr := m.storeCopies(planned)
	// The acks bring the next deliveries, which need this memory.
	memory.Free(bodyBytes)

	tags := make([]uint64, len(stored))
	for i, mv := range stored {
		tags[i] = mv.tag
	}
	ackErr := m.source.Ack(tags)
	for _, mv := range stored {
		m.onMoved(mv.destination)
		if ackErr != nil {
			mv.match.putBack() // The message will come again, and must then go the same way.
		}
	}
	return len(stored), cmp.Or(publishErr, ackErr)
}

// storeCopies returns the moves that may be acked, even if it also returns an error for another.
func (m *mover) storeCopies(planned []move) (stored []move, firstErr error) {
	var published []move
	var copies []transfer.Copy
	for _, mv := range planned {
		if mv.destination == Discarded {
			stored = append(stored, mv)
			continue
		}
		published = append(published, mv)
		copies = append(copies, mv.copy)
	}

	for i, err := range m.publisher.Publish(copies) {
		if err != nil {
			published[i].match.putBack()
		}
		switch {
		case err == nil:
			stored = append(stored, published[i])
		case errors.Is(err, transfer.ErrUnpublishable):
			m.noteUnpublishable(err)
		default:
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return stored, firstErr
}

func (m *mover) noteUnpublishable(err error) {
	m.lastUnpublishableAt = time.Now()
	if m.unpublishable == nil {
		m.unpublishable = err
		m.reportDue = time.After(reportDelay)
	}
}

// isAmongUnpublishable reports whether the mover is still working through a backlog of such messages.
// The next mover starts from the first of them again, so those behind them would never be reached.
func (m *mover) isAmongUnpublishable() bool {
	if time.Since(m.lastUnpublishableAt) >= reportDelay {
		return false
	}
	ready, _ := m.source.CountReady() // If the channel has closed, there is nothing to go on with.
	return ready > 0
}
