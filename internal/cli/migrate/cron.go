package migrate

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows has no time zones of its own.

	"github.com/robfig/cron/v3"

	"workqueue.dev/operator/api/v1alpha1"
)

const cronFields = 5

// cronTriggerSpec is one of KEDA's cron triggers.
type cronTriggerSpec struct {
	Type     string `json:"type"`
	Name     string `json:"name"`
	Metadata struct {
		Start    string `json:"start"`
		End      string `json:"end"`
		Timezone string `json:"timezone"`
		Replicas scalar `json:"desiredReplicas"`
	} `json:"metadata"`
}

// importCronTrigger adds a schedule to scaling. KEDA has a start and an end, and a schedule has a start and a duration.
func importCronTrigger(o *object, path string, raw json.RawMessage, scaling *v1alpha1.Scaling) error {
	var spec cronTriggerSpec
	ignored, err := decode(path, raw, &spec)
	if err != nil {
		return err
	}
	metadata := spec.Metadata
	start := parseCron(metadata.Start)
	end := parseCron(metadata.End)
	if start == nil || end == nil {
		return fmt.Errorf("%s.metadata has the start %q and the end %q, but each must be five cron fields, such as 0 8 * * 1-5",
			path, metadata.Start, metadata.End)
	}
	zone := strings.TrimSpace(metadata.Timezone)
	if !isTimeZone(zone) {
		return fmt.Errorf("%s.metadata.timezone is %q, but must be an IANA time zone, such as Europe/Berlin", path, zone)
	}
	replicas, err := strconv.ParseInt(metadata.Replicas.trimmed(), 10, 32)
	if err != nil {
		return fmt.Errorf("%s.metadata.desiredReplicas is %q, but must be a whole number", path, metadata.Replicas)
	}

	length, regular := measureWindows(start, end)
	switch {
	case length == 0 || replicas < 1:
		o.warn("%s is not carried over: it never asks for a pod.", path)
		return nil
	case len(scaling.Schedules) == maxSchedules:
		o.warn("%s is not carried over: a WorkQueue has at most %d schedules.", path, maxSchedules)
		return nil
	case !regular:
		o.warn("%s does not always end the same time after it starts. Its schedule lasts %s from each start: check that.",
			path, formatDuration(length))
	}
	o.warnOfIgnoredFields(ignored)
	scaling.Schedules = append(scaling.Schedules, v1alpha1.Schedule{
		Cron:        normalizeSpaces(metadata.Start),
		TimeZone:    zone,
		Duration:    formatDuration(clamp(o, "the length of "+path, length, time.Minute, maxScheduleLength)),
		MinReplicas: clamp(o, path+".metadata.desiredReplicas", int32(replicas), 1, scaling.MaxReplicas),
	})
	return nil
}

func isTimeZone(name string) bool {
	_, err := time.LoadLocation(name)
	return err == nil && name != "Local" && len(name) <= maxTimeZone
}

func normalizeSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }

// parseCron returns nil for anything but five valid fields.
func parseCron(text string) cron.Schedule {
	text = normalizeSpaces(text)
	if len(strings.Fields(text)) != cronFields || len(text) > maxShortString {
		return nil
	}
	// The library would also take TZ=zone before the fields, and words such as @daily.
	if strings.ContainsAny(text, "=@") {
		return nil
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil
	}
	return schedule
}

// measureWindows returns the longest time on the clock from a start to its end. The windows are
// regular if starts and ends take turns, and are always that far apart.
func measureWindows(start, end cron.Schedule) (longest time.Duration, regular bool) {
	// These cover every length of a month, and two months of a start on each minute of one hour.
	const (
		firstYear = 2024
		lastYear  = 2028
		maxStarts = 4000
	)
	regular = true
	starts := start.Next(time.Date(firstYear, time.January, 1, 0, 0, 0, 0, time.UTC))
	for range maxStarts {
		if starts.IsZero() || starts.Year() > lastYear {
			break
		}
		ends := end.Next(starts)
		nextStart := start.Next(starts)
		if ends.IsZero() || ends.After(nextStart) {
			regular = false
		} else {
			length := ends.Sub(starts)
			lengthVaries := longest != 0 && length != longest
			endsTwice := !end.Next(ends).After(nextStart)
			if lengthVaries || endsTwice {
				regular = false
			}
			longest = max(longest, length)
		}
		starts = nextStart
	}
	return longest, regular
}
