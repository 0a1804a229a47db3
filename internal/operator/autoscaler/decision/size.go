package decision

import (
	"fmt"
	"math"
	"strconv"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/forecast"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
)

// size is the pods that are of use, before any hold or bound. It also returns Decision.Demand,
// which is not the same as demand's result.
func size(p *config.Policy, s *metrics.Snapshot, limit limit) (chain steps, demanded int32) {
	forWork := demand(p, s)
	chain = steps{forWork}
	if scalesByWait(p, s) {
		demanded = podsForAll(s)
		chain = chain.atMost(step{pods: demanded, why: "a slot each is enough"}, podsThatStartInTime(p, s))
		if withinScaleDownDelay(p, s) {
			chain = chain.atLeast(podsForLoad(s, max(s.History.PeakDemand, demanded)))
		}
	} else {
		demanded = min(forWork.pods, limit.ceiling.pods)
		peak := max(s.History.PeakDemand, demanded)
		why := "needed within the last " + formatDuration(p.ScaleDownDelay)
		chain = chain.atLeast(step{pods: min(peak, s.Deployment.Replicas), why: why})
	}
	chain = chain.atLeast(forecastFloors(s.Forecast)...)
	chain = chain.atMost(limit.ceiling)
	if limit.stopsGrowth() {
		return chain, demanded
	}

	// Pods that take no work count as replicas, so others are added in their place.
	if notConsuming := s.Capacity.NotConsumingPods; notConsuming > 0 && s.Capacity.Waiting > 0 {
		extra := min(notConsuming, chain.pods()) // only as many again, in case the new ones take none either
		chain = chain.atLeast(step{pods: min(chain.pods(), p.Max) + extra, why: "no work is taken by " + formatPods(notConsuming)})
	}
	// A pod that is kept only for what it withholds, and takes no further job, needs one in its place too.
	needed := min(forWork.pods, podsForAll(s), limit.ceiling.pods)
	kept := onlyWithholding(s.Pods).Where(takesNoFurtherJob)
	if extra := int32(len(kept)); extra > 0 && needed > 0 {
		why := "only " + describeWithheld(kept) + " are held by " + formatPods(extra)
		chain = chain.atLeast(step{pods: min(needed, p.Max) + extra, why: why})
	}
	return chain, demanded
}

// podsThatStartInTime is a ceiling that leaves out the pods which would start only after the backlog has gone.
func podsThatStartInTime(p *config.Policy, s *metrics.Snapshot) step {
	c := &s.Capacity
	var arriving, longestJob float64
	for i := range s.Queues {
		arriving += s.Queues[i].SustainedLoad
		longestJob = max(longestJob, s.Queues[i].SlotSeconds)
	}
	// This is how long the present pods can work on the backlog before a new one is up. Their jobs may all have just begun.
	seconds := s.PodStart.Seconds() - longestJob
	backlog, known := backlogSeconds(s)
	podsAreWorking := s.Deployment.Replicas > 0 && c.NotConsumingPods == 0
	if !known || seconds <= 0 || !podsAreWorking {
		return noCeiling
	}

	// Chance can add √load to the arrivals.
	growth := (arriving + math.Sqrt(arriving) - float64(c.Slots)) * seconds
	// Pods that are starting already will be up sooner than a new one, by as long as they have been starting.
	doneByStarting := float64(c.SlotsPerPod) * max(c.StartProgress.Seconds()-longestJob*float64(c.StartingPods), 0)
	jobsLeft := max(backlog+growth-doneByStarting, 0) / longestJob
	inTime := podsFor(jobsLeft, c.SlotsPerPod)
	if inTime >= p.Max-s.Deployment.Replicas {
		return noCeiling // it is maxReplicas that stands in the way
	}
	return step{pods: s.Deployment.Replicas + inTime, why: "more would start after the backlog has gone"}
}

// podsForLoad is a floor that keeps the pods which the load needs, and the spare ones if they were used lately.
// It never adds a pod.
func podsForLoad(s *metrics.Snapshot, usedLately int32) step {
	replicas, perPod := s.Deployment.Replicas, s.Capacity.SlotsPerPod
	forLoad := podsFor(s.Load, perPod)
	withSpare := podsFor(s.Load+s.Spare, perPod)
	loadOrUsed := max(forLoad, usedLately)
	keep := min(loadOrUsed, withSpare)
	// Pods that are all used stay up to load + √load, so that a steady load gives a steady count.
	wholeSwing := s.Spare / config.SpareShare
	if usedLately >= replicas && replicas <= podsFor(s.Load+wholeSwing, perPod) {
		keep = replicas
	}
	return step{pods: min(keep, replicas), why: fmt.Sprintf("running pods stay for load %.1f, and %.1f spare", s.Load, s.Spare)}
}

// withinScaleDownDelay tells whether idle pods stay for the recent work. The forecast may let them go
// sooner, but only where the reports show every job.
func withinScaleDownDelay(p *config.Policy, s *metrics.Snapshot) bool {
	everyJobShows := s.Capacity.AllProtected && s.Capacity.SilentPods == 0
	if s.Forecast.ReleasesIdle && everyJobShows {
		return false
	}
	return s.Now.Sub(s.History.ActiveAt) < p.ScaleDownDelay
}

func forecastFloors(f forecast.Forecast) []step {
	var floors []step
	if warm := f.Warm; warm.Pods > 0 {
		floors = append(floors, step{pods: warm.Pods, why: describeWarmPods(warm)})
	}
	if f.BurstPods > 0 {
		floors = append(floors, step{pods: f.BurstPods, why: "ready for a burst that comes every " + formatDuration(f.BurstPeriod)})
	}
	return floors
}

func describeWarmPods(warm forecast.WarmPods) string {
	purpose := "for the peak of the last " + formatDuration(warm.Keep)
	if warm.SpareSlots > 0 {
		purpose = "with " + strconv.FormatInt(warm.SpareSlots, 10) + " spare"
	}
	percent := func(share float64) string { return strconv.Itoa(int(math.Round(100*share))) + "%" }
	return "warm " + purpose + " (" + percent(warm.Late) + " would have been late, not " + percent(warm.LateWithout) + ")"
}
