package forecast

import (
	"math"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

const (
	// Arrivals are counted in bins of a binsPerTarget-th of the target, within these bounds.
	binsPerTarget = 5
	shortestBin   = 1
	longestBin    = 5
	// A plan holds until the job time or the pods' start has changed by changeShare.
	changeShare = 0.25
)

// conditions are what a forecast must know of the workers and the policy.
type conditions struct {
	// jobTime is 0 while it is unknown.
	jobTime  float64
	target   float64
	podStart float64
	// startLead is how long before they are needed pods must be asked for.
	startLead   float64
	slotsPerPod float64
	minPods     float64
	maxPods     float64

	lookback       float64
	scaleDownDelay float64
	loadWindow     float64
	// mayReleaseIdle is true if the user has left it open how long idle pods stay.
	mayReleaseIdle bool
}

// differFrom tells whether a plan that was made under other conditions no longer holds.
func (c *conditions) differFrom(other conditions) bool {
	isNear := func(a, b float64) bool { return math.Abs(a-b) <= changeShare*max(a, b) }
	if !isNear(c.jobTime, other.jobTime) || !isNear(c.podStart, other.podStart) {
		return true
	}
	if !isNear(c.startLead, other.startLead) {
		return true
	}
	other.jobTime = c.jobTime
	other.podStart = c.podStart
	other.startLead = c.startLead
	return *c != other
}

func (c *conditions) binWidth() float64 {
	return min(max(c.target/binsPerTarget, shortestBin), longestBin)
}

func (c *conditions) podsFor(slots float64) float64 {
	const roundingError = 1e-9 // the noise of floating point must not add a pod
	return max(math.Ceil(slots/c.slotsPerPod-roundingError), 0)
}

// jobsAreLong is true if a message cannot count on a busy slot coming free in time, and needs its own.
func (c *conditions) jobsAreLong() bool { return c.jobTime > c.target }

// jobsThatCanQueue is how many need no slot of their own, since even one slot gets to them well within the target.
func (c *conditions) jobsThatCanQueue() float64 { return math.Floor(c.target / c.jobTime / 2) }

func (c *conditions) startAllowance() float64 {
	return StartAllowance(durationOf(c.podStart), durationOf(c.target)).Seconds()
}

// StartAllowance is the part of a target that is left for new pods to start in. Quick pods get all the
// time that they take, which is cheaper than keeping them warm. Slow ones get none, since warm pods cover that.
func StartAllowance(podStart, target time.Duration) time.Duration {
	if podStart == 0 || podStart > target/2 {
		return 0
	}
	return min(podStart+config.DecisionPeriod, target*2/3)
}

func durationOf(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
