package migrate

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// The positions of a cron expression's fields.
const (
	cronMinute     = 0
	cronHour       = 1
	cronDayOfMonth = 2
	cronDayOfWeek  = 4
)

// A window is one start of a cron trigger, and how long KEDA keeps the pods from then. That can be 0.
type window struct {
	start  time.Time
	length time.Duration
}

// A windowGroup is the windows of one length, and the cron expression that has exactly their starts.
type windowGroup struct {
	cron   string
	length time.Duration
}

// listWindows returns a trigger's windows over some years, by the time on the clock.
//
// KEDA does not pair a start with an end. It asks for pods whenever the next end comes no later than
// the next start. So a window lasts until the last end before the next start, and is empty if there is none.
func listWindows(start, end cron.Schedule) []window {
	// These cover every length of a month, and two months of a start on each minute of one hour.
	const (
		firstYear = 2024
		lastYear  = 2028
		maxStarts = 4000
	)
	var windows []window
	starts := start.Next(time.Date(firstYear, time.January, 1, 0, 0, 0, 0, time.UTC))
	for len(windows) < maxStarts && !starts.IsZero() && starts.Year() <= lastYear {
		nextStart := start.Next(starts)
		lastEnd := starts
		for ends := end.Next(starts); !ends.IsZero() && !ends.After(nextStart); ends = end.Next(ends) {
			lastEnd = ends
		}
		windows = append(windows, window{start: starts, length: lastEnd.Sub(starts)})
		starts = nextStart
	}
	return windows
}

func haveOneLength(windows []window) bool {
	return !slices.ContainsFunc(windows, func(w window) bool { return w.length != windows[0].length })
}

// groupWindows divides the start's expression into one for each length. It returns nothing if the
// length does not follow from the day of the week, the hour or the minute alone.
func groupWindows(start string, windows []window) []windowGroup {
	if haveOneLength(windows) {
		return []windowGroup{{cron: start, length: windows[0].length}}
	}
	fields := strings.Fields(start)
	// Cron takes a day that matches either of its two day fields, so one can be narrowed only if the other is open.
	if fields[cronDayOfMonth] == "*" || fields[cronDayOfMonth] == "?" {
		weekday := func(t time.Time) int { return int(t.Weekday()) }
		if groups := groupByField(fields, cronDayOfWeek, weekday, windows); len(groups) > 0 {
			return groups
		}
	}
	if groups := groupByField(fields, cronHour, time.Time.Hour, windows); len(groups) > 0 {
		return groups
	}
	return groupByField(fields, cronMinute, time.Time.Minute, windows)
}

// groupByField returns nothing if two windows have the same value of that field but different lengths.
func groupByField(fields []string, position int, valueAt func(time.Time) int, windows []window) []windowGroup {
	lengthByValue := map[int]time.Duration{}
	for _, w := range windows {
		value := valueAt(w.start)
		if length, seen := lengthByValue[value]; seen && length != w.length {
			return nil
		}
		lengthByValue[value] = w.length
	}

	valuesByLength := map[time.Duration][]string{}
	for _, value := range slices.Sorted(maps.Keys(lengthByValue)) {
		if length := lengthByValue[value]; length > 0 {
			valuesByLength[length] = append(valuesByLength[length], strconv.Itoa(value))
		}
	}

	var groups []windowGroup
	for _, length := range slices.Sorted(maps.Keys(valuesByLength)) {
		narrowed := slices.Clone(fields)
		narrowed[position] = strings.Join(valuesByLength[length], ",")
		expression := strings.Join(narrowed, " ")
		if len(expression) > maxShortString {
			return nil
		}
		groups = append(groups, windowGroup{cron: expression, length: length})
	}
	return groups
}
