package metrics

import (
	"slices"

	"workqueue.dev/operator/internal/operator/autoscaler/bottleneck"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// observeBottleneck gives the detector its next reading, and returns its limit.
func (c *Collector) observeBottleneck(policy *config.Policy, s *Snapshot, activities []queueActivity) bottleneck.Limit {
	capacity := &s.Capacity
	isFaulty := s.Outage || s.MostJobsFail || s.Deployment.Crashing
	waitsForOnePod := slices.ContainsFunc(s.Queues, func(q Queue) bool { return q.Counts.SingleActive && q.Waiting > 0 })
	isLimited := policy.Paused || policy.Rate > 0 || waitsForOnePod
	isDisturbed := isFaulty || isLimited || s.Deployment.RollingOut
	// An experiment removes busy pods, and needs the time of their jobs.
	podsAllowIt := capacity.AllProtected && capacity.ReportingPods > 0 && !capacity.HasHiddenJobs

	podsAreComing := capacity.StartingPods > 0 && s.Deployment.CannotGrow == ""
	isPastFirstDelay := s.Now.Sub(c.history.ScalingSince) >= policy.ScaleDownDelay

	c.reading = bottleneck.Reading{
		Now:         s.Now,
		Comparable:  capacity.Waiting > 0 && podsAllowIt && !isDisturbed,
		MayRemove:   isPastFirstDelay && !podsAreComing,
		Replicas:    s.Deployment.Replicas,
		TakingPods:  capacity.TakingPods,
		MinReplicas: policy.Min,
		MaxReplicas: policy.Max,
		PodStart:    s.PodStart,
		Slots:       capacity.Slots - capacity.KeptSlots,
		Queues:      c.reading.Queues[:0],
	}
	for _, pod := range s.Pods {
		if pod.Terminating {
			c.reading.Slots += runningJobs(policy, pod)
		}
	}
	for i := range s.Queues {
		queue := &s.Queues[i]
		c.reading.Queues = append(c.reading.Queues, bottleneck.QueueReading{
			Target:       queue.Target,
			Waiting:      queue.Waiting,
			IsLate:       queue.Waiting > 0 && queue.MissesTarget(),
			Timed:        activities[i].timed,
			TimedSeconds: activities[i].timedSeconds,
			JobSeconds:   c.queues[i].jobs.mean(),
		})
	}
	return c.bottleneck.Observe(&c.reading)
}
