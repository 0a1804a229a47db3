package flowcontrol

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// minLostJobTime is the least that a lost job is given, since the jobs before it may all have been short.
const minLostJobTime = time.Minute

// lostJobs are those that were running when their channel ended and the worker went on. Their messages
// are back in the queue, but the worker may not have noticed, and nothing will say when they end.
//
// They keep the pod from being removed, and hold up its drain. A worker that has not asked for work since
// may be busy with them for as long as the drain timeout. One that has asked may still run them in other
// threads, so they count for twice as long as its longest job. That is from the loss, since a job may have
// started later than the sidecar takes it to have.
//
// Only a handler's are known to be running, since it says when they end. So only those keep their slots, and can be overdue.
type lostJobs struct {
	pod  *Pod
	jobs []lostJob
	// threadMayBeStuck is set when a job that can time out is lost, until the worker next settles a message.
	// Meanwhile a new message may only be waiting for that job's thread, so no timeout fails it.
	threadMayBeStuck bool
}

type lostJob struct {
	*delivery
	lostAt       time.Duration
	workerIsBack bool
}

// add is for a channel that is about to end.
func (l *lostJobs) add(c *channel) { l.addRunning(c, false) }

// addClosedByWorker is for a pool that closes its channel over one job, while its other threads go on.
func (l *lostJobs) addClosedByWorker(c *channel) {
	if len(l.pod.jobs.slots.running) > 1 {
		l.addRunning(c, true)
	}
}

func (l *lostJobs) addRunning(c *channel, workerIsBack bool) {
	p := l.pod
	for _, d := range c.ledger.deliveries {
		isRunning := d.verdict == unsettled && !d.finished && p.jobs.slots.isRunning(d)
		if !isRunning {
			continue
		}
		l.jobs = append(l.jobs, lostJob{delivery: d, lostAt: p.now, workerIsBack: workerIsBack})
		canTimeOut := d.failure == contract.ReasonTimeout || p.settings.JobTimeout > 0
		if canTimeOut && !d.isHandlers() {
			l.threadMayBeStuck = true
		}
	}
	// A worker runs no more jobs than its concurrency, so any before those have ended.
	l.jobs = l.jobs[max(len(l.jobs)-p.jobs.slots.size, 0):]
	p.scheduleSweep(p.now)
}

// remove is for a job that a handler has finished, which is usually not among these.
func (l *lostJobs) remove(d *delivery) {
	if at := slices.IndexFunc(l.jobs, func(job lostJob) bool { return job.delivery == d }); at >= 0 {
		l.jobs = slices.Delete(l.jobs, at, at+1)
		l.pod.scheduleSweep(l.pod.now)
	}
}

func (l *lostJobs) slotsTaken() int {
	count := 0
	for _, job := range l.jobs {
		if job.isHandlers() {
			count++
		}
	}
	return count
}

// inTime counts those that are not overdue.
func (l *lostJobs) inTime() int {
	count := 0
	for _, job := range l.jobs {
		if l.pod.now < l.endOf(job) {
			count++
		}
	}
	return count
}

func (l *lostJobs) workerAskedForWork() {
	for i := range l.jobs {
		l.jobs[i].workerIsBack = true
	}
	l.expire()
}

// expire forgets the jobs that must have ended, and has the pod woken for the next.
func (l *lostJobs) expire() {
	l.jobs = slices.DeleteFunc(l.jobs, func(job lostJob) bool { return !job.isHandlers() && l.endOf(job) <= l.pod.now })
	for _, job := range l.jobs {
		if end := l.endOf(job); end > l.pod.now {
			l.pod.scheduleSweep(end)
		}
	}
}

func (l *lostJobs) endOf(job lostJob) time.Duration {
	settings, longest := l.pod.settings, l.pod.jobs.longest
	timesOutAt := gate.Never
	if settings.JobTimeout > 0 {
		timesOutAt = job.startedAt + settings.JobTimeout
	}
	if job.isHandlers() {
		return timesOutAt
	}
	end := min(job.lostAt+settings.DrainTimeout, timesOutAt)
	if job.workerIsBack && longest > 0 {
		end = min(end, job.lostAt+max(2*longest, minLostJobTime))
	}
	return end
}
