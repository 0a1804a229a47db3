package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"workqueue.dev/operator/internal/cli/simulate/trace"
)

// Times in this program are in seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// A workload is a trace, and the conditions that it is played under.
type workload struct {
	name     string
	podStart float64
	target   float64
	// Jobs that arrive in the warmUp count toward the cost, but not the wait. For a rhythm it holds two batches.
	warmUp float64
	jobs   []trace.Job
}

// workloads are the same for the same seed.
func workloads(seed uint64) []workload {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	wave := func(mean, period float64) func(float64) float64 {
		return func(at float64) float64 { return mean * (1 - 0.9*math.Cos(2*math.Pi*at/period)) }
	}
	return []workload{
		{"steady-20ms", 10, 2, 5 * minute, g.stream(20*minute, steady(150), g.skewed(0.02))},
		{"steady-2s", 20, 10, 5 * minute, g.stream(hour, steady(3), g.skewed(2))},
		{"steady-30s", 30, 10, 5 * minute, g.stream(4*hour, steady(0.2), g.skewed(30))},
		{"steady-3m", 60, 20, 15 * minute, g.stream(8*hour, steady(0.05), g.skewed(3*minute))},
		{"steady-15m", 20, 5, 15 * minute, g.stream(day, steady(0.006), g.even(15*minute))},
		{"steady-1h", 45, 15, hour, g.stream(2*day, steady(0.003), g.even(hour))},
		{"sparse", 15, 5, 30 * minute, g.stream(day, steady(0.003), g.skewed(5))},
		{"sparse-quick-pods", 2, 10, 5 * minute, g.stream(6*hour, steady(0.01), g.skewed(5))},
		{"steady-quick-pods", 2, 10, 5 * minute, g.stream(hour, steady(1), g.skewed(3))},
		{"wave-1s", 30, 5, 5 * minute, g.stream(2*hour, wave(5, 40*minute), g.skewed(1))},
		{"day-and-night", 25, 10, 5 * minute, g.stream(day, wave(0.04, day), g.skewed(40))},
		{"clusters", 20, 10, 15 * minute,
			g.batches(g.atRandom(6*hour, 2*minute), batch{jobs: 5, sizeSpread: 0.9, length: 20}, g.skewed(20))},
		{"random-bursts", 20, 10, 15 * minute, merged(
			g.batches(g.atRandom(3*hour, 3*minute), batch{jobs: 80, sizeSpread: 0.7, length: 10}, g.skewed(1.5)),
			g.stream(3*hour, steady(0.2), g.skewed(1.5)))},
		{"random-bursts-quick-pods", 3, 15, 15 * minute,
			g.batches(g.atRandom(3*hour, 5*minute), batch{jobs: 100, sizeSpread: 0.5, length: 2}, g.skewed(2))},
		{"every-minute", 10, 3, 90,
			g.batches(g.onTimer(hour, minute, 0), batch{jobs: 200, sizeSpread: 0.1, length: 1}, g.skewed(0.2))},
		{"every-7m-drifting", 20, 10, 11 * minute,
			g.batches(g.afterSleeps(4*hour, 433, 10), batch{jobs: 100, sizeSpread: 0.2, length: 5}, g.even(2))},
		{"every-15m-jitter", 40, 10, 23 * minute, merged(
			g.batches(g.onTimer(8*hour, 15*minute, 15), batch{jobs: 150, sizeSpread: 0.3, length: 30}, g.skewed(5)),
			g.stream(8*hour, steady(0.03), g.skewed(5)))},
		{"every-30m-long-jobs", 60, 20, 45 * minute,
			g.batches(g.onTimer(12*hour, 30*minute, 2), batch{jobs: 20, sizeSpread: 0.1, length: 2}, g.even(4*minute))},
		{"hourly-and-trickle", 30, 10, 90 * minute, merged(
			g.batches(g.onTimer(10*hour, hour, 1), batch{jobs: 400, sizeSpread: 0.1, length: 10}, g.skewed(2)),
			g.stream(10*hour, steady(0.03), g.skewed(2)))},
		{"daily", 20, 10, 36 * hour, merged(
			g.batches(g.onTimer(5*day, day, 3), batch{jobs: 500, sizeSpread: 0.1, length: 30}, g.even(3)),
			g.stream(5*day, steady(0.002), g.even(3)))},
		{"office-hours", 20, 10, 30 * hour,
			g.batches(inOfficeHours(g.onTimer(4*day, hour, 2)), batch{jobs: 100, sizeSpread: 0.1, length: 5}, g.even(2))},
		{"two-rhythms", 20, 10, 90 * minute, merged(
			g.batches(g.onTimer(8*hour, 5*minute, 1), batch{jobs: 30, sizeSpread: 0.1, length: 2}, g.even(2)),
			g.batches(g.onTimer(8*hour, hour, 1), batch{jobs: 300, sizeSpread: 0.1, length: 5}, g.even(2)))},
		{"rhythm-stops", 20, 10, 15 * minute, merged(
			g.batches(g.onTimer(2*hour, 10*minute, 2), batch{jobs: 150, sizeSpread: 0.1, length: 5}, g.even(2)),
			g.stream(6*hour, steady(0.05), g.even(2)))},
		{"slow-batches", 20, 10, hour, merged(
			g.batches(g.onTimer(5*hour, 30*minute, 2), batch{jobs: 400, sizeSpread: 0.1, length: 3 * minute}, g.skewed(4)),
			g.stream(5*hour, steady(0.02), g.skewed(4)))},
		{"batches-on-busy-queue", 20, 10, 40 * minute, merged(
			g.batches(g.onTimer(3*hour, 20*minute, 2), batch{jobs: 400, sizeSpread: 0.1, length: 10}, g.skewed(1)),
			g.stream(3*hour, steady(3), g.skewed(1)))},
	}
}

