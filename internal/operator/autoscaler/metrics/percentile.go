package metrics

import (
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// Waits are counted in buckets. Bucket 0 is for those below shortestWait. From there each is
// bucketRatio times the one before, which reaches beyond a month.
const (
	shortestWait = 100 * time.Millisecond
	bucketRatio  = 1.08
	bucketCount  = 256
)

// A waitPercentile is the 95th percentile of one queue's recent waits. It changes only while jobs
// start or wait, so that an idle WorkQueue writes no status.
type waitPercentile struct {
	// counts are a sparse histogram for each slice of the window, oldest first.
	counts []bucketCountInSlice
	// p95 was worked out at updatedAt, which is zero while no wait is known.
	p95       time.Duration
	updatedAt time.Time
}

type bucketCountInSlice struct {
	slice  int32
	bucket uint8
	jobs   float32
}

// restorePercentile starts from the figure in a status, which may be absent.
func restorePercentile(stored v1alpha1.Duration, now time.Time) waitPercentile {
	if stored == "" {
		return waitPercentile{}
	}
	return waitPercentile{p95: stored.Or(0), updatedAt: now}
}

func (p *waitPercentile) known() bool { return !p.updatedAt.IsZero() }

func (p *waitPercentile) expiresAt() time.Time {
	if !p.known() {
		return time.Time{}
	}
	return p.updatedAt.Add(config.WaitWindow)
}

func (p *waitPercentile) expire(now time.Time) {
	if !now.Before(p.expiresAt()) {
		*p = waitPercentile{}
	}
}

// observe takes the waits of the jobs that have just started, and those so far of the messages that still wait.
func (p *waitPercentile) observe(now time.Time, started, waiting []Wait) {
	if len(started)+len(waiting) == 0 {
		return
	}
	oldest := sliceOf(now.Add(config.WaitSlice/2 - config.WaitWindow))
	for len(p.counts) > 0 && p.counts[0].slice < oldest {
		p.counts = p.counts[1:]
	}
	for _, wait := range started {
		p.count(sliceOf(now), wait)
	}

	var all histogram
	for _, count := range p.counts {
		all[count.bucket] += float64(count.jobs)
	}
	ofStarted := all.p95()
	// Waiting messages count only where they make it worse, so that a queue which has stopped shows.
	for _, wait := range waiting {
		all[bucketOf(wait.Time)] += float64(wait.Jobs)
	}
	p.p95 = max(ofStarted, all.p95())
	p.updatedAt = now
}

func (p *waitPercentile) count(slice int32, wait Wait) {
	bucket := bucketOf(wait.Time)
	for i, existing := range slices.Backward(p.counts) {
		if existing.slice != slice {
			break
		}
		if existing.bucket == bucket {
			p.counts[i].jobs += float32(wait.Jobs)
			return
		}
	}
	p.counts = append(p.counts, bucketCountInSlice{slice: slice, bucket: bucket, jobs: float32(wait.Jobs)})
}

func sliceOf(t time.Time) int32 { return int32(t.Unix() / int64(config.WaitSlice.Seconds())) }

func bucketOf(wait time.Duration) uint8 {
	if wait < shortestWait {
		return 0
	}
	steps := math.Round(math.Log(float64(wait)/float64(shortestWait)) / math.Log(bucketRatio))
	return uint8(min(1+steps, bucketCount-1))
}

func waitOf(bucket int) time.Duration {
	if bucket == 0 {
		return 0
	}
	return Rounded(shortestWait.Seconds() * math.Pow(bucketRatio, float64(bucket-1))).Round(shortestWait)
}

// A histogram is the jobs in each bucket.
type histogram [bucketCount]float64

func (h *histogram) p95() time.Duration {
	var all, below float64
	for _, jobs := range h {
		all += jobs
	}
	for bucket, jobs := range h {
		below += jobs
		if below > config.WaitPercentile*all {
			return waitOf(bucket)
		}
	}
	return 0
}
