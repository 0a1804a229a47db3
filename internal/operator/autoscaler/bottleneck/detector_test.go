package bottleneck

import (
	"testing"
	"time"
)

// The first queue's database gets 8 jobs done a second, however many pods there are. The second queue has no
// such limit, and is late with fewer than neededBySecond pods. The result is the share of an hour that it was late.
func playTwoQueues(neededBySecond int32) (lateShare float64, wasConfirmed bool) {
	const maxReplicas, jobsPerSecond, seconds = 10, 8, 3600
	var d Detector
	pods := int32(maxReplicas)
	for second := range seconds {
		isLate := pods < neededBySecond
		if isLate {
			lateShare += 1.0 / seconds
		}
		saturated := QueueReading{Target: time.Second, Waiting: 1e6, IsLate: true, Timed: jobsPerSecond, TimedSeconds: float64(pods)}
		saturated.JobSeconds = saturated.TimedSeconds / saturated.Timed
		limit := d.Observe(&Reading{
			Now:         time.Unix(int64(1e9+second), 0),
			Comparable:  true,
			MayRemove:   true,
			Replicas:    pods,
			TakingPods:  pods,
			MaxReplicas: maxReplicas,
			Slots:       int64(pods),
			Queues:      []QueueReading{saturated, {Target: time.Second, Waiting: 1, IsLate: isLate}},
		})
		wasConfirmed = wasConfirmed || limit.Confirmed()
		pods = maxReplicas
		if limit.Pods > 0 {
			pods = limit.Pods
		}
	}
	return lateShare, wasConfirmed
}

func TestOneQueuesBottleneckDoesNotKeepAnotherQueueLate(t *testing.T) {
	if _, wasConfirmed := playTwoQueues(1); !wasConfirmed {
		t.Error("the bottleneck was not found beside a queue that keeps its target")
	}
	if lateShare, _ := playTwoQueues(5); lateShare > 0.01 {
		t.Errorf("the second queue was late for %.0f%% of the time", 100*lateShare)
	}
}
