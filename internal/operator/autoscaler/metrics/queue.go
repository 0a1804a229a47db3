package metrics

import (
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/forecast"
	"workqueue.dev/operator/internal/operator/pods"
)

// A queueMeter has the estimators of one named queue, or of one pattern.
type queueMeter struct {
	name    string
	pattern string

	jobs       jobTimer
	load       loadMeter
	waits      waitEstimator
	percentile waitPercentile
	// waitedUnseenAt is when most of the wait was last spent inside pods that do not report.
	waitedUnseenAt time.Time
}

// A queueReading is what observing a queue tells the collector, besides the fields of its Queue.
type queueReading struct {
	// brokerCountedJobs is true if the broker's counter shows that jobs have ended.
	brokerCountedJobs bool
	waits             []Wait
	forForecast       forecast.QueueSample
}

// observe feeds the estimators, and fills in the queue's job time, load and wait.
func (m *queueMeter) observe(policy *config.Policy, s *Snapshot, queue *Queue, activity queueActivity) queueReading {
	if s.Deployment.Replicas == 0 || policy.Paused {
		// The time without pods says nothing about the load that ends it.
		m.load = loadMeter{}
	}
	busySeconds := m.load.observe(s.Now, policy.LoadWindow(queue.Target), queue.Running, queue.Waiting)

	var reading queueReading
	if shouldTimeByReports(&s.Capacity, activity) {
		m.jobs.observeReports(s.Now, busySeconds, activity)
	} else {
		reading.brokerCountedJobs = m.timeByBroker(s, queue, busySeconds)
	}
	m.estimateLoad(policy, s, queue)

	isGuessing := s.Capacity.Guessed > 0 || s.Capacity.ReportingPods == 0
	arrived, started := m.waits.observe(s.Now, queue, activity.delivered, m.jobs.mean(), isGuessing)
	// The figure stands still during a pause, so that a paused WorkQueue writes no status.
	if !policy.Paused || len(started) > 0 {
		m.percentile.observe(s.Now, started, m.waits.stillWaiting(s.Now))
	}
	m.percentile.expire(s.Now)
	if m.mostOfWaitIsUnseen(s, queue) {
		m.waitedUnseenAt = s.Now
	}
	if s.Now.Sub(m.waitedUnseenAt) < config.WaitWindow {
		m.percentile = waitPercentile{}
		started = nil
	}
	if m.percentile.known() {
		queue.WaitP95 = new(m.percentile.p95)
	}

	reading.waits = started
	reading.forForecast = forecastSample(&s.Capacity, queue, activity, arrived, started)
	return reading
}

// mostOfWaitIsUnseen tells whether messages wait longer in the buffers of silent pods than the measured
// wait, which ends when they leave the broker.
func (m *queueMeter) mostOfWaitIsUnseen(s *Snapshot, queue *Queue) bool {
	capacity := &s.Capacity
	if capacity.UnseenBuffered == 0 || queue.Guessed < 1 {
		return false
	}
	jobsPerSlot := float64(capacity.UnseenBuffered) / float64(capacity.Guessed)
	unseenSeconds := jobsPerSlot * max(queue.JobSeconds, queue.RunningSeconds)
	return unseenSeconds > max(m.percentile.p95, config.LeastMiss).Seconds()
}

// shouldTimeByReports tells whether jobs are to be timed from the reports. They are, unless only silent pods have any.
func shouldTimeByReports(capacity *Capacity, activity queueActivity) bool {
	if capacity.ReportingPods == 0 || capacity.HasHiddenJobs {
		return false
	}
	onlySilentPodsWork := capacity.Guessed > 0 && capacity.Running <= capacity.Guessed
	return !onlySilentPodsWork || activity.timed > 0
}

// timeByBroker updates the job timer from the broker's ack counter, and tells whether jobs have ended.
func (m *queueMeter) timeByBroker(s *Snapshot, queue *Queue, busySeconds float64) bool {
	capacity := &s.Capacity
	// Without an unacked count to go by, jobs show only while a backlog proves that every slot is taken.
	jobsDoNotShow := capacity.Waiting == 0 && (capacity.HasHiddenJobs || s.Counts.Listing == nil)
	// The counter includes the jobs of the pods that report.
	incomplete := jobsDoNotShow || capacity.GuessMayBeDeferred || capacity.ReportingPods > 0
	// The guess takes every slot to be busy, which is far off for a pod that runs one job at a time
	// after a crash. The first report will have the true times of these jobs.
	reportsAreComing := len(s.Pods) > 0 && !s.Pods.Any(hasHadChanceToReport)
	incomplete = incomplete || reportsAreComing
	if capacity.GuessMayBeDeferred {
		busySeconds = 0
	}
	return m.jobs.observeCounter(s.Now, queue.Counts.Finished, busySeconds, queue.Running, incomplete)
}

// hasHadChanceToReport is false for a pod with a sidecar whose address the kubelet has yet to publish.
func hasHadChanceToReport(pod *pods.Pod) bool {
	return !pod.HasSidecar() || pod.Ready() || len(pod.IPs) > 0
}

func (m *queueMeter) estimateLoad(policy *config.Policy, s *Snapshot, queue *Queue) {
	queue.JobSeconds = Rounded(m.jobs.estimate(s.Now, queue.Running)).Seconds()
	if queue.JobSeconds == 0 {
		queue.RunningSeconds = m.jobs.runningFor(s.Now, queue.Running)
		return
	}
	queue.SlotSeconds = queue.JobSeconds
	if policy.JobsPerPod > 0 {
		// While a pod is being replaced, all the slots that its jobs used stand empty.
		usedSlots := min(s.Capacity.SlotsPerPod, policy.JobsPerPod)
		queue.SlotSeconds += s.PodStart.Seconds() * float64(usedSlots) / float64(policy.JobsPerPod)
	}
	queue.Load = m.load.average(queue.JobSeconds, queue.Target) * queue.SlotSeconds / queue.JobSeconds
	queue.SustainedLoad = m.load.sustained(queue.JobSeconds, max(s.PodStart/2, config.DecisionPeriod))
}

func forecastSample(capacity *Capacity, queue *Queue, activity queueActivity, arrived float64, started []Wait) forecast.QueueSample {
	sample := forecast.QueueSample{
		Target:  queue.Target,
		Arrived: arrived,
		Waiting: float64(queue.Waiting + queue.Buffered),
		Running: queue.Running,
		Load:    queue.Load,
		// Until a job has ended, its age stands for its time.
		SlotSeconds: max(queue.SlotSeconds, queue.RunningSeconds),
	}
	for _, wait := range started {
		sample.Started += float64(wait.Jobs)
		if wait.Time > queue.Target {
			sample.Late += float64(wait.Jobs)
		}
	}
	switch {
	case activity.timed > 0:
		sample.TimedJobs = activity.timed
		sample.TimedSeconds = activity.timedSeconds + activity.timed*(queue.SlotSeconds-queue.JobSeconds)
	case queue.JobSeconds > 0 && capacity.ReportingPods == 0:
		// No pod times its jobs, so each arrival stands for one of the present length.
		sample.TimedJobs = arrived
		sample.TimedSeconds = arrived * queue.SlotSeconds
	}
	return sample
}

// loseTrack drops what is measured from one count to the next.
func (m *queueMeter) loseTrack(now time.Time) {
	m.load = loadMeter{}
	m.waits = waitEstimator{}
	m.jobs.counter = nil
	m.percentile.expire(now)
}
