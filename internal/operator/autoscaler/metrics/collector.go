package metrics

import (
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/bottleneck"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/forecast"
	"workqueue.dev/operator/internal/operator/pods"
)

// A Collector measures the work of one Deployment. Its size is bounded.
type Collector struct {
	history History
	// unknownSince is when a count went missing, and zero while none is.
	unknownSince time.Time
	// slotsPerPod is how many jobs a pod was last seen to have room for, or 0.
	slotsPerPod int64
	// backingOff is how many pods were backing off at the last count, and backOffSpreadAt when that last rose.
	backingOff      int32
	backOffSpreadAt time.Time
	// peaks are the demands that nothing since has reached, highest and oldest first.
	peaks []peak

	// queues begins with the main one.
	queues     []*queueMeter
	podStarts  podStartTimer
	forecaster forecast.Forecaster
	bottleneck bottleneck.Detector
	// reading is the detector's last, kept to save allocating one for each snapshot.
	reading bottleneck.Reading
}

type peak struct {
	at   time.Time
	pods int32
}

// NewCollector starts from what Record has left in a status, which may be nothing.
func NewCollector(status *v1alpha1.WorkQueueStatus, now time.Time) *Collector {
	c := &Collector{
		history:    History{ScalingSince: now},
		forecaster: forecast.Restore(status.Arrivals, now),
	}
	for _, queue := range status.Queues {
		c.queues = append(c.queues, &queueMeter{
			name:       queue.Name,
			pattern:    queue.Pattern,
			jobs:       newJobTimer(queue.JobDuration.Or(0)),
			percentile: restorePercentile(queue.WaitP95, now),
		})
	}
	if len(c.queues) == 0 {
		c.queues = []*queueMeter{{jobs: newJobTimer(status.JobDuration.Or(0)), percentile: restorePercentile(status.WaitP95, now)}}
	}
	c.podStarts.restore(status.PodStartDuration.Or(0), status.SlowestPodStartDuration.Or(0))
	return c
}

// Record puts what has been learned into a status, whose Queues are those of the last counts.
func (c *Collector) Record(status *v1alpha1.WorkQueueStatus) {
	status.JobDuration = statusDuration(c.jobTime())
	status.Learned = v1alpha1.Learned{
		PodStartDuration:        statusDuration(c.podStarts.usual),
		SlowestPodStartDuration: statusDuration(c.podStarts.slowest()),
		Arrivals:                c.forecaster.Stored(),
	}
	var longestWait time.Duration
	for _, queue := range c.queues {
		if queue.percentile.known() {
			longestWait = max(longestWait, queue.percentile.p95)
			status.WaitP95 = v1alpha1.Duration(longestWait.String())
		}
	}
	for i := range status.Queues {
		queue := &status.Queues[i]
		meter := c.meterOf(i, queue.Name, queue.Pattern)
		queue.JobDuration = statusDuration(Rounded(meter.jobs.mean()))
		queue.WaitP95 = ""
		if meter.percentile.known() {
			queue.WaitP95 = v1alpha1.Duration(meter.percentile.p95.String())
		}
	}
}

func statusDuration(d time.Duration) v1alpha1.Duration {
	if d == 0 {
		return ""
	}
	return v1alpha1.Duration(d.String())
}

// Resume keeps what was learned, but counts the Deployment as scaled only from now.
func (c *Collector) Resume(now time.Time) { c.history.ScalingSince = now }

// Remember takes two results of a decision that later snapshots need: the pods that the work called
// for, and whether there was work for every slot.
func (c *Collector) Remember(demand int32, saturated bool, now time.Time) {
	c.peaks = slices.DeleteFunc(c.peaks, func(p peak) bool { return p.pods <= demand })
	c.peaks = append(c.peaks, peak{at: now, pods: demand})
	if saturated {
		c.history.SaturatedAt = now
	}
}

