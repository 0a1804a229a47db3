package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
)

// restAfter is how long a route is idle before it gives up its publishing channel and its window.
const restAfter = 5 * time.Second

// Move consumes route.Failed and moves each message on, calling moved for it, until ctx ends (nil)
// or something breaks. After an error the messages not moved are still in route.Failed.
//
// It uses one channel of conn while idle and two while busy. A broker alarm blocks a connection
// that publishes, so conn should not be one that reads counts.
func Move(ctx context.Context, conn *client.Conn, route Route, moved func(to Destination)) error {
	err := within(ctx, func() error {
		from, err := openSource(conn, route.Failed)
		if err != nil {
			return err
		}
		defer from.close()
		m := mover{conn: conn, from: from, out: newPublisher(conn), route: route, moved: moved, window: narrowest}
		defer m.out.close()
		for err == nil && ctx.Err() == nil {
			err = m.consume(ctx)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("moving messages from %q: %w", route.Failed, err)
}

var narrowest = window{size: 1, widest: moveBatch}

type mover struct {
	conn   *client.Conn
	from   *source
	out    *publisher
	route  Route
	moved  func(Destination)
	window window
	// bodiless came without their bodies, of which the largest has this size.
	bodiless []uint64
	largest  int
	// unfit is why the first message that the broker would not take is held.
	unfit error
}

// consume runs one consumer for as long as its prefetch suits, since that cannot be changed.
func (m *mover) consume(ctx context.Context) error {
	memory := &share{}
	defer memory.close()
	if err := memory.await(ctx, m.largest); err != nil {
		return err
	}
	m.bodiless, m.largest = nil, 0
	consumer, err := m.conn.Consume(m.from.Channel, m.route.Failed, m.window.size, memory.keep)
	if err != nil {
		return err
	}
	if err = m.serve(ctx, consumer, memory); err != nil {
		memory.close() // a broker that hangs must not hold it
	}
	if err = cmp.Or(err, consumer.Cancel()); err != nil {
		return err
	}
	if _, err := m.pass(consumer.Arrived(), memory); err != nil {
		return err
	}
	return m.from.requeue(m.bodiless)
}

// serve returns nil when ctx has ended or a new consumer is due.
func (m *mover) serve(ctx context.Context, consumer *client.Consumer, memory *share) error {
	rest := time.NewTimer(restAfter)
	defer rest.Stop()
	for prefetch := m.window.size; prefetch == m.window.size; {
		select {
		case first := <-consumer.Deliveries:
			// A held message takes up the prefetch of the consumer that got it.
			if all, err := m.pass(append([]*client.Delivery{first}, consumer.Arrived()...), memory); err != nil || !all {
				return err
			}
			rest.Reset(restAfter)
		case <-consumer.Ended:
			return m.from.whyEnded()
		case <-rest.C:
			if m.unfit != nil {
				return m.unfit // everything behind it has moved, so now it can be reported
			}
			m.out.close()
			memory.free(0)
			m.window = narrowest
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// pass moves a batch, and reports whether all of it went. An unfit message is no error: it is held,
// so that those behind it go on.
func (m *mover) pass(deliveries []*client.Delivery, memory *share) (all bool, err error) {
	var batch []move
	bytes := 0
	for _, d := range deliveries {
		m.window, bytes = m.window.after(d.Weight), bytes+len(d.Body)
		if d.Whole() {
			batch = append(batch, planMove(m.route, m.conn.Config.FrameSize, d))
		} else {
			m.bodiless, m.largest = append(m.bodiless, d.Tag), max(m.largest, d.Size)
		}
	}
	var tags []uint64
	var made []Destination
	for i, outcome := range m.out.publish(batch) {
		switch {
		case outcome == nil:
			tags, made = append(tags, batch[i].tag), append(made, batch[i].to)
		case errors.Is(outcome, ErrUnfit):
			m.unfit = cmp.Or(m.unfit, outcome)
		default:
			err = cmp.Or(err, outcome)
		}
	}
	memory.free(bytes) // before the acks, which bring the next deliveries
	err = cmp.Or(err, m.from.ack(tags))
	for _, to := range made {
		m.moved(to)
	}
	return len(made) == len(deliveries), err
}
