package forecast

import (
	"slices"
	"sort"
)

// An arrival is the jobs that came within one bin, which began at a Unix time.
type arrival struct {
	at   float64
	jobs float64
}

// A history is arrivals, oldest first. Bins without jobs take no room, so a history of bounded length
// reaches back minutes on a busy queue and hours on a quiet one, which needs as long to show its habits.
type history []arrival

// span is the time from the first arrival to the last. The history must not be empty.
func (h history) span() float64 { return h[len(h)-1].at - h[0].at }

func (h history) jobs() float64 {
	var jobs float64
	for _, a := range h {
		jobs += a.jobs
	}
	return jobs
}

// indexAt is that of the first arrival at or after a time.
func (h history) indexAt(at float64) int {
	return sort.Search(len(h), func(i int) bool { return h[i].at >= at })
}

// since shares its memory with h.
func (h history) since(at float64) history { return h[h.indexAt(at):] }

// without is a copy that lacks the arrivals of some bursts, and those of so many seconds after each.
func (h history) without(bursts []burst, after float64) history {
	rest := slices.Clone(h)
	for _, b := range bursts {
		rest = slices.Delete(rest, rest.indexAt(b.start-storedPrecision), rest.indexAt(b.end()+after))
	}
	return rest
}

func (h history) longestSilence() float64 {
	var longest float64
	for i := 1; i < len(h); i++ {
		longest = max(longest, h[i].at-h[i-1].at)
	}
	return longest
}
