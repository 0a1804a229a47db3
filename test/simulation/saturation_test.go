package simulation

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestASaturatedDependencyHoldsThePodsBackUntilItHasRoom(t *testing.T) {
	t.Parallel()
	testFamily(t, saturatedDependency)
}

// saturatedDependency has a long backlog behind a database that two pods keep busy, until its limit lifts.
func saturatedDependency(seed uint64) (*world, func() []string) {
	const (
		usefulPods, mostPods, maxReplicas = 2, 5, 10
		leastThroughput                   = 0.95
	)
	r := newRandom(seed, trafficStream)
	s := healthyScenario(seed, pick[int32](r, 1, 2), oneAtATime, pool, severalChannels, webService, command)
	s.spec.Scaling = &v1alpha1.Scaling{MaxReplicas: maxReplicas}
	s.podStartTime = pick(r, 2*time.Second, 5*time.Second, 10*time.Second)
	s.replicas = pick[int32](r, 0, 1)

	// An experiment takes about 200 jobs, so three minutes are enough only for a few jobs a second.
	slotsPerPod := int(s.spec.Workers.EffectiveConcurrency())
	s.traffic.jobTime = time.Duration(slotsPerPod) * pick(r, 400*time.Millisecond, 500*time.Millisecond, 700*time.Millisecond)
	s.traffic.arrivals = allAtOnce
	held := interval{from: 3 * time.Minute, to: 4*time.Minute + r.upTo(time.Minute)}
	lifted := interval{from: held.to, to: held.to + timeToNoticeCapacity}

	// The backlog still calls for all the pods at the end, even if the most that may be held have worked on it.
	work := usefulPods*held.to + mostPods*timeToNoticeCapacity + maxReplicas*v1alpha1.DefaultTargetWait
	jobTime := pickJobTimes(r, s.traffic.jobTime)
	for range slotsPerPod * int(work/s.traffic.jobTime) {
		s.addMessage(0, time.Second, jobTime())
	}

	w := newWorld(seed, s)
	connections := usefulPods * slotsPerPod
	w.database = database{freeAt: make([]time.Duration, connections), limitedUntil: held.to}
	whileHeld := w.mostReplicas(held)
	onceLifted := w.mostReplicas(lifted)
	return w, func() []string {
		var misses missList
		share := throughput(s.messages, held, connections)
		misses.addIf(*whileHeld > mostPods, "%d pods ran after three minutes, want at most %d", *whileHeld, mostPods)
		misses.addIf(share < leastThroughput, "the pods gave %.2f of the throughput, want %.2f", share, leastThroughput)
		misses.addIf(*onceLifted <= mostPods, "only %d pods ran within %s after the limit lifted", *onceLifted, timeToNoticeCapacity)
		return misses
	}
}
