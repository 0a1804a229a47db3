package bottleneck

import (
	"math"
	"time"
)

const (
	// A baseline is two halves in a row that agree. Each has at least halfPeriod and halfJobs.
	halfPeriod = 15 * time.Second
	halfJobs   = 20
	// Jobs whose times spread more than widestSpread are of several kinds, whose mix can change with the
	// number of pods, as under priorities. Their mean then says nothing of a bottleneck.
	widestSpread = 2

	// The first cut is as small as still shows clearly, which is cutOverNoise times the baseline's noise.
	cutOverNoise = 6
	smallestCut  = 0.2
	largestCut   = 0.5
	// If the pods are of use, a test delays the backlog. That delay may be routineCost of the backlog's duration.
	// Where jobs have slowed down it may be suspectedDelay more, up to suspectedCost of that duration.
	routineCost    = 0.02
	suspectedCost  = 0.1
	suspectedDelay = 12 * time.Second
	// A test is cut short at overAllowed times the delay that it was allowed, or overExpected times the one expected.
	overAllowed  = 1.5
	overExpected = 2
	// The routine test is for pods that have been slow from the start. It comes routineDelay into a backlog.
	routineDelay = time.Minute
	// A rest follows each test that confirms nothing, and doubles each time. Routine tests rest routineRests as long.
	shortestRest = 2 * time.Minute
	longestRest  = 24 * time.Minute
	routineRests = 5

	// Jobs have slowed down if they take suspectSlowdown times as long as they once did.
	suspectSlowdown = 2
	// The learned job time is a mean of about settledJobs, once twice as many have been timed.
	settledJobs = 50
)

// A watch decides when fewer pods are worth a try.
type watch struct {
	// queues are in the order of Reading.Queues.
	queues  []quickest
	backlog backlog
	// The last rest began at restingSince, and had this length.
	restingSince time.Time
	restLength   time.Duration
}

// A test is the first try of fewer pods. Its zero value is none.
type test struct {
	pods     int32
	baseline measurement
	// deadline is when it would have cost too much, if the pods are of use.
	deadline time.Time
}

// quickest is the shortest job time that a queue has had: ever, and since that was a mean of many jobs. Each is 0 until known.
type quickest struct {
	timed   float64
	ever    float64
	settled float64
}

// A backlog is a time in which messages have waited without a break. Its zero value is none.
type backlog struct {
	began time.Time
	// The baseline is taken with these replicas. Each half has the waiting messages at its beginning.
	replicas int32
	earlier  half
	later    half
}

type half struct {
	sample
	waiting int64
}

// learn notes the job times. It tells whether the queues are as many as before.
func (w *watch) learn(r *Reading) bool {
	sameQueues := len(w.queues) == len(r.Queues)
	if !sameQueues {
		w.queues = make([]quickest, len(r.Queues))
	}
	for i, queue := range r.Queues {
		if queue.Timed == 0 {
			continue
		}
		q := &w.queues[i]
		q.timed += queue.Timed
		q.ever = lowerKnown(q.ever, queue.JobSeconds)
		if q.timed >= 2*settledJobs {
			q.settled = lowerKnown(q.settled, queue.JobSeconds)
		}
	}
	return sameQueues
}

func lowerKnown(known, next float64) float64 {
	if known == 0 {
		return next
	}
	return min(known, next)
}

// slowedDown tells whether jobs take much longer than they once did, by more than chance explains.
func (q quickest) slowedDown(m measurement) bool {
	isQuicker := func(seconds, jobs float64) bool {
		byChance := m.jobSeconds * (1 - 3*m.spread/math.Sqrt(jobs))
		return seconds > 0 && seconds < min(m.jobSeconds/suspectSlowdown, byChance)
	}
	return isQuicker(q.ever, 1) || isQuicker(q.settled, settledJobs)
}

// mayHaveSlowedDown is slowedDown without the test for chance. When all pods start together, too few jobs
// are timed before the dependency saturates to pass that test.
func (q quickest) mayHaveSlowedDown(m measurement) bool { return q.ever < m.jobSeconds/suspectSlowdown }

// acquit notes that a queue's jobs take as long as they do by their nature.
func (w *watch) acquit(queue int) { w.queues[queue] = quickest{} }

func (w *watch) rest(now time.Time) {
	w.restingSince = now
	w.restLength = min(max(2*w.restLength, shortestRest), longestRest)
}

// restLongest is for a limit that has done harm.
func (w *watch) restLongest(now time.Time) {
	w.restingSince = now
	w.restLength = longestRest
}

