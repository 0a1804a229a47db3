package pods

import "time"

// Since returns when a condition began to hold, given the last answer. It is zero while the condition does not hold.
func Since(last time.Time, holds bool, now time.Time) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case last.IsZero():
		return now
	}
	return last
}

// Lasted tells whether a condition has held for the period. since comes from Since, and is zero if it does not hold.
func Lasted(since time.Time, period time.Duration, now time.Time) bool {
	return !since.IsZero() && now.Sub(since) >= period
}
