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

	// Queue is nil where all queues are alike. Otherwise Spread also needs the messages that the consumer
	// holds, and the Credit that the broker has been given for more.
	Queue        *Queue
	Held, Credit int
	// attendedAt is when it last got a message or found none, and isEmpty tells which of the two.
	attendedAt time.Duration
	isEmpty    bool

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

// Served notes that the consumer has got a message, behind which there may be more.
func (c *Claim) Served(now time.Duration) {
	c.attendedAt = now
	c.isEmpty = false
}

// FoundEmpty notes that the consumer has credit which brings nothing.
func (c *Claim) FoundEmpty(now time.Duration) {
	c.attendedAt = now
	c.isEmpty = true
}

func (c *Claim) weight() float64 {
	if c.Queue == nil {
		return 1
	}
	return c.Queue.weight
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

// Spread shares total among the claims, and tells whether slow queues have all the slots that they may.
// Those get what the urgent queues do not need, and the other claims share the rest.
func (p *Priorities) Spread(total int, claims []*Claim, now time.Duration) (holdsBack bool) {
	p.findSlowQueues(now)
	var slow, others []*Claim
	for _, c := range claims {
		if c.Queue.IsSlow() {
			slow = append(slow, c)
		} else {
			others = append(others, c)
		}
	}
	taken := 0
	if len(slow) > 0 {
		taken, holdsBack = p.spreadSlow(total, slow, others, now)
	}
	spreadByDemand(max(total-taken, 0), others)
	return holdsBack
}

// spreadByDemand shares total by weight among the claims that want more than there is, so that an idle
// queue takes nothing from a busy one. Each has at least one, or it would never learn of work.
func spreadByDemand(total int, claims []*Claim) {
	shares := make([]int, len(claims))
	total = fillByWeight(total, claims, shares, func(c *Claim) int { return c.demand })
	// What nobody needs stays where it is, since moving it costs round trips.
	total = fillByWeight(total, claims, shares, func(c *Claim) int {
		if c.Share == 1 {
			return 0 // it has that one in any case
		}
		return c.Share
	})
	fillByWeight(total, claims, shares, func(*Claim) int { return Unlimited })
	for i, c := range claims {
		c.Share = max(shares[i], 1)
	}
}

// fillByWeight raises each share toward its goal, by weight where there is too little, and returns what is left.
func fillByWeight(available int, claims []*Claim, shares []int, goal func(*Claim) int) (left int) {
	lacks := func(i int) int { return min(max(goal(claims[i])-shares[i], 0), available) }
	order := make([]int, len(shares))
	for i := range order {
		order[i] = i
	}
	// Those that lack least for their weight go first, so that the others can have what they leave.
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(float64(lacks(a))/claims[a].weight(), float64(lacks(b))/claims[b].weight())
	})
	weightFrom := make([]float64, len(order)+1)
	for place, i := range slices.Backward(order) {
		weightFrom[place] = weightFrom[place+1] + claims[i].weight()
	}
	left = available
	for place, i := range order {
		parts := weightFrom[place] / claims[i].weight()
		given := min(lacks(i), int(float64(left)/parts))
		shares[i] += given
		left -= given
	}
	return left
}
