package forecast

import (
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

// halfAJob tells a real arrival from the fractions that estimates leave in a curve.
const halfAJob = 0.5

// endOfWork is when the present silence will have lasted so much longer than any before it that the
// work must have ended.
func endOfWork(arrivals curve.Curve, lookback time.Duration) time.Time {
	var longest float64
	var seen int
	for _, seconds := range silencesIn(arrivals) {
		longest = max(longest, seconds)
		if seconds >= config.ShortestSilence.Seconds() {
			seen++
		}
	}
	lastArrival := arrivals.Last().At
	if seen < config.FewestSilences {
		return curve.Time(lastArrival).Add(lookback)
	}
	// The margin is a half at the fewest silences, and shrinks as more show what is usual.
	margin := config.FewestSilences / float64(2*seen)
	seconds := max(longest*(1+margin), config.ShortestEnd.Seconds(), lookback.Seconds()/config.ShortestEndDivisor)
	return curve.Time(lastArrival + seconds)
}

// silencesIn returns the seconds from each arrival to the next.
func silencesIn(arrivals curve.Curve) []float64 {
	if len(arrivals) < 2 {
		return nil
	}
	var silences []float64
	lastHeard := arrivals[1]
	for i := 2; i < len(arrivals); i++ {
		if arrivals[i].Count-lastHeard.Count >= halfAJob {
			silences = append(silences, arrivals[i-1].At-lastHeard.At)
			lastHeard = arrivals[i]
		}
	}
	return silences
}
