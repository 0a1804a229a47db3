package decision

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the operator's image has no zone files

	"github.com/robfig/cron/v3"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/problem"
)

// A scheduleState is what the schedules ask for at one moment.
type scheduleState struct {
	floor step
	// changesAt is when a window next opens or closes, and zero without schedules.
	changesAt time.Time
	invalid   problem.Problem
}

// evaluateSchedules opens each window early enough for its pods to start. It keeps no state, so a
// restart inside a window changes nothing.
func evaluateSchedules(schedules []v1alpha1.Schedule, startLead time.Duration, now time.Time) scheduleState {
	var state scheduleState
	for i, schedule := range schedules {
		length := schedule.Duration.Or(0)
		opens, err := nextOpening(schedule, now.Add(-length))
		if err != nil {
			state.invalid = state.invalid.And(problem.New(v1alpha1.ReasonScheduleInvalid,
				"spec.scaling.schedules[%d] is left out: %v.", i, err))
			continue
		}
		changesAt := opens.Add(-startLead - config.ScheduleMargin)
		if isOpen := !changesAt.After(now); isOpen {
			changesAt = opens.Add(length)
			if schedule.MinReplicas > state.floor.pods {
				state.floor = step{pods: schedule.MinReplicas, why: fmt.Sprintf("the schedule %q", schedule.Cron)}
			}
		}
		if state.changesAt.IsZero() || changesAt.Before(state.changesAt) {
			state.changesAt = changesAt
		}
	}
	return state
}

// nextOpening is the first time after another at which a schedule's window opens.
func nextOpening(schedule v1alpha1.Schedule, after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(schedule.TimeZone)
	if err != nil || zone == time.Local {
		return time.Time{}, fmt.Errorf("%q is no time zone; give a name such as Europe/Berlin", schedule.TimeZone)
	}
	expression := strings.TrimSpace(schedule.Cron)
	if strings.Contains(expression, "=") || strings.HasPrefix(expression, "@every") {
		return time.Time{}, errors.New("its cron must name times of day, as in \"0 8 * * MON-FRI\", with any zone in timeZone")
	}
	times, err := cron.ParseStandard(expression)
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a cron expression such as \"0 8 * * MON-FRI\" (%w)", schedule.Cron, err)
	}
	opens := times.Next(after.In(zone))
	if opens.IsZero() {
		return time.Time{}, fmt.Errorf("%q names no day that exists", schedule.Cron)
	}
	return allowForSummerTime(times, zone, after, opens), nil
}

// allowForSummerTime corrects the cron library, which skips a time that the change to summer time
// leaves out. By the old clock that time still comes, and the window opens then.
func allowForSummerTime(times cron.Schedule, zone *time.Location, after, opens time.Time) time.Time {
	_, change := after.Add(-time.Hour).In(zone).ZoneBounds()
	if change.IsZero() || !change.Before(opens) {
		return opens
	}
	justBefore := change.Add(-time.Second)
	_, oldOffset := justBefore.Zone()
	_, newOffset := change.Zone()
	gapEnds := change.Add(time.Duration(newOffset-oldOffset) * time.Second)

	byOldClock := times.Next(later(after, justBefore).In(time.FixedZone("", oldOffset)))
	if byOldClock.Before(gapEnds) && byOldClock.Before(opens) {
		return byOldClock
	}
	return opens
}
