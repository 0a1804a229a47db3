package forecast

import (
	"fmt"
	"math"
	"strings"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/curve"
)

const (
	// These bound the digits of one stretch, and with them the length of the status field.
	maxStoredSeconds = 1e6
	maxStoredJobs    = 1e12
	// clockSkew is how far ahead the clock of the operator that stored the arrivals may have been.
	clockSkew = time.Minute
)

// encode writes a time, and then "seconds:jobs" from each point to the next.
func encode(arrivals curve.Curve) string {
	arrivals = arrivals.Thinned(config.StoredArrivalPoints)
	var text strings.Builder
	began := time.Unix(int64(math.Round(arrivals[0].At)), 0)
	text.WriteString(began.UTC().Format(time.RFC3339))
	for i := 1; i < len(arrivals); i++ {
		seconds := math.Round(arrivals[i].At) - math.Round(arrivals[i-1].At)
		jobs := math.Round(arrivals[i].Count) - math.Round(arrivals[i-1].Count)
		fmt.Fprintf(&text, " %.0f:%.0f", min(seconds, maxStoredSeconds), min(jobs, maxStoredJobs))
	}
	return text.String()
}

// decode returns nil for what encode has not written.
func decode(stored string, now time.Time) curve.Curve {
	first, stretches, _ := strings.Cut(stored, " ")
	began, err := time.Parse(time.RFC3339, first)
	if err != nil {
		return nil
	}
	arrivals := curve.Curve{{At: curve.Seconds(began)}}
	for stretch := range strings.FieldsSeq(stretches) {
		var seconds, jobs uint64
		if _, err := fmt.Sscanf(stretch, "%d:%d", &seconds, &jobs); err != nil {
			return nil
		}
		last := arrivals.Last()
		arrivals = append(arrivals, curve.Point{At: last.At + float64(seconds), Count: last.Count + float64(jobs)})
	}
	if arrivals.Last().At > curve.Seconds(now.Add(clockSkew)) {
		return nil
	}
	return arrivals
}