// Collect brings every estimate up to date. It must be given each of the tracker's states once, since they carry deltas.
func (c *Collector) Collect(policy *config.Policy, in Input) *Snapshot {
	s := &Snapshot{
		Now:          in.Now,
		Deployment:   in.Deployment,
		Pods:         in.State.Pods,
		Counts:       in.State.Pods.WithoutWithheld(in.Counts),
		MostJobsFail: in.State.Outcomes.TooManyFailuresToScale,
	}
	c.unknownSince = pods.Since(c.unknownSince, s.Counts.Probe == nil || s.Counts.Listing == nil, s.Now)
	if !c.unknownSince.IsZero() {
		s.UnknownFor = s.Now.Sub(c.unknownSince)
	}

	if s.Counts.Probe == nil {
		c.loseTrack(s.Now)
	} else {
		c.measure(policy, s, in.State)
	}

	s.JobTime = c.jobTime()
	s.PodStart = c.podStarts.usual
	s.StartLead = c.podStarts.lead()
	s.Forecast = c.forecaster.At(s.Now)
	s.History = c.history
	s.History.PeakDemand = c.peakDemand(policy.ScaleDownDelay, s.Now)
	for _, queue := range c.queues {
		s.WaitsExpireAt = forecast.Earliest(s.Now, s.WaitsExpireAt, queue.percentile.expiresAt())
	}
	return s
}

// isOutage tells an outage from trouble in a few pods. New pods do not back off until they have failed
// too, so the pods that do can be a minority. It is then an outage until a job succeeds elsewhere.
func (c *Collector) isOutage(s *Snapshot, succeededAt time.Time) bool {
	backingOff := s.Capacity.BackingOffPods
	if backingOff > c.backingOff {
		c.backOffSpreadAt = s.Now
	}
	c.backingOff = backingOff

	mostBackOff := 2*backingOff > s.Capacity.TakingPods
	othersSucceed := succeededAt.After(c.backOffSpreadAt)
	return backingOff > 0 && (mostBackOff || !othersSucceed)
}

// loseTrack drops what is measured from one count to the next.
func (c *Collector) loseTrack(now time.Time) {
	c.podStarts.loseTrack(now)
	c.bottleneck.Interrupt()
	for _, queue := range c.queues {
		queue.loseTrack(now)
	}
}

// measure fills in the part of a snapshot that needs the broker's ready count.
func (c *Collector) measure(policy *config.Policy, s *Snapshot, state pods.State) {
	s.Queues = listQueues(policy, s.Counts)
	meters := make([]*queueMeter, len(s.Queues))
	for i := range s.Queues {
		meters[i] = c.meterOf(i, s.Queues[i].Counts.Name, s.Queues[i].Counts.Pattern)
	}
	c.queues = meters

	c.measureCapacity(policy, s)
	s.PodStart = c.podStarts.usual
	s.Outage = c.isOutage(s, state.Outcomes.SucceededAt)
	divideRunningJobs(policy, s)
	activities := activityByQueue(s.Queues, state.Deltas)

	sample := forecast.Sample{
		Now:         s.Now,
		SlotsPerPod: s.Capacity.SlotsPerPod,
		PodStart:    s.PodStart,
		StartLead:   c.podStarts.lead(),
	}
	var load float64
	for i, activity := range activities {
		reading := c.queues[i].observe(policy, s, &s.Queues[i], activity)
		c.noteJobs(policy, activity, reading.brokerCountedJobs, s.Now)
		sample.Queues = append(sample.Queues, reading.forForecast)
		s.Waits = append(s.Waits, reading.waits...)
		load += s.Queues[i].Load
	}
	c.noteMessages(policy, s)
	s.Bottleneck = c.observeBottleneck(policy, s, activities)

	c.forecaster.Observe(policy, sample)
	if s.Capacity.Waiting == 0 {
		load = c.forecaster.WithoutBurst(load, s.Now)
	}
	// The reason of a decision shows these to one decimal, and its arithmetic must add up.
	s.Load = roundToTenths(load)
	s.Spare = roundToTenths(math.Sqrt(s.Load) * config.SpareShare)
}

func roundToTenths(x float64) float64 { return math.Round(x*10) / 10 }

