package controllers

import (
	"github.com/prometheus/client_golang/prometheus"

	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
)

var (
	waitsMetric = describe("wait_seconds", "The time from publish to job start.")
	waitBounds  = [...]float64{0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 900, 3600}
)

// waits is a histogram. It is a value, so that a snapshot can hold it, and takes many jobs at once.
type waits struct {
	within  [len(waitBounds)]uint64
	jobs    uint64
	seconds float64
}

func (w *waits) add(started []metrics.Wait) {
	for _, wait := range started {
		w.jobs += uint64(wait.Jobs)
		w.seconds += wait.Time.Seconds() * float64(wait.Jobs)
		for i, bound := range waitBounds {
			if wait.Time.Seconds() <= bound {
				w.within[i] += uint64(wait.Jobs)
			}
		}
	}
}

func (s series) ofWaits(w waits) {
	if w.jobs == 0 {
		return
	}
	buckets := map[float64]uint64{}
	for i, bound := range waitBounds {
		buckets[bound] = w.within[i]
	}
	s.out <- prometheus.MustNewConstHistogram(waitsMetric, w.jobs, w.seconds, buckets, s.key.Namespace, s.key.Name)
}
