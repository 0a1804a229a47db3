package main

import (
	"math"
	"math/rand/v2"
	"time"

	"workqueue.dev/operator/internal/cli/simulate/trace"
)

// generatedTraces are the same on every call.
func generatedTraces() []trace.Trace {
	random := rand.New(rand.NewPCG(1, 1))
	oneToThree := func() float64 { return 1 + 2*random.Float64() }
	pareto := func() float64 { return min(0.8/math.Pow(1-random.Float64(), 1/1.3), 60) }
	// poisson draws arrivals at a rate a second that may change with time.
	poisson := func(length float64, rate func(at float64) float64, duration func() float64) []trace.Job {
		var arrivals []trace.Job
		for at := 0.0; at < length; at += random.ExpFloat64() / rate(at) {
			arrivals = append(arrivals, trace.Job{At: seconds(at), Takes: seconds(duration())})
		}
		return arrivals
	}
	return []trace.Trace{
		{Name: "spike", Jobs: poisson(1, func(float64) float64 { return 200 }, oneToThree)},
		{Name: "wave", Jobs: poisson(120, func(at float64) float64 { return 1 + 6*math.Sin(math.Pi*at/120) }, oneToThree)},
		{Name: "heavy-tail", Jobs: poisson(90, func(float64) float64 { return 3 }, pareto)},
	}
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Truncate(time.Millisecond)
}
