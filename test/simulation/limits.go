package simulation

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

// This file says what "soon" means. Each limit is what the worker's own habits and the user's settings
// explain, and a fixed time for the product to notice and to act.

const (
	// reactionTime is for the product to get work moving again.
	reactionTime = 3 * time.Minute
	// grownIdleTimeout is for a worker that has given up, once the operator has to fear that it only takes long to load.
	grownIdleTimeout = 6 * time.Minute
	// recoveryTime outlasts the kubelet's longest back-off, and the time for which the status remembers failures.
	recoveryTime = 8 * time.Minute
	// timeToReconnect is the longest that a worker waits between two tries.
	timeToReconnect = 30 * time.Second
	// statusDelay is for the status to show what a sidecar has reported.
	statusDelay = 20 * time.Second
	// triesPerAttempt is how often a poison message may be tried before one attempt counts as failed.
	triesPerAttempt = 5
)

// jobTimeout is how long a job may run before the user's settings allow it to be failed.
func (j *judge) jobTimeout() time.Duration {
	// The sidecar fails a job shortly before the ack timeout, and allows for a short wait in the worker's buffer.
	timeout := 1000 * time.Hour
	if ackTimeout := j.broker.ackTimeout(); ackTimeout > 0 {
		timeout = ackTimeout*9/10 - 3*time.Second
	}
	if stated := j.spec().Workers.EffectiveJobTimeout(); stated > 0 {
		timeout = min(timeout, stated-100*time.Millisecond)
	}
	return timeout
}

// timeToStartAPod is from its creation until its worker can take a job.
func (j *judge) timeToStartAPod() time.Duration {
	return j.scenario.podStartTime*3/2 + max(j.scenario.worker.loadTime, j.scenario.worker.laterLoadTime)
}

// gapBetweenJobs is how long the worker or the settings may leave a pod idle while messages wait.
func (j *judge) gapBetweenJobs() time.Duration {
	k, spec := j.scenario.worker, j.spec()
	gap := k.pollInterval
	if limit := spec.Workers.RateLimit; limit != nil {
		gap += time.Duration(float64(max(len(j.deployment.pods), 1)) / limit.PerSecond() * float64(time.Second))
	}
	if spec.Failures.Breaker != nil {
		gap += v1alpha1.DefaultProbeInterval
	}
	return gap
}

// timeForOneTry is how long a poison message may keep a pod from other work, each time that it is tried.
func (j *judge) timeForOneTry() time.Duration {
	k := j.scenario.worker
	try := k.timeToFail(&message{jobTime: j.scenario.traffic.longestJob}) + k.retryDelay + j.gapBetweenJobs()
	switch {
	case k.failure == hangs && j.hasJobTimeout():
		try += j.jobTimeout()*10/9 + j.timeToStartAPod()
	case k.failure == exits || k.failure == closesAndExits || j.spec().Workers.JobsPerPod != nil:
		try += j.timeToStartAPod()
	}
	return try
}

// hasJobTimeout reports whether the user has said how long a job may take.
func (j *judge) hasJobTimeout() bool {
	workers := j.spec().Workers
	return workers.JobTimeout != "" || workers.Handler != nil && workers.Handler.Timeout != ""
}

// longestStandstill is how long good messages may wait with none being worked on, while there is no fault.
func (j *judge) longestStandstill() time.Duration {
	resuming := reactionTime + 2*j.timeToStartAPod() + j.scenario.worker.reconnectDelay + j.gapBetweenJobs() + j.timeForOneTry()
	if j.hasReplacedAPod && j.scenario.worker.onDisconnect == neverReconnects {
		resuming += grownIdleTimeout
	}
	return resuming + time.Duration(triesPerAttempt*j.scenario.traffic.poison)*j.timeForOneTry()
}

// timeForPoison is how long all poison messages may take through all their attempts.
func (j *judge) timeForPoison() time.Duration {
	attempt := j.longestStandstill()
	if limit := j.spec().Failures.DeliveryLimit; limit != nil {
		// The user has asked for so many tries, and a sidecar leaves a pause before each.
		attempt += time.Duration(int(*limit)*j.scenario.traffic.poison) * (j.timeForOneTry() + trickleGap)
	}
	total := attempt
	for _, delay := range j.spec().Failures.RetryDelays {
		total += delay.Or(0) + attempt
	}
	return total
}

// timeForAllWork is how long the scenario's messages may take after the last fault, if one slot does them all.
func (j *judge) timeForAllWork() time.Duration {
	k, t := j.scenario.worker, j.scenario.traffic
	each := t.jobTime*3/2 + j.gapBetweenJobs() + batchFlushDelay
	if k.recyclesAfter > 0 || j.spec().Workers.JobsPerPod != nil {
		each += j.timeToStartAPod() + time.Minute
	}
	attempts := 1 + len(j.spec().Failures.RetryDelays)
	oneRound := time.Duration(t.count)*each + t.longestJob
	// Each trial of a poison message may have to wait for a good one to succeed.
	trials := time.Duration(2*triesPerAttempt*t.poison) * max(trickleGap, t.jobTime)
	return time.Duration(2*attempts)*oneRound + 2*j.timeForPoison() + trials
}

// readyTimeout is how long Ready may stay true while messages wait and no good job runs.
func (j *judge) readyTimeout() time.Duration {
	const jobSlack = 10
	timeout := time.Minute + max(time.Minute, 3*j.timeToStartAPod()+jobSlack*j.longestJob) + j.gapBetweenJobs()
	if j.anyJob(func(running *job) bool { return running.hangs }) && !j.operator.knowsJobTime() {
		// Until a job has been timed, only the drain timeout says how long one can be.
		timeout += max(j.spec().Workers.EffectiveDrainTimeout(), v1alpha1.DefaultSidecarDrainTimeout)
	}
	return timeout
}

// scalingTimeout is how long messages may wait without a pod being added.
func (j *judge) scalingTimeout() time.Duration {
	scaling := j.spec().Scaling
	target := scaling.TargetWait.Or(v1alpha1.DefaultTargetWait)
	for _, extra := range scaling.ExtraQueues {
		target = max(target, extra.TargetWait.Or(0))
	}
	return 30*time.Second + 2*target + j.timeToStartAPod()
}

// triesInAnOutage is how many jobs may go wrong in one pod in so much of an outage. It takes a few to
// see that it is one, and each that the worker holds by then will be tried.
func (j *judge) triesInAnOutage(elapsed time.Duration) int {
	const untilNoticed, averagePause = 30, 5 * time.Second
	return untilNoticed + len(j.messages) + int(elapsed/averagePause)
}

// timeToRollOut is how long Kubernetes may take to replace all pods, one after another.
func (j *judge) timeToRollOut() time.Duration {
	return time.Duration(len(j.deployment.pods)) * j.timeToStartAPod()
}

// timeForOneJob allows for the longest, and for its waits at a timeout.
func (j *judge) timeForOneJob() time.Duration {
	return time.Duration(1+len(j.spec().Failures.RetryDelays)) * j.scenario.traffic.longestJob
}
