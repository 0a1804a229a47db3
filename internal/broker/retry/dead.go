package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
)

// isMissingQueue goes by the words, since a queue whose node is down gets a 404 as well.
func isMissingQueue(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && strings.HasPrefix(refusal.Reason, "NOT_FOUND - no queue")
}

// Look shows each picked message to see, with at most bodyBytes of its body, and leaves it in place.
// Like Purge and Redrive, it gives the number picked, also with an error.
func (s Sieve) Look(ctx context.Context, conn *client.Conn, bodyBytes int, see func(DeadMessage)) (int, error) {
	look := &sift{Sieve: s, keep: func(size int) int { return min(size, bodyBytes) }, act: func(picks []DeadMessage) []error {
		for _, m := range picks {
			see(m)
		}
		return slices.Repeat([]error{errLooked}, len(picks))
	}}
	picked, err := look.run(ctx, conn, func() {})
	if err != nil {
		err = fmt.Errorf("reading %q: %w", s.Queue, err)
	}
	return picked, err
}

// Purge removes the picked messages, each batch once save has returned nil for it. Save may be nil.
func (s Sieve) Purge(ctx context.Context, conn *client.Conn, save func([]DeadMessage) error) (int, error) {
	purge := &sift{Sieve: s, act: func(picks []DeadMessage) []error { return slices.Repeat([]error{save(picks)}, len(picks)) }}
	if save == nil {
		save, purge.keep = func([]DeadMessage) error { return nil }, func(int) int { return 0 }
	}
	picked, err := purge.run(ctx, conn, func() {})
	if err != nil {
		err = fmt.Errorf("purging %q, which keeps what was not removed: %w", s.Queue, err)
	}
	return picked, err
}

// A Redrive says where dead messages go back to, and which have died too late for that.
type Redrive struct {
	Work string
	// ID marks the moved messages, which the same redrive does not move twice. Each needs a short one of its own.
	ID string
	// Began, if set, leaves what died after that second. That sets the broker's clock against the
	// caller's, so it is only for a limit that may be too high.
	Began time.Time
}

// Redrive moves the picked messages to the work queue, each for a first attempt. It waits for room
// in a full one. Without a dead queue there is nothing to move.
func (s Sieve) Redrive(ctx context.Context, conn *client.Conn, r Redrive) (int, error) {
	if r.ID == "" || len(r.ID) > origin.MaxName {
		return 0, fmt.Errorf("a redrive's id must have 1 to %d bytes, not %d", origin.MaxName, len(r.ID))
	}
	out := newPublisher(conn)
	redrive := &sift{Sieve: s, newer: r.diedSince, act: func(picks []DeadMessage) []error {
		batch := make([]move, len(picks))
		for i, m := range picks {
			batch[i] = planRedrive(r.Work, r.ID, m)
		}
		outcomes := out.publish(batch)
		for i, outcome := range outcomes {
			// Held for long, it would go back at the ack timeout, and be dropped at the delivery limit.
			if s.Fragile && errors.Is(outcome, ErrFull) {
				outcomes[i] = cmp.Or(out.publish([]move{planBurial(s.Queue, picks[i])})[0], error(putLast{outcome}))
			}
		}
		return outcomes
	}}
	moved, err := redrive.run(ctx, conn, out.close)
	if err != nil && !isMissingQueue(err) {
		return moved, fmt.Errorf("redriving %q, which keeps what was not moved: %w", s.Queue, err)
	}
	return moved, nil
}

// diedSince goes by whole seconds, as the broker does.
func (r Redrive) diedSince(m DeadMessage) bool {
	mark, _ := m.Headers[headerRedrive].(string)
	return mark == r.ID || !r.Began.IsZero() && m.Failure.Time.Unix() > r.Began.Unix()
}
