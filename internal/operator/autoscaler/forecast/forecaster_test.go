package forecast

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

var begin = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

func slowPods() *config.Policy {
	return &config.Policy{Max: 50, TargetWait: 10 * time.Second, ScaleDownDelay: time.Minute, Lookback: 24 * time.Hour}
}

// sampleAt has jobs of two seconds, and pods that start in 20.
func sampleAt(now time.Time, arrived float64) Sample {
	return Sample{
		Now:         now,
		SlotsPerPod: 1,
		PodStart:    20 * time.Second,
		StartLead:   21 * time.Second,
		Queues:      []QueueSample{{Target: 10 * time.Second, Arrived: arrived, SlotSeconds: 2}},
	}
}

// idleUntil gives the forecaster only the samples that it asks for, as the operator does on an idle queue.
func idleUntil(f *Forecaster, now, end time.Time) {
	for next := f.At(now).ChangesAt; !next.IsZero() && next.Before(end); next = f.At(next).ChangesAt {
		f.Observe(slowPods(), sampleAt(next, 0))
	}
}

// afterBatches has seen a batch of 60 jobs at each of the times, and has been idle from then until end.
func afterBatches(times []time.Time, end time.Time) *Forecaster {
	f, now := &Forecaster{}, times[0]
	for _, at := range times {
		idleUntil(f, now, at)
		now = at
		f.Observe(slowPods(), sampleAt(now, 60))
	}
	idleUntil(f, now, end)
	return f
}

func every(period time.Duration, count int) []time.Time {
	times := make([]time.Time, count)
	for i := range times {
		times[i] = begin.Add(time.Duration(i) * period)
	}
	return times
}

// isReadyFor tells whether enough pods for a batch are asked for in time, and none a minute before that.
func isReadyFor(f *Forecaster, batch time.Time) bool {
	return f.At(batch.Add(-20*time.Second)).BurstPods >= 10 && f.At(batch.Add(-80*time.Second)).BurstPods == 0
}

func TestPodsAreReadyForTheThirdBatchAtAnyPeriodEvenAfterARestart(t *testing.T) {
	for _, period := range []time.Duration{3 * time.Minute, 433 * time.Second, time.Hour, 7*time.Hour + time.Minute, 24 * time.Hour} {
		third := begin.Add(2 * period)
		now := third.Add(-100 * time.Second)
		f := afterBatches(every(period, 2), now)
		restarted := Restore(f.Stored(), now)
		restarted.Observe(slowPods(), sampleAt(now, 0))
		if !isReadyFor(f, third) || !isReadyFor(&restarted, third) {
			t.Errorf("every %s: planned %+v, and after a restart %+v", period, f.plan, restarted.plan)
		}
	}
}

func TestPodsStayWhileASlowBatchArrives(t *testing.T) {
	const period, length = 30 * time.Minute, 5 * time.Minute
	var f Forecaster
	for since := time.Duration(0); since < 3*period+length; since += time.Second {
		var arrived float64
		if since%period < length {
			arrived = 2
		}
		f.Observe(slowPods(), sampleAt(begin.Add(since), arrived))
		if since >= 3*period && f.At(begin.Add(since)).BurstPods < 4 {
			t.Fatalf("%s into the fourth batch, planned %+v", since-3*period, f.plan)
		}
	}
}

func TestADailyBatchIsExpectedAfterAWeekend(t *testing.T) {
	days := every(24*time.Hour, 15)
	weekdays := append(days[:5:5], days[7:12]...)
	if f := afterBatches(weekdays, days[14].Add(-time.Hour)); !isReadyFor(f, days[14]) {
		t.Errorf("planned %+v", f.plan)
	}
}

func TestAnHourlyBatchIsExpectedAfterANight(t *testing.T) {
	hours := every(time.Hour, 49)
	officeHours := append(hours[:9:9], hours[24:33]...)
	if f := afterBatches(officeHours, hours[48].Add(-time.Hour)); !isReadyFor(f, hours[48]) || len(f.plan.series) != 1 {
		t.Errorf("planned %+v", f.plan)
	}
}

func TestTheFirstBatchOfAMorningOrAWeekIsExpectedAfterManyOthers(t *testing.T) {
	const day = 24 * time.Hour
	for crontab, c := range map[string]struct {
		period time.Duration
		days   int
	}{
		"*/15 9-17 * * *":    {period: 15 * time.Minute, days: 2},
		"0 9-17 * * MON-FRI": {period: time.Hour, days: 14},
	} {
		times := slices.DeleteFunc(every(c.period, c.days*int(day/c.period)), func(at time.Time) bool {
			return at.Hour() < 9 || at.Hour() > 17 || at.Weekday() == time.Saturday || at.Weekday() == time.Sunday
		})
		next := begin.Add(time.Duration(c.days)*day + 9*time.Hour)
		if f := afterBatches(times, next.Add(-time.Hour)); !isReadyFor(f, next) {
			t.Errorf("%s: planned %+v", crontab, f.plan)
		}
	}
}

