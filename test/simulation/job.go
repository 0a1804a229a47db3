package simulation

import (
	"slices"
	"time"
)

// A job is one run of a message in a pod.
type job struct {
	*message
	pod       *pod
	startedAt time.Duration
	// delivery is how an AMQP worker got the message, and nil behind a handler.
	delivery *delivery
	// doomed is true if it is known to fail, and hangs while it waits for something that may never come.
	doomed, hangs bool
	// timedOut is true once it has run for as long as a timeout allows.
	timedOut bool
	// outlivedSidecar is true if the sidecar that it came through has been killed.
	outlivedSidecar bool

	ended bool
	onEnd func(succeeded bool)
}

// runJob starts a job. onEnd is not called if the job is killed.
func (p *pod) runJob(m *message, onEnd func(succeeded bool)) *job {
	j := &job{message: m, pod: p, startedAt: p.now, onEnd: onEnd}
	j.doomed = m.poison || p.replicaSet.bad || p.dependencyIsDown()
	p.jobs = append(p.jobs, j)
	p.log("%s starts %s", p, m)
	p.judge.jobStarted(j)
	if j.doomed {
		p.after(p.scenario.worker.timeToFail(m), j.finish)
	} else {
		p.at(p.database.serve(p.now, m.jobTime), j.finish)
	}
	return j
}

func (j *job) finish() {
	p := j.pod
	if j.ended {
		return
	}
	alwaysFails := j.poison || p.replicaSet.bad
	fails := j.doomed || p.dependencyIsDown()
	if fails && p.scenario.worker.failure == hangs {
		j.hangs = true
		p.log("%s hangs in %s", j.message, p)
		if !alwaysFails {
			// It waits for the dependency, and then goes on.
			j.doomed = false
			p.at(p.dependencyDownUntil, j.finish)
		}
		return
	}
	j.end()
	if fails {
		p.log("%s fails in %s", j.message, p)
	} else {
		p.log("%s is done in %s", j.message, p)
		j.done = true
		j.ran = interval{from: j.startedAt, to: p.now}
		p.longestJob = max(p.longestJob, p.now-j.startedAt)
	}
	p.judge.jobEnded(j, !fails)
	j.onEnd(!fails)
}

func (j *job) end() {
	j.ended = true
	remove(&j.pod.jobs, j)
}

// endJobs kills all of the pod's jobs.
func (p *pod) endJobs() {
	for _, j := range slices.Clone(p.jobs) {
		j.end()
	}
}

// lostItsMessage reports whether the job runs on although its channel has ended.
func (j *job) lostItsMessage() bool { return j.delivery != nil && j.delivery.channel.closed }
