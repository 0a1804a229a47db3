package metrics

import (
	"math"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// listQueues begins the Queues of a snapshot with what the broker and the policy say of each.
func listQueues(policy *config.Policy, counts queuestats.Counts) []Queue {
	each := counts.Queues
	if len(each) < 2 {
		only := queuestats.QueueCounts{Probe: counts.Probe, Listing: counts.Listing, Finished: counts.Finished}
		if len(each) == 1 {
			only.Name = each[0].Name
			only.SingleActive = each[0].SingleActive
		}
		each = []queuestats.QueueCounts{only}
	}
	queues := make([]Queue, len(each))
	for i, one := range each {
		queues[i] = Queue{Counts: one, Target: policy.TargetWaitOf(one.Name, one.Pattern)}
		if one.Probe != nil {
			queues[i].Waiting = one.Probe.Ready
		}
	}
	return queues
}

// indexOf finds the queue that an entry of a report is about. What matches no extra queue is put down to the main one.
func indexOf(queues []Queue, name, pattern string) int {
	for i := 1; i < len(queues); i++ {
		if queues[i].Counts.Name == name && queues[i].Counts.Pattern == pattern {
			return i
		}
	}
	return 0
}

// queueActivity is the tracker's deltas for one of a snapshot's queues.
type queueActivity struct {
	delivered float64
	// ended jobs were acked or rejected. timed of them took timedSeconds in all.
	ended        float64
	timed        float64
	timedSeconds float64
}

func activityByQueue(queues []Queue, deltas []pods.QueueDelta) []queueActivity {
	all := make([]queueActivity, len(queues))
	for _, delta := range deltas {
		activity := &all[indexOf(queues, delta.Name, delta.Pattern)]
		activity.delivered += float64(delta.Delivered)
		activity.ended += float64(delta.Ended.Done + delta.Ended.Failed)
		activity.timed += float64(delta.Ended.Timed)
		activity.timedSeconds += delta.Ended.Time.Seconds()
	}
	return all
}

// divideRunningJobs sets each queue's Running, Guessed and Buffered.
func divideRunningJobs(policy *config.Policy, s *Snapshot) {
	// A report does not say which of a pod's messages are running, so each queue gets the same share of its own.
	for _, pod := range s.Pods {
		inTime := pod.Held - pod.Deferred - pod.Overdue
		if pod.Terminating || !pod.ReportsJobs() || inTime <= 0 {
			continue
		}
		runningShare := float64(runningJobs(policy, pod)) / float64(inTime)
		for i := range pod.Report.Queues {
			reported := &pod.Report.Queues[i]
			queue := &s.Queues[indexOf(s.Queues, reported.Name, reported.Pattern)]
			held := float64(max(reported.Held-reported.Deferred-reported.Overdue, 0))
			queue.Running += held * runningShare
			queue.Buffered += int64(math.Round(held * (1 - runningShare)))
		}
	}

	var totalWeight float64
	for i := range s.Queues {
		totalWeight += guessWeight(&s.Queues[i])
	}
	for i := range s.Queues {
		queue := &s.Queues[i]
		queue.Guessed = float64(s.Capacity.Guessed) * (guessWeight(queue) / totalWeight)
		queue.Running += queue.Guessed
	}
}

// guessWeight is how likely the jobs that no pod reports are to be of this queue.
func guessWeight(queue *Queue) float64 {
	weight := 1e-6 // this divides them evenly while the broker shows nothing at all
	if queue.Waiting > 0 {
		weight++
	}
	if listing := queue.Counts.Listing; listing != nil {
		weight += max(float64(listing.Unacked)-queue.Running, 0)
	}
	return weight
}
