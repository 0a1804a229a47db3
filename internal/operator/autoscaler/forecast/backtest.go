package forecast

import (
	"math"
	"slices"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// podStop is about how many seconds a pod is still paid for after it has been removed.
const podStop = 2

// jobLengths are the multiples of the mean job time that a backtest deals out in turn. Only the mean
// is measured, so these stand for the usual spread.
var jobLengths = [...]float64{0.8, 1.3, 0.45, 2.1, 0.6, 1.05, 0.3, 1.55, 0.85}

// A backtest plays past arrivals against a rule, with a model of the pods and of the autoscaler that
// reacts above the warm ones. Its work depends on the number of arrivals, and not on the time between them.
type backtest struct {
	conditions
	arrivals history
	// tick is the shortest step in time.
	tick float64
	// forgivesWorstSpell leaves the worst spell of late jobs out of a score.
	forgivesWorstSpell bool

	// run is kept to reuse its memory.
	run backtestRun
}

// A score is what a rule would have cost, and how many jobs would have waited beyond the target.
type score struct {
	podSeconds float64
	lateJobs   float64
}

var unlimited = score{podSeconds: math.Inf(1), lateJobs: math.Inf(1)}

// A backtestRun is the state of the model at one moment.
type backtestRun struct {
	score
	now  float64
	late lateCounter

	// The arrivals before next have come. Those before head have started, and so have headStarted of its jobs.
	next        int
	head        int
	headStarted float64
	waiting     float64
	// The arrivals from loadFrom on are within the load window, and are loadJobs in all.
	loadFrom int
	loadJobs float64

	// ends has the running jobs, the soonest to end last. lengthsDealt counts turns through jobLengths.
	ends         []group
	running      float64
	lengthsDealt int
	// inProgress is the jobs that were waiting or running at the last step.
	inProgress float64
	peaks      peaks

	// pods includes those in starts, of which the soonest to be ready come first.
	pods      float64
	readyPods float64
	starts    []group
}

// A group is so many jobs that end, or pods that become ready, at one time.
type group struct {
	at    float64
	count float64
}

// play returns early once either part of the score is beyond the limit.
func (b *backtest) play(r rule, limit score) score {
	b.reset(r)
	run := &b.run
	for run.head < len(b.arrivals) {
		b.catchUp()
		b.giveUpOnOverdue()
		b.scale(r, b.startJobs())
		next := b.nextStepAt(r)
		run.podSeconds += run.pods * (next - run.now)
		run.now = next
		if run.podSeconds > limit.podSeconds || run.lateJobs > limit.lateJobs {
			break
		}
	}
	return run.score
}

// reset begins with the rule's pods in place, as they will be for the work to come.
func (b *backtest) reset(r rule) {
	old := &b.run
	begin := b.arrivals[0].at
	pods := min(max(b.minPods, r.peakPods, b.podsFor(r.spareSlots)), b.maxPods)
	b.run = backtestRun{
		now:       begin,
		pods:      pods,
		readyPods: pods,
		ends:      old.ends[:0],
		peaks:     old.peaks[:0].with(r.peakPods*b.slotsPerPod+b.jobsThatCanQueue(), begin),
		starts:    old.starts[:0],
	}
}

// catchUp plays what has happened since the last step.
func (b *backtest) catchUp() {
	run := &b.run
	due := run.now + b.tick/2
	run.peaks = run.peaks.with(run.inProgress, run.now)
	for ; run.next < len(b.arrivals) && b.arrivals[run.next].at <= due; run.next++ {
		run.waiting += b.arrivals[run.next].jobs
		run.loadJobs += b.arrivals[run.next].jobs
	}
	for ; run.loadFrom < run.next && b.arrivals[run.loadFrom].at < run.now-b.loadWindow; run.loadFrom++ {
		run.loadJobs -= b.arrivals[run.loadFrom].jobs
	}
	for len(run.ends) > 0 && run.ends[len(run.ends)-1].at <= due {
		run.running -= run.ends[len(run.ends)-1].count
		run.ends = run.ends[:len(run.ends)-1]
	}
	for len(run.starts) > 0 && run.starts[0].at <= due {
		run.readyPods += run.starts[0].count
		run.starts = slices.Delete(run.starts, 0, 1)
	}
}

// giveUpOnOverdue drops the jobs that have been late for long. Playing off an overload could take without end, and would tell nothing.
func (b *backtest) giveUpOnOverdue() {
	run := &b.run
	longestWait := 2 * (b.target + b.podStart + b.tick)
	for run.head < run.next && run.now-b.arrivals[run.head].at > longestWait {
		b.dequeue(b.arrivals[run.head].jobs - run.headStarted)
	}
}

// startJobs fills the free slots, and returns how many slots are busy until the next step.
func (b *backtest) startJobs() float64 {
	run := &b.run
	free := run.readyPods*b.slotsPerPod - run.running
	if free <= 0 || run.waiting == 0 {
		return run.running
	}
	if b.jobTime < b.tick {
		// A slot does several such jobs in a tick, and is free again at the next.
		jobs := min(run.waiting, math.Round(free*b.tick/b.jobTime))
		b.dequeue(jobs)
		return min(math.Ceil(jobs*b.jobTime/b.tick), free)
	}
	jobs := min(run.waiting, free)
	b.dequeue(jobs)
	run.running += jobs
	// Many jobs are dealt their lengths in a few groups, which bounds the work however many slots there are.
	groupSize := math.Ceil(jobs / float64(len(jobLengths)))
	for ; jobs > 0; jobs -= groupSize {
		b.addEnd(run.now+b.jobTime*jobLengths[run.lengthsDealt%len(jobLengths)], min(jobs, groupSize))
		run.lengthsDealt++
	}
	return run.running
}

// addEnd joins jobs that end at nearly the same time, which bounds the groups however many jobs run.
func (b *backtest) addEnd(at, jobs float64) {
	const groupsPerJobTime = 200
	near := max(b.tick/2, b.jobTime/groupsPerJobTime)
	ends := b.run.ends
	i := len(ends)
	for i > 0 && ends[i-1].at < at-near {
		i--
	}
	if i > 0 && ends[i-1].at < at+near {
		ends[i-1].count += jobs
		return
	}
	b.run.ends = slices.Insert(ends, i, group{at: at, count: jobs})
}

// dequeue takes jobs off the front of the queue, and counts those that are late.
func (b *backtest) dequeue(jobs float64) {
	run := &b.run
	run.waiting -= jobs
	for jobs > 0 {
		head := b.arrivals[run.head]
		taken := min(jobs, head.jobs-run.headStarted)
		if run.now-head.at > b.target {
			run.late.add(taken, head.at, &b.conditions)
			run.lateJobs = run.late.count(b.forgivesWorstSpell)
		}
		jobs -= taken
		run.headStarted += taken
		if run.headStarted == head.jobs {
			run.head++
			run.headStarted = 0
		}
	}
}

// scale sets the pods to what the autoscaler would ask for, or the rule if that is more.
func (b *backtest) scale(r rule, busy float64) {
	run := &b.run
	run.inProgress = busy + run.waiting
	run.peaks = run.peaks.with(run.inProgress, run.now)
	load := run.loadJobs * b.jobTime / b.loadWindow
	forPeak, withSpare := r.pods(&b.conditions, run.peaks, load, run.now)
	wanted := min(max(b.reactivePods(r, load, busy), forPeak, withSpare, b.minPods), b.maxPods)

	if wanted > run.pods {
		run.starts = append(run.starts, group{at: run.now + b.podStart, count: wanted - run.pods})
	} else {
		b.removePods(run.pods - wanted)
	}
	run.pods = wanted
}

// reactivePods is the model of the autoscaler: it grows for a backlog, and shrinks to the load when there is none.
func (b *backtest) reactivePods(r rule, load, busy float64) float64 {
	run := &b.run
	if b.jobsAreLong() {
		load = busy
	}
	spare := math.Sqrt(load) * config.SpareShare
	if run.waiting > 0 {
		forBacklog := run.waiting * b.jobTime / (b.target - b.startAllowance())
		return max(run.pods, b.podsFor(min(max(forBacklog+spare, load), run.inProgress)))
	}
	if r.releasesIdle {
		return min(run.pods, b.podsFor(busy))
	}
	usedLately := run.peaks.highestSince(run.now - b.scaleDownDelay)
	forLoad := min(max(load+spare, 1), usedLately)
	return min(run.pods, b.podsFor(max(forLoad, busy)))
}

// removePods takes those that are still starting first, as Kubernetes does.
func (b *backtest) removePods(pods float64) {
	run := &b.run
	run.podSeconds += pods * podStop
	for pods > 0 && len(run.starts) > 0 {
		newest := &run.starts[len(run.starts)-1]
		cancelled := min(pods, newest.count)
		pods -= cancelled
		newest.count -= cancelled
		if newest.count == 0 {
			run.starts = run.starts[:len(run.starts)-1]
		}
	}
	run.readyPods -= pods
}

// nextStepAt skips the time in which nothing can change.
func (b *backtest) nextStepAt(r rule) float64 {
	run := &b.run
	soonest := run.now + b.tick
	shortJobsRun := b.jobTime < b.tick && run.inProgress > 0 && run.readyPods > 0
	if shortJobsRun || run.head == len(b.arrivals) {
		return soonest
	}
	next := math.Inf(1)
	if run.next < len(b.arrivals) {
		next = b.arrivals[run.next].at
	}
	if len(run.ends) > 0 {
		next = min(next, run.ends[len(run.ends)-1].at)
	}
	if len(run.starts) > 0 {
		next = min(next, run.starts[0].at)
	}
	// Pods may go when a peak that is above the present work becomes too old to count.
	for _, age := range [...]float64{r.keep, b.scaleDownDelay, b.podStart} {
		if recent := run.peaks.since(run.now - age); len(recent) > 0 && recent[0].jobs > run.inProgress {
			next = min(next, recent[0].until+age+b.tick/2)
		}
	}
	return max(next, soonest)
}

// A lateCounter counts late jobs in spells, such as one burst causes.
type lateCounter struct {
	all float64
	// These are of the spells before the present one.
	worst       float64
	secondWorst float64

	// The present spell has so many jobs, the first of which arrived at began.
	spell float64
	began float64
}

func (l *lateCounter) add(jobs, arrivedAt float64, c *conditions) {
	// By then the autoscaler has answered what began the spell, so a job that is still late has another cause.
	if arrivedAt-l.began > c.podStart+c.target {
		l.worst, l.secondWorst = l.twoWorst()
		l.spell = 0
		l.began = arrivedAt
	}
	l.all += jobs
	l.spell += jobs
}

func (l *lateCounter) twoWorst() (worst, second float64) {
	return max(l.worst, l.spell), max(l.secondWorst, min(l.worst, l.spell))
}

func (l *lateCounter) count(forgivesWorst bool) float64 {
	if forgivesWorst {
		return l.all - max(l.worst, l.spell)
	}
	return l.all
}
