package autoscaler

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

func scheduledScene(t *testing.T, at string, schedules ...v1alpha1.Schedule) *scene {
	t.Helper()
	s := newScene(0)
	var err error
	if s.now, err = time.Parse(time.RFC3339, at); err != nil {
		t.Fatal(err)
	}
	// Each is a restart, with pods that are asked for 26 s ahead.
	s.policy.Schedules, s.scaler = schedules, New(&v1alpha1.WorkQueueStatus{Learned: v1alpha1.Learned{PodStartDuration: "20s"}}, s.now)
	return s
}

func TestASchedulesWindowRaisesTheFloor(t *testing.T) {
	berlin := func(cron string, duration v1alpha1.Duration, pods int32) []v1alpha1.Schedule {
		return []v1alpha1.Schedule{{Cron: cron, Duration: duration, TimeZone: "Europe/Berlin", MinReplicas: pods}}
	}
	office := berlin("0 8 * * MON-FRI", "10h", 5)
	for name, c := range map[string]struct {
		schedules []v1alpha1.Schedule
		pods      map[string]int32
	}{
		"a start time ahead": {office, map[string]int32{
			"2027-01-04T06:59:33Z": 0, "2027-01-04T06:59:34Z": 5, "2027-01-04T12:00:00Z": 5, "2027-01-04T16:59:59Z": 5, "2027-01-04T17:00:00Z": 0, "2027-01-09T12:00:00Z": 0,
		}},
		"summer time":     {office, map[string]int32{"2027-03-26T06:30:00Z": 0, "2027-03-29T05:30:00Z": 0, "2027-03-29T06:30:00Z": 5, "2027-03-29T16:30:00Z": 0}},
		"a skipped hour":  {berlin("30 2 * * *", "4h", 2), map[string]int32{"2027-03-28T01:15:00Z": 0, "2027-03-28T01:30:00Z": 2, "2027-03-28T05:29:00Z": 2, "2027-03-28T05:30:00Z": 0}},
		"the hour after":  {berlin("30 3 * * *", "10m", 2), map[string]int32{"2027-03-28T01:35:00Z": 2, "2027-03-28T02:35:00Z": 0}},
		"a repeated hour": {berlin("0 1 * * *", "3h", 2), map[string]int32{"2027-10-30T23:00:00Z": 2, "2027-10-31T01:59:00Z": 2, "2027-10-31T02:00:00Z": 0}},
		"over midnight":   {berlin("0 22 * * FRI", "4h", 3), map[string]int32{"2027-01-08T20:00:00Z": 0, "2027-01-08T23:30:00Z": 3, "2027-01-09T00:30:00Z": 3, "2027-01-09T01:00:00Z": 0}},
		"overlaps": {append(append(berlin("0 12 * * *", "8h", 2), office...), berlin("0 9 * * *", "1h", 9)...), map[string]int32{
			"2027-01-04T08:30:00Z": 9, "2027-01-04T12:00:00Z": 5, "2027-01-04T18:00:00Z": 2,
		}},
		"its own next window": {berlin("@hourly", "90m", 1), map[string]int32{"2027-01-04T08:29:59Z": 1, "2027-01-04T08:30:00Z": 1, "2027-01-04T08:45:00Z": 1}},
		"UTC by default":      {[]v1alpha1.Schedule{{Cron: " 0 8 * * * ", Duration: "1h", MinReplicas: 1}}, map[string]int32{"2027-01-04T07:30:00Z": 0, "2027-01-04T08:30:00Z": 1}},
	} {
		for at, want := range c.pods {
			if d := scheduledScene(t, at, c.schedules...).decide(); d.Replicas != want || d.Caveat.Exists() {
				t.Errorf("%s, at %s: got %q %v, want %d pods", name, at, d.Reason, d.Caveat, want)
			}
		}
	}
}

func TestAnIdleQueueWakesForItsScheduleAndForNothingElse(t *testing.T) {
	s := scheduledScene(t, "2027-01-04T06:00:00Z", v1alpha1.Schedule{Cron: "0 20 * * *", Duration: "1h", MinReplicas: 1}, v1alpha1.Schedule{Cron: "0 8 * * *", Duration: "1h", MinReplicas: 2})
	d := s.decide()
	if s.now = s.now.Add(d.Again); d.Again != 2*time.Hour-26*time.Second || s.decide().Reason != `nothing waiting or running: 0 pods; the schedule "0 8 * * *": 2 pods` {
		t.Errorf("it wakes after %s, for %q", d.Again, s.decide().Reason)
	}
	if d := s.holding(0, 0).decide(); d.Again != time.Hour+26*time.Second {
		t.Errorf("in the window it wakes after %s", d.Again)
	}
	if s.spoil = noCounts; s.holding().decide().Replicas != 2 {
		t.Error("the schedule does not hold without a broker")
	}
	if d := newScene(0).decide(); d.Again != 0 {
		t.Errorf("without a schedule it wakes after %s", d.Again)
	}
}

func TestABadScheduleIsNamedWhileScalingGoesOn(t *testing.T) {
	for bad, words := range map[[2]string]string{
		{"0 8 * *", ""}: "not a cron expression", {"0 25 * * *", ""}: "above maximum", {"0 0 30 2 *", ""}: "no day", {"@every 1h", ""}: "times of day",
		{"TZ=UTC", ""}: "timeZone", {"0 8 * * *", "Berlin"}: "no time zone", {"0 8 * * *", "Local"}: "no time zone", {"0 8 * * *", "../x"}: "no time zone",
	} {
		s := scheduledScene(t, "2027-01-04T08:30:00Z", v1alpha1.Schedule{Cron: "0 8 * * *", Duration: "1h", MinReplicas: 2}, v1alpha1.Schedule{Cron: bad[0], TimeZone: bad[1], Duration: "1h", MinReplicas: 9})
		d := s.decide()
		if s.ready = 4; d.Replicas != 2 || s.decide().Replicas != 4 || d.Caveat.Reason != v1alpha1.ReasonScheduleInvalid || !strings.Contains(d.Caveat.Message, "schedules[1]") || !strings.Contains(d.Caveat.Message, words) {
			t.Errorf("%q: got %q and %+v", bad, d.Reason, d.Caveat)
		}
	}
}
