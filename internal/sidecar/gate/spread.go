package gate

import (
	"cmp"
	"slices"
	"time"
)

// Window is how often claims are reviewed.
const Window = time.Second

// A Claim is one consumer's part of the messages that a pod holds, where no prefetch is stated.
type Claim struct {
	// Share is how many it may hold.
	Share int

	demand int
	// Since the last review: the most that it held, and whether that was its share.
	peak int
	full bool
}

// Holds notes how many the consumer now holds, and tells whether it has begun to want more.
func (c *Claim) Holds(held int) (grew bool) {
	c.peak = max(c.peak, held)
	if held < c.Share {
		return false
	}
	c.full, grew = true, c.demand <= c.Share
	c.demand = max(c.demand, 2*c.Share)
	return grew
}

// Review lets go of what the consumer has had no use for, and tells whether it still wants any.
func (c *Claim) Review(held int) (wants bool) {
	if !c.full && held < c.Share {
		c.demand = min(c.peak, 1) + c.peak
	}
	c.peak, c.full = held, false
	return c.demand > 0
}

// Spread shares total among the claims: evenly among those that want more than there is, so that
// an idle queue takes nothing from a busy one. Each has at least one, or it would never learn of work.
func Spread(total int, claims []*Claim) {
	shares := make([]int, len(claims))
	order := make([]int, len(claims))
	for _, want := range []func(*Claim) int{
		func(c *Claim) int { return c.demand },
		// What nobody needs stays where it is, since moving it costs round trips.
		func(c *Claim) int { return c.Share * min(c.Share-1, 1) },
		func(*Claim) int { return Unlimited },
	} {
		lacks := func(i int) int { return max(want(claims[i])-shares[i], 0) }
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(min(lacks(a), total), min(lacks(b), total)) })
		for done, i := range order {
			more := min(lacks(i), total/(len(order)-done))
			shares[i], total = shares[i]+more, total-more
		}
	}
	for i, c := range claims {
		c.Share = max(shares[i], 1)
	}
}
