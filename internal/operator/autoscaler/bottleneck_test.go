package autoscaler

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/bottleneck"
)

const hugeBacklog = 20_000

func forEachSeed(t *testing.T, name string, seeds uint64, check func(t *testing.T, seed uint64)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(name, " seed ", seed), func(t *testing.T) {
			t.Parallel()
			check(t, seed)
		})
	}
}

// runUntil runs the plant until its limit is in a phase.
func (p *plant) runUntil(t *testing.T, phase bottleneck.Phase) {
	t.Helper()
	for range 600 {
		if p.run(time.Second); p.last.Snapshot.Bottleneck.Phase == phase {
			return
		}
	}
	t.Fatalf("phase %d has not come: %q", phase, p.last.Decision.Reason)
}

func TestWhereTwoPodsGiveAllTheThroughputAtMostFiveRunUntilTheLimitLifts(t *testing.T) {
	for name, c := range map[string]struct {
		dependency dependency
		size       jobSize
		// Without arrivals, there is one huge backlog.
		arrivals float64
	}{
		"a pool":                 {pooled(2), uniform(0.5), 0},
		"a shared CPU":           {shared(2), uniform(0.2), 0},
		"jobs that end in waves": {shared(2), constant(2), 0},
		"steady arrivals":        {pooled(2), uniform(0.5), 5},
		"thrashing":              {thrashing(3), uniform(0.5), 0},
	} {
		forEachSeed(t, name, 3, func(t *testing.T, seed uint64) {
			p := newPlant(seed, c.dependency, c.size)
			p.arrivals = c.arrivals
			if c.arrivals == 0 {
				p.waiting = hugeBacklog
			}
			p.run(3 * time.Minute)

			held := p.run(3 * time.Minute)
			if possible := 2 * (3 * time.Minute).Seconds(); held.most > 5 || held.work < 0.95*possible {
				t.Errorf("up to %d pods did %.0f s of work, of a possible %.0f", held.most, held.work, possible)
			}
			for caveat := range held.caveats {
				if !strings.Contains(caveat, "Throughput has stopped growing") || strings.Contains(caveat, "maxReplicas") {
					t.Fatalf("the status said %q", caveat)
				}
			}

			p.dependency = unlimited
			p.waiting += hugeBacklog
			if p.run(2 * time.Minute); p.last.Decision.Replicas != 10 || p.last.Caveat.Reason == v1alpha1.ReasonDependencySaturated {
				t.Errorf("two minutes after the limit lifted: %q, %+v", p.last.Decision.Reason, p.last.Caveat)
			}
		})
	}
}

func TestABottleneckIsFoundWithoutLosingThroughput(t *testing.T) {
	for name, c := range map[string]struct {
		capacity    int
		size        jobSize
		concurrency int64
		maxReplicas int32
		podStart    time.Duration
		wantAtMost  int32
	}{
		"room for four":        {4, uniform(1), 1, 10, 3 * time.Second, 8},
		"room for twelve":      {12, uniform(1), 1, 60, 3 * time.Second, 30},
		"pods of eight slots":  {30, uniform(1), 8, 20, 3 * time.Second, 9},
		"slow pods":            {2, uniform(0.5), 1, 10, 40 * time.Second, 5},
		"job times that vary":  {2, exponential(0.3), 1, 20, 3 * time.Second, 10},
		"a heavy tail as well": {2, logNormal(0.3, 1), 1, 20, 3 * time.Second, 10},
	} {
		forEachSeed(t, name, 2, func(t *testing.T, seed uint64) {
			p := newPlant(seed, pooled(c.capacity), c.size)
			p.policy.Concurrency = c.concurrency
			p.policy.Max = c.maxReplicas
			p.podStart = c.podStart
			p.waiting = 10 * hugeBacklog
			const period = 10 * time.Minute
			all := p.run(period)
			if share := all.work / (float64(c.capacity) * (period - c.podStart).Seconds()); share < 0.95 {
				t.Errorf("it did %.0f%% of the possible work", 100*share)
			}
			if later := p.run(2 * time.Minute); later.fewest > c.wantAtMost || later.confirmed == 0 {
				t.Errorf("at least %d pods ran: %q", later.fewest, p.last.Decision.Reason)
			}
		})
	}
}

