// Package bottleneck finds out whether something other than the number of pods limits the throughput, such
// as a saturated database. More pods then only make each job slower. It does no I/O and reads no clock.
//
// Jobs that have merely got heavier are slower too, so watching proves nothing. The [Detector] changes the
// number of pods, and compares the throughput before and after (sample.go):
//
//	Watching     No limit. Under a lasting backlog it tries fewer pods, if that can cost little (watch.go).
//	Testing      If less gets done with fewer, that is the end of it.
//	Rechecking   Otherwise it goes back, since the jobs may have got lighter just then. If no more gets done
//	             with all the pods again, the bottleneck is confirmed.
//	TryingFewer  It halves the pods for as long as the throughput stays the same.
//	Holding      It keeps the last count that lost nothing, for a while.
//	TryingMore   If more gets done, it tries more once again, and then lifts the limit. Otherwise it goes back.
//
// The limit also ends with the backlog, with anything that would spoil a comparison, and when a second
// queue misses its target.
package bottleneck

import (
	"math"
	"time"
)

const (
	// negligibleGain is the share of the throughput that is not worth further pods.
	negligibleGain = 0.05
	// A sample lasts at least sampleJobTimes. It begins settleJobTimes after the pods have changed, once
	// the jobs that began before have ended.
	sampleJobTimes = 2
	settleJobTimes = 1.25
	// A trial is judged from shortestTrial and fewestTrialJobs on. One that has proved nothing ends once it has
	// lasted longestTrial and is exact to leastTrialNoise, or has lasted stallFactor times its baseline.
	shortestTrial   = 8 * time.Second
	fewestTrialJobs = 12
	longestTrial    = 30 * time.Second
	leastTrialNoise = 0.13
	stallFactor     = 4
	// changeTimeout is how long the pods may take to follow a limit, besides their start.
	changeTimeout = 30 * time.Second

	// holdPeriod and holdJobs pass between two tries of more pods, so a limit that has lifted is soon noticed.
	holdPeriod = 45 * time.Second
	holdJobs   = 40
	// The first try of more pods is small, since it mostly fails. The second follows a success.
	firstRaise  = 1.5
	secondRaise = 2
	// headroom is kept above the pods that are just enough.
	headroom = 1.15
	// Cutting further than to fewestPods would save little, and risk much of the throughput.
	fewestPods = 3
	// furtherSlowdown is how much slower jobs must get before fewer pods are tried again, once they proved too few.
	furtherSlowdown = 1.4
	// That finding may have been chance, so it fades with each try of more pods, and is gone after about five.
	forgetting = 0.93
)

// A Phase is what the detector is doing.
type Phase int

// The phases, which the package comment explains.
const (
	Watching Phase = iota
	Testing
	Rechecking
	TryingFewer
	Holding
	TryingMore
)

// A Limit is the most pods that should run. Its zero value is no limit.
type Limit struct {
	Phase Phase
	Pods  int32
	// UselessPods is the number of pods that was last seen to get no more done than fewer. It is 0
	// while no bottleneck is confirmed.
	UselessPods int32
}

// Confirmed tells whether an experiment has shown a bottleneck, and none has since shown it gone.
func (l Limit) Confirmed() bool { return l.UselessPods > 0 }

// A Reading is the state of the work at one moment.
type Reading struct {
	Now time.Time
	// Comparable is true if messages wait, every pod drains, and nothing that the operator knows of limits the throughput.
	Comparable bool
	// MayRemove is true if pods could be removed now, and none is on its way.
	MayRemove bool

	Replicas    int32
	TakingPods  int32
	MinReplicas int32
	MaxReplicas int32
	PodStart    time.Duration
	// Slots is how many jobs the pods can run at once, with the jobs of those that are draining.
	Slots  int64
	Queues []QueueReading
}

// A QueueReading is one queue's part of a Reading.
type QueueReading struct {
	Target  time.Duration
	Waiting int64
	// IsLate is true if messages wait, and the measured wait is beyond the target.
	IsLate bool
	// Timed jobs have ended since the last reading, and took TimedSeconds in all.
	Timed        float64
	TimedSeconds float64
	// JobSeconds is the learned mean, or 0.
	JobSeconds float64
}

