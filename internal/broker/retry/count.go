package retry

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
)

// recountPause is the time between two attempts to count a queue whose 0 is in doubt.
const recountPause = time.Second

// Count gives the messages that are ready in the queue, and 0 if there is no such queue. It waits
// while the queue cannot be counted, and reports why.
func (s Sieve) Count(ctx context.Context, conn *client.Conn) (int, error) {
	var count atomic.Int64
	err := within(ctx, func() error {
		from, err := openSource(conn, s.Queue)
		if err != nil {
			return err
		}
		defer from.close()
		ready, err := s.awaitCount(ctx, from.ready, Progress{})
		count.Store(int64(ready))
		return err
	})
	if err != nil && !isMissingQueue(err) {
		return 0, fmt.Errorf("counting the messages in %q: %w", s.Queue, err)
	}
	return int(count.Load()), nil
}

// awaitCount repeats a passive declare until its answer can be believed. A quorum queue answers 0,
// and no error, when it has no leader or its leader takes over 250 ms to reply. So a 0 counts only
// once ConfirmEmpty agrees. Until then, the progress is reported with the reason for the wait.
func (s Sieve) awaitCount(ctx context.Context, passiveDeclare func() (int, error), progress Progress) (int, error) {
	for {
		ready, err := passiveDeclare()
		if err != nil || ready > 0 {
			return ready, err
		}
		if s.Classic || s.ConfirmEmpty == nil {
			return 0, nil
		}
		progress.Waiting = s.ConfirmEmpty(ctx, s.Queue)
		if progress.Waiting == nil {
			// A leader may have been elected since the first answer.
			return passiveDeclare()
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if err := s.report(progress); err != nil {
			return 0, err
		}
		if err := sleep(ctx, recountPause); err != nil {
			return 0, err
		}
	}
}
