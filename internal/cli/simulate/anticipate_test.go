package simulate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate/trace"
)

func anticipating(podStart, target time.Duration) scenario {
	s := usual(podStart)
	s.policy.TargetWait, s.policy.ScaleDownDelay, s.policy.Lookback = target, 30*time.Second, v1alpha1.DefaultLookback
	s.PodSpacing, s.WarmUp, s.Tail = 100*time.Millisecond, 6*time.Minute, time.Hour
	return s
}

// bursts has about so many jobs of 1 to 3 s at each of the times that gap leads to.
func bursts(seed uint64, length time.Duration, jobs int, gap shape) (all []trace.Job) {
	r := rand.New(rand.NewPCG(seed, 1))
	for at := 0.0; at < length.Seconds(); at += gap(r.Float64()) {
		for range jobs - jobs/10 + r.IntN(jobs/5+1) {
			all = append(all, trace.Job{At: seconds(at), Takes: seconds(1 + 2*r.Float64())})
		}
	}
	return all
}

func merged(traces ...[]trace.Job) []trace.Job {
	return slices.SortedStableFunc(slices.Values(slices.Concat(traces...)), func(a, b trace.Job) int { return int(a.At - b.At) })
}

func jittered(period, share float64) shape {
	return func(u float64) float64 { return period * (1 + share*(2*u-1)) }
}

func uneven() shape {
	var n int
	return func(float64) float64 {
		n++
		return []float64{45, 170, 80, 25, 130, 60, 190}[n%7]
	}
}

// costUntil is the pod-seconds up to a time.
func (r Result) costUntil(end time.Duration) (cost float64) {
	for i, m := range r.Timeline[1:] {
		cost += float64(r.Timeline[i].Pods) * max(min(m.At, end.Seconds())-r.Timeline[i].At, 0)
	}
	return cost
}

func (r Result) said(words string) bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return strings.Contains(c.Reason, words) })
}

// near allows for the jobs that are running when one arrives, which no floor foresees.
func near(wait, target time.Duration) bool {
	return wait <= target+max(target/5, 2500*time.Millisecond)
}

func TestAnticipateKeepsTheTargetWhateverTheStartTime(t *testing.T) {
	const length = 18 * time.Minute
	square := func(at float64) float64 { return []float64{8, 0.2, 0.2}[int(at/50)%3] }
	for name, jobs := range map[string][]trace.Job{
		"even batches":     bursts(1, length, 40, flat(150)),
		"jittered batches": bursts(2, length, 40, jittered(100, 0.1)),
		"over a trickle":   merged(bursts(3, length, 40, flat(90)), poisson(3, length, flat(0.5), around(2))),
		"uneven batches":   bursts(4, length, 40, uneven()),
		"a square wave":    poisson(5, length, square, around(1.5)),
		"steady":           poisson(6, length, flat(2), around(2)),
	} {
		for _, c := range [][2]int{{2, 2}, {20, 10}, {60, 30}} {
			t.Run(fmt.Sprintf("%s, start %ds, target %ds", name, c[0], c[1]), func(t *testing.T) {
				t.Parallel()
				s := anticipating(time.Duration(c[0])*time.Second, time.Duration(c[1])*time.Second)
				r := simulate(s, jobs)
				t.Logf("p95 %s, %.0f pod-seconds for %.0f of work", r.WaitP95(), r.costUntil(length), workIn(jobs))
				if !near(r.WaitP95(), s.policy.TargetWait) {
					t.Errorf("the p95 wait is %s", r.WaitP95())
				}
				if last := r.Changes[len(r.Changes)-1]; last.Replicas != 0 || last.At > length+15*time.Minute {
					t.Errorf("the last change was at %s: %s", last.At, last.Reason)
				}
			})
		}
	}
}

