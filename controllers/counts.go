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
		retrying: retryingCount(wq, observed, declared.All()...),
		dead:     deadCount(wq, observed, declared.All()...),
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
			q.MessagesRetrying = retryingCount(wq, observed, queue)
			q.MessagesDead = deadCount(wq, observed, queue)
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
func retryingCount(wq *v1alpha1.WorkQueue, observed poller.Observation, queues ...v1alpha1.DeclaredQueue) *int64 {
	if !observed.Reached || len(queues) == 0 {
		return nil
	}
	sum := new(int64(0))
	for _, queue := range queues {
		if !failuresAreFinal(wq, queue) {
			sum = plus(sum, unmovedCount(observed, queue))
		}
		for _, auxiliary := range queue.Helpers {
			isRetryQueue := auxiliary != contract.DeadQueue(queue.Name) && auxiliary != contract.FailedQueue(queue.Name)
			if isRetryQueue {
				sum = plus(sum, auxiliaryCount(observed, auxiliary))
			}
		}
	}
	return sum
}

// deadCount gives no sum with an unknown part, and none where there is no dead-letter queue.
func deadCount(wq *v1alpha1.WorkQueue, observed poller.Observation, queues ...v1alpha1.DeclaredQueue) *int64 {
	if !slices.ContainsFunc(queues, hasDeadQueue) {
		return nil
	}
	sum := new(int64(0))
	for _, queue := range queues {
		if hasDeadQueue(queue) {
			sum = plus(sum, auxiliaryCount(observed, contract.DeadQueue(queue.Name)))
		}
		if failuresAreFinal(wq, queue) {
			sum = plus(sum, unmovedCount(observed, queue))
		}
	}
	return sum
}

// failuresAreFinal reports whether each of the queue's failures goes to its dead-letter queue, and so counts
// as dead while it is on its way. Any others count as retrying until they have been moved.
func failuresAreFinal(wq *v1alpha1.WorkQueue, queue v1alpha1.DeclaredQueue) bool {
	return len(wq.Spec.Failures.RetryDelays) == 0 && hasDeadQueue(queue)
}

func hasDeadQueue(queue v1alpha1.DeclaredQueue) bool {
	return slices.Contains(queue.Helpers, contract.DeadQueue(queue.Name))
}

// unmovedCount is the queue's failures that the broker or the operator has yet to move on.
func unmovedCount(observed poller.Observation, queue v1alpha1.DeclaredQueue) *int64 {
	count := new(observed.Leaving[queue.Name])
	if failed := contract.FailedQueue(queue.Name); slices.Contains(queue.Helpers, failed) {
		return plus(count, auxiliaryCount(observed, failed))
	}
	return count
}

func auxiliaryCount(observed poller.Observation, name string) *int64 {
	count, known := observed.Auxiliary[name]
	if !known {
		return nil
	}
	return &count
}

// plus is nil if either count is.
func plus(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}