func TestADependencyThatSlowsDownUnderASteadyLoadIsFound(t *testing.T) {
	forEachSeed(t, "pool", 3, func(t *testing.T, seed uint64) {
		p := newPlant(seed, unlimited, uniform(0.5))
		p.arrivals = 8
		p.run(5 * time.Minute)
		p.dependency = pooled(2)
		if p.run(3 * time.Minute); p.last.Decision.Replicas > 5 {
			t.Errorf("got %q", p.last.Decision.Reason)
		}
	})
}

func TestHealthyWorkIsNeverHeldBack(t *testing.T) {
	sizes := map[string]jobSize{"even": uniform(1), "slow": uniform(5), "exponential": exponential(1), "heavy-tailed": logNormal(1, 1.5)}
	for name, size := range sizes {
		for _, factor := range []float64{1, 3, 0.4} {
			forEachSeed(t, fmt.Sprint(name, " jobs times ", factor), 1, func(t *testing.T, seed uint64) {
				p := newPlant(seed, unlimited, size)
				p.waiting = hugeBacklog
				before := p.run(3 * time.Minute)
				p.size = scaled(size, factor)
				after := p.run(12 * time.Minute)

				share := (before.work + after.work) / (float64(p.policy.Max) * p.now.Sub(start).Seconds())
				if confirmed := before.confirmed + after.confirmed; share < 0.95 || confirmed > 0 {
					t.Errorf("it did %.0f%% of the possible work, and claimed a bottleneck for %s", 100*share, confirmed)
				}
			})
		}
	}
}

func TestJobsThatGetLighterDuringATestConfirmNothing(t *testing.T) {
	forEachSeed(t, "even", 3, func(t *testing.T, seed uint64) {
		p := newPlant(seed, unlimited, uniform(1))
		p.waiting = hugeBacklog
		p.runUntil(t, bottleneck.Testing)
		p.size = uniform(0.5)
		if after := p.run(3 * time.Minute); after.confirmed > 0 || p.last.Decision.Replicas != 10 {
			t.Errorf("it claimed a bottleneck for %s, and ended with %q", after.confirmed, p.last.Decision.Reason)
		}
	})
}

func TestNoTestIsMadeWhereItWouldCostTooMuchOrTellNothing(t *testing.T) {
	twoKinds := func(r *rand.Rand) float64 { return oneOf(r, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 10) }
	for name, change := range map[string]func(*plant){
		"a backlog of three minutes": func(p *plant) { p.waiting = 1800 },
		"a wait within the target":   func(p *plant) { p.policy.TargetWait = 35 * time.Minute },
		"jobs of two kinds":          func(p *plant) { p.size = twoKinds },
		"a rate limit":               func(p *plant) { p.policy.Rate = 100 },
		"two pods":                   func(p *plant) { p.policy.Max = 2 },
		"minReplicas":                func(p *plant) { p.policy.Min = 10 },
	} {
		forEachSeed(t, name, 1, func(t *testing.T, seed uint64) {
			p := newPlant(seed, unlimited, uniform(1))
			p.waiting = hugeBacklog
			change(p)
			for range 170 {
				if p.run(time.Second); p.last.Snapshot.Bottleneck.Pods > 0 {
					t.Fatalf("got %q", p.last.Decision.Reason)
				}
			}
		})
	}
}

func TestTheLimitEndsWithTheBacklog(t *testing.T) {
	p := newPlant(0, pooled(2), uniform(0.5))
	p.waiting = hugeBacklog
	p.runUntil(t, bottleneck.Holding)
	p.waiting = 0
	p.run(time.Second)
	if caveat := p.last.Caveat; caveat.Reason != v1alpha1.ReasonTargetMissed || !strings.HasSuffix(caveat.Message, "was saturated.") {
		t.Errorf("the status should give the past cause and no advice, but says %+v", caveat)
	}
	p.waiting = hugeBacklog
	if p.run(time.Second); p.last.Decision.Replicas != 10 {
		t.Errorf("the next backlog got %q", p.last.Decision.Reason)
	}
}