// hasRested tells whether so many times the last rest have passed.
func (w *watch) hasRested(times int, now time.Time) bool {
	return now.Sub(w.restingSince) >= time.Duration(times)*w.restLength
}

// observe returns the test that should begin now, if any.
func (w *watch) observe(r *Reading, elapsed time.Duration) test {
	b := &w.backlog
	if b.began.IsZero() || r.Replicas != b.replicas {
		if b.began.IsZero() {
			b.began = r.Now
		}
		b.replicas = r.Replicas
		b.earlier = half{}
		b.later = half{waiting: totalWaiting(r)}
		return test{}
	}
	b.later.add(r, elapsed)
	queue := b.later.busiestQueue()
	if !b.later.measure(queue).covers(halfJobs, halfPeriod) {
		return test{}
	}

	earlier, later := b.earlier, b.later
	b.earlier = later
	b.later = half{waiting: totalWaiting(r)}
	if !isSteady(earlier.measure(queue), later.measure(queue)) {
		return test{}
	}
	both := earlier.plus(&later.sample)
	baseline := both.measure(queue)
	isShrinking := totalWaiting(r) < earlier.waiting
	return w.plan(r, baseline, isShrinking)
}

func totalWaiting(r *Reading) int64 {
	var waiting int64
	for _, queue := range r.Queues {
		waiting += queue.Waiting
	}
	return waiting
}

// isSteady tells whether two measurements agree. A test beside jobs that are changing anyway would prove nothing.
func isSteady(earlier, later measurement) bool {
	if earlier.jobs == 0 {
		return false
	}
	const tolerance = 0.1
	change := compare(later, earlier)
	return math.Abs(change.ideal) < tolerance && math.Abs(change.gain) < tolerance+change.noise
}

// plan returns a test only if that can tell something, and would cost little if the pods are of use after all.
func (w *watch) plan(r *Reading, baseline measurement, isShrinking bool) test {
	if !r.MayRemove || !w.hasRested(1, r.Now) || baseline.spread > widestSpread {
		return test{}
	}
	if r.anotherQueueIsLate(baseline.queue) {
		return test{}
	}
	cut := min(max(1-math.Exp(-cutOverNoise*baseline.noise()), smallestCut), largestCut)
	fewer := max(int32(float64(r.TakingPods)*(1-cut)), (r.TakingPods+1)/2, r.MinReplicas)
	if fewer >= r.TakingPods {
		return test{}
	}
	kept := float64(fewer) / float64(r.TakingPods)
	if wouldShow := -math.Log(kept) >= cutOverNoise/2*baseline.noise(); !wouldShow {
		return test{}
	}

	// allowed is how many seconds the removed pods may be missing, and needed is how many the test would take.
	allowed := w.allowedDelay(r, baseline, isShrinking) / (1 - kept)
	jobs := fewestTrialJobs * math.Pow(max(baseline.spread, 1), 2)
	sampling := max(shortestTrial.Seconds(), sampleJobTimes*baseline.jobSeconds, jobs/(kept*baseline.throughput()))
	needed := settleJobTimes*baseline.jobSeconds + sampling + r.PodStart.Seconds()
	if needed > allowed {
		return test{}
	}
	longest := min(overAllowed*allowed, overExpected*needed)
	return test{pods: fewer, baseline: baseline, deadline: r.Now.Add(duration(longest) - r.PodStart)}
}

// allowedDelay is the seconds by which a test may delay the backlog.
func (w *watch) allowedDelay(r *Reading, baseline measurement, isShrinking bool) float64 {
	queue := &r.Queues[baseline.queue]
	backlogSeconds := float64(queue.Waiting) / baseline.throughput()
	if backlogSeconds <= queue.Target.Seconds() {
		return 0
	}
	age := r.Now.Sub(w.backlog.began)
	if !isShrinking {
		backlogSeconds += age.Seconds() // it will probably last at least as long again
	}

	past := w.queues[baseline.queue]
	couldSavePods := r.TakingPods > fewestPods
	routineIsDue := couldSavePods && age >= routineDelay && w.hasRested(routineRests, r.Now)
	mayBeLosingGround := !isShrinking && past.mayHaveSlowedDown(baseline)
	switch {
	case past.slowedDown(baseline), routineIsDue && mayBeLosingGround:
		return min(routineCost*backlogSeconds+suspectedDelay.Seconds(), suspectedCost*backlogSeconds)
	case routineIsDue:
		return routineCost * backlogSeconds
	}
	return 0
}
