package deadletter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/broker/transfer"
)

const (
	// passDuration is how long a pass holds messages unacked. It is under the shortest ack timeout
	// that RabbitMQ advises.
	passDuration = 4 * time.Minute
	// fullQueueTimeout is how long a batch keeps its memory while it waits for a full work queue.
	fullQueueTimeout = 30 * time.Second
	// fullQueuePause is the time between two attempts to publish to a full work queue.
	fullQueuePause = 500 * time.Millisecond

	firstBatchSize = 16
	// maxBatchWithDeliveryLimit is small, because a batch that is cut short uses up a delivery of each message.
	maxBatchWithDeliveryLimit = 16
	// burstsPerSecond is how finely a rate limit is spread over each second.
	burstsPerSecond = 10
)

// errStartNewPass ends a pass that is to be followed by another.
var errStartNewPass = errors.New("the pass is over")

// A scan is one run of a Scanner.
type scan struct {
	scanner Scanner
	action  action
	buffer  *unackedBuffer
	window  transfer.Window
	limiter *rate.Limiter

	progress Progress
	// done is a copy of progress.Done that run can read while a scan that it has left behind goes on.
	done atomic.Int64
	// removed counts the messages that are done and acked. A new pass does not see them again.
	removed int
	// unpublishable is the error for the first message that the broker would not take.
	unpublishable error
	// mayBeOutOfOrder is set if priorities can have let a new message overtake old ones.
	mayBeOutOfOrder bool
}

// A pass goes through the queue once from its front, or until it has held messages for too long.
type pass struct {
	deadline time.Time
	memory   *transfer.Reservation
	// reachedNewMessages is set when all that is left in the queue came after the work began.
	reachedNewMessages bool
}

func newScan(scanner Scanner, conn *client.Conn, act action) *scan {
	s := &scan{
		scanner: scanner,
		action:  act,
		buffer:  &unackedBuffer{conn: conn, queue: scanner.Queue, classic: scanner.Classic},
		window:  transfer.NewWindow(firstBatchSize, transfer.MaxBatch),
		limiter: newLimiter(scanner.Rate),
	}
	// With strict priorities any message can overtake, and those that it has overtaken come too late to
	// show their priority.
	version, _ := conn.Properties["version"].(string)
	s.mayBeOutOfOrder = !scanner.Classic && topology.Version(version).HasStrictPriorities()

	if scanner.HasDeliveryLimit {
		s.window = transfer.NewWindow(1, maxBatchWithDeliveryLimit)
		// A message whose body was skipped would have to be requeued.
		s.action.keepBody = keepWholeBody
	}
	return s
}

func newLimiter(perSecond float64) *rate.Limiter {
	if perSecond > 0 {
		burst := min(max(perSecond/burstsPerSecond, 1), transfer.MaxBatch)
		return rate.NewLimiter(rate.Limit(perSecond), int(burst))
	}
	return rate.NewLimiter(rate.Inf, transfer.MaxBatch)
}

// run returns the number of messages that are done, also with an error.
func (s *scan) run(ctx context.Context) (int, error) {
	err := transfer.Run(ctx, func() error {
		if s.action.close != nil {
			defer s.action.close()
		}
		return s.runPasses(ctx)
	})
	return int(s.done.Load()), err
}

func (s *scan) runPasses(ctx context.Context) error {
	total, err := s.waitForCount(ctx)
	if err != nil {
		return err
	}
	s.progress.Total = total

	for {
		passErr := s.runPass(ctx)
		requeueErr := s.buffer.requeueAll(ctx)
		if !errors.Is(passErr, errStartNewPass) {
			return cmp.Or(passErr, requeueErr, s.unpublishable)
		}
		if requeueErr != nil {
			return requeueErr
		}
	}
}

func (s *scan) waitForCount(ctx context.Context) (int, error) {
	return s.scanner.waitForCount(ctx, s.buffer.countReady, s.progress)
}

