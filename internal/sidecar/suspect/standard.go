package suspect

import (
	"math"

	"workqueue.dev/operator/internal/contract"
)

// Any blame takes minMishaps, since the first may have been chance, and the second the same chance lasting.
// At least minAlone of them must have been the message's alone, and of the kind that it is blamed for.
const (
	minMishaps = 3
	minAlone   = 2
)

// A standard is how much proof it takes to blame a message for one kind of mishap.
type standard struct {
	reason    contract.FailureReason
	minTrials int
	// falseBlameRate is the greatest chance that a good message would go wrong in all of its trials.
	falseBlameRate float64
}

var (
	// A crash costs a restart, so it gets few trials.
	crashStandard = standard{reason: contract.ReasonCrashed, minTrials: 1, falseBlameRate: 1e-3}
	// A requeue costs next to nothing, and some workers do it routinely, as when they cannot get a lock.
	// Its trials last long enough that a blip which only one message meets is over by then.
	requeueStandard = standard{reason: contract.ReasonRequeued, minTrials: 5, falseBlameRate: 1e-6}
)

// isForMishaps reports whether a message has failed by one of the two standards.
func isForMishaps(reason contract.FailureReason) bool {
	return reason == crashStandard.reason || reason == requeueStandard.reason
}

func standardFor(kind contract.Mishap) standard {
	if kind.IsCrash() {
		return crashStandard
	}
	return requeueStandard
}

// trialsNeeded is for a queue in which this share of the other messages go wrong.
func (s standard) trialsNeeded(share float64) int {
	switch {
	case share <= 0:
		return s.minTrials
	case share >= 1:
		return math.MaxInt
	}
	return max(s.minTrials, int(math.Ceil(math.Log(s.falseBlameRate)/math.Log(share))))
}
