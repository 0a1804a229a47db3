package simulate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
)

func atOnce(n int, job trace.Job) []trace.Job { return slices.Repeat([]trace.Job{job}, n) }

func within(got, want time.Duration, share float64, slack time.Duration) bool {
	return (got - want).Abs() <= max(time.Duration(share*float64(want)), slack)
}

func TestTheMeasuredWaitAndStartAreTheRealOnes(t *testing.T) {
	wave := func(at float64) float64 { return []float64{1, 12, 2}[int(at/25)%3] }
	for name, jobs := range map[string][]trace.Job{
		"a burst": poisson(1, time.Second, flat(300), around(2)),
		"waves":   poisson(2, 3*time.Minute, wave, around(2)),
		"batches": bursts(3, 3*time.Minute, 60, flat(80)),
	} {
		for how, change := range map[string]func(*scenario){
			"reports":         func(*scenario) {},
			"no reports":      func(s *scenario) { s.unreachable = true },
			"a prefetch of 4": func(s *scenario) { s.policy.Prefetch = 4 },
			"slow starts":     func(s *scenario) { s.PodStart = 25 * time.Second },
		} {
			t.Run(name+", "+how, func(t *testing.T) {
				t.Parallel()
				s := usual(3 * time.Second)
				s.policy.Max = 20
				change(&s)
				r := simulate(s, jobs)
				if !within(r.Status.WaitP95.Or(0), r.WaitP95(), 0.15, time.Second) || !within(r.Status.PodStartDuration.Or(0), s.PodStart, 0.1, time.Second) {
					t.Errorf("measured %+v; the wait is %s", r.Status.Learned, r.WaitP95())
				}
			})
		}
	}
}

func TestJobsFromZeroAreTimedWithinATenth(t *testing.T) {
	for phase := range 5 {
		t.Run(fmt.Sprint(phase), func(t *testing.T) {
			t.Parallel()
			s := usual(3 * time.Second)
			s.policy.Max, s.phase = 8, time.Duration(phase)*time.Second
			if r := simulate(s, atOnce(40, trace.Job{Takes: 3 * time.Second})); !within(r.Status.JobDuration.Or(0), 3*time.Second, 0.1, 0) || r.said("load 0.0") {
				t.Errorf("learned %s: %+v", r.Status.JobDuration, r.Changes)
			}
		})
	}
}

func TestAMissedTargetNamesTheFieldThatHelps(t *testing.T) {
	for field, change := range map[string]func(*scenario){
		"spec.scaling.anticipate:": func(s *scenario) { s.PodStart = 30 * time.Second },
		"spec.scaling.maxReplicas": func(s *scenario) { s.policy.Max = 3 },
		"spec.workers.rateLimit":   func(s *scenario) { s.policy.Rate = 2 },
		"spec.workers.prefetch":    func(s *scenario) { s.policy.Prefetch, s.PodSpacing = 100, time.Second },
		"":                         func(*scenario) {},
	} {
		s := usual(2 * time.Second)
		change(&s)
		got := simulate(s, atOnce(60, trace.Job{Takes: 2 * time.Second})).Caveat
		if got.Exists() != (field != "") || !strings.Contains(got.Message, field) {
			t.Errorf("want %q, got %+v", field, got)
		}
	}
}

func TestTheRateLimitLeavesNoPodIdle(t *testing.T) {
	for takes, want := range map[time.Duration]int{10 * time.Millisecond: 1, 200 * time.Millisecond: 5, time.Second: 24} {
		s := usual(3 * time.Second)
		s.policy.Rate = 20
		r := simulate(s, atOnce(2000, trace.Job{Takes: takes}))
		if r.PeakPods != want || slices.Max(r.Waits[0]) > 110*time.Second {
			t.Errorf("jobs of %s: %d pods, and the last waited %s; want %d and about 100s", takes, r.PeakPods, slices.Max(r.Waits[0]), want)
		}
	}
}

func TestFailingJobsAddNoPods(t *testing.T) {
	for _, breaker := range []int{0, 5} {
		s := usual(3 * time.Second)
		s.retryDelays = []time.Duration{5 * time.Second}
		if breaker > 0 {
			s.breaker = &contract.Breaker{Failures: breaker, Probe: 10 * time.Second}
		}
		jobs := poisson(1, 2*time.Minute, flat(2), around(1))
		for _, job := range poisson(2, 30*time.Second, func(at float64) float64 { return 1 + at }, flat(0.5)) {
			jobs = append(jobs, trace.Job{At: job.At + 2*time.Minute, Takes: job.Takes, Rejects: 2})
		}
		r := simulate(s, jobs)
		if got := r.between(132*time.Second, time.Hour); slices.Max(got) > got[0] || r.Dead == 0 {
			t.Errorf("with a breaker of %d, replicas went %v and %d died", breaker, got, r.Dead)
		}
	}
}

