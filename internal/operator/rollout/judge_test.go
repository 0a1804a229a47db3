package rollout_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

var seeds = flag.Uint64("seeds", 300, "how many releases each property is checked with")

// hazards make a good release look bad. Each is set up just before the release.
var hazards = map[string]func(w *world){
	"a tenth of the jobs fail": func(w *world) { w.fails = failsAtRandom(w, 0.1) },
	"half of the jobs fail":    func(w *world) { w.fails = failsAtRandom(w, 0.5) },
	"an outage begins during the rollout": func(w *world) {
		begins := w.now + time.Duration(w.random.Int64N(int64(w.settingsDelay+2*w.jobTime)))
		ends := begins + pick(w, 200*time.Millisecond, 2*time.Second, 10*time.Second, time.Hour)
		failsAnyway := failsAtRandom(w, pick(w, 0, 0.1))
		w.fails = func(pod *worker, n int) bool { return w.now >= begins && w.now < ends || failsAnyway(pod, n) }
	},
	"a dependency comes and goes": func(w *world) {
		period := pick(w, 100*time.Millisecond, time.Second, 5*time.Second)
		var isDown bool
		var changesAt time.Duration
		w.fails = func(*worker, int) bool {
			for w.now >= changesAt {
				isDown = !isDown
				changesAt += time.Duration(w.random.ExpFloat64() * float64(period))
			}
			return isDown
		}
	},
	"the new pods say not now while they warm up": func(w *world) {
		warmAt := w.now + pick(w, time.Second, 15*time.Second)
		w.requeues = true
		w.fails = func(pod *worker, n int) bool { return newRevisionFails(pod, n) && w.now < warmAt }
	},
	"a run of bad messages comes": func(w *world) {
		first := w.taken + w.random.IntN(20)
		last := first + pick(w, 5, 20, 200)
		w.fails = func(_ *worker, n int) bool { return n >= first && n <= last }
	},
}

func failsAtRandom(w *world, share float64) func(*worker, int) bool {
	return func(*worker, int) bool { return w.random.Float64() < share }
}

// checkGoodReleases makes a good release under each hazard and seed, calls meanwhile, and wants the rollout to go on.
func checkGoodReleases(t *testing.T, meanwhile func(w *world)) {
	t.Helper()
	for name, setUp := range hazards {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				w := newRandomWorld(seed)
				w.pass(time.Second)
				setUp(w)
				w.release(newTemplate, pick(w, 1, 2, 10))
				meanwhile(w)
				if got := w.awaitVerdict(10 * time.Minute); got.Verdict.HoldsRollout() {
					t.Errorf("seed %d: it is %s: %s", seed, got.Verdict, got.Message)
				}
			}
		})
	}
}

func TestAGoodReleaseIsNotHalted(t *testing.T) {
	checkGoodReleases(t, func(*world) {})
}

func TestAReleaseThatFailsEveryJobIsHaltedAfterAtMostTwentyFailures(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		w := newRandomWorld(seed)
		failsAnyway := failsAtRandom(w, pick(w, 0, 0.1))
		w.fails = func(pod *worker, n int) bool { return newRevisionFails(pod, n) || failsAnyway(pod, n) }
		w.pass(time.Second)
		w.release(newTemplate, pick(w, 1, 2, 20))
		got := w.awaitVerdict(5 * time.Minute)
		w.pass(5 * time.Second)
		if failed := w.failedIn(newTemplate); got.Verdict != v1alpha1.VerdictHalted || failed > 20 {
			t.Errorf("seed %d: it is %s after %d failures: %s", seed, got.Verdict, failed, got.Message)
		}
	}
}

func TestNearlyEveryReleaseThatFailsHalfOfItsJobsIsHalted(t *testing.T) {
	t.Parallel()
	var halted uint64
	for seed := range *seeds {
		w := newRandomWorld(seed)
		w.fails = func(pod *worker, n int) bool { return newRevisionFails(pod, n) && w.random.IntN(2) == 0 }
		w.release(newTemplate, 2)
		if w.awaitVerdict(10*time.Minute).Verdict == v1alpha1.VerdictHalted {
			halted++
		}
	}
	t.Logf("%d of %d are halted", halted, *seeds)
	if halted*100 < *seeds*95 {
		t.Error("want 95%")
	}
}