func TestARhythmCostsFarLessThanWarmPods(t *testing.T) {
	t.Parallel()
	const length = 40 * time.Minute
	s := anticipating(20*time.Second, 10*time.Second)
	s.WarmUp = 10 * time.Minute
	r := simulate(s, bursts(1, length, 60, jittered(240, 0.02)))
	// Twelve pods keep the target.
	if warm := 12 * length.Seconds(); !near(r.WaitP95(), s.policy.TargetWait) || r.costUntil(length) > warm/2 || !r.said("burst that comes every") {
		t.Errorf("a p95 wait of %s for %.0f pod-seconds; warm pods cost %.0f", r.WaitP95(), r.costUntil(length), warm)
	}
}

func TestARhythmThatStopsIsGivenUp(t *testing.T) {
	t.Parallel()
	s := anticipating(20*time.Second, 10*time.Second)
	jobs := append(bursts(1, 11*time.Minute, 60, flat(120)), trace.Job{At: time.Hour, Takes: time.Second})
	r := simulate(s, jobs)
	if got := r.between(11*time.Minute, 13*time.Minute); slices.Max(got) < 10 {
		t.Errorf("for the first burst that did not come, replicas went %v", got)
	}
	if got := r.between(15*time.Minute, 59*time.Minute); slices.Max(got) != 0 {
		t.Errorf("after the second, replicas went %v", got)
	}
}

func TestASingleBurstKeepsNoPodsButIrregularOnesDo(t *testing.T) {
	t.Parallel()
	s, jobs := anticipating(20*time.Second, 10*time.Second), bursts(1, time.Second, 60, flat(60))
	if r := simulate(s, jobs); r.Changes[len(r.Changes)-1].At > 70*time.Second {
		t.Errorf("after one burst: %+v", r.Changes)
	}
	r := simulate(s, bursts(1, 15*time.Minute, 60, uneven()))
	if got := r.between(8*time.Minute, 15*time.Minute); slices.Min(got) < 10 || !r.said("warm for the peak") {
		t.Errorf("between irregular bursts, replicas went %v", got)
	}
	s.policy.Lookback = 0
	if r = simulate(s, jobs); !strings.Contains(r.Caveat.Message, "spec.scaling.anticipate") {
		t.Errorf("without anticipate: %q", r.Caveat)
	}
}

func TestAnHourlyBatchOverATrickleIsInTimeAndCheap(t *testing.T) {
	const length = 4*time.Hour + time.Minute
	jobs := merged(bursts(1, length, 200, flat(3600)), poisson(1, length, flat(0.02), around(2)))
	for name, restartEvery := range map[string]time.Duration{"running on": 0, "with restarts": 25 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := anticipating(20*time.Second, 10*time.Second)
			s.policy.Max, s.WarmUp, s.restartEvery = 100, 90*time.Minute, restartEvery
			r := simulate(s, jobs)
			// The trickle needs one pod throughout, and each of the five batches about 50 for a minute.
			if limit := length.Seconds() + 5*50*60; r.WaitP95() > s.policy.TargetWait || r.PodSeconds > limit {
				t.Errorf("a p95 wait of %s for %.0f pod-seconds; want at most %.0f", r.WaitP95(), r.PodSeconds, limit)
			}
		})
	}
}

func TestPeriodicBatchesOfAnyShapeAreInTime(t *testing.T) {
	slowBatches := slices.DeleteFunc(poisson(1, 2*time.Hour, flat(2), around(4)), func(j trace.Job) bool {
		return j.At%(20*time.Minute) > 4*time.Minute
	})
	overSteadyWork := merged(bursts(1, time.Hour, 300, flat(600))[400:], poisson(1, time.Hour, flat(1), around(2)))
	for name, c := range map[string]struct {
		jobs             []trace.Job
		podStart, warmUp time.Duration
	}{
		"pods start as slowly as batches come": {bursts(1, 20*time.Minute, 40, flat(60)), time.Minute, 3 * time.Minute},
		"a batch takes minutes to arrive":      {slowBatches, 20 * time.Second, 30 * time.Minute},
		"the queue is busy in between":         {overSteadyWork, 20 * time.Second, 35 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := anticipating(c.podStart, 10*time.Second)
			s.policy.Max, s.WarmUp = 100, c.warmUp
			if r := simulate(s, c.jobs); r.WaitP95() > s.policy.TargetWait || !r.said("burst that comes every") {
				t.Errorf("a p95 wait of %s for %.0f pod-seconds", r.WaitP95(), r.PodSeconds)
			}
		})
	}
}

