package rollout

import (
	"cmp"
	"maps"
	"slices"

	"workqueue.dev/operator/internal/operator/pods"
)

// allowances divide the failures of a round among the canaries, by the pod's name. A pod keeps what it has
// been given, since it may have used it by the time that it would hear of a change.
type allowances map[string]allowance

type allowance struct {
	// limit is as in contract.Rollout.Allowances, for this run of the pod's sidecar.
	limit int64
	run   string
}

// grant sees to it that the canaries together can fail so many more jobs.
func (a allowances) grant(canaries pods.List, failures int64) {
	a.forgetGone(canaries)
	takers := canaries.Where(func(p *pods.Pod) bool { return p.TakesWork && !p.Exhausted() })
	if len(takers) == 0 {
		takers = canaries // so that the first to ask need not wait
	}
	oneWaits := takers.Any(func(p *pods.Pod) bool { return a.unused(p) == 0 })
	for _, pod := range canaries {
		cannotUseIt := !slices.Contains(takers, pod) && pod.Held == 0
		if oneWaits && cannotUseIt {
			delete(a, pod.Name)
		}
		failures -= a.unused(pod)
	}
	for ; failures > 0 && len(takers) > 0; failures-- {
		pod := slices.MinFunc(takers, func(x, y *pods.Pod) int { return cmp.Compare(a.unused(x), a.unused(y)) })
		a[pod.Name] = allowance{limit: max(a[pod.Name].limit, used(pod)) + 1, run: runOf(pod)}
	}
}

// forgetGone also forgets a pod whose sidecar was restarted, since that counts from zero again.
func (a allowances) forgetGone(canaries pods.List) {
	maps.DeleteFunc(a, func(name string, given allowance) bool {
		return !canaries.Any(func(p *pods.Pod) bool {
			wasRestarted := given.run != "" && p.Report != nil && p.Report.Run != given.run
			return p.Name == name && !wasRestarted
		})
	})
}

// unused includes the jobs that the pod is running.
func (a allowances) unused(pod *pods.Pod) int64 { return max(a[pod.Name].limit-used(pod), 0) }

func (a allowances) limits() map[string]int64 {
	limits := map[string]int64{}
	for name, given := range a {
		limits[name] = given.limit
	}
	return limits
}

// used is the messages that the pod has taken, and has neither acked nor is working on.
func used(pod *pods.Pod) int64 {
	if pod.Report == nil {
		return 0
	}
	total := pod.Report.Total()
	running := total.Held - total.Deferred
	return max(total.Delivered-total.Returned-total.Acked-running, 0)
}

func runOf(pod *pods.Pod) string {
	if pod.Report == nil {
		return ""
	}
	return pod.Report.Run
}
