package forecast

import (
	"math"
	"slices"
	"sort"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

const (
	// mayBeLate is the share of jobs that the percentile leaves out.
	mayBeLate = 1 - config.WaitPercentile
	// These keep the noise of floating point from counting as a late job.
	negligibleShare = 1e-6
	negligibleJobs  = 1e-9
)

// A backtest plays past arrivals against a number of warm pods, with a model of the autoscaler above
// them. It treats jobs as a fluid, in ticks of equal length. All its times are in seconds.
type backtest struct {
	jobTime     float64
	target      float64
	podStart    float64
	loadWindow  float64
	slotsPerPod float64
	maxPods     int32

	// arrived is the cumulative count at each tick, from the Unix time begin on.
	arrived []float64
	begin   float64
	tick    float64

	// allowedLate is the share of jobs that may be late.
	allowedLate float64
	// forgivesWorstSpell is true if the past has several bursts. The worst of many is seldom
	// repeated, and would set the cost of a whole lookback.
	forgivesWorstSpell bool

	// During the bursts there are at least burstPods.
	bursts    []burst
	burstPods int32
}

func newBacktest(policy *config.Policy, sample Sample, arrivals curve.Curve, target time.Duration, jobTime float64) *backtest {
	podStart := sample.PodStart
	if podStart == 0 {
		podStart = config.UnknownPodStart
	}
	// Jobs differ in length, which the model leaves out. So it aims lower by half a job, or a quarter of the target.
	aim := target.Seconds() - min(jobTime/2, target.Seconds()/4)
	recorded := arrivals.Last().At - arrivals[0].At
	span := min(recorded, policy.Lookback.Seconds()) + aim

	b := &backtest{
		jobTime:     jobTime,
		target:      aim,
		podStart:    podStart.Seconds(),
		loadWindow:  policy.LoadWindow(policy.TargetWait).Seconds(),
		slotsPerPod: float64(sample.SlotsPerPod),
		maxPods:     policy.Max,
		begin:       arrivals[0].At,
		tick:        max(aim/config.TicksPerTarget, config.ShortestTick.Seconds(), span/config.MostTicks),
		// A short past has not shown its worst yet, so it is allowed less.
		allowedLate:        mayBeLate * min(recorded/policy.Lookback.Seconds(), 1),
		forgivesWorstSpell: len(findBursts(arrivals, curve.Seconds(sample.Now))) > 2,
	}
	const extraTicks = 3 // for the start, for rounding up, and to see the last job start
	b.arrived = make([]float64, int(span/b.tick)+extraTicks)
	for i := range b.arrived {
		b.arrived[i] = arrivals.CountAt(b.timeOf(i)) - arrivals[0].Count
	}
	return b
}

func (b *backtest) timeOf(tick int) float64 { return b.begin + float64(tick)*b.tick }

// provideForBursts gives these bursts pods of their own in all further runs.
func (b *backtest) provideForBursts(bursts []burst, pods int32) {
	b.bursts = bursts
	b.burstPods = pods
}

// fewestWarmPods finds the fewest that would have kept the target.
func (b *backtest) fewestWarmPods() WarmPods {
	best := b.lateShare(b.maxPods)
	allowed := max(b.allowedLate, best+negligibleShare)
	if best > mayBeLate {
		// No number would have. Warm pods are still worth keeping if they at least halve the late jobs.
		if best > b.lateShare(0)/2 {
			return WarmPods{}
		}
		allowed = best + config.LateTolerance
	}
	pods := int32(sort.Search(int(b.maxPods), func(pods int) bool { return b.lateShare(int32(pods)) <= allowed }))
	if pods == 0 {
		return WarmPods{}
	}
	return WarmPods{Pods: pods, LateWithFewer: b.lateShare(pods - 1)}
}

// lateShare is the share of jobs that would have waited beyond the target.
func (b *backtest) lateShare(warmPods int32) float64 {
	all := b.arrived[len(b.arrived)-1]
	return b.lateJobs(b.run(warmPods)) / max(all, 1)
}

// run returns the cumulative count of started jobs at each tick.
func (b *backtest) run(warmPods int32) []float64 {
	started := make([]float64, len(b.arrived))
	// requested is the replicas that the autoscaler asks for at each tick, and ready those that have started.
	requested := make([]float64, len(b.arrived))
	var ready float64

	// A slot is free again one job time after it was taken. A job that is shorter than a tick uses its slot several times.
	turnaround := max(b.jobTime, b.tick)
	// A burst's edges are known only to the second, and the model only to the tick.
	slack := 2*b.tick + arrivalResolution.Seconds()
	bursts := b.bursts
	for i := 1; i < len(b.arrived); i++ {
		now := b.timeOf(i)
		for len(bursts) > 0 && now > bursts[0].end+b.target+slack {
			bursts = bursts[1:]
		}
		kept := warmPods
		if len(bursts) > 0 && now >= bursts[0].start-slack {
			kept = max(warmPods, b.burstPods)
		}
		requestedAStartAgo := b.earlier(requested, i, max(b.podStart, b.tick))
		ready = min(requested[i-1], max(ready, requestedAStartAgo))

		slots := max(float64(kept), ready) * b.slotsPerPod
		ended := b.earlier(started, i, turnaround)
		couldHaveStarted := max(started[i-1], ended+slots*turnaround/b.jobTime)
		started[i] = min(b.arrived[i], couldHaveStarted)

		running := (started[i] - ended) * b.jobTime / turnaround
		requested[i] = b.decide(i, requested[i-1], b.arrived[i]-started[i], running)
		b.cancelStarts(requested, i)
	}
	return started
}

// decide is the model of the autoscaler: it grows for a backlog, and shrinks to the load when there is none.
func (b *backtest) decide(tick int, replicas, waiting, running float64) float64 {
	load := (b.arrived[tick] - b.earlier(b.arrived, tick, b.loadWindow)) * b.jobTime / b.loadWindow
	if waiting < halfAJob {
		withSpare := load + math.Sqrt(load)*config.SpareShare
		return min(replicas, math.Ceil(withSpare/b.slotsPerPod))
	}
	forTarget := max(waiting*b.jobTime/b.target, load)
	slots := min(forTarget, waiting+running)
	return min(max(replicas, math.Ceil(slots/b.slotsPerPod)), float64(b.maxPods))
}

// cancelStarts models that pods which are still starting are the first to go, and must start again.
func (b *backtest) cancelStarts(requested []float64, tick int) {
	for i := tick - 1; i >= 0 && requested[i] > requested[tick]; i-- {
		if float64(tick-i-1)*b.tick > b.podStart {
			return
		}
		requested[i] = requested[tick]
	}
}

// lateJobs counts the jobs that had not started one target after they arrived.
func (b *backtest) lateJobs(started []float64) float64 {
	// A spell is late jobs that follow each other within a pod's start.
	spells := []float64{0}
	lastLateAt := math.Inf(-1)
	var late float64
	for i := 1; i < len(b.arrived); i++ {
		startedInTime := b.earlier(started, i, -b.target)
		jobs := min(b.arrived[i]-b.arrived[i-1], b.arrived[i]-startedInTime)
		if jobs <= negligibleJobs {
			continue
		}
		now := float64(i) * b.tick
		if now-lastLateAt > b.podStart {
			spells = append(spells, 0)
		}
		spells[len(spells)-1] += jobs
		late += jobs
		lastLateAt = now
	}
	if b.forgivesWorstSpell {
		late -= slices.Max(spells)
	}
	return late
}

// earlier interpolates a series' value so many seconds before a tick, or after it if they are negative.
func (b *backtest) earlier(series []float64, tick int, seconds float64) float64 {
	last := len(series) - 1
	position := min(max(float64(tick)-seconds/b.tick, 0), float64(last))
	below := int(position)
	above := min(below+1, last)
	return series[below] + (series[above]-series[below])*(position-float64(below))
}
