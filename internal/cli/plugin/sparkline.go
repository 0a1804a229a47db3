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
)

var bars = []rune("▁▂▃▄▅▆▇█")

// backlogs are the latest counts of waiting messages for each WorkQueue, oldest first.
type backlogs map[types.UID][]int64

// with adds a sample for each of the WorkQueues, and forgets those that are gone.
func (b backlogs) with(queues []v1alpha1.WorkQueue) backlogs {
	next := make(backlogs, len(queues))
	for _, wq := range queues {
		next[wq.UID] = push(b[wq.UID], ptr.Deref(wq.Status.MessagesReady, unknownBacklog))
	}
	return next
}

// skip records a moment at which nothing could be read.
func (b backlogs) skip() {
	for uid, samples := range b {
		b[uid] = push(samples, unknownBacklog)
	}
}

func push(samples []int64, sample int64) []int64 {
	return append(samples[max(len(samples)-sparklineWidth+1, 0):], sample)
}

// sparkline scales to the largest sample. Only an empty queue gets the lowest bar, and an unknown one none.
func sparkline(samples []int64) string {
	peak := int64(1)
	for _, sample := range samples {
		peak = max(peak, sample)
	}
	line := make([]rune, len(samples))
	for i, sample := range samples {
		line[i] = '·'
		if sample >= 0 {
			line[i] = bars[int(math.Ceil(float64(sample)/float64(peak)*float64(len(bars)-1)))]
		}
	}
	return string(line)
}