// runPass leaves the messages that stay in the buffer, for the caller to requeue.
func (s *scan) runPass(ctx context.Context) error {
	p := &pass{deadline: time.Now().Add(passDuration), memory: &transfer.Reservation{}}
	defer p.memory.Close()
	keepBody := s.action.keepBody
	if s.usesMemoryBudget() {
		keepBody = p.memory.Keep
	}

	s.progress.Seen = s.removed
	for !s.finished() && !p.reachedNewMessages {
		batch, err := s.buffer.take(ctx, s.nextBatchSize(), keepBody)
		if err != nil {
			s.buffer.hold(batch)
			return err
		}
		if len(batch) == 0 {
			// Either someone else has taken the rest, or the queue has lost its leader.
			ready, err := s.waitForCount(ctx)
			if err != nil || ready == 0 {
				return err
			}
			continue
		}
		if err := s.processBatch(ctx, p, batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) usesMemoryBudget() bool { return s.action.keepBody == nil }

func (s *scan) finished() bool {
	return s.progress.Done >= s.scanner.Limit || s.progress.Seen >= s.progress.Total
}

// nextBatchSize asks for no message that is sure not to be needed, since each delivery is counted.
func (s *scan) nextBatchSize() int {
	size := min(s.window.Size(), s.progress.Total-s.progress.Seen)
	if s.scanner.Match == nil && s.scanner.Only == nil {
		size = min(size, s.scanner.Limit-s.progress.Done)
	}
	return size
}

// processBatch acks, requeues or holds every message of the batch, even if it returns an error.
func (s *scan) processBatch(ctx context.Context, p *pass, batch []*client.Delivery) error {
	selected, skipped := s.selectFrom(p, batch)
	acked, actionErr := s.applyAction(ctx, p, selected)
	requeueErr := s.buffer.requeueNow(skipped.Tags)

	if s.usesMemoryBudget() {
		for _, d := range batch {
			p.memory.Free(len(d.Body))
		}
	}
	staying := slices.DeleteFunc(batch, func(d *client.Delivery) bool {
		return slices.Contains(acked, d.Tag) || slices.Contains(skipped.Tags, d.Tag)
	})
	s.buffer.hold(staying)

	reportErr := s.scanner.report(s.progress)
	if err := cmp.Or(actionErr, requeueErr, reportErr, ctx.Err()); err != nil {
		return err
	}
	// The skipped messages come again next.
	return p.memory.WaitForRoom(ctx, skipped.LargestBody)
}

// selectFrom returns the messages to apply the action to. It also returns those that it would have
// selected if there had been memory for their bodies, which have to be delivered again.
func (s *scan) selectFrom(p *pass, batch []*client.Delivery) (selected []failure.Message, skipped transfer.Skipped) {
	for _, d := range batch {
		s.window.Observe(d.Weight)
		if d.Priority != nil {
			s.mayBeOutOfOrder = true
		}

		m := failure.Read(d)
		limitReached := s.progress.Done+len(selected)+len(skipped.Tags) >= s.scanner.Limit
		switch {
		case s.action.isNew != nil && s.action.isNew(m):
			// If the queue is in order, no old message is behind this one.
			p.reachedNewMessages = !s.mayBeOutOfOrder
		case limitReached || !s.scanner.matches(m):
			s.progress.Seen++
		case s.usesMemoryBudget() && !d.Whole():
			skipped.Add(d.Tag, d.Size)
		case s.scanner.Only != nil && !s.scanner.Only.has(m): // This needs the body.
			s.progress.Seen++
		default:
			s.progress.Seen++
			selected = append(selected, m)
		}
	}
	if len(skipped.Tags) > 0 {
		p.reachedNewMessages = false
	}
	return selected, skipped
}

// applyAction deals with the messages at the Scanner's rate, and tries again with those that a full
// work queue refuses. It returns the tags that it has acked, also with an error.
func (s *scan) applyAction(ctx context.Context, p *pass, pending []failure.Message) (acked []uint64, err error) {
	started := time.Now()
	// A new pass requeues the pending messages, which uses up one of their deliveries.
	mayStartNewPass := !s.scanner.HasDeliveryLimit

	for len(pending) > 0 {
		n := min(len(pending), s.limiter.Burst())
		if err := sleep(ctx, s.limiter.ReserveN(time.Now(), n).Delay()); err != nil {
			return acked, err
		}
		burst := pending[:n]
		toAck, toRetry, actionErr := s.recordOutcomes(burst, s.action.apply(burst))
		pending = append(toRetry, pending[n:]...)

		ackErr := s.buffer.ack(toAck)
		acked = append(acked, toAck...)
		reportErr := s.scanner.report(s.progress)
		if err := cmp.Or(actionErr, ackErr, reportErr); err != nil {
			return acked, err
		}

		if s.progress.Waiting != nil {
			if err := sleep(ctx, fullQueuePause); err != nil {
				return acked, err
			}
			if mayStartNewPass && time.Since(started) > fullQueueTimeout {
				return acked, errStartNewPass
			}
		}
		// A pass that removes nothing has to go on, or the next one would only repeat it.
		removedSome := len(toAck) > 0
		if mayStartNewPass && removedSome && time.Now().After(p.deadline) {
			return acked, errStartNewPass
		}
	}
	return acked, nil
}

// recordOutcomes updates the progress, and says what is to be done with the messages.
func (s *scan) recordOutcomes(messages []failure.Message, outcomes []outcome) (toAck []uint64, toRetry []failure.Message, err error) {
	s.progress.Waiting = nil
	for i, o := range outcomes {
		m := messages[i]
		switch o.kind {
		case shown:
			s.progress.Done++
		case removable:
			toAck = append(toAck, m.Tag)
			s.removed++
			s.progress.Done++
		case refused:
			toRetry = append(toRetry, m)
			s.progress.Waiting = o.err
		case movedToBack:
			toAck = append(toAck, m.Tag)
			s.progress.Seen-- // Its copy is still to be seen.
			s.progress.Waiting = o.err
		case unpublishable:
			s.unpublishable = cmp.Or(s.unpublishable, o.err)
		case failed:
			err = cmp.Or(err, o.err)
		}
	}
	s.done.Store(int64(s.progress.Done))
	return toAck, toRetry, err
}
