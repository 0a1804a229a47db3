package scaling

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// store writes a time, and then the seconds and the jobs from each point to the next.
func store(past curve) string {
	past = past.thinned(storedPoints)
	var text strings.Builder
	text.WriteString(time.Unix(int64(math.Round(past[0].at)), 0).UTC().Format(time.RFC3339))
	for i, p := range past[1:] {
		fmt.Fprintf(&text, " %.0f:%.0f", min(math.Round(p.at)-math.Round(past[i].at), 1e6), min(math.Round(p.count)-math.Round(past[i].count), 1e12))
	}
	return text.String()
}

// recallForecast gives nil for what store has not written.
func recallForecast(stored string, now time.Time) *forecast {
	begin, stretches, _ := strings.Cut(stored, " ")
	at, err := time.Parse(time.RFC3339, begin)
	if err != nil {
		return nil
	}
	past := curve{{unix(at), 0}}
	for stretch := range strings.FieldsSeq(stretches) {
		var seconds, jobs uint64
		if _, err := fmt.Sscanf(stretch, "%d:%d", &seconds, &jobs); err != nil {
			return nil
		}
		past = append(past, point{past.last().at + float64(seconds), past.last().count + float64(jobs)})
	}
	if past.last().at > unix(now.Add(time.Minute)) {
		return nil
	}
	return &forecast{past: past, stored: stored}
}
