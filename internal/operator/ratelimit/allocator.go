// Package ratelimit divides a WorkQueue's rate limit among its pods. It does no I/O and reads no clock.
//
// Each sidecar enforces its own share, which it reads from the settings. Pods take up new settings at
// different times, so a share is raised only by what other pods are known to have given up. The sum of
// the shares in force therefore never passes the limit.
package ratelimit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// silentApplyTime is how long a pod that does not report is given to apply a lower share.
	silentApplyTime = 5 * time.Second
	// slowRate, in jobs a second, leaves time between two starts to hand the whole limit from one pod to the next.
	slowRate = 0.1
	// These parts of the limit are only the noise of adding up, and must not lead to new settings.
	sumTolerance    = 1e-6
	negligibleShare = 1e-7
)

// A Limit is what is to be divided.
type Limit struct {
	PerSecond float64
	// Concurrency is how many jobs a pod runs at once.
	Concurrency int64
}

// An Allocator remembers what each pod may be using. Its zero value is ready for use.
type Allocator struct {
	byPod map[string]allocation
}

type allocation struct {
	// granted is the pod's share in the settings, since grantedAt.
	granted   float64
	grantedAt time.Time
	// inUse is the most that it may be using: its highest share since it was last known to be up to date.
	inUse float64
}

// Shares returns the job starts a second that each live pod should now get, by its name.
// written are the settings that the pods' Secret holds, or nil.
func (a *Allocator) Shares(list pods.List, limit Limit, written *contract.Settings, now time.Time) map[string]float64 {
	a.update(list, written, now)
	goals := evenShares(list, limit, written)

	free := limit.PerSecond
	var lacking float64
	for _, pod := range list {
		inUse := a.byPod[pod.Name].inUse
		free -= inUse
		lacking += max(goals[pod.Name]-inUse, 0)
	}
	tooLittleIsFree := lacking > free+limit.PerSecond*sumTolerance

	shares := map[string]float64{}
	for _, pod := range list.Live() {
		share, inUse := goals[pod.Name], a.byPod[pod.Name].inUse
		if share > inUse && tooLittleIsFree {
			// All pods that want more get the same part of what they lack.
			share = inUse + (share-inUse)*max(free, 0)/lacking
		}
		shares[pod.Name] = withoutNoise(share, limit)
	}
	return shares
}

// update works out what each pod may be using.
func (a *Allocator) update(list pods.List, written *contract.Settings, now time.Time) {
	next := make(map[string]allocation, len(list))
	for _, pod := range list {
		current := a.byPod[pod.Name]
		if granted := shareIn(written, pod.Name); granted != current.granted {
			current = allocation{granted: granted, grantedAt: now, inUse: max(granted, current.inUse)}
		}
		confirmed := pod.Report != nil && written != nil && pod.Report.Revision == written.Revision
		presumed := pod.Report == nil && now.Sub(current.grantedAt) >= silentApplyTime
		switch {
		case takesNoMoreJobs(pod):
			current.inUse = 0
		case confirmed || presumed:
			current.inUse = current.granted
		}
		next[pod.Name] = current
	}
	a.byPod = next
}

func takesNoMoreJobs(pod *pods.Pod) bool {
	return pod.Gate == contract.GateDraining || pod.Gate == contract.GateDrained || pod.Gate == contract.GateExhausted
}

// evenShares divides the limit among the pods that can use it.
func evenShares(list pods.List, limit Limit, written *contract.Settings) map[string]float64 {
	takers := list.Where(wantsShare)
	if len(takers) == 0 {
		takers = list.Live() // so that the first to be ready need not wait
	}
	if limit.PerSecond <= slowRate && len(takers) > 1 {
		// Several pods would each wait long, and then start together.
		takers = pods.List{soleTaker(takers, limit, written)}
	}
	shares := map[string]float64{}
	for _, pod := range takers {
		shares[pod.Name] = limit.PerSecond / float64(len(takers))
	}
	return shares
}

// soleTaker prefers a pod that has a free slot, and among those the one that has the share already.
func soleTaker(takers pods.List, limit Limit, written *contract.Settings) *pods.Pod {
	return slices.MinFunc(takers, func(a, b *pods.Pod) int {
		return cmp.Or(
			cmp.Compare(a.Held/limit.Concurrency, b.Held/limit.Concurrency),
			cmp.Compare(shareIn(written, b.Name), shareIn(written, a.Name)),
		)
	})
}

// wantsShare takes a ready pod that does not report to want one, since it could not ask.
func wantsShare(pod *pods.Pod) bool {
	switch {
	case pod.Terminating, pod.Gate == contract.GateExhausted, pod.Gate == contract.GateHalted:
		return false
	case pod.Report == nil:
		return pod.Ready()
	}
	// A worker that polls seldom must have its share by the time that it asks.
	return pod.TakesWork || len(pod.PolledAt) > 0 && !pod.WorkerIsDown()
}

func shareIn(settings *contract.Settings, pod string) float64 {
	if settings == nil || settings.Rate == nil {
		return 0
	}
	return settings.Rate.Shares[pod]
}

func withoutNoise(share float64, limit Limit) float64 {
	if math.Abs(share) < limit.PerSecond*negligibleShare {
		return 0
	}
	return float64(float32(share))
}
