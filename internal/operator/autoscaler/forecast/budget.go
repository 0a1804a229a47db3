package forecast

import (
	"math"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

const (
	// intendedLate is the share of jobs that are meant to be late. It leaves a margin below what the percentile allows.
	intendedLate = 0.7 * (1 - config.WaitPercentile)
	// The budget stays between these multiples of that.
	leastBudget = 0.25
	mostBudget  = 2
	// A surplus is to be evened out within a creditGain-th of a history, and is remembered for creditMemory histories.
	creditGain   = 4
	creditMemory = 2
)

// A lateBudget is the share of jobs that a rule may leave late in a backtest. A backtest is only a
// model, and the cheapest rule that fits a past does worse on the future. So the budget is corrected
// by how many jobs have really been late.
type lateBudget struct {
	// credit is how many fewer jobs have been late than intended, as a share of the jobs of a history.
	credit float64
}

// observe takes jobs that have started, under a plan that was made from so many.
func (b *lateBudget) observe(started, late, historyJobs float64) {
	kept := math.Exp(-started / (creditMemory * historyJobs))
	b.credit = b.credit*kept + (intendedLate*started-late)/historyJobs
	// Neither a long calm nor one disaster may rule for long.
	b.credit = min(max(b.credit, -creditMemory*intendedLate), intendedLate)
}

func (b *lateBudget) share() float64 {
	return min(max(intendedLate+creditGain*b.credit, leastBudget*intendedLate), mostBudget*intendedLate)
}

// isOverdrawn tells whether so many jobs have been late that the target is at risk.
func (b *lateBudget) isOverdrawn() bool { return b.credit < -intendedLate/2 }

func (b *lateBudget) forgiveDebt() { b.credit = max(b.credit, 0) }
