package controllers

import (
	"slices"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// messageCounts are the counts as the status shows them. Each is nil while it is unknown.
type messageCounts struct {
	ready     *int64
	unacked   *int64
	retrying  *int64
	dead      *int64
	consumers *int64
	// byQueue is empty unless there are extraQueues.
	byQueue []v1alpha1.QueueStatus
}

func countsOf(wq *v1alpha1.WorkQueue, observed poller.Observation, declared *v1alpha1.Declared) messageCounts {
	total := observed.Counts
	counts := messageCounts{
		ready:    readyCount(total.Probe, total.Listing),
		unacked:  unackedCount(total.Listing),
		retrying: retryingCount(observed, declared.All()...),
		dead:     deadCount(observed, declared.All()...),
	}
	if counts.ready != nil {
		counts.consumers = new(total.Probe.Consumers)
	}

	references := wq.QueueReferences()
	if len(references) == 1 {
		return counts
	}
	for i, reference := range references {
		q := v1alpha1.QueueStatus{Name: reference.Name, Pattern: reference.Pattern}
		if i < len(total.Queues) {
			q.MessagesReady = readyCount(total.Queues[i].Probe, total.Queues[i].Listing)
			q.MessagesUnacked = unackedCount(total.Queues[i].Listing)
		}
		if matches, known := observed.Matches[q.Pattern]; known {
			q.Matches = new(int32(matches))
		}
		if queue := declared.Queue(q.Name); queue.Name != "" {
			q.MessagesRetrying = retryingCount(observed, queue)
			q.MessagesDead = deadCount(observed, queue)
		}
		counts.byQueue = append(counts.byQueue, q)
	}
	return counts
}

// preferReports takes the unacked messages from the pods' reports, where those cover every client. The
// broker's count can be seconds older, and the decision in the same status goes by the reports.
func (c *messageCounts) preferReports(wq *v1alpha1.WorkQueue, workers pods.State) {
	if c.unacked == nil || !reportsCoverAllClients(wq, workers, ptr.Deref(c.consumers, 0)) {
		return
	}
	c.unacked = new(int64(0))
	for i := range c.byQueue {
		c.byQueue[i].MessagesUnacked = new(int64(0))
	}
	for _, pod := range workers.Pods {
		for _, reported := range pod.Report.Queues {
			unacked := reported.Held + reported.HeldRejects + reported.Suspects
			*c.unacked += unacked
			for _, q := range c.byQueue {
				if q.Name == reported.Name && q.Pattern == reported.Pattern {
					*q.MessagesUnacked += unacked
				}
			}
		}
	}
}

func reportsCoverAllClients(wq *v1alpha1.WorkQueue, workers pods.State, consumers int64) bool {
	// In the ack mode Auto, a report shows jobs whose messages are acked already.
	if len(workers.Pods) == 0 || wq.Spec.Workers.EffectiveAckMode() == v1alpha1.AckAuto {
		return false
	}
	var reportedConsumers int64
	for _, pod := range workers.Pods {
		if !pod.ReportsJobs() {
			return false
		}
		reportedConsumers += pod.Consumers
	}
	return consumers <= reportedConsumers && !workers.Broker.Unmatched.Any()
}

// record puts the counts into a status. Each queue keeps its job duration, which the autoscaler learns.
func (c messageCounts) record(s *v1alpha1.WorkQueueStatus) {
	s.MessagesReady = c.ready
	s.MessagesUnacked = c.unacked
	s.MessagesRetrying = c.retrying
	s.MessagesDead = c.dead
	s.Consumers = c.consumers

	before := s.Queues
	s.Queues = nil
	for _, q := range c.byQueue {
		for _, old := range before {
			if old.Name == q.Name && old.Pattern == q.Pattern {
				q.JobDuration = old.JobDuration
			}
		}
		s.Queues = append(s.Queues, q)
	}
}

func readyCount(probe *queuestats.Probe, listing *queuestats.Listing) *int64 {
	if probe == nil {
		return nil
	}
	if listing == nil && probe.Ready == 0 {
		// That is also the answer of a quorum queue without a leader, and only the listing tells them apart.
		return nil
	}
	return new(probe.Ready)
}

func unackedCount(listing *queuestats.Listing) *int64 {
	if listing == nil {
		return nil
	}
	return new(listing.Unacked)
}

// retryingCount is the messages that are on their way back to the queues. It gives no sum with an unknown part.
func retryingCount(observed poller.Observation, queues ...v1alpha1.DeclaredQueue) *int64 {
	if !observed.Reached || len(queues) == 0 {
		return nil
	}
	var sum int64
	for _, queue := range queues {
		sum += observed.Leaving[queue.Name]
		for _, auxiliary := range queue.Helpers {
			if auxiliary == contract.DeadQueue(queue.Name) {
				continue
			}
			count, known := observed.Auxiliary[auxiliary]
			if !known {
				return nil
			}
			sum += count
		}
	}
	return &sum
}

// deadCount gives no sum with an unknown part, and none where there is no dead-letter queue.
func deadCount(observed poller.Observation, queues ...v1alpha1.DeclaredQueue) *int64 {
	var sum *int64
	for _, queue := range queues {
		dead := contract.DeadQueue(queue.Name)
		if !slices.Contains(queue.Helpers, dead) {
			continue
		}
		count, known := observed.Auxiliary[dead]
		if !known {
			return nil
		}
		sum = new(ptr.Deref(sum, 0) + count)
	}
	return sum
}
