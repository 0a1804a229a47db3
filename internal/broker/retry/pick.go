package retry

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// pick acts on messages at the Sieve's pace, and gives the tags that it has acked.
func (s *sift) pick(ctx context.Context, picks []DeadMessage, roundEnds time.Time) (gone []uint64, err error) {
	for began := time.Now(); len(picks) > 0; {
		n := min(len(picks), s.pace.Burst())
		if err := sleep(ctx, s.pace.ReserveN(time.Now(), n).Delay()); err != nil {
			return gone, err
		}
		acks, refused, err := s.tally(picks[:n], s.act(picks[:n]))
		gone, picks = append(gone, acks...), append(refused, picks[n:]...)
		if err = cmp.Or(err, s.hand.top().ack(acks), s.report(s.now)); err != nil {
			return gone, err
		}
		if s.now.Waiting != nil {
			if err := sleep(ctx, fullPause); err != nil {
				return gone, err
			}
			if !s.Fragile && time.Since(began) > fullPatience {
				return gone, errNextRound
			}
		}
		if len(acks) > 0 && !s.Fragile && time.Now().After(roundEnds) {
			return gone, errNextRound
		}
	}
	return gone, nil
}

func (s *sift) tally(acted []DeadMessage, outcomes []error) (acks []uint64, refused []DeadMessage, err error) {
	s.now.Waiting = nil
	for i, outcome := range outcomes {
		var last putLast
		switch m := acted[i]; {
		case outcome == nil:
			acks, s.removed = append(acks, m.Tag), s.removed+1
			s.now.Picked++
		case errors.Is(outcome, errLooked):
			s.now.Picked++
		case errors.As(outcome, &last):
			acks, s.now.Waiting = append(acks, m.Tag), last.error
			s.now.Seen--
		case errors.Is(outcome, ErrFull):
			refused, s.now.Waiting = append(refused, m), outcome
		case errors.Is(outcome, ErrUnfit):
			s.unfit = cmp.Or(s.unfit, outcome)
		default:
			err = cmp.Or(err, outcome)
		}
	}
	s.picked.Store(int64(s.now.Picked))
	return acks, refused, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
