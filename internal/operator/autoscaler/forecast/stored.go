package forecast

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The stored form is the arrivals, a semicolon and the bursts. Each list is a time and then its
// entries, whose first number is the seconds since the entry before:
//
//	7       after 7 s, one job
//	7+3     after 7 s, three jobs
//	7:3     three jobs, spread over those 7 s; this is read, but not written
//	7+3/2   after 7 s, a burst of three jobs that lasted 2 s
const (
	// storedPrecision is that of the times, in seconds.
	storedPrecision = 1
	// mostStoredBytes is within the limit of the status field. The oldest arrivals are left out to keep it.
	mostStoredBytes = 3000
	// mostJobs in one entry bounds its digits, and keeps sums of jobs exact.
	mostJobs = 1e12
	// clockSkew is how many seconds ahead the clock of the operator that stored them may have been.
	clockSkew = 60
)

func encode(arrivals history, bursts []burst) string {
	var tail []byte
	if len(bursts) > 0 {
		tail = appendList([]byte{';'}, bursts)
	}
	entries := make([]burst, len(arrivals))
	for i, a := range arrivals {
		entries[i] = burst{start: a.at, jobs: a.jobs}
	}
	text := appendList(nil, entries)
	for len(text)+len(tail) > mostStoredBytes {
		entries = entries[1+len(entries)/8:]
		text = appendList(text[:0], entries)
	}
	return string(append(text, tail...))
}

func appendList(text []byte, entries []burst) []byte {
	if len(entries) == 0 {
		return text
	}
	previous := int64(math.Round(entries[0].start))
	text = time.Unix(previous, 0).UTC().AppendFormat(text, time.RFC3339)
	for _, entry := range entries {
		at := int64(math.Round(entry.start))
		text = strconv.AppendInt(append(text, ' '), at-previous, 10)
		if entry.jobs != 1 {
			text = strconv.AppendInt(append(text, '+'), int64(min(entry.jobs, mostJobs)), 10)
		}
		if length := int64(math.Ceil(entry.length)); length > 0 {
			text = strconv.AppendInt(append(text, '/'), length, 10)
		}
		previous = at
	}
	return text
}

// decode returns nothing for a list that cannot be read, or that lies in the future.
func decode(stored string, now float64) (history, []burst) {
	arrivalsText, burstsText, _ := strings.Cut(stored, ";")
	var arrivals history
	for _, entry := range parseList(arrivalsText, now) {
		arrivals = append(arrivals, spreadOut(entry)...)
	}
	bursts := parseList(burstsText, now)
	return slices.Clone(arrivals[max(len(arrivals)-mostArrivals, 0):]), bursts[max(len(bursts)-mostBursts, 0):]
}

func parseList(text string, now float64) []burst {
	first, rest, _ := strings.Cut(text, " ")
	began, err := time.Parse(time.RFC3339, first)
	if err != nil {
		return nil
	}
	var entries []burst
	at := float64(began.Unix())
	for field := range strings.FieldsSeq(rest) {
		entry, seconds, err := parseEntry(field, at)
		at += seconds
		if err != nil || entry.end() > now+clockSkew {
			return nil
		}
		if entry.jobs > 0 {
			entries = append(entries, entry)
		}
	}
	return entries
}

// parseEntry reads the entry that follows a time. It also returns the seconds by which that time moves on.
func parseEntry(field string, at float64) (entry burst, seconds float64, _ error) {
	var errs error
	number := func(text string, given bool, otherwise float64) float64 {
		if !given {
			return otherwise
		}
		n, err := strconv.ParseUint(text, 10, 64)
		errs = errors.Join(errs, err)
		return min(float64(n), mostJobs)
	}
	if secondsText, jobs, isSpread := strings.Cut(field, ":"); isSpread {
		seconds = number(secondsText, true, 0)
		entry = burst{start: at, length: seconds, jobs: number(jobs, true, 0)}
		return entry, seconds, errs
	}
	field, length, hasLength := strings.Cut(field, "/")
	secondsText, jobs, hasJobs := strings.Cut(field, "+")
	seconds = number(secondsText, true, 0)
	entry = burst{start: at + seconds, length: number(length, hasLength, 0), jobs: number(jobs, hasJobs, 1)}
	return entry, seconds, errs
}

// spreadOut divides an entry's jobs evenly over its length.
func spreadOut(entry burst) history {
	const secondsApart = 2
	parts := max(min(math.Floor(entry.length/secondsApart), entry.jobs, mostArrivals), 1)
	arrivals := make(history, int(parts))
	for i := range arrivals {
		from, to := float64(i)/parts, float64(i+1)/parts
		arrivals[i] = arrival{at: entry.start + entry.length*from, jobs: math.Round(entry.jobs*to) - math.Round(entry.jobs*from)}
	}
	return arrivals
}