func TestAfterAPeakPodsWithManySlotsFollowTheLoad(t *testing.T) {
	for _, auto := range []bool{false, true} {
		s := usual(3 * time.Second)
		s.policy.Concurrency, s.policy.Prefetch, s.policy.AutoAck = 8, 8, auto
		r := play(t, s, poisson(1, 6*time.Minute, func(at float64) float64 { return []float64{50, 10, 10}[int(at/120)] }, around(2)))
		// A load of 20 slots, and its spare, is three pods.
		if got := r.between(2*time.Minute+s.policy.ScaleDownDelay+5*time.Second, 6*time.Minute); slices.Max(got) > 4 || r.Interrupted > 0 {
			t.Errorf("with auto-ack %t, replicas went %v", auto, got)
		}
	}
}

func TestShortJobsUnderAutoAckFollowTheLoad(t *testing.T) {
	s := usual(3 * time.Second)
	s.policy.AutoAck = true
	r := play(t, s, merged(atOnce(400, trace.Job{Takes: 200 * time.Millisecond}), poisson(1, 5*time.Minute, flat(5), around(0.2))))
	if got := r.between(2*time.Minute, 5*time.Minute); slices.Max(got) > 3 {
		t.Errorf("replicas went %v", got)
	}
}

func TestAPodForEachJobCountsItsStart(t *testing.T) {
	s := usual(3 * time.Second)
	s.policy.JobsPerPod = 1
	r := play(t, s, poisson(1, 10*time.Minute, flat(2), around(2)))
	// Each job takes a pod for 5 s.
	if got := r.between(3*time.Minute, 10*time.Minute); slices.Min(got) < 6 || !near(r.lateP95(), s.policy.TargetWait) {
		t.Errorf("replicas went %v, with a p95 wait of %s", got, r.lateP95())
	}
}

func TestEachQueueIsSizedByItsOwnJobTimeAndTarget(t *testing.T) {
	s := usual(3 * time.Second)
	s.policy.ExtraQueues = []v1alpha1.QueueReference{{Name: "high", TargetWait: "2s"}, {Pattern: "^low", TargetWait: "20m"}}
	s.queues, s.WarmUp = append(s.queues, s.policy.ExtraQueues...), 2*time.Minute
	high, low := trace.Job{Queue: "high", Takes: 200 * time.Millisecond}, trace.Job{Queue: "low-1", Takes: 20 * time.Second}
	jobs := []trace.Job{high, low}
	low.At, high.At = 3*time.Minute, time.Hour
	r := simulate(s, slices.Concat(jobs, atOnce(200, low), atOnce(100, high)))
	if r.Status.Queues[1].JobDuration != "200ms" || r.Status.Queues[2].JobDuration != "20s" {
		t.Errorf("learned %+v", r.Status.Queues)
	}
	// The slow queue has 4,000 s of work for 20 minutes, and the quick one 20 s for 2 s.
	if got := r.between(3*time.Minute, 59*time.Minute); slices.Max(got) > 5 || !near(Percentile(r.Waits[2], 95), 20*time.Minute) {
		t.Errorf("for the slow queue, replicas went %v", got)
	}
	if got := r.between(time.Hour, 2*time.Hour); slices.Max(got) < 10 || slices.Max(got) > 15 || Percentile(r.Waits[1], 95) > s.PodStart+2*time.Second {
		t.Errorf("for the quick queue, replicas went %v, with a p95 wait of %s", got, Percentile(r.Waits[1], 95))
	}
}

func TestAScheduleHasItsPodsReadyWhenItOpens(t *testing.T) {
	s := usual(40 * time.Second)
	s.Begin = time.Date(2027, 1, 4, 7, 30, 0, 0, time.UTC)
	s.policy.Schedules = []v1alpha1.Schedule{{Cron: "0 9 * * MON", TimeZone: "Europe/Berlin", Duration: "10m", MinReplicas: 5}}
	r := simulate(s, merged(atOnce(1, trace.Job{Takes: time.Second}), atOnce(5, trace.Job{At: 30 * time.Minute, Takes: time.Second})))
	if got := r.between(5*time.Minute, 29*time.Minute); slices.Max(got) != 0 || slices.Max(r.Waits[0][1:]) != 0 {
		t.Errorf("before the window, replicas went %v; the waits were %v", got, r.Waits[0])
	}
	if last := r.Changes[len(r.Changes)-1]; last.Replicas != 0 || !within(last.At, 40*time.Minute, 0, time.Second) {
		t.Errorf("the last change was %+v", last)
	}
}