// anotherQueueIsLate tells whether a queue other than this one needs more pods. Only one queue's throughput is
// compared, so nothing shows that the others depend on the same bottleneck.
func (r *Reading) anotherQueueIsLate(queue int) bool {
	for i := range r.Queues {
		if i != queue && r.Queues[i].IsLate {
			return true
		}
	}
	return false
}

// A Detector follows one Deployment. Its zero value is ready for use.
type Detector struct {
	limit  Limit
	readAt time.Time
	watch  watch

	// The rest is for the phases that have a limit.

	// baseline was measured with baselinePods, before the present limit was set at changedAt.
	baseline     measurement
	baselinePods int32
	changedAt    time.Time
	// lastJobSeconds is how long jobs took just before that.
	lastJobSeconds float64
	testDeadline   time.Time
	// sample begins at sampleFrom, which is zero until the pods have followed the limit.
	sample     sample
	sampleFrom time.Time
	// heldJobSeconds is how long jobs took when fewer pods last proved too few, or 0 if they have not.
	heldJobSeconds float64
}

// Observe takes the next reading, and returns the limit.
func (d *Detector) Observe(r *Reading) Limit {
	elapsed := max(r.Now.Sub(d.readAt), 0)
	d.readAt = r.Now
	sameQueues := d.watch.learn(r)
	switch {
	case !r.Comparable || !sameQueues:
		d.Interrupt()
	case d.limit.Phase == Watching:
		if next := d.watch.observe(r, elapsed); next.pods > 0 {
			d.heldJobSeconds = 0
			d.testDeadline = next.deadline
			d.try(Testing, next.pods, next.baseline, r.TakingPods)
		}
	default:
		d.experiment(r, elapsed)
	}
	return d.limit
}

// Interrupt lifts the limit, and drops what was being measured. It is for a gap in the readings.
func (d *Detector) Interrupt() {
	d.limit = Limit{}
	d.sample = sample{}
	d.watch.backlog = backlog{}
}

func (d *Detector) experiment(r *Reading, elapsed time.Duration) {
	if r.Queues[d.baseline.queue].Waiting == 0 {
		d.Interrupt() // its arrivals now limit its throughput
		return
	}
	if r.anotherQueueIsLate(d.baseline.queue) {
		d.watch.restLongest(r.Now)
		d.Interrupt()
		return
	}
	if d.sampleFrom.IsZero() {
		d.awaitPods(r)
		return
	}
	if !r.Now.After(d.sampleFrom) {
		return
	}
	d.sample.add(r, elapsed)
	present := d.sample.measure(d.baseline.queue)
	switch {
	case d.sample.duration > stallFactor*max(d.baseline.duration, holdPeriod):
		d.lift() // the work is no longer what it was, or no job ends
	case d.limit.Phase == Holding:
		if present.covers(holdJobs, holdPeriod) {
			d.raise(r, firstRaise, present)
		}
	case present.covers(fewestTrialJobs, shortestTrial):
		d.judge(r, present)
	case d.isTestOverdue():
		d.lift()
	}
}

func (d *Detector) isTestOverdue() bool {
	return d.limit.Phase == Testing && d.readAt.After(d.testDeadline)
}

func (d *Detector) judge(r *Reading, present measurement) {
	isOver := present.duration >= longestTrial && present.noise() <= leastTrialNoise
	switch d.limit.Phase {
	case Testing:
		d.judgeTest(present, isOver || d.isTestOverdue())
	case Rechecking:
		d.judgeRecheck(r, present, isOver)
	case TryingFewer:
		d.judgeFewer(r, present, isOver)
	default:
		d.judgeMore(r, present, isOver)
	}
}

// awaitPods begins the sample once the pods have followed the limit. A schedule, a quota or a falling
// demand may keep them from it.
func (d *Detector) awaitPods(r *Reading) {
	switch {
	case r.Replicas == d.limit.Pods && r.TakingPods >= d.limit.Pods:
		d.sampleFrom = r.Now.Add(duration(settleJobTimes * d.lastJobSeconds))
	case r.Now.Sub(d.changedAt) > changeTimeout+2*r.PodStart:
		d.lift()
	}
}

func (d *Detector) judgeTest(present measurement, isOver bool) {
	result := compare(d.baseline, present)
	switch {
	// Any sign of harm ends it early, since nothing has shown a bottleneck yet.
	case result.gainIsBeyond(2) && result.isNearerIdeal(), isOver && result.isNearerIdeal():
		d.acquit()
	case result.morePodsAreUseless() || isOver:
		d.try(Rechecking, d.baselinePods, present, d.limit.Pods)
	}
}

