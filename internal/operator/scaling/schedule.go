package scaling

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the operator's image has no zone files

	"github.com/robfig/cron/v3"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// scheduleMargin is added to the pods' start time, since a window is worth a few early seconds.
const scheduleMargin = 5 * time.Second

// scheduled is what the schedules ask for at one moment.
type scheduled struct {
	floor     step
	changesAt time.Time
	invalid   problem.Problem
}

// schedule keeps no state, so a restart inside a window changes nothing.
func schedule(schedules []v1alpha1.Schedule, podStart time.Duration, now time.Time) (s scheduled) {
	lead := podStart + scheduleMargin
	for i, entry := range schedules {
		length := entry.Duration.Or(0)
		opens, err := opening(entry, now.Add(-length))
		if err != nil {
			s.invalid = s.invalid.And(problem.New(v1alpha1.ReasonScheduleInvalid, "spec.scaling.schedules[%d] is left out: %v.", i, err))
			continue
		}
		changesAt := opens.Add(-lead)
		if !changesAt.After(now) {
			if changesAt = opens.Add(length); entry.MinReplicas > s.floor.pods {
				s.floor = step{entry.MinReplicas, fmt.Sprintf("the schedule %q", entry.Cron)}
			}
		}
		if s.changesAt.IsZero() || changesAt.Before(s.changesAt) {
			s.changesAt = changesAt
		}
	}
	return s
}

// opening is the first time after another at which a window opens.
func opening(entry v1alpha1.Schedule, after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(entry.TimeZone)
	if err != nil || zone == time.Local {
		return time.Time{}, fmt.Errorf("%q is no time zone; give a name such as Europe/Berlin", entry.TimeZone)
	}
	if strings.Contains(entry.Cron, "=") || strings.HasPrefix(strings.TrimSpace(entry.Cron), "@every") {
		return time.Time{}, errors.New("its cron must name times of day, as in \"0 8 * * MON-FRI\", with any zone in timeZone")
	}
	times, err := cron.ParseStandard(strings.TrimSpace(entry.Cron))
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is no cron expression such as \"0 8 * * MON-FRI\" (%w)", entry.Cron, err)
	}
	opens := times.Next(after.In(zone))
	if opens.IsZero() {
		return opens, fmt.Errorf("%q names no day that exists", entry.Cron)
	}
	// The library skips a time that the change to summer time leaves out. By the old clock it still comes.
	if _, change := after.Add(-time.Hour).In(zone).ZoneBounds(); !change.IsZero() && change.Before(opens) {
		_, before := change.Add(-time.Second).Zone()
		_, since := change.Zone()
		skipped := times.Next(latest(after, change.Add(-time.Second)).In(time.FixedZone("", before)))
		if skipped.Before(change.Add(time.Duration(since-before)*time.Second)) && skipped.Before(opens) {
			return skipped, nil
		}
	}
	return opens, nil
}
