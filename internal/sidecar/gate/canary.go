package gate

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A canary is the pod's part in the rollout guard. Its zero value holds nothing back.
//
// The operator judges from reports, and its answer takes a second or so to arrive. In that time a fast
// worker could fail thousands of jobs, so the pod itself stops at the allowance that it has been given.
type canary struct {
	halted bool
	// until is when the pod ceases to be a canary unless the operator renews that, or 0 if it is none.
	until   time.Duration
	renewal int64
	// allowance is how many messages it may have taken and not acked.
	allowance int64
}

func (c *canary) isOn(now time.Duration) bool { return now < c.until }

// FollowRollout puts the rollout guard's word in force for the pod of this name and template. A pod that
// does not know its template was made without the guard, and is left alone.
func (g *Gate) FollowRollout(rollout *contract.Rollout, pod, template string, now time.Duration) {
	c := &g.canary
	switch {
	case rollout == nil || template == "" || slices.Contains(rollout.Trusted, template):
		*c = canary{}
	case slices.Contains(rollout.Halted, template):
		*c = canary{halted: true}
	default:
		if c.until == 0 || rollout.Renewal != c.renewal {
			c.until = now + contract.CanaryLease
		}
		c.halted = false
		c.renewal = rollout.Renewal
		c.allowance = rollout.Allowances[pod]
	}
}

// HoldsRollout tells whether the pod must not be ready.
func (g *Gate) HoldsRollout(now time.Duration) bool { return g.canary.halted || g.canary.isOn(now) }

// canaryRoom counts a running job against the allowance, since it may yet fail.
func (g *Gate) canaryRoom() int {
	notAcked := int64(g.taken - g.succeeded)
	return int(min(max(g.canary.allowance-notAcked, 0), Unlimited-1))
}
