package plugin

import (
	"math"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	sparklineWidth = 20
	unknownBacklog = -1
	unknownBar     = '·'
)

var bars = []rune("▁▂▃▄▅▆▇█")

// A backlogHistory has the latest counts of waiting messages for each WorkQueue, oldest first.
type backlogHistory map[types.UID][]int64

// withSamples returns the history with a further sample for each of the WorkQueues, and without those that are gone.
func (h backlogHistory) withSamples(workQueues []v1alpha1.WorkQueue) backlogHistory {
	next := make(backlogHistory, len(workQueues))
	for _, wq := range workQueues {
		next[wq.UID] = appendSample(h[wq.UID], ptr.Deref(wq.Status.MessagesReady, unknownBacklog))
	}
	return next
}

// addGap records a moment at which nothing could be read.
func (h backlogHistory) addGap() {
	for uid, samples := range h {
		h[uid] = appendSample(samples, unknownBacklog)
	}
}

// appendSample drops the oldest sample once the sparkline is full.
func appendSample(samples []int64, sample int64) []int64 {
	if len(samples) == sparklineWidth {
		samples = samples[1:]
	}
	return append(samples, sample)
}

// sparkline scales the bars to the largest sample. It rounds up, so that only an empty queue gets the lowest bar.
func sparkline(samples []int64) string {
	peak := int64(1)
	for _, sample := range samples {
		peak = max(peak, sample)
	}
	line := make([]rune, len(samples))
	for i, sample := range samples {
		if sample < 0 {
			line[i] = unknownBar
			continue
		}
		fraction := float64(sample) / float64(peak)
		line[i] = bars[int(math.Ceil(fraction*float64(len(bars)-1)))]
	}
	return string(line)
}