func TestARolloutGoesOnInTime(t *testing.T) {
	cases := map[string]struct {
		setUp   func(w *world)
		within  time.Duration
		verdict v1alpha1.Verdict
		message string
	}{
		"with a backlog": {func(*world) {}, 5 * time.Second, v1alpha1.VerdictPassed, "None of its first"},
		"with no message": {
			func(w *world) { w.backlog = 0 },
			12 * time.Second, v1alpha1.VerdictUnjudged, "No message came",
		},
		"while the workers are paused": {
			func(w *world) { w.wq.Spec.Workers.Paused = true },
			12 * time.Second, v1alpha1.VerdictUnjudged, "The workers were paused",
		},
		"when the workers are paused after its first failures": {
			func(w *world) {
				w.fails = newRevisionFails
				for w.failedIn(newTemplate) == 0 {
					w.tick()
				}
				w.wq.Spec.Workers.Paused = true
			},
			v1alpha1.DefaultSidecarDrainTimeout, v1alpha1.VerdictUnjudged, "paused, which left too little",
		},
		"with no old pod": {func(w *world) { w.removePods(oldTemplate) }, 0, v1alpha1.VerdictUnjudged, "no old pod"},
		"when the last old pod has gone for good": {
			func(w *world) {
				w.jobTime = time.Hour
				w.observe()
				w.removePods(oldTemplate)
			},
			30 * time.Second, v1alpha1.VerdictUnjudged, "no old pod",
		},
		"after a scale to zero": {
			func(w *world) {
				w.observe()
				w.pods = nil
				w.scaledToZero = true
			},
			0, v1alpha1.VerdictUnjudged, "no old pod",
		},
		"with jobs of an hour": {
			func(w *world) { w.jobTime = time.Hour },
			v1alpha1.DefaultRolloutMaxWait, v1alpha1.VerdictUnjudged, "raise spec.workers.rolloutGuard.maxWait",
		},
		"with a shorter maxWait": {
			func(w *world) { w.jobTime = time.Hour; w.wq.Spec.Workers.RolloutGuard.MaxWait = "20s" },
			20 * time.Second, v1alpha1.VerdictUnjudged, "within 20s",
		},
		"when the only messages were bad": {
			func(w *world) {
				w.backlog = 4
				w.fails = newRevisionFails
				for _, pod := range w.podsOf(oldTemplate) {
					pod.isAsleep = true
				}
			},
			v1alpha1.DefaultRolloutMaxWait + 2*time.Second, v1alpha1.VerdictUnjudged, "too little to judge it by",
		},
		"with no message, and pods that never ask for one": {
			func(w *world) {
				w.backlog = 0
				for _, pod := range w.podsOf(newTemplate) {
					pod.queue.Consumers = 0
				}
			},
			v1alpha1.DefaultRolloutMaxWait, v1alpha1.VerdictUnjudged, "had not asked for work",
		},
		"with pods that seldom poll": {
			func(w *world) {
				for _, pod := range w.pods {
					pod.isAsleep = true
				}
			},
			v1alpha1.DefaultRolloutMaxWait, v1alpha1.VerdictUnjudged, "Only 0 of its jobs",
		},
		"in an outage": {
			func(w *world) { w.fails = failsAtRandom(w, 1) },
			10 * time.Second, v1alpha1.VerdictUnjudged, "as in an outage",
		},
		"in an outage that spares a few jobs": {
			func(w *world) {
				w.fails = func(pod *worker, _ int) bool { return pod.template == oldTemplate || pod.queue.Delivered > 1 }
			},
			20 * time.Second, v1alpha1.VerdictUnjudged, "as in an outage",
		},
		"with Celery": {
			func(w *world) { w.podsOf(newTemplate)[0].report.Client = contract.CeleryClient },
			5 * time.Second, v1alpha1.VerdictUnjudged, "task_acks_late=True",
		},
		"with acks that come at once": {
			func(w *world) { w.jobTime = 100 * time.Microsecond },
			5 * time.Second, v1alpha1.VerdictUnjudged, "acks before the job",
		},
		"with no-ack": {
			func(w *world) { w.podsOf(newTemplate)[0].queue.NoAck = true },
			0, v1alpha1.VerdictUnsupported, "no-ack",
		},
		"without reports": {
			func(w *world) {
				for _, pod := range w.pods {
					pod.isSilent = true
				}
			},
			30 * time.Second, v1alpha1.VerdictUnsupported, "port 15680",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1)
			w.release(newTemplate, 2)
			c.setUp(w)
			got := w.awaitVerdict(c.within)
			if got.Verdict != c.verdict || !strings.Contains(got.Message, c.message) {
				t.Fatalf("after %s it is %s: %s", w.now, got.Verdict, got.Message)
			}
			if warns := w.result.Unguarded.Exists(); warns != (c.verdict == v1alpha1.VerdictUnsupported) {
				t.Errorf("the warning is %q", w.result.Unguarded)
			}
			w.pass(w.settingsDelay)
			if w.isHeld(newTemplate) {
				t.Error("its pods are still not ready")
			}
		})
	}
}

