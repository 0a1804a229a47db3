package transfer

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// budgetBytes is the memory for the bodies of all transfers in this process. A body that is even
	// larger gets the whole budget to itself.
	budgetBytes = 48 << 20
	// allowanceBytes is what each transfer may hold outside the budget, so that small messages never
	// wait for large ones.
	allowanceBytes = 64 << 10
)

var budget = semaphore.NewWeighted(budgetBytes)

// A Reservation is one consumer's part of the process's memory budget. The zero value holds nothing.
//
// A body for which there is no room is skipped as it arrives, so its delivery is not Whole. The
// consumer then requeues that message, calls [Reservation.WaitForRoom], and takes it again.
type Reservation struct {
	mu sync.Mutex
	// used is the size of the bodies that the consumer holds.
	used int
	// reserved is how much it has taken from the budget.
	reserved int
	closed   bool
}

// Keep is a client.Keep that keeps all of a body if there is room for it, and otherwise none of it.
func (r *Reservation) Keep(size int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0
	}
	holdsLargeBodies := r.used > allowanceBytes
	if holdsLargeBodies && r.used+size > budgetBytes {
		return 0
	}
	if missing := budgetFor(r.used+size) - r.reserved; missing > 0 {
		if !budget.TryAcquire(int64(missing)) {
			return 0
		}
		r.reserved += missing
	}
	r.used += size
	return size
}

// Free says that bodies of this size in all are no longer held. Like Shrink, it gives up spare room.
func (r *Reservation) Free(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used -= bytes
	if spare := r.reserved - budgetFor(r.used); spare > 0 {
		budget.Release(int64(spare))
		r.reserved -= spare
	}
}

// Shrink gives up the room that was reserved and is not in use.
func (r *Reservation) Shrink() { r.Free(0) }

// WaitForRoom waits its turn for room for one body of this size. The reservation must hold no body,
// or two consumers could each wait for what the other holds.
func (r *Reservation) WaitForRoom(ctx context.Context, size int) error {
	r.Shrink()
	needed := budgetFor(size)
	if needed == 0 {
		return nil
	}
	if err := budget.Acquire(ctx, int64(needed)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved += needed
	return nil
}

// Close gives up all the room, and keeps no further body. It may be called more than once.
func (r *Reservation) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	budget.Release(int64(r.reserved))
	r.used = 0
	r.reserved = 0
	r.closed = true
}

// budgetFor returns how much of the budget a consumer needs to hold this many bytes.
func budgetFor(bytes int) int {
	if bytes <= allowanceBytes {
		return 0
	}
	return min(bytes-allowanceBytes, budgetBytes)
}

// Skipped collects the deliveries whose bodies a Reservation had no room for.
type Skipped struct {
	Tags []uint64
	// LargestBody is the room to wait for before they are taken again.
	LargestBody int
}

// Add notes a delivery by its tag and the size of its body.
func (s *Skipped) Add(tag uint64, bodySize int) {
	s.Tags = append(s.Tags, tag)
	s.LargestBody = max(s.LargestBody, bodySize)
}
