package retry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/topology"
)

const (
	// roundTime is how long messages are held before they go back and are passed over again. It is
	// under the shortest ack timeout that RabbitMQ advises.
	roundTime = 4 * time.Minute
	// fullPatience is how long a batch keeps its memory while it waits for a full queue.
	fullPatience = 30 * time.Second
	fullPause    = 500 * time.Millisecond
	// fragileBatch is small, because a batch that is cut short spends a delivery of each message.
	fragileBatch = 16
	firstBatch   = 16
)

// A Sieve picks messages from those that are in a dead queue when it starts, oldest first. The others
// stay as they are, in their order, but each that it passes over has been delivered once more.
type Sieve struct {
	Queue string
	// Match is nil for all.
	Match func(DeadMessage) bool
	// Limit is how many are picked at most.
	Limit int
	// Rate is how many are picked in a second at most, if it is not 0.
	Rate float64
	// Classic makes giving back many messages quick. A quorum queue would lose their order by it.
	Classic bool
	// Fragile is for a queue with a delivery limit, where a message that is given back can be dropped.
	Fragile bool
	// ConfirmEmpty is asked when a queue that is not Classic reads as empty, and gives the reason to
	// doubt that. The Sieve waits until there is none. If it is nil, the queue is believed.
	ConfirmEmpty func(ctx context.Context, queue string) error
	// Report, if set, is called after each batch and during a wait. Its error ends the work.
	Report func(Progress) error
}

// Progress is how far a Sieve has come.
type Progress struct {
	Total, Seen, Picked int
	// Waiting is what holds it up, or nil.
	Waiting error
}

var (
	// errLooked is the outcome for a message that is picked, and stays.
	errLooked = errors.New("the message stays")
	// errNextRound ends a round that is to be followed by another.
	errNextRound = errors.New("the round is over")
)

// putLast is the outcome for a message that was refused, and now has a copy at its queue's end.
type putLast struct{ error }

// A sift is one run of a Sieve.
type sift struct {
	Sieve
	// act gives an outcome for each message: nil if it may be removed.
	act func([]DeadMessage) []error
	// keep is nil where act needs whole bodies.
	keep client.Keep
	// newer, if set, knows a message that died after the start.
	newer func(DeadMessage) bool

	hand    hand
	window  window
	pace    *rate.Limiter
	now     Progress
	picked  atomic.Int64
	removed int
	unfit   error
	// pastTheOld is set at a newer message, unless some have had a priority to overtake others with.
	pastTheOld, prioritised bool
}

// run gives the number picked, also with an error.
func (s *sift) run(ctx context.Context, conn *client.Conn, finish func()) (int, error) {
	s.hand, s.window, s.pace = hand{conn: conn, queue: s.Queue, classic: s.Classic}, window{size: firstBatch, widest: maxBatch}, rate.NewLimiter(rate.Inf, maxBatch)
	// Where any message can overtake, those that it has overtaken come too late to show their priority.
	version, _ := conn.Properties["version"].(string)
	s.prioritised = !s.Classic && topology.Version(version).HasStrictPriorities()
	if s.Rate > 0 {
		s.pace = rate.NewLimiter(rate.Limit(s.Rate), int(min(max(s.Rate/10, 1), maxBatch)))
	}
	if s.Fragile {
		s.window, s.keep = window{size: 1, widest: fragileBatch}, func(size int) int { return size }
	}
	err := within(ctx, func() (err error) {
		defer finish()
		if s.now.Total, err = s.awaitCount(ctx, s.hand.ready, s.now); err != nil {
			return err
		}
		for {
			err, failed := s.round(ctx), s.hand.giveBack(ctx)
			if !errors.Is(err, errNextRound) {
				return cmp.Or(err, failed, s.unfit)
			} else if failed != nil {
				return failed
			}
		}
	})
	return int(s.picked.Load()), err
}

func (s *sift) round(ctx context.Context) error {
	memory, ends := &share{}, time.Now().Add(roundTime)
	defer memory.close()
	keep := s.keep
	if keep == nil {
		keep = memory.keep
	}
	for s.now.Seen, s.pastTheOld = s.removed, false; s.now.Picked < s.Limit && s.now.Seen < s.now.Total && !s.pastTheOld; {
		size := min(s.window.size, s.now.Total-s.now.Seen)
		if s.Match == nil {
			size = min(size, s.Limit-s.now.Picked)
		}
		batch, err := s.hand.take(ctx, size, keep)
		if err != nil {
			s.hand.hold(batch)
			return err
		}
		if len(batch) == 0 {
			// Either someone else has taken the rest, or the queue has lost its leader.
			ready, err := s.awaitCount(ctx, s.hand.ready, s.now)
			if err != nil || ready == 0 {
				return err
			}
			continue
		}
		picks, bodiless, largest := s.sort(batch)
		gone, err := s.pick(ctx, picks, ends)
		if len(bodiless) > 0 {
			from := s.hand.top()
			err = cmp.Or(err, from.returning(len(bodiless), func() error { return from.requeue(bodiless) }))
		}
		for _, d := range batch {
			memory.free(len(d.Body))
		}
		gone = append(gone, bodiless...)
		s.hand.hold(slices.DeleteFunc(batch, func(d *client.Delivery) bool { return slices.Contains(gone, d.Tag) }))
		if err = cmp.Or(err, s.report(s.now), ctx.Err()); err != nil {
			return err
		}
		if err := memory.await(ctx, largest); err != nil {
			return err
		}
	}
	return nil
}

// sort finds the messages to act on, and those that have to come again for their bodies.
func (s *sift) sort(batch []*client.Delivery) (picks []DeadMessage, bodiless []uint64, largest int) {
	for _, d := range batch {
		s.window = s.window.after(d.Weight)
		s.prioritised = s.prioritised || d.Priority != nil
		switch m := Describe(d); {
		case s.newer != nil && s.newer(m):
			s.pastTheOld = !s.prioritised
		case s.now.Picked+len(picks)+len(bodiless) >= s.Limit || s.Match != nil && !s.Match(m):
			s.now.Seen++
		case s.keep == nil && !d.Whole():
			bodiless, largest = append(bodiless, d.Tag), max(largest, d.Size)
		default:
			s.now.Seen++
			picks = append(picks, m)
		}
	}
	s.pastTheOld = s.pastTheOld && len(bodiless) == 0
	return picks, bodiless, largest
}

func (s Sieve) report(progress Progress) error {
	if s.Report == nil {
		return nil
	}
	return s.Report(progress)
}
