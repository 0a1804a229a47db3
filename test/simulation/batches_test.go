package simulation

import (
	"flag"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

// The operator asks for a batch's pods as early as the slowest start that it has timed, so they come too
// late if starts vary widely. This flag shows that.
var unevenStarts = flag.Bool("uneven-starts", false, "let the cron batches' pod starts vary by 50% either way, not by 10%")

func TestCronBatchesFindTheirPodsReadyAcrossARestart(t *testing.T) {
	t.Parallel()
	testFamily(t, cronBatches)
}

// cronBatches has batches at regular times, and pods that take longer to start than a message may wait.
func cronBatches(seed uint64) (*world, func() []string) {
	const (
		batchCount, firstOnTime = 6, 4
		target                  = 10 * time.Second
	)
	r := newRandom(seed, trafficStream)
	s := healthyScenario(seed, pick[int32](r, 1, 2, 4), oneAtATime, pool, severalChannels, webService, command)
	s.spec.Scaling = &v1alpha1.Scaling{MaxReplicas: 40, TargetWait: duration(target), Anticipate: &v1alpha1.Anticipate{}}
	s.podStartTime = pick(r, 25*time.Second, 40*time.Second, time.Minute)
	if !*unevenStarts {
		s.podStartSpread = s.podStartTime / 5
	}
	s.traffic.arrivals = inBursts
	s.traffic.jobTime = pick(r, 500*time.Millisecond, 2*time.Second, 5*time.Second)

	period := pick(r, 10*time.Minute, 15*time.Minute, time.Hour)
	firstAt := time.Minute + r.upTo(period)
	dueAt := func(batch int) time.Duration { return firstAt + time.Duration(batch-1)*period }
	size := pick(r, 40, 60, 100)
	jobTime := pickJobTimes(r, s.traffic.jobTime)
	batches := map[int][]*message{}
	for batch := 1; batch <= batchCount; batch++ {
		// A cron job's own pod takes a moment to start.
		at := dueAt(batch) + r.upTo(2*time.Second)
		for range size {
			at += r.upTo(20 * time.Millisecond)
			batches[batch] = append(batches[batch], s.addMessage(0, at, jobTime()))
		}
	}

	// The operator is back before the next batch needs its pods, and has only the status to go by.
	restartAt := dueAt(pick(r, firstOnTime-1, firstOnTime)) + r.upTo(period/2)
	s.faults = []fault{{kind: operatorRestart, at: restartAt, lasts: pick(r, 3*time.Second, 20*time.Second, time.Minute)}}

	w := newWorld(seed, s)
	// Pods that simply stayed would keep the target too.
	midway := dueAt(batchCount) - period/2
	betweenBatches := w.mostReplicas(interval{from: midway, to: midway})
	return w, func() []string {
		var misses missList
		for batch := firstOnTime; batch <= batchCount; batch++ {
			wait := waitP95(batches[batch])
			misses.addIf(wait > target, "the p95 of batch %d is %s, want at most %s", batch, wait, target)
		}
		misses.addIf(*betweenBatches > 0, "%d pods ran midway between the last two batches, want none", *betweenBatches)
		return misses
	}
}
