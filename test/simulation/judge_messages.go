package simulation

import (
	"fmt"

	"workqueue.dev/operator/internal/contract"
)

// This file checks that no message is lost, and that no good one fails.

const detailDeliveryLimit = "Its delivery limit was used up"

// messageFailed is told of each message that the broker dead-letters, whether or not a retry follows.
func (j *judge) messageFailed(m *message, cause deathCause, reason contract.FailureReason) {
	if cause != expired && (m.poison || reason == contract.ReasonTimeout) {
		j.succeededAt = j.now
		j.excusedAt = j.now // a job has finished, and says nothing about the others
	}
	switch {
	case m.poison || cause == expired:
	case cause == overDeliveryLimit || reason == contract.ReasonDeliveryLimit:
		j.report(Violation{Promise: noGoodOneFails, Detail: detailDeliveryLimit, message: m})
	case m.verdicts > 0:
		m.verdicts--
	default:
		j.report(Violation{Promise: noGoodOneFails, Detail: fmt.Sprint("The sidecar failed it as ", reason), message: m, reason: reason})
	}
}

// timeJob notes when a job has run for as long as the present settings allow. That is as good as a verdict.
func (j *judge) timeJob(timed *job) {
	j.at(timed.startedAt+j.jobTimeout(), func() {
		awaitsAck := timed.delivery != nil && timed.delivery.inBatch
		if timed.timedOut || timed.ended && !awaitsAck {
			return
		}
		j.log("%s has reached its timeout in %s", timed.message, timed.pod)
		timed.timedOut = true
		timed.verdicts++
		timed.pod.batchTimedOut = timed.pod.batchTimedOut || awaitsAck
	})
}

func (j *judge) specChanged() {
	for _, p := range j.deployment.pods {
		for _, running := range p.jobs {
			j.timeJob(running)
		}
	}
}

// finish ends a run in which nothing more will happen.
func (j *judge) finish() {
	for _, m := range j.messages {
		isAccountedFor := m.done || m.dead || m.copies > 0 || m.publishAt >= j.now
		if !isAccountedFor {
			j.report(Violation{Promise: nothingIsLost, Detail: "The broker no longer has it", message: m})
		}
	}
	j.finished = true
}
