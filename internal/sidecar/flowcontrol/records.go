package flowcontrol

import (
	"cmp"

	"workqueue.dev/operator/internal/contract"
)

// OnJobEnd has each job passed to record when the broker is about to hear how it ended, or when its
// channel has. record must not block, or call the pod.
func (p *Pod) OnJobEnd(record func(contract.Job)) { p.jobs.onEnd = record }

// RunningJobs gives all the messages of work queues that the worker holds.
func (p *Pod) RunningJobs() []contract.Job {
	running := make(map[*delivery]bool, len(p.jobs.slots.running))
	for _, d := range p.jobs.slots.running {
		running[d] = true
	}
	var all []contract.Job
	for c := range p.channels {
		for _, d := range c.ledger.deliveries {
			if !d.isWork() || d.verdict != unsettled {
				continue
			}
			job := p.jobs.describe(d)
			switch {
			case d.failure == contract.ReasonTimeout:
				job.Outcome = contract.OutcomeOverdue
			case d.deferred:
				job.Outcome = contract.OutcomeDeferred
			case running[d]:
				job.Outcome = contract.OutcomeRunning
			default:
				job.Outcome = contract.OutcomeBuffered
			}
			all = append(all, job)
		}
	}
	return all
}

// describe has no outcome. A job that has not started is timed from its delivery.
func (j *jobs) describe(d *delivery) contract.Job {
	return contract.Job{
		Queue:       d.queue,
		MessageID:   d.messageID,
		RoutingKey:  d.routingKey,
		Fingerprint: d.message.Fingerprint,
		Attempt:     d.attempt,
		Redelivered: d.message.Redelivered,
		StartedAt:   d.startedAt,
		Duration:    j.pod.now - d.startedAt,
		Buffered:    max(d.startedAt-d.deliveredAt, 0),
	}
}

// record passes a job on, once.
func (j *jobs) record(d *delivery) {
	if j.onEnd == nil || d.recorded {
		return
	}
	d.recorded = true
	job := j.describe(d)
	job.Error = cmp.Or(d.timeoutText, d.explanation.Text, mishapTexts[d.mishap])
	if d.explanation.Kind == Failed && d.explanation.Text != "" {
		job.Error = d.explanation.Text // that of a command which was killed at the timeout has its last output too
	}
	switch {
	case d.hasFailed() && d.rejectedForWorker:
		job.Outcome = contract.OutcomeFailed
		job.Reason = d.failure
	case d.verdict == acked:
		job.Outcome = contract.OutcomeDone
	case d.verdict == rejected:
		job.Outcome = contract.OutcomeFailed
		job.Reason = contract.ReasonRejected
		job.Permanent = d.explanation.Kind == FailedForGood
	default:
		job.Outcome = contract.OutcomeRequeued
	}
	j.onEnd(job)
}

var mishapTexts = map[contract.Mishap]string{
	contract.MishapCrashed:  "the worker went away during the job",
	contract.MishapClosed:   "the worker closed its channel during the job",
	contract.MishapRequeued: "the worker requeued the message",
}
