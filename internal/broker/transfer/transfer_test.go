package transfer

import "testing"

func TestTheWindowWidensSlowlyAndNarrowsAtOnce(t *testing.T) {
	const maxSize = 64
	w := NewWindow(1, maxSize)
	for seen := 1; seen <= 1000; seen++ {
		w.Observe(100)
		if w.Size() > seen {
			t.Fatalf("%d wide after %d messages", w.Size(), seen)
		}
	}
	if w.Size() != maxSize {
		t.Errorf("%d wide for small messages, want %d", w.Size(), maxSize)
	}
	for range 10 {
		w.Observe(16 << 20)
		if w.Size() != 1 {
			t.Fatalf("%d wide for huge messages, want 1", w.Size())
		}
	}
}

func TestReservationsKeepNoBodiesBeyondOneBudget(t *testing.T) {
	const large = budgetBytes / 3
	var a, b Reservation
	defer a.Close()
	defer b.Close()
	for i, c := range []struct {
		reservation *Reservation
		size, want  int
	}{{&a, large, large}, {&a, large, large}, {&a, large, large}, {&b, large, 0}, {&b, allowanceBytes, allowanceBytes}} {
		if got := c.reservation.Keep(c.size); got != c.want {
			t.Fatalf("body %d: kept %d of %d bytes, want %d", i, got, c.size, c.want)
		}
	}
	b.Free(allowanceBytes)
	a.Close()
	if err := b.WaitForRoom(t.Context(), 2*budgetBytes); err != nil || b.Keep(2*budgetBytes) == 0 || b.Keep(large) != 0 {
		t.Errorf("a body beyond the budget must have it to itself; error: %v", err)
	}
}