func TestAFailingReleaseWaitsForTheOldPodsLongJobs(t *testing.T) {
	for name, c := range map[string]struct{ jobTime, before time.Duration }{
		"before any has ended": {jobTime: 5 * time.Minute, before: time.Second},
		"once they are timed":  {jobTime: 15 * time.Minute, before: time.Hour},
	} {
		w := newWorld(1)
		w.jobTime = c.jobTime
		w.fails = newRevisionFails
		w.pass(c.before)
		w.release(newTemplate, 2)
		if got := w.awaitVerdict(6 * time.Hour); got.Verdict != v1alpha1.VerdictHalted || w.failedIn(newTemplate) > 16 {
			t.Errorf("%s: after %s and %d failures it is %s: %s", name, w.now, w.failedIn(newTemplate), got.Verdict, got.Message)
		}
	}
}

// hungWorld has old pods that have done quick jobs, and now all hang.
func hungWorld() *world {
	w := newWorld(1)
	w.pass(10 * time.Second)
	quick := w.jobTime
	w.jobTime = 1000 * time.Hour
	w.pass(2 * time.Second)
	w.jobTime = quick
	return w
}

func TestAFixPassesTheBadMessagesOnWhichTheOldPodsHang(t *testing.T) {
	w := hungWorld()
	lastBad := w.taken + 8
	w.fails = func(_ *worker, n int) bool { return n <= lastBad }
	w.release(newTemplate, 2)
	got := w.awaitVerdict(v1alpha1.DefaultRolloutMaxWait + 10*time.Second)
	wantMentions(t, got.Message, "the old pods end no job", "workqueue.dev/accept-template=new")
	if got := w.awaitVerdict(v1alpha1.DefaultRolloutMaxWait + 30*time.Second); got.Verdict != v1alpha1.VerdictPassed {
		t.Errorf("after %s it is %s: %s", w.now, got.Verdict, got.Message)
	}
}

func TestABadReleaseFailsFewJobsWhileTheOldPodsHang(t *testing.T) {
	w := hungWorld()
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	if got := w.awaitVerdict(30 * time.Minute); got.Verdict != v1alpha1.VerdictJudging || w.failedIn(newTemplate) > 20 {
		t.Errorf("after %d failures it is %s: %s", w.failedIn(newTemplate), got.Verdict, got.Message)
	}
	if got := w.awaitVerdict(time.Hour); got.Verdict != v1alpha1.VerdictUnjudged {
		t.Errorf("after %s it is still %s: %s", w.now, got.Verdict, got.Message)
	}
}

func TestAReleaseThatOnlyGivesMessagesBackIsHaltedOnceItHasHadTimeToWarmUp(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.requeues = true
	w.release(newTemplate, 2)
	if got := w.awaitVerdict(v1alpha1.DefaultRolloutMaxWait / 2); got.Verdict != v1alpha1.VerdictHalted {
		t.Errorf("it is %s: %s", got.Verdict, got.Message)
	}
}

