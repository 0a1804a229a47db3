package crew

import (
	"cmp"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

const (
	// silentObedience is how long a pod that cannot be heard is given to follow a lower share.
	silentObedience = 5 * time.Second
	// slowRate leaves time between two starts to hand the whole limit from one pod to the next.
	slowRate = 0.1
)

// A lease is what one pod may be using of the rate limit.
type lease struct {
	// granted is its share in the settings, since the time at. Until it is known to have that, it may use most.
	granted, most float64
	at            time.Time
}

// Shares divides a limit on job starts evenly among the pods that can use it. A share is raised only
// by what other pods are known to have given up, so the sum in force never passes the limit. Written
// are the settings that the pods' Secret holds, if any.
func (m *Memory) Shares(crew Crew, workers *v1alpha1.Workers, written *contract.Settings, now time.Time) map[string]float64 {
	limit, takers := workers.RateLimit.PerSecond(), crew.where(Member.wantsShare)
	if len(takers) == 0 {
		takers = crew.live() // so that the first to be ready need not wait
	}
	if limit <= slowRate && len(takers) > 1 {
		// Several pods would each wait long, and then start together. One that has room keeps the share.
		rank := func(p Member) float64 {
			return float64(p.Held/int64(workers.EffectiveConcurrency())) - shareIn(written, p.Name)/limit/2
		}
		takers = Crew{slices.MinFunc(takers, func(a, b Member) int { return cmp.Compare(rank(a), rank(b)) })}
	}
	even := map[string]float64{}
	for _, p := range takers {
		even[p.Name] = limit / float64(len(takers))
	}

	leases, free := map[string]lease{}, limit
	for _, p := range crew {
		l := m.shares[p.Name]
		if granted := shareIn(written, p.Name); granted != l.granted {
			l = lease{granted, max(granted, l.most), now}
		}
		switch {
		case p.gate() == contract.GateDraining, p.gate() == contract.GateDrained, p.gate() == contract.GateSpent:
			l.most = 0
		case p.Report != nil && written != nil && p.Report.Revision == written.Revision, p.Report == nil && now.Sub(l.at) >= silentObedience:
			l.most = l.granted
		}
		leases[p.Name], free = l, free-l.most
	}
	m.shares = leases

	// Pods that want more get the same part of what they lack.
	var lacking float64
	for name, share := range even {
		lacking += max(share-leases[name].most, 0)
	}
	shares := map[string]float64{}
	for _, p := range crew.live() {
		share, most := even[p.Name], leases[p.Name].most
		if share > most && lacking > free+limit*1e-6 {
			share = most + (share-most)*max(free, 0)/lacking
		}
		shares[p.Name] = significant(share, limit)
	}
	return shares
}

// wantsShare takes a pod that cannot be heard to want one, since it could not ask.
func (p Member) wantsShare() bool {
	switch {
	case p.Terminating, p.gate() == contract.GateSpent:
		return false
	case p.Report == nil:
		return p.ready()
	}
	return p.TakesWork
}

func shareIn(settings *contract.Settings, pod string) float64 {
	if settings == nil || settings.Rate == nil {
		return 0
	}
	return settings.Rate.Shares[pod]
}

// significant rounds, so that the noise of adding up makes no new settings.
func significant(share, limit float64) float64 {
	if math.Abs(share) < limit*1e-7 {
		return 0
	}
	return float64(float32(share))
}
