package decision

import (
	"math"
	"strconv"
	"strings"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
)

// A step is a number of pods, and why.
type step struct {
	pods int32
	why  string
}

// steps lead to a decision. Each overrules the one before, and one that would change nothing is left out.
type steps []step

func (s steps) pods() int32 { return s[len(s)-1].pods }

func (s steps) atLeast(floors ...step) steps {
	for _, floor := range floors {
		if floor.pods > s.pods() {
			s = append(s, floor)
		}
	}
	return s
}

func (s steps) atMost(ceilings ...step) steps {
	for _, ceiling := range ceilings {
		if ceiling.pods < s.pods() {
			s = append(s, ceiling)
		}
	}
	return s
}

func (s steps) String() string {
	sentences := make([]string, len(s))
	for i, step := range s {
		sentences[i] = step.why + ": " + formatPods(step.pods)
	}
	return strings.Join(sentences, "; ")
}

// podsFor divides an amount among pods, and rounds up.
func podsFor(amount float64, perPod int64) int32 {
	const roundingError = 1e-9 // the noise of floating point must not add a pod
	return int32(min(math.Ceil(amount/float64(perPod)-roundingError), math.MaxInt32))
}

func formatPods(n int32) string {
	if n == 1 {
		return "1 pod"
	}
	return strconv.Itoa(int(n)) + " pods"
}

// formatDuration writes 1m where Go writes 1m0s, and 1h for 1h0m0s.
func formatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func formatSeconds(seconds float64) string { return formatDuration(metrics.Rounded(seconds)) }

// formatQueue writes "name" or /pattern/.
func formatQueue(queue *metrics.Queue) string {
	if queue.Counts.Pattern != "" {
		return "/" + queue.Counts.Pattern + "/"
	}
	return `"` + queue.Counts.Name + `"`
}