func TestJobsOfMinutesFindASpareSlot(t *testing.T) {
	t.Parallel()
	s, jobs := anticipating(20*time.Second, 10*time.Second), poisson(1, 5*time.Hour, flat(0.015), around(400))
	if r := simulate(s, jobs); r.WaitP95() > s.policy.TargetWait || r.PodSeconds > 1.4*workIn(jobs) {
		t.Errorf("a p95 wait of %s for %.0f pod-seconds, of which %.0f are work", r.WaitP95(), r.PodSeconds, workIn(jobs))
	}
}

func TestALongerLookbackCostsLittleMore(t *testing.T) {
	t.Parallel()
	busyThenCalm := merged(bursts(1, 20*time.Minute, 60, uneven()), poisson(1, 3*time.Hour, flat(0.05), around(2)))
	s := anticipating(20*time.Second, 10*time.Second)
	long := simulate(s, busyThenCalm)
	s.policy.Lookback = 15 * time.Minute
	if short := simulate(s, busyThenCalm); long.PodSeconds > 1.15*short.PodSeconds {
		t.Errorf("%.0f pod-seconds with a day, and %.0f with 15 minutes", long.PodSeconds, short.PodSeconds)
	}
}

func TestQuickPodsGoAtOnceUnlessADelayIsSetOrJobsCouldBeHidden(t *testing.T) {
	t.Parallel()
	jobs := poisson(1, time.Hour, flat(0.01), around(5))
	s := anticipating(2*time.Second, 10*time.Second)
	delayed := simulate(s, jobs)
	s.policy.DefaultScaleDownDelay = true
	released := simulate(s, jobs)
	s.unreachable = true
	silent := simulate(s, jobs)
	if released.WaitP95() > s.policy.TargetWait || released.PodSeconds > min(delayed.PodSeconds, silent.PodSeconds)/2 {
		t.Errorf("a p95 wait of %s for %.0f pod-seconds; %.0f with a delay, and %.0f without reports",
			released.WaitP95(), released.PodSeconds, delayed.PodSeconds, silent.PodSeconds)
	}
}

func TestPodsThatStartInTimeAreNotKept(t *testing.T) {
	t.Parallel()
	r := simulate(anticipating(2*time.Second, 30*time.Second), poisson(1, 20*time.Minute, flat(0.02), around(2)))
	if r.said("warm") {
		t.Errorf("%+v", r.Changes)
	}
}

func TestWhatAnticipateHasLearnedOutlastsRestarts(t *testing.T) {
	for name, gap := range map[string]shape{"a rhythm": flat(120), "warm pods": uneven()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, jobs := anticipating(20*time.Second, 10*time.Second), bursts(4, 20*time.Minute, 60, gap)
			steady := simulate(s, jobs)
			s.restartEvery = 173 * time.Second
			if r := simulate(s, jobs); !near(r.WaitP95(), s.policy.TargetWait) || r.costUntil(20*time.Minute) > 1.25*steady.costUntil(20*time.Minute) {
				t.Errorf("a p95 wait of %s for %.0f pod-seconds; without restarts %s for %.0f", r.WaitP95(), r.PodSeconds, steady.WaitP95(), steady.PodSeconds)
			}
		})
	}
}

func TestNoPodIsStartedThatWouldComeAfterTheBacklog(t *testing.T) {
	t.Parallel()
	s := usual(time.Minute)
	s.policy.Min, s.policy.TargetWait = 6, 2*time.Second
	jobs := merged(poisson(1, time.Minute, flat(0.5), around(2)), slices.Repeat([]trace.Job{{At: 2 * time.Minute, Takes: 2 * time.Second}}, 60))
	if r := simulate(s, jobs); r.PodsCreated != 6 {
		t.Errorf("six pods clear it in 20 s, yet: %+v", r.Changes)
	}
}
