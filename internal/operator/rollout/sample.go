package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// reportLag lets the old pods' reports catch up with the moment at which a canary failed.
	reportLag = 2 * contract.ReportGap
	// A sample has as many jobs as the canaries did in its round, within these bounds.
	smallestSample = 8
	largestSample  = 20
)

// A sample is how the old pods do after a canary has failed. Only the messages that they take afterwards
// can show that jobs still succeed. Those that they held already may be from before an outage.
type sample struct {
	beginsAt time.Time
	// progressedAt is when an old pod last ended a job, or else when the sample was asked for.
	progressedAt time.Time
	// canaries are the outcomes that it is compared with.
	canaries outcomes
	// heldBefore is how many of each old pod's next outcomes may be of messages that it had at the
	// beginning. It is nil until then.
	heldBefore map[types.UID]int64
	// all is every outcome since the canary's failure, and fresh are those of messages taken since the beginning.
	all   outcomes
	fresh outcomes
}

func (s *sample) hasBegun() bool { return s.heldBefore != nil }

func (s *sample) begin(canaries outcomes, old pods.List) {
	s.canaries = canaries
	s.heldBefore = map[types.UID]int64{}
	for _, pod := range old {
		s.heldBefore[pod.UID] = pod.Held - pod.Deferred
	}
}

func (s *sample) add(old pods.List, now time.Time) {
	for _, pod := range old {
		ended := outcomesOf(pod.Ended)
		if ended.jobs > 0 {
			s.progressedAt = now
		}
		s.all = s.all.plus(ended)
		if !s.hasBegun() {
			continue
		}
		// Reports do not say which job ended how. In doubt the successes are the earlier ones, which favours the new revision.
		earlier := min(float64(s.heldBefore[pod.UID]), ended.jobs)
		s.heldBefore[pod.UID] -= int64(earlier)
		fresh := ended.jobs - earlier
		s.fresh = s.fresh.plus(outcomes{jobs: fresh, failed: min(ended.failed, fresh)})
	}
}

func (s *sample) size() float64 { return min(max(s.canaries.jobs, smallestSample), largestSample) }

func (s *sample) isComplete() bool { return s.fresh.jobs >= s.size() }

// result has no more jobs than the sample's size, so that one round of fast jobs cannot outweigh the others.
// It also goes by the failures before the beginning, which may be all that a short outage has left.
func (s *sample) result() outcomes {
	return outcomes{jobs: s.size(), failed: s.size() * max(s.fresh.share(), s.all.share())}
}
