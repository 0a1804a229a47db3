package flowcontrol

// jobs follows the messages of work queues from their delivery to their end. It keeps the counters
// of the pod's report, and tells the gate what the pod has taken and how it went.
type jobs struct {
	pod *Pod
	// active counts the messages that the worker holds and has not deferred. Some may wait in its buffer.
	active int
	slots  slots
}

// delivered counts a message that is on its way to the worker.
func (j *jobs) delivered(d *delivery) {
	p := j.pod
	p.gate.Took(p.now, d.redelivered)
	p.allocator.invalidateIfLimited()
	d.work.report.Delivered++
	if d.noAck {
		return
	}
	d.work.report.Held++
	j.active++
	j.slots.enter(d, p.now)
}

// ended counts a message that the worker no longer holds.
func (j *jobs) ended(d *delivery) {
	p, report := j.pod, &d.work.report
	j.setDeferred(d, false)
	report.Held--
	j.active--
	p.allocator.invalidateIfLimited()
	duration, timed := j.slots.leave(d, p.now)
	if timed && d.upstream != nil {
		if changed := d.upstream.consumer.buffer.noteJob(d, duration, j.slots.size); changed {
			p.allocator.invalidate()
		}
	}
	if d.timedOut {
		return // it has been counted as a failure
	}
	switch d.verdict {
	case unsettled:
		return
	case acked:
		p.gate.Succeeded()
		report.Acked++
		if timed {
			report.Timed++
			report.JobTime += duration
		}
	case rejected:
		j.failed(d)
	case returned:
		p.gate.Returned()
		report.Returned++
	}
	p.crashes.workerSettled()
}

func (j *jobs) failed(d *delivery) {
	p := j.pod
	p.gate.Failed(p.now)
	d.work.report.Rejected++
	if p.settings.Breaker != nil {
		p.allocator.invalidate()
	}
}

// setDeferred notes that the worker has put a message off until later, or has taken it up again.
// A message that was ever deferred is not timed.
func (j *jobs) setDeferred(d *delivery, deferred bool) {
	if d.deferred == deferred {
		return
	}
	d.deferred = deferred
	change := 1
	if !deferred {
		change = -1
	}
	d.work.report.Deferred += int64(change)
	j.active -= change
	if d.upstream != nil {
		d.upstream.consumer.deferred += change
	}
	j.slots.leave(d, j.pod.now)
	j.pod.allocator.invalidate()
}
