package flowcontrol

import (
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// A job that passes the settings' JobTimeout has failed, but nothing in AMQP can stop it. If its message
// were rejected at once, the retry could run beside it. So it is only marked as overdue, and the pod takes no
// more work, which has the operator replace it. The reject goes to the broker when the worker settles the
// message in any way, or goes away.

// markOverdue finds the jobs that have passed the timeout, and has the pod woken for the next.
func (j *jobs) markOverdue() {
	p := j.pod
	timeout := p.settings.JobTimeout
	if timeout == 0 {
		return
	}
	for _, d := range j.slots.running {
		deadline := d.startedAt + timeout
		switch {
		case d.overdue || d.verdict != unsettled:
		case deadline > p.now:
			p.scheduleOwnSettlement(deadline)
		default:
			j.setOverdue(d, true)
			j.timedOut(d, "the job took longer than its timeout of "+timeout.String())
		}
	}
}

// timedOut fails a job that the worker still holds, unless it has failed already.
func (j *jobs) timedOut(d *delivery, why string) {
	if d.failure == "" {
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

// onlyOverdueRun reports whether the worker has overdue jobs, and none that could still finish. Any
// other messages that it holds wait for those.
func (j *jobs) onlyOverdueRun() bool {
	return j.overdue > 0 && !slices.ContainsFunc(j.slots.running, func(d *delivery) bool { return !d.overdue })
}
