package migrate

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows has no zones of its own

	"github.com/robfig/cron/v3"

	"workqueue.dev/operator/api/v1alpha1"
)

type cronTrigger struct {
	Type     string `json:"type"`
	Name     string `json:"name"`
	Metadata struct {
		Start    string `json:"start"`
		End      string `json:"end"`
		Timezone string `json:"timezone"`
		Replicas scalar `json:"desiredReplicas"`
	} `json:"metadata"`
}

// addSchedule carries over one of KEDA's cron triggers.
func addSchedule(o *object, path string, raw json.RawMessage, scaling *v1alpha1.Scaling) error {
	var t cronTrigger
	unread, err := o.decode(path, raw, &t)
	if err != nil {
		return err
	}
	start, startText := parseCron(t.Metadata.Start)
	end, _ := parseCron(t.Metadata.End)
	if start == nil || end == nil {
		return fmt.Errorf("%s.metadata has the start %q and the end %q, but each must be five cron fields, such as 0 8 * * 1-5", path, t.Metadata.Start, t.Metadata.End)
	}
	zone := strings.TrimSpace(t.Metadata.Timezone)
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" || len(zone) > maxTimeZone {
		return fmt.Errorf("%s.metadata.timezone is %q, but must be an IANA time zone, such as Europe/Berlin", path, zone)
	}
	replicas, err := strconv.ParseInt(strings.TrimSpace(string(t.Metadata.Replicas)), 10, 32)
	if err != nil {
		return fmt.Errorf("%s.metadata.desiredReplicas is %q, but must be a whole number", path, t.Metadata.Replicas)
	}

	length, regular := window(start, end)
	switch {
	case length == 0 || replicas < 1:
		o.warn("%s is not carried over: it never asks for a pod.", path)
		return nil
	case len(scaling.Schedules) == maxSchedules:
		o.warn("%s is not carried over: a WorkQueue has at most %d schedules.", path, maxSchedules)
		return nil
	case !regular:
		o.warn("%s does not always end the same time after it starts. Its schedule lasts %s from each start: check that.", path, duration(length))
	}
	o.warnUnread(unread)
	scaling.Schedules = append(scaling.Schedules, v1alpha1.Schedule{
		Cron: startText, TimeZone: zone, Duration: duration(within(o, "the length of "+path, length, time.Minute, maxScheduleLength)),
		MinReplicas: within(o, path+".metadata.desiredReplicas", int32(replicas), 1, scaling.MaxReplicas),
	})
	return nil
}

// parseCron gives nil for anything but five fields. The library would also take a zone before them.
func parseCron(text string) (schedule cron.Schedule, tidied string) {
	fields := strings.Fields(text)
	if tidied = strings.Join(fields, " "); len(fields) == 5 && len(tidied) <= maxShortString && !strings.ContainsAny(text, "=@") {
		schedule, _ = cron.ParseStandard(tidied)
	}
	return schedule, tidied
}

// window gives the longest time on the clock from a start to its end. It is regular if starts and
// ends take turns, always that far apart.
func window(start, end cron.Schedule) (longest time.Duration, regular bool) {
	// These cover every length of a month, and two months of a start on each minute of one hour.
	const years, mostStarts = 4, 4000
	from := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	regular = true
	for n, at := 0, start.Next(from); n < mostStarts && !at.IsZero() && at.Year() <= from.Year()+years; n++ {
		ends, next := end.Next(at), start.Next(at)
		if ends.IsZero() || ends.After(next) {
			regular = false
		} else {
			regular = regular && (longest == 0 || longest == ends.Sub(at)) && end.Next(ends).After(next)
			longest = max(longest, ends.Sub(at))
		}
		at = next
	}
	return longest, regular
}