func (d *Detector) judgeRecheck(r *Reading, present measurement, isOver bool) {
	result := compare(present, d.baseline)
	switch {
	case result.morePodsAreUseless(), isOver && result.mayBeNothing() && result.isShortOfIdeal(2):
		d.watch.restLength = 0
		d.goBack(r, present)
	case result.morePodsHelp() && result.isNearerIdeal():
		d.acquit()
	case isOver && result.isNearerIdeal():
		d.lift()
	case isOver:
		d.Interrupt() // both halves point to a bottleneck, so it is worth another test soon
	}
}

func (d *Detector) judgeFewer(r *Reading, present measurement, isOver bool) {
	result := compare(d.baseline, present)
	switch {
	case result.morePodsAreUseless(), isOver && result.mayBeNothing():
		d.limit.UselessPods = d.baselinePods
		d.heldJobSeconds = 0
		d.cutOrHold(r, d.limit.Pods, present.pooledWith(d.baseline))
	case result.gainIsBeyond(2), isOver && result.gainIsBeyond(1):
		d.heldJobSeconds = d.baseline.jobSeconds
		// The loss shows how many pods it takes. The last cut may have gone a little too far already.
		enough := float64(d.limit.Pods) * math.Exp(min(result.gain, result.ideal)) * headroom
		pods := min(max(int32(math.Round(enough)), d.baselinePods), r.MaxReplicas)
		d.try(Holding, pods, d.baseline, d.baselinePods)
	case isOver:
		d.try(Holding, d.baselinePods, d.baseline, d.baselinePods)
	}
}

func (d *Detector) judgeMore(r *Reading, present measurement, isOver bool) {
	result := compare(present, d.baseline)
	helps := result.morePodsHelp() || isOver && result.isNearerIdeal()
	switch {
	case helps && d.limit.Confirmed():
		d.limit.UselessPods = 0
		d.raise(r, secondRaise, present)
	case helps:
		d.lift()
	case result.morePodsAreUseless() || isOver:
		d.goBack(r, present)
	}
}

// goBack leaves a number of pods that got no more done than the baseline's.
func (d *Detector) goBack(r *Reading, present measurement) {
	d.limit.UselessPods = d.limit.Pods
	d.heldJobSeconds *= forgetting
	d.cutOrHold(r, d.baselinePods, d.baseline.pooledWith(present))
}

// cutOrHold goes on from a number of pods that gives all the throughput. It tries half of them, unless
// they are few already, or that has been tried and jobs have not slowed down since.
func (d *Detector) cutOrHold(r *Reading, pods int32, measured measurement) {
	fewer := max((pods+1)/2, fewestPods, r.MinReplicas)
	isUntried := measured.jobSeconds > furtherSlowdown*d.heldJobSeconds
	if fewer < pods && isUntried {
		d.try(TryingFewer, fewer, measured, pods)
		return
	}
	d.try(Holding, pods, measured, pods)
}

// acquit ends a test that has shown the pods to be of use.
func (d *Detector) acquit() {
	d.watch.acquit(d.baseline.queue)
	d.lift()
}

// lift ends the limit, and begins no other test for a while.
func (d *Detector) lift() {
	d.watch.rest(d.readAt)
	d.Interrupt()
}

func (d *Detector) raise(r *Reading, factor float64, present measurement) {
	pods := d.limit.Pods
	if pods >= r.MaxReplicas {
		d.lift()
		return
	}
	more := min(int32(math.Ceil(factor*float64(pods))), r.MaxReplicas)
	d.try(TryingMore, more, present, pods)
}

// try sets a limit, and begins a new sample to compare with the baseline.
func (d *Detector) try(phase Phase, pods int32, baseline measurement, baselinePods int32) {
	d.limit.Phase = phase
	d.limit.Pods = pods
	d.baseline = baseline
	d.baselinePods = baselinePods
	d.changedAt = d.readAt
	d.lastJobSeconds = max(baseline.jobSeconds, d.sample.measure(baseline.queue).jobSeconds)
	d.sample = sample{}
	d.sampleFrom = time.Time{}
}
