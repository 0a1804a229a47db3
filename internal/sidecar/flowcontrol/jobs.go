package flowcontrol

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// jobs follows the messages of work queues from their delivery to their end. It keeps the counters
// of the pod's report, and tells the gate what the pod has taken and how it went.
type jobs struct {
	pod *Pod
	// active counts the messages that the worker holds and has not deferred. Some may wait in its buffer.
	active int
	// overdue counts those of them that are past the job timeout.
	overdue int
	// onlyOverdueRun is true if there are such jobs, and none that could still finish in time.
	onlyOverdueRun bool
	// alone is the one that the worker holds, if it has held no other since that came.
	alone *delivery
	slots slots
	// longest is the time of the longest job that has been acked.
	longest time.Duration
	// onEnd may be nil.
	onEnd func(contract.Job)
}

// delivered counts a message that is on its way to the worker.
func (j *jobs) delivered(d *delivery) {
	p := j.pod
	p.gate.Took(p.now, d.message.Redelivered || d.message.IsRetry)
	p.allocator.invalidateIfLimited()
	d.work.report.Delivered++
	if d.noAck {
		return
	}
	d.work.report.Held++
	j.alone = nil
	if j.active == 0 {
		j.alone = d
	}
	j.active++
	j.awaitSlot(d)
}

func (j *jobs) awaitSlot(d *delivery) {
	if !d.isHandlers() {
		j.slots.enter(d, j.pod.now)
		j.watchTimeout()
	}
}

// ended counts a message that the worker no longer holds.
func (j *jobs) ended(d *delivery) {
	p, report := j.pod, &d.work.report
	j.countDeferred(d, false)
	if j.overdue > 0 {
		p.scheduleSweep(p.now) // a drain may be over, and a job that waited may now begin
	}
	j.setOverdue(d, false)
	report.Held--
	j.active--
	p.allocator.invalidateIfLimited()
	duration, timed := j.slots.leave(d, p.now)
	p.allocator.shares.jobEnded(d, duration)
	if timed && d.upstream != nil {
		if changed := d.upstream.consumer.buffer.noteJob(d, duration, j.slots.size); changed {
			p.allocator.invalidate()
		}
	}
	j.record(d)
	if d.verdict != unsettled {
		p.lost.threadMayBeStuck = false
	}
	if d.failure == contract.ReasonTimeout {
		return // it has been counted as a failure
	}
	switch d.verdict {
	case unsettled:
	case acked:
		j.succeeded(d)
		if timed {
			report.Timed++
			report.JobTime += duration
			j.longest = max(j.longest, duration)
		}
	case rejected:
		d.work.suspects.Forget(d.message.Fingerprint)
		j.failed(d)
	case requeued:
		j.requeued(d)
	}
}

func (j *jobs) succeeded(d *delivery) {
	p := j.pod
	p.gate.Succeeded()
	p.trials.jobSucceeded()
	p.mishaps.troubledQueues = nil
	p.report.Mishap = ""
	d.work.report.Acked++
	d.work.suspects.Succeeded(d.message.Fingerprint, d.startedAt)
	if len(p.lost.jobs) > 0 {
		p.scheduleSweep(p.now) // how long they are given depends on the job's time
	}
}

// requeued leaves the rest to the pod's mishaps, which have heard of it.
func (j *jobs) requeued(d *delivery) {
	report := &d.work.report
	neverStarted := d.mishap == contract.MishapRefused || (d.mishap == "" && j.pod.settings.Handler != nil)
	if neverStarted {
		j.pod.gate.Returned(j.pod.now)
	}
	if d.mishap == "" {
		report.Returned++
		return
	}
	if d.mishap == contract.MishapCrashed {
		return // it is one of the pod's crashes
	}
	report.Rejected++
	if !d.rejectedForWorker {
		report.Requeued++
	}
}

// rejectedForWorker counts a message whose failure the sidecar is about to tell the broker of.
func (j *jobs) rejectedForWorker(d *delivery) {
	d.rejectedForWorker = true
	// A message that the broker would drop is withheld, and may come back several times before it is rejected.
	if d.failure != contract.ReasonTimeout && !failuresAreDropped(d) {
		j.pod.report.DeadLettered++
	}
	j.record(d)
}

func (j *jobs) failed(d *delivery) {
	p := j.pod
	p.gate.Failed(p.now)
	d.work.report.Rejected++
	if p.settings.Breaker != nil {
		p.allocator.invalidate()
	}
}