func TestAPoisonMessageHaltsNothingHoweverOftenItReachesTheCanaries(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.requeues = true
	w.redelivers = true
	w.release(newTemplate, 2)
	if got := w.awaitVerdict(3 * time.Minute); got.Verdict != v1alpha1.VerdictJudging {
		t.Fatalf("it is %s: %s", got.Verdict, got.Message)
	}
	w.fails = failsAtRandom(w, 0)
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictPassed {
		t.Errorf("once the message has gone it is %s: %s", got.Verdict, got.Message)
	}
}

func TestTheRetriesOfOnePoisonMessageHaltNothing(t *testing.T) {
	w := newWorld(1)
	delays := slices.Repeat([]v1alpha1.Duration{"5s"}, 9)
	w.wq.Spec.Failures.RetryDelays = delays
	w.fails = newRevisionFails
	w.release(newTemplate, 1)
	canary := w.podsOf(newTemplate)[0]
	// The canary gets each attempt of the message, and nothing else.
	for range len(delays) + 1 {
		canary.isAsleep = false
		w.tick()
		canary.isAsleep = true
		w.pass(5 * time.Second)
	}
	if got := w.newest(); got.Verdict != v1alpha1.VerdictJudging || got.Jobs < int32(len(delays)) {
		t.Fatalf("after %d jobs it is %s: %s", got.Jobs, got.Verdict, got.Message)
	}

	canary.isAsleep = false
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictHalted {
		t.Errorf("once other messages fail too it is %s: %s", got.Verdict, got.Message)
	}
}

func TestAFailingReleaseWaitsForTheNextBurstIfTheOldPodsFinishThisOne(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.backlog = 25
	w.release(newTemplate, 2)
	if got := w.awaitVerdict(10 * time.Minute); got.Verdict != v1alpha1.VerdictJudging {
		t.Fatalf("it is %s: %s", got.Verdict, got.Message)
	}
	w.backlog = 100
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictHalted {
		t.Errorf("after the next burst it is %s: %s", got.Verdict, got.Message)
	}
}

func TestAReleaseThatNeverAsksForWorkDoesNotReplaceOneThatDoes(t *testing.T) {
	w := newWorld(1)
	w.release(newTemplate, 2)
	for _, pod := range w.podsOf(newTemplate) {
		pod.isAsleep = true
		pod.queue.Consumers = 0
	}
	got := w.awaitVerdict(5 * time.Minute)
	if !strings.Contains(got.Message, "not asked for work") || !w.isHeld(newTemplate) {
		t.Errorf("it is %s: %s", got.Verdict, got.Message)
	}
}

func TestTheAllowanceGoesToTheCanariesThatAskForWork(t *testing.T) {
	w := newWorld(1)
	w.release(newTemplate, 10)
	canaries := w.podsOf(newTemplate)
	for _, pod := range canaries {
		pod.isAsleep = true
		pod.queue.Consumers = 0
	}
	w.pass(2 * time.Second)
	canaries[9].isAsleep = false
	canaries[9].queue.Consumers = 1
	if got := w.awaitVerdict(10 * time.Second); got.Verdict != v1alpha1.VerdictPassed {
		t.Errorf("it is %s: %s", got.Verdict, got.Message)
	}
}

func TestAFailingReleaseIsHaltedAlthoughTheOldPodsAreReplacedMeanwhile(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	w.observe()
	w.removePods(oldTemplate)
	w.observe()
	w.addPods(oldTemplate, 1)
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictHalted {
		t.Errorf("it is %s: %s", got.Verdict, got.Message)
	}
}

func TestAReleaseIsJudgedIfThePauseEndsInTime(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.wq.Spec.Workers.Paused = true
	w.release(newTemplate, 2)
	wantMentions(t, w.awaitVerdict(5*time.Second).Message, "The workers are paused")
	w.wq.Spec.Workers.Paused = false
	if got := w.awaitVerdict(time.Minute); got.Verdict != v1alpha1.VerdictHalted {
		t.Errorf("it is %s: %s", got.Verdict, got.Message)
	}
}
