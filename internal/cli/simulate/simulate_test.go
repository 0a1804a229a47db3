package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

var podStarts = []time.Duration{3 * time.Second, 30 * time.Second, 120 * time.Second}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // runs make much garbage but keep little
	m.Run()
}

// A scenario is a setup, and what goes wrong in it.
type scenario struct {
	setup
	// The broker's counter resets, and the operator restarts, with these periods if they are not 0.
	resetEvery, restartEvery time.Duration
	// unreachable pods drain, but do not report.
	unreachable bool
	// phase shifts the broker's statistics, by a multiple of step.
	phase time.Duration
}

func simulate(s scenario, jobs []trace.Job) Result {
	s.podsReport = s.hasSidecar && !s.unreachable
	run := newSimulation(&s.setup, jobs)
	run.stats.collectedAt = -s.phase
	c := run.cluster
	isDue := func(period time.Duration) bool { return period > 0 && c.now > 0 && c.now%period == 0 }
	for !c.isOver() {
		run.step()
		if isDue(s.resetEvery) {
			clear(c.acks)
		}
		if isDue(s.restartEvery) {
			run.operator = newOperator(c, new(run.operator.status(c.setup)))
		}
	}
	return c.result
}

// usual has the spec's defaults.
func usual(podStart time.Duration) scenario {
	return scenario{setup: setup{
		policy:     config.Policy{Max: 40, Concurrency: 1, Prefetch: 1, TargetWait: 5 * time.Second, ScaleDownDelay: time.Minute, DrainTimeout: 30 * time.Minute},
		Conditions: Conditions{Begin: time.Unix(1e9, 0), PodStart: podStart, PodStop: 2 * time.Second, Tail: time.Hour},
		queues:     []v1alpha1.QueueReference{{Name: "tasks"}}, hasSidecar: true,
	}}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// A shape gives a rate or a job's length, in seconds, from the time or from a uniform random number.
type shape func(float64) float64

func flat(value float64) shape  { return func(float64) float64 { return value } }
func around(mean float64) shape { return func(u float64) float64 { return mean * (0.5 + u) } }

func poisson(seed uint64, length time.Duration, rate, takes shape) []trace.Job {
	r := rand.New(rand.NewPCG(seed, 0))
	var jobs []trace.Job
	for at := 0.0; at < length.Seconds(); at += r.ExpFloat64() / rate(at) {
		jobs = append(jobs, trace.Job{At: seconds(at), Takes: seconds(takes(r.Float64()))})
	}
	return jobs
}

func workIn(jobs []trace.Job) (total float64) {
	for _, j := range jobs {
		total += j.Takes.Seconds()
	}
	return total
}

// between gives the replicas at one time and their changes until another.
func (r Result) between(from, to time.Duration) []int32 {
	replicas := []int32{0}
	for _, c := range r.Changes {
		if c.At <= from {
			replicas[0] = c.Replicas
		} else if c.At < to {
			replicas = append(replicas, c.Replicas)
		}
	}
	return replicas
}

// lateP95 leaves out the first half, where the cold start is.
func (r Result) lateP95() time.Duration { return Percentile(r.Waits[0][len(r.Waits[0])/2:], 95) }

// play also checks what every run must show.
func play(t *testing.T, s scenario, jobs []trace.Job) Result {
	t.Helper()
	r := simulate(s, jobs)
	if last := r.Changes[len(r.Changes)-1]; len(r.Waits[0]) != len(jobs) || last.Replicas != 0 {
		t.Fatalf("%d of %d jobs ran, and the last change was %q", len(r.Waits[0]), len(jobs), last.Reason)
	}
	t.Logf("p95 %s, late %s, %.2f pod-seconds a second of work, %d pods created", r.WaitP95(), r.lateP95(), r.PodSeconds/workIn(jobs), r.PodsCreated)
	return r
}

func forEachPodStart(t *testing.T, check func(t *testing.T, s scenario, seed uint64)) {
	for _, podStart := range podStarts {
		for seed := range uint64(3) {
			t.Run(fmt.Sprintf("start %s seed %d", podStart, seed), func(t *testing.T) {
				t.Parallel()
				s := usual(podStart)
				s.phase, s.unreachable = time.Duration(seed)*17*step, seed == 2
				check(t, s, seed)
			})
		}
	}
}

func TestAHundredMessagesASecondKeepTenToFourteenPods(t *testing.T) {
	forEachPodStart(t, func(t *testing.T, s scenario, seed uint64) {
		r := play(t, s, poisson(seed, 10*time.Minute, flat(100), around(0.1)))
		if got := r.between(5*time.Minute, 10*time.Minute); slices.Min(got) < 10 || slices.Max(got) > 14 || len(got) > 3 {
			t.Errorf("replicas went %v", got)
		}
	})
}

func TestSteadyLoadDoesNotOscillate(t *testing.T) {
	forEachPodStart(t, func(t *testing.T, s scenario, seed uint64) {
		// Reports give the exact job time, so there are fewer spare pods and a chance backlog gets more.
		for unreachable, most := range map[bool]int32{true: 18, false: 20} {
			s.unreachable = unreachable
			r := play(t, s, poisson(seed, 25*time.Minute, flat(5), around(2)))
			got := r.between(5*time.Minute, 25*time.Minute)
			if slices.Min(got) < 10 || slices.Max(got) > most || len(got) > 20 || r.lateP95() > s.policy.TargetWait {
				t.Errorf("for a load of 10, replicas went %v in 20 minutes, with a p95 wait of %s", got, r.lateP95())
			}
		}
	})
}

func TestABurstGetsItsPodsOnceAndGivesThemBack(t *testing.T) {
	forEachPodStart(t, func(t *testing.T, s scenario, seed uint64) {
		jobs := poisson(seed, time.Second, flat(600), around(2))
		r, pods := play(t, s, jobs), float64(s.policy.Max)
		if best := s.PodStart + seconds(workIn(jobs)/pods); r.WaitP95() > best || r.PodsCreated != int(pods) {
			t.Errorf("p95 wait %s with %d pods; want at most %s", r.WaitP95(), r.PodsCreated, best)
		}
		if idle := (r.PodSeconds-workIn(jobs))/pods - s.PodStart.Seconds(); idle > s.policy.ScaleDownDelay.Seconds()*2/3 {
			t.Errorf("each pod idled for %.0f s", idle)
		}
	})
}

// allowance is the target and, since what outruns the spare pods waits for new ones, part of a start.
func (s scenario) allowance() time.Duration { return max(s.policy.TargetWait, s.PodStart*2/5) }

func TestARampIsFollowedUpAndDown(t *testing.T) {
	forEachPodStart(t, func(t *testing.T, s scenario, seed uint64) {
		jobs := poisson(seed, time.Hour, func(at float64) float64 { return 1 + 12*math.Sin(math.Pi*at/3600) }, around(2))
		if r := play(t, s, jobs); r.WaitP95() > s.allowance() || r.PodSeconds > 1.5*workIn(jobs) {
			t.Errorf("want a p95 wait within %s, for at most 1.5 pod-seconds a second of work", s.allowance())
		}
	})
}

func TestHeavyTailsAreServed(t *testing.T) {
	forEachPodStart(t, func(t *testing.T, s scenario, seed uint64) {
		jobs := poisson(seed, 30*time.Minute, flat(3), func(u float64) float64 { return min(0.8/math.Pow(1-u, 1/1.3), 300) })
		if r := play(t, s, jobs); r.lateP95() > s.allowance() || r.PodSeconds > 2.5*workIn(jobs) {
			t.Errorf("want a p95 wait within %s, for at most 2.5 pod-seconds a second of work", s.allowance())
		}
	})
}

func TestJobsOfAnyLengthAreTimedAndServed(t *testing.T) {
	for takes, length := range map[time.Duration]time.Duration{
		5 * time.Millisecond: 8 * time.Minute, time.Second: 10 * time.Minute, time.Minute: 2 * time.Hour, time.Hour: 12 * time.Hour,
	} {
		t.Run(takes.String(), func(t *testing.T) {
			t.Parallel()
			s, jobs := usual(3*time.Second), poisson(1, length, flat(6/takes.Seconds()), around(takes.Seconds()))
			r := play(t, s, jobs)
			if ratio := r.Status.JobDuration.Or(0).Seconds() / takes.Seconds(); ratio < 0.7 || ratio > 1.4 || r.lateP95() > s.policy.TargetWait || r.PodSeconds > 2.5*workIn(jobs) {
				t.Errorf("learned %s; want about %s, the target met and at most 2.5 pod-seconds a second of work", r.Status.JobDuration.Or(0), takes)
			}
		})
	}
}

func TestALoadOfTenPodsIsServedWhateverElseHappens(t *testing.T) {
	for name, change := range map[string]func(*scenario){
		"the counter resets":    func(s *scenario) { s.resetEvery, s.unreachable = 47*time.Second, true },
		"the operator restarts": func(s *scenario) { s.restartEvery = 97 * time.Second },
		// The time of auto-acked jobs is learned only from a backlog.
		"auto-ack":         func(s *scenario) { s.policy.AutoAck, s.PodStart, s.unreachable = true, time.Minute, true },
		"five slots a pod": func(s *scenario) { s.policy.Concurrency, s.policy.Prefetch = 5, 5 },
		"a prefetch of 3":  func(s *scenario) { s.policy.Prefetch = 3 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := usual(3 * time.Second)
			change(&s)
			r := play(t, s, poisson(1, 15*time.Minute, flat(10*float64(s.policy.Concurrency)), around(1)))
			if got := r.between(5*time.Minute, 15*time.Minute); slices.Min(got) < 10 || slices.Max(got) > 25 || r.lateP95() > s.policy.TargetWait {
				t.Errorf("replicas went %v, with a p95 wait of %s", got, r.lateP95())
			}
		})
	}
}

func TestALongTargetNeedsFewPods(t *testing.T) {
	s := usual(3 * time.Second)
	s.policy.TargetWait = 5 * time.Minute
	jobs := poisson(1, 5*time.Minute, flat(1), around(1))
	jobs = append(jobs, slices.Repeat([]trace.Job{{At: time.Hour, Takes: time.Second}}, 1000)...)
	r := play(t, s, jobs)
	if got := r.between(time.Hour, 2*time.Hour); slices.Max(got) > 8 || slices.Max(r.Waits[0]) > s.policy.TargetWait+2*s.PodStart {
		t.Errorf("replicas went %v, and the longest wait was %s", got, slices.Max(r.Waits[0]))
	}
}
