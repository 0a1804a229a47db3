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

	// demand is how many it could use. It doubles while the consumer fills its share.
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
	c.full = true
	grew = c.demand <= c.Share
	c.demand = max(c.demand, 2*c.Share)
	return grew
}

// Review lets go of what the consumer has had no use for, and tells whether it still wants any.
func (c *Claim) Review(held int) (wants bool) {
	if !c.full && held < c.Share {
		c.demand = c.peak
		if c.peak > 0 {
			c.demand++ // one to spare shows whether it could use more
		}
	}
	c.peak = held
	c.full = false
	return c.demand > 0
}

// Spread shares total among the claims: evenly among those that want more than there is, so that
// an idle queue takes nothing from a busy one. Each has at least one, or it would never learn of work.
func Spread(total int, claims []*Claim) {
	shares := make([]int, len(claims))
	total = fillEvenly(total, shares, func(i int) int { return claims[i].demand })
	// What nobody needs stays where it is, since moving it costs round trips.
	total = fillEvenly(total, shares, func(i int) int {
		if claims[i].Share == 1 {
			return 0 // it has that one in any case
		}
		return claims[i].Share
	})
	fillEvenly(total, shares, func(int) int { return Unlimited })
	for i, c := range claims {
		c.Share = max(shares[i], 1)
	}
}

// fillEvenly raises each share toward its goal, evenly where there is too little, and returns what is left.
func fillEvenly(available int, shares []int, goal func(i int) int) (left int) {
	lacks := func(i int) int { return min(max(goal(i)-shares[i], 0), available) }
	order := make([]int, len(shares))
	for i := range order {
		order[i] = i
	}
	// Those that lack least go first, so that the others can have what they leave.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lacks(a), lacks(b)) })
	left = available
	for served, i := range order {
		evenPart := left / (len(order) - served)
		given := min(lacks(i), evenPart)
		shares[i] += given
		left -= given
	}
	return left
}
