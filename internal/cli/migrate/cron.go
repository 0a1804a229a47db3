package migrate

import (
	"encoding/json"
	"fmt"
	"slices"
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

// importCronTrigger adds schedules to scaling. KEDA has a start and an end, and a schedule has a start and a duration.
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

	if normalizeSpaces(metadata.Start) == normalizeSpaces(metadata.End) {
		o.warn("%s is not carried over: its start equals its end, which KEDA refuses too. "+
			"To keep pods at all times, set spec.scaling.minReplicas.", path)
		return nil
	}

	windows := listWindows(start, end)
	isEverActive := slices.ContainsFunc(windows, func(w window) bool { return w.length > 0 })
	if !isEverActive || replicas < 1 {
		o.warn("%s is not carried over: it never asks for a pod.", path)
		return nil
	}
	groups := groupWindows(normalizeSpaces(metadata.Start), windows)
	if len(groups) == 0 {
		o.warn("%s is not carried over: the time from its start to its end varies in a way that schedules, "+
			"which have fixed durations, cannot follow. Write spec.scaling.schedules for it yourself.", path)
		return nil
	}
	if len(scaling.Schedules)+len(groups) > maxSchedules {
		o.warn("%s is not carried over: a WorkQueue has at most %d schedules.", path, maxSchedules)
		return nil
	}

	o.warnOfIgnoredFields(ignored)
	var descriptions []string
	for _, group := range groups {
		schedule := v1alpha1.Schedule{
			Cron:        group.cron,
			TimeZone:    zone,
			Duration:    formatDuration(clamp(o, "the length of "+path, group.length, time.Minute, maxScheduleLength)),
			MinReplicas: clamp(o, path+".metadata.desiredReplicas", int32(replicas), 1, scaling.MaxReplicas),
		}
		scaling.Schedules = append(scaling.Schedules, schedule)
		descriptions = append(descriptions, fmt.Sprintf("%s from %q", schedule.Duration, schedule.Cron))
	}
	if !haveOneLength(windows) {
		o.warn("%s does not always end the same time after it starts. KEDA keeps its pods for %s, and so do the schedules.",
			path, strings.Join(descriptions, " and for "))
	}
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