func TestAWeekdayBatchIsExpectedAgainAfterAHolidayOrAChangeOfTheClocks(t *testing.T) {
	days := every(24*time.Hour, 10)
	week := days[:5:5]
	for name, c := range map[string]struct{ firstAfter, next time.Time }{
		"a Monday off": {firstAfter: days[8], next: days[9]},
		"summer time":  {firstAfter: days[7].Add(-time.Hour), next: days[8].Add(-time.Hour)},
		"winter time":  {firstAfter: days[7].Add(time.Hour), next: days[8].Add(time.Hour)},
	} {
		if f := afterBatches(append(week, c.firstAfter), c.next.Add(-2*time.Hour)); !isReadyFor(f, c.next) {
			t.Errorf("%s: planned %+v", name, f.plan)
		}
	}
}

func TestAShortLookbackStillFindsBatchesAmongSteadyTraffic(t *testing.T) {
	const period = 20 * time.Minute
	policy := slowPods()
	policy.Lookback = time.Minute
	var f Forecaster
	fifth := begin.Add(5 * period)
	for since := time.Duration(0); since < 5*period-100*time.Second; since += 2 * time.Second {
		arrived := 1.0
		if since > 0 && since%period == 0 {
			arrived += 100
		}
		f.Observe(policy, sampleAt(begin.Add(since), arrived))
	}
	if !isReadyFor(&f, fifth) {
		t.Errorf("planned %+v", f.plan)
	}
}

func TestSummerTimeDoesNotKeepPodsWaitingForAnHour(t *testing.T) {
	days := every(24*time.Hour, 8)
	for i := 5; i < len(days); i++ {
		days[i] = days[i].Add(time.Hour)
	}
	if f := afterBatches(days[:7], days[7].Add(-2*time.Hour)); !isReadyFor(f, days[7]) {
		t.Errorf("planned %+v", f.plan)
	}
}

func TestJobsThatComeAtRandomAreSeldomTakenForASeries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var mistakes int
	for range 200 {
		bursts := make([]burst, mostBursts)
		var at float64
		for i := range bursts {
			at += 200 * random.ExpFloat64()
			bursts[i] = burst{start: at, jobs: 1}
		}
		mistakes += len(findSeries(bursts))
	}
	if mistakes > 10 {
		t.Errorf("found %d series in 200 tries", mistakes)
	}
}

func TestTheStatusOfAnEarlierVersionIsBuiltOn(t *testing.T) {
	now := begin.Add(7 * time.Minute)
	f := Restore("2027-01-04T00:00:00Z 1:60 179:0 1:58 179:0 1:61", now)
	f.Observe(slowPods(), sampleAt(now, 0))
	if !isReadyFor(&f, begin.Add(9*time.Minute)) {
		t.Errorf("planned %+v", f.plan)
	}
}

func TestAnyArrivalsAreKeptInBoundedSpace(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 1)), begin
	var f Forecaster
	for range mostArrivals + 50 {
		now = now.Add(time.Duration(3+random.IntN(80)) * time.Second)
		sample := sampleAt(now, float64(1+random.Int64N(1e11)))
		sample.Queues[0].SlotSeconds = 0 // without a job time there is no backtest, which keeps this quick
		f.Observe(slowPods(), sample)
	}
	const statusLimit = 4096
	if len(f.arrivals) > mostArrivals || len(f.bursts) > mostBursts || len(f.Stored()) > statusLimit {
		t.Errorf("%d arrivals and %d bursts, stored in %d bytes", len(f.arrivals), len(f.bursts), len(f.Stored()))
	}
	if restored := Restore(f.Stored(), now); len(restored.arrivals) < 100 || len(restored.bursts) < mostBursts {
		t.Errorf("restored %d arrivals and %d bursts", len(restored.arrivals), len(restored.bursts))
	}
}

func TestAnOverloadOfYearsIsPlannedAtOnceAndKeepsNoPods(t *testing.T) {
	var f Forecaster
	now := begin
	for range 5 {
		now = now.Add(time.Duration(now.Minute()+1) * time.Minute)
		f.Observe(slowPods(), sampleAt(now, 1e11))
	}
	if forecast := f.At(now); f.plannedAt == 0 || forecast.Warm.Pods > 0 {
		t.Errorf("planned %+v", f.plan)
	}
}

func TestTheBudgetFollowsTheJobsThatAreReallyLate(t *testing.T) {
	var calm, troubled lateBudget
	calm.observe(100, 0, 500)
	troubled.observe(100, 20, 500)
	if calm.share() <= intendedLate || troubled.share() >= intendedLate || !troubled.isOverdrawn() {
		t.Errorf("the budget is %.3f after none was late, and %.3f after a fifth were", calm.share(), troubled.share())
	}
}

func TestTheLargestBurstOfAYoungHistoryIsAOneOffOnlyIfItDwarfsTheOthers(t *testing.T) {
	warmPodsAfter := func(jobsAt map[time.Duration]float64) int32 {
		const span = 5 * time.Minute
		var f Forecaster
		for since := time.Duration(0); since <= span; since += time.Second {
			sample := sampleAt(begin.Add(since), jobsAt[since])
			sample.Queues[0].Waiting = jobsAt[since]
			f.Observe(slowPods(), sample)
		}
		return f.At(begin.Add(span)).Warm.Pods
	}
	if got := warmPodsAfter(map[time.Duration]float64{0: 1, 200 * time.Second: 150}); got > 1 {
		t.Errorf("one burst keeps %d pods warm", got)
	}
	if got := warmPodsAfter(map[time.Duration]float64{0: 20, 200 * time.Second: 150}); got < 20 {
		t.Errorf("a small and a large burst keep %d pods warm, which is too few for the large one", got)
	}
}
