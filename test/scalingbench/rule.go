package main

import (
	"math"
	"slices"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// A rule is an autoscaler of the kind that users tune by hand. It has two advantages over a real one:
// it sees the queue exactly, each second, and it always knows which pods are idle.
type rule struct {
	minPods int
	// Each running job has a pod, and so do each messagesPerPod that wait. sparePods come on top while there is work.
	messagesPerPod int
	sparePods      int
	// The highest count of the last keepSeconds is kept.
	keepSeconds int
}

// An outcome is the wait and the cost of one run.
type outcome struct {
	waitP95    float64
	podSeconds float64
}

// tune tries every rule on the whole workload, and returns the cheapest that keeps the target.
func tune(w *workload) (best outcome, found bool) {
	var work float64
	for _, job := range w.jobs {
		work += job.Takes.Seconds()
	}
	startedInTime := max(int(w.target*float64(len(w.jobs))/work), 1)

	best.podSeconds = math.Inf(1)
	for _, minPods := range []int{0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 24, 32, 48, 64} {
		for _, patience := range []int{1, 2, 4, 16} {
			for _, sparePods := range []int{0, 1, 3} {
				for _, keepSeconds := range []int{0, 20, 60, 180, 600} {
					r := rule{minPods: minPods, messagesPerPod: patience * startedInTime, sparePods: sparePods, keepSeconds: keepSeconds}
					if result, ok := r.play(w, best.podSeconds); ok {
						best = result
						found = true
					}
				}
			}
		}
	}
	return best, found
}

// play gives up, and returns false, as soon as the rule has missed the target or has used up the budget of pod-seconds.
func (r rule) play(w *workload, budget float64) (outcome, bool) {
	lastArrival := w.jobs[len(w.jobs)-1].At.Seconds()
	if float64(r.minPods)*lastArrival >= budget {
		return outcome{}, false
	}
	mayBeLate := int(float64(len(w.jobs)) * (1 - config.WaitPercentile))
	run := ruleRun{rule: r, workload: w}
	for now := 0.0; !run.isOver(now); now++ {
		run.scale(now)
		run.startJobs(now + 1)
		if run.late > mayBeLate || run.podSeconds >= budget {
			return outcome{}, false
		}
	}
	slices.Sort(run.waits)
	waitP95 := run.waits[int(float64(len(run.waits))*config.WaitPercentile)]
	return outcome{waitP95: waitP95, podSeconds: run.podSeconds}, waitP95 <= w.target
}

// A ruleRun is the state of one rule's cluster.
type ruleRun struct {
	rule
	*workload
	pods []rulePod
	// highs are the counts that nothing since has reached, oldest first.
	highs []high
	// arrived and started count jobs, and lastEndAt is when the last of those that have started ends.
	arrived   int
	started   int
	lastEndAt float64

	waits      []float64
	late       int
	podSeconds float64
}

type rulePod struct {
	upAt   float64
	freeAt float64
}

func (p rulePod) isBusy(now float64) bool { return p.upAt <= now && now < p.freeAt }

type high struct {
	at   float64
	pods int
}

func (r *ruleRun) isOver(now float64) bool {
	if r.started < len(r.jobs) || now < r.lastEndAt {
		return false
	}
	return len(r.pods) <= r.minPods || now >= r.lastEndAt+tail
}

func (r *ruleRun) scale(now float64) {
	wanted := r.wantedPods(now)
	for len(r.pods) < wanted {
		r.pods = append(r.pods, rulePod{upAt: now + r.podStart, freeAt: now + r.podStart})
	}
	for i := len(r.pods) - 1; i >= 0 && len(r.pods) > wanted; i-- {
		if !r.pods[i].isBusy(now) {
			r.pods = slices.Delete(r.pods, i, i+1)
			r.podSeconds += podStop
		}
	}
	r.podSeconds += float64(len(r.pods))
}

func (r *ruleRun) wantedPods(now float64) int {
	for r.arrived < len(r.jobs) && r.jobs[r.arrived].At.Seconds() <= now {
		r.arrived++
	}
	waiting := max(r.arrived-r.started, 0)
	needed := (waiting + r.messagesPerPod - 1) / r.messagesPerPod
	for _, pod := range r.pods {
		if pod.isBusy(now) {
			needed++
		}
	}
	if needed > 0 {
		needed += r.sparePods
	}

	r.highs = slices.DeleteFunc(r.highs, func(h high) bool { return h.pods <= needed || now-h.at > float64(r.keepSeconds) })
	r.highs = append(r.highs, high{at: now, pods: needed})
	wanted := max(r.highs[0].pods, r.minPods)
	if waiting > 0 {
		wanted = max(wanted, len(r.pods))
	}
	return min(wanted, maxPods)
}

// startJobs gives each job to the oldest pod that is free when it arrives, or else to the first that becomes so.
func (r *ruleRun) startJobs(until float64) {
	for ; r.started < len(r.jobs) && len(r.pods) > 0; r.started++ {
		job := r.jobs[r.started]
		arrival := job.At.Seconds()
		if arrival >= until {
			return
		}
		chosen := 0
		for i := range r.pods {
			if max(r.pods[i].freeAt, arrival) < max(r.pods[chosen].freeAt, arrival) {
				chosen = i
			}
		}
		start := max(r.pods[chosen].freeAt, arrival)
		if start >= until {
			return
		}
		r.pods[chosen].freeAt = start + job.Takes.Seconds()
		r.lastEndAt = max(r.lastEndAt, r.pods[chosen].freeAt)
		if arrival < r.warmUp {
			continue
		}
		r.waits = append(r.waits, start-arrival)
		if start-arrival > r.target {
			r.late++
		}
	}
}
