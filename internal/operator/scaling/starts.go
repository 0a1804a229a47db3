package scaling

import (
	"slices"
	"time"
)

// startTimes are those of the last pods, from creation to taking work.
type startTimes []time.Duration

func (s startTimes) with(took time.Duration) startTimes {
	return append(slices.Clone(s[max(len(s)+1-startsKept, 0):]), max(took, 100*time.Millisecond))
}

// usual is the median, or 0.
func (s startTimes) usual() time.Duration {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[len(s)/2].Round(100 * time.Millisecond)
}

// lead is how long before they are needed several pods must be asked for.
func (s startTimes) lead() time.Duration {
	if len(s) == 0 {
		return unknownStart
	}
	return min(slices.Max(s), 2*s.usual()) + time.Second
}
