package retry

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// budgetBytes is the memory for the bodies of all moves in this process. A body that is larger
	// still has it to itself.
	budgetBytes = 48 << 20
	// allowance is what each move has besides, so that small messages never wait for large ones.
	allowance = 64 << 10
)

var budget = semaphore.NewWeighted(budgetBytes)

// A share is one consumer's part of the budget. Nothing warns that small messages will be followed
// by huge ones, so a body without room is left out as it arrives, and fetched again once there is.
type share struct {
	mu             sync.Mutex
	used, reserved int
	closed         bool
}

// keep is a wire.Keep that takes all of a body or nothing.
func (s *share) keep(size int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	missing := needed(s.used+size) - s.reserved
	if s.closed || s.used > allowance && s.used+size > budgetBytes || missing > 0 && !budget.TryAcquire(int64(missing)) {
		return 0
	}
	s.used, s.reserved = s.used+size, s.reserved+max(missing, 0)
	return size
}

// free gives back the bodies that were kept, and any room that is not in use.
func (s *share) free(bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used -= bytes
	if spare := s.reserved - needed(s.used); spare > 0 {
		budget.Release(int64(spare))
		s.reserved -= spare
	}
}

// await waits its turn for room for one body. It is for a share that holds nothing.
func (s *share) await(ctx context.Context, size int) error {
	s.free(0)
	if needed(size) == 0 {
		return nil
	}
	if err := budget.Acquire(ctx, int64(needed(size))); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved += needed(size)
	return nil
}

func (s *share) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	budget.Release(int64(s.reserved))
	s.used, s.reserved, s.closed = 0, 0, true
}

func needed(bytes int) int { return min(max(bytes-allowance, 0), budgetBytes) }
