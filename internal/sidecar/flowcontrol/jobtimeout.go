package flowcontrol

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A job that passes the settings' JobTimeout has failed, but nothing in AMQP can stop it. If its message
// were rejected at once, the retry could run beside it. So it is only marked as overdue, and the pod takes no
// more work, which has the operator replace it. The reject goes to the broker when the worker settles the
// message in any way, or goes away.

// watchTimeout has the pod woken when a job that starts now would pass the timeout.
func (j *jobs) watchTimeout() {
	p := j.pod
	if timeout := p.settings.JobTimeout; timeout > 0 {
		p.scheduleSweep(p.now + timeout)
	}
}

// markOverdue finds the jobs that have passed the timeout, and has the pod woken for the next.
func (j *jobs) markOverdue() {
	p := j.pod
	timeout := p.settings.JobTimeout
	someMayFinish := false
	mayFinishBy := func(deadline time.Duration) bool {
		if deadline > p.now {
			someMayFinish = true
			p.scheduleSweep(deadline)
		}
		return deadline > p.now
	}
	for _, d := range j.slots.running {
		canTimeOut := timeout > 0 && d.isJob() && !d.finished
		if !canTimeOut || d.overdue {
			continue
		}
		since, isSure := d.channel.runningSince(d)
		if !mayFinishBy(since+timeout) && isSure {
			j.setOverdue(d, true)
			// The pod is stuck either way, but a message that may never have started goes back to its queue.
			if !p.lost.threadMayBeStuck {
				j.timedOut(d, "the job took longer than its timeout of "+timeout.String())
			}
		}
	}
	// The oldest message of each channel may be running, whatever the slots say.
	if j.overdue > 0 && j.overdue < j.slots.size {
		for c := range p.channels {
			if oldest := c.ledger.oldest((*delivery).isJob); oldest != nil && !oldest.overdue {
				mayFinishBy(max(oldest.startedAt, c.lastSettledAt) + timeout)
			}
		}
	}
	j.onlyOverdueRun = j.overdue > 0 && !someMayFinish
	if p.gate.Draining() {
		j.recordOverdue()
	}
}

// recordOverdue is for a terminating pod. If its worker has to be killed, the sidecar goes in the same moment,
// and a record that was made only then would never be read.
func (j *jobs) recordOverdue() {
	for _, d := range j.slots.running {
		if d.overdue && d.hasFailed() && !d.autoAck {
			j.rejectedForWorker(d)
		}
	}
}

// timedOut fails a job that the worker still holds, unless it has failed already.
func (j *jobs) timedOut(d *delivery, why string) {
	if !d.hasFailed() {
		d.failure = contract.ReasonTimeout
		d.timeoutText = why
		j.failed(d)
	}
}

func (j *jobs) setOverdue(d *delivery, overdue bool) {
	if d.overdue == overdue {
		return
	}
	d.overdue = overdue
	change := 1
	if !overdue {
		change = -1
	}
	j.overdue += change
	d.work.report.Overdue += int64(change)
}

// runningSince corrects the slots' estimate where a timeout depends on it. Many workers have one thread for
// each channel. A message behind another on its channel has then not started, even if a slot is free. So
// isSure is false for it, until the channel has been seen to run jobs side by side.
func (c *channel) runningSince(d *delivery) (since time.Duration, isSure bool) {
	if c.qos.marksAreGuessed() {
		return d.startedAt, false
	}
	if c.settlesOutOfOrder || d.isHandlers() {
		return d.startedAt, true
	}
	if c.ledger.oldest((*delivery).isJob) != d {
		return d.startedAt, false
	}
	return max(d.startedAt, c.lastSettledAt), true
}
