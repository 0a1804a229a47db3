package deadletter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/transfer"
)

// recountInterval is the time between two attempts to count a queue whose 0 is in doubt.
const recountInterval = time.Second

// A Scanner selects messages from those that are in a dead-letter queue when it starts, oldest first.
// The others stay as they are, in their order, but each one that it passes has been delivered once more.
//
// Peek, Purge and Redrive return the number of messages that they have dealt with, also with an error.
type Scanner struct {
	Queue string
	// Match says which messages to select. If it is nil, all are.
	Match func(failure.Message) bool
	// Only, if it is not nil, keeps Purge from selecting any message that is not in it.
	Only Listing
	// Limit is the most messages to select.
	Limit int
	// Rate is the most messages to select in a second, or 0 for no limit.
	Rate float64
	// Classic says that Queue is a classic queue, to which many messages can be requeued quickly.
	// A quorum queue would lose their order that way.
	Classic bool
	// HasDeliveryLimit says that Queue may drop a message that is requeued.
	HasDeliveryLimit bool
	// ConfirmEmpty is called when a queue that is not Classic reads as empty, and returns the reason to
	// doubt that. The Scanner waits until there is none. If it is nil, the queue is believed.
	ConfirmEmpty func(ctx context.Context, queue string) error
	// Report, if it is set, is called after each batch and during a wait. Its error ends the scan.
	Report func(Progress) error
}

// Progress is how far a scan has come.
type Progress struct {
	// Total is the number of messages that were in the queue at the start.
	Total int
	// Seen is how many of them the scan has come past. It can fall when a new pass starts.
	Seen int
	// Done is how many have been shown, purged or redriven.
	Done int
	// Waiting is what holds the scan up, or nil.
	Waiting error
}

// Count returns the number of messages that are ready in the queue, and 0 if there is no such queue.
// It waits while the queue cannot be counted, and reports why.
func (s Scanner) Count(ctx context.Context, conn *client.Conn) (int, error) {
	var count atomic.Int64 // The function may outlive transfer.Run.
	err := transfer.Run(ctx, func() error {
		source, err := transfer.OpenSource(conn, s.Queue)
		if err != nil {
			return err
		}
		defer source.Close()
		ready, err := s.waitForCount(ctx, source.CountReady, Progress{})
		count.Store(int64(ready))
		return err
	})
	if err != nil && !isMissingQueue(err) {
		return 0, fmt.Errorf("counting the messages in %q: %w", s.Queue, err)
	}
	return int(count.Load()), nil
}

// Peek calls show for each selected message, with at most bodyBytes of its body, and leaves it in place.
func (s Scanner) Peek(ctx context.Context, conn *client.Conn, bodyBytes int, show func(failure.Message)) (int, error) {
	shown, err := newScan(s, conn, peekAction(bodyBytes, show)).run(ctx)
	if err != nil {
		return shown, fmt.Errorf("reading %q: %w", s.Queue, err)
	}
	return shown, nil
}

// List is a Peek that remembers the selected messages, so that a later Purge can keep to them. It
// also returns their number, since messages that are alike in every way share an entry.
func (s Scanner) List(ctx context.Context, conn *client.Conn) (Listing, int, error) {
	listing := Listing{}
	count, err := s.Peek(ctx, conn, identityBodyBytes, listing.add)
	if err != nil {
		return nil, 0, err
	}
	return listing, count, nil
}

// Purge removes the selected messages. If save is not nil, it removes a batch only once save has
// returned nil for it.
func (s Scanner) Purge(ctx context.Context, conn *client.Conn, save func([]failure.Message) error) (int, error) {
	purged, err := newScan(s, conn, purgeAction(save)).run(ctx)
	if err != nil {
		return purged, fmt.Errorf("purging %q, which keeps what was not removed: %w", s.Queue, err)
	}
	return purged, nil
}

// Redrive moves the selected messages to the work queue, each for a new first attempt. It waits for
// room if that queue is full. If the dead-letter queue does not exist, there is nothing to move.
func (s Scanner) Redrive(ctx context.Context, conn *client.Conn, options RedriveOptions) (int, error) {
	if options.ID == "" || len(options.ID) > origin.MaxName {
		return 0, fmt.Errorf("a redrive's id must have 1 to %d bytes, not %d", origin.MaxName, len(options.ID))
	}
	moved, err := newScan(s, conn, redriveAction(s, conn, options)).run(ctx)
	if err != nil && !isMissingQueue(err) {
		return moved, fmt.Errorf("redriving %q, which keeps what was not moved: %w", s.Queue, err)
	}
	return moved, nil
}

// waitForCount repeats countReady until its answer can be believed. A quorum queue answers 0, and no
// error, when it has no leader or its leader takes over 250 ms to reply. So a 0 counts only once
// ConfirmEmpty agrees. Until then, the progress is reported with the reason for the wait.
func (s Scanner) waitForCount(ctx context.Context, countReady func() (int, error), progress Progress) (int, error) {
	for {
		ready, err := countReady()
		if err != nil || ready > 0 {
			return ready, err
		}
		if s.Classic || s.ConfirmEmpty == nil {
			return 0, nil
		}
		progress.Waiting = s.ConfirmEmpty(ctx, s.Queue)
		if progress.Waiting == nil {
			// A leader may have been elected since the first answer.
			return countReady()
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if err := s.report(progress); err != nil {
			return 0, err
		}
		if err := sleep(ctx, recountInterval); err != nil {
			return 0, err
		}
	}
}

func (s Scanner) matches(m failure.Message) bool {
	return s.Match == nil || s.Match(m)
}

func (s Scanner) report(progress Progress) error {
	if s.Report == nil {
		return nil
	}
	return s.Report(progress)
}

// isMissingQueue goes by the broker's words, because a queue whose node is down gets a 404 as well.
func isMissingQueue(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && strings.HasPrefix(refusal.Reason, "NOT_FOUND - no queue")
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