// meterOf finds a queue's meter, or makes a new one. The main queue is the first, whatever its name.
func (c *Collector) meterOf(index int, name, pattern string) *queueMeter {
	if index == 0 {
		return c.queues[0]
	}
	for _, meter := range c.queues[1:] {
		if meter.name == name && meter.pattern == pattern {
			return meter
		}
	}
	return &queueMeter{name: name, pattern: pattern}
}

// measureCapacity corrects what the present moment shows with what the past has taught.
func (c *Collector) measureCapacity(policy *config.Policy, s *Snapshot) {
	s.Capacity = presentCapacity(policy, s)
	capacity := &s.Capacity
	c.podStarts.observe(s, c.history.ScalingSince)

	// Silent pods were given slots for being ready, but those that do not consume have none.
	notConsumingSlots := int64(min(capacity.NotConsumingPods, capacity.SilentPods)) * policy.MostSlots()
	slotsInUse := min(capacity.Slots, capacity.Running)
	capacity.Slots = max(capacity.Slots-notConsumingSlots, slotsInUse)

	// A further pod would not be restrained.
	usualSlots := capacity.Slots - capacity.RestrainedSlots
	if capacity.takingAsUsual > 0 && usualSlots > 0 && capacity.NotConsumingPods == 0 {
		c.slotsPerPod = divideRoundingUp(usualSlots, int64(capacity.takingAsUsual))
	}
	capacity.SlotsPerPod = policy.MostSlots()
	if c.slotsPerPod > 0 {
		capacity.SlotsPerPod = min(c.slotsPerPod, policy.MostSlots())
	}

	if capacity.HasHiddenJobs {
		var implied int64
		for _, queue := range c.queues {
			implied += queue.jobs.impliedRunning(s.Now)
		}
		hidden := max(min(implied, capacity.Slots)-capacity.Running, 0)
		capacity.Running += hidden
		capacity.Guessed += hidden
	}
}

func (c *Collector) noteJobs(policy *config.Policy, activity queueActivity, brokerCountedJobs bool, now time.Time) {
	if activity.delivered+activity.ended > 0 {
		c.noteActive(now)
	}
	if activity.delivered > 0 {
		c.history.JobBeganAt = now
	}
	if activity.ended > 0 || brokerCountedJobs {
		c.history.JobEndedAt = now
	}
	if brokerCountedJobs {
		// Those jobs ended up to a period ago.
		earliestEnd := now.Add(-config.CounterPeriod)
		c.noteActive(earliestEnd)

		// They can be too short for any other count to catch, so the scale-down delay must not run out
		// before the counter can increase again. With a short delay, that puts ActiveAt in the future.
		nextIncreaseBy := now.Add(2 * config.CounterPeriod)
		c.noteActive(nextIncreaseBy.Add(-policy.ScaleDownDelay))
	}
}

func (c *Collector) noteMessages(policy *config.Policy, s *Snapshot) {
	if s.Capacity.Waiting+s.Capacity.Unacked > 0 {
		c.noteActive(s.Now)
	}
	pauseIsInForce := policy.Paused && s.Counts.Probe.Consumers == 0
	if s.Capacity.Waiting > 0 && !pauseIsInForce {
		c.history.DeliverableAt = s.Now
	}
}

func (c *Collector) noteActive(at time.Time) {
	if at.After(c.history.ActiveAt) {
		c.history.ActiveAt = at
	}
}

// peakDemand first forgets the peaks that are older than the period.
func (c *Collector) peakDemand(period time.Duration, now time.Time) int32 {
	c.peaks = slices.DeleteFunc(c.peaks, func(p peak) bool { return now.Sub(p.at) >= period })
	if len(c.peaks) == 0 {
		return 0
	}
	return c.peaks[0].pods
}

// jobTime is the mean over all queues, or 0.
func (c *Collector) jobTime() time.Duration {
	var all jobTimer
	for _, queue := range c.queues {
		all.seconds += queue.jobs.seconds
		all.jobs += queue.jobs.jobs
	}
	return Rounded(all.mean())
}
