package simulation

import (
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestUrgentJobsKeepTheirTargetBesideABacklogOfSlowOnes(t *testing.T) {
	t.Parallel()
	testFamily(t, urgentBesideSlow)
}

// urgentBesideSlow has about one short job a second in one queue, and more slow jobs in the other than the pods can do.
func urgentBesideSlow(seed uint64) (*world, func() []string) {
	const (
		pods, concurrency = 2, 4
		urgentTarget      = 2 * time.Second
		slowTarget        = 5 * time.Minute
		leastThroughput   = 0.7
	)
	r := newRandom(seed, trafficStream)
	s := healthyScenario(seed, concurrency, pool, webService, command)
	s.podStartTime = pick(r, 2*time.Second, 5*time.Second, 30*time.Second)
	s.replicas = pick[int32](r, 0, pods)

	urgentQueue := r.IntN(2)
	slowQueue := 1 - urgentQueue
	var targets [2]v1alpha1.Duration
	targets[urgentQueue] = duration(urgentTarget)
	targets[slowQueue] = duration(slowTarget)
	s.spec.Scaling = &v1alpha1.Scaling{
		MaxReplicas: pods,
		TargetWait:  targets[0],
		ExtraQueues: []v1alpha1.QueueReference{{Name: queueNames[1], Declare: true, TargetWait: targets[1]}},
	}
	s.traffic.queues = 2
	s.traffic.arrivals = steadily
	s.traffic.jobTime = pick(r, 10*time.Second, 25*time.Second, time.Minute)

	// The first minute is for the pods to start. The rest outlasts the slow queue's target.
	measured := interval{from: time.Minute, to: 2*time.Minute + slowTarget}
	var slow, urgent []*message
	slowTime := pickJobTimes(r, s.traffic.jobTime)
	for range pods * concurrency * int((measured.to+slowTarget)/s.traffic.jobTime) {
		slow = append(slow, s.addMessage(slowQueue, time.Second, slowTime()))
	}
	urgentTime := pickJobTimes(r, pick(r, 20*time.Millisecond, 100*time.Millisecond, 400*time.Millisecond))
	for at := time.Second; at < measured.to; at += r.upTo(2 * time.Second) {
		m := s.addMessage(urgentQueue, at, urgentTime())
		if at >= measured.from {
			urgent = append(urgent, m)
		}
	}

	return newWorld(seed, s), func() []string {
		var misses missList
		wait := waitP95(urgent)
		share := throughput(slow, measured, pods*concurrency)
		misses.addIf(wait > urgentTarget, "the urgent jobs' p95 is %s, want at most %s", wait, urgentTarget)
		misses.addIf(share < leastThroughput, "the slow queue kept %.2f of its throughput, want %.2f", share, leastThroughput)
		// A slot comes free at least once in the time of the longest job.
		gap := max(longestGapBetweenStarts(slow, measured), longestGapBetweenStarts(urgent, measured))
		misses.addIf(gap > s.traffic.longestJob+urgentTarget, "a queue starved for %s", gap)
		return misses
	}
}

func longestGapBetweenStarts(messages []*message, during interval) (longest time.Duration) {
	starts := []time.Duration{during.from, during.to}
	for _, m := range messages {
		starts = append(starts, min(max(m.ran.from, during.from), during.to))
	}
	slices.Sort(starts)
	for i := 1; i < len(starts); i++ {
		longest = max(longest, starts[i]-starts[i-1])
	}
	return longest
}