// A generator draws arrivals and job times.
type generator struct{ random *rand.Rand }

// within draws a number from -limit to limit.
func (g generator) within(limit float64) float64 { return limit * (2*g.random.Float64() - 1) }

// even gives job times from half the mean to one and a half times it.
func (g generator) even(mean float64) func() float64 {
	return func() float64 { return mean + g.within(mean/2) }
}

// skewed gives log-normal job times, of which one in a hundred takes over four times the mean.
func (g generator) skewed(mean float64) func() float64 {
	const sigma = 0.75
	return func() float64 { return mean * math.Exp(sigma*g.random.NormFloat64()-sigma*sigma/2) }
}

func steady(rate float64) func(float64) float64 { return func(float64) float64 { return rate } }

// stream has jobs that arrive independently, at a rate a second that may change with time.
func (g generator) stream(length float64, rate func(at float64) float64, takes func() float64) []trace.Job {
	var jobs []trace.Job
	for at := 0.0; at < length; at += g.random.ExpFloat64() / rate(at) {
		jobs = append(jobs, newJob(at, takes()))
	}
	return jobs
}

// onTimer gives the times of a cron job, which is up to jitter early or late but does not drift.
func (g generator) onTimer(length, period, jitter float64) []float64 {
	var times []float64
	for at := period / 4; at < length; at += period {
		times = append(times, at+g.within(jitter))
	}
	return times
}

func inOfficeHours(times []float64) []float64 {
	return slices.DeleteFunc(times, func(at float64) bool { return math.Mod(at, day) > 9*hour })
}

// afterSleeps gives the times of a loop that sleeps, so that its jitter adds up.
func (g generator) afterSleeps(length, period, jitter float64) []float64 {
	var times []float64
	for at := 0.0; at < length; at += period + g.within(jitter) {
		times = append(times, at)
	}
	return times
}

func (g generator) atRandom(length, meanGap float64) []float64 {
	var times []float64
	for at := 0.0; at < length; at += g.random.ExpFloat64() * meanGap {
		times = append(times, at)
	}
	return times
}

// A batch has so many jobs, give or take the share sizeSpread, which arrive within its length.
type batch struct {
	jobs       float64
	sizeSpread float64
	length     float64
}

func (g generator) batches(times []float64, b batch, takes func() float64) []trace.Job {
	var jobs []trace.Job
	for _, at := range times {
		for range int(math.Round(b.jobs * (1 + g.within(b.sizeSpread)))) {
			jobs = append(jobs, newJob(at+b.length*g.random.Float64(), takes()))
		}
	}
	return merged(jobs)
}

// merged puts jobs into the order of their arrival.
func merged(parts ...[]trace.Job) []trace.Job {
	jobs := slices.Concat(parts...)
	slices.SortStableFunc(jobs, func(a, b trace.Job) int { return cmp.Compare(a.At, b.At) })
	return jobs
}

func newJob(at, takes float64) trace.Job { return trace.Job{At: duration(at), Takes: duration(takes)} }

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
}
