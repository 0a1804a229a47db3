package ratelimit

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/pods/podstest"
)

func TestTheSharesInForceNeverPassTheLimitAndEndEven(t *testing.T) {
	const limit = 20
	for seed := range uint64(200) {
		r, s := rand.New(rand.NewPCG(seed, 0)), podstest.New()
		allocator, rate := &Allocator{}, Limit{PerSecond: limit, Concurrency: 1}
		written, inForce := &contract.Settings{Rate: &contract.Rate{}}, map[string]float64{}
		for step := range 70 {
			// Pods come, drain and go, and follow the settings when they please. In the end all do.
			if calm := step >= 60; !calm && r.IntN(3) == 0 || len(s.Pods) == 0 {
				s.Add(fmt.Sprint(step))
			} else if at := r.IntN(len(s.Pods)); !calm && s.Pods[at].Terminating {
				delete(inForce, s.Pods[at].Name)
				s.Pods = slices.Delete(s.Pods, at, at+1)
			} else if !calm && r.IntN(3) == 0 {
				s.Pods[at].Terminating = true
			}
			var sum float64
			for _, pod := range s.Pods {
				if report := s.Reports[pod.Name]; step >= 60 || r.IntN(2) == 0 {
					if report.Revision, inForce[pod.Name] = written.Revision, written.Rate.Shares[pod.Name]; pod.Terminating {
						report.Gate, inForce[pod.Name] = contract.GateDraining, 0
					}
				}
				sum += inForce[pod.Name]
			}
			if sum > limit*1.0001 {
				t.Fatalf("seed %d, step %d: %v are in force", seed, step, inForce)
			}
			s.Tick()
			if shares := allocator.Shares(s.Pods, rate, written, s.Now); !maps.Equal(shares, written.Rate.Shares) {
				if step == 69 {
					t.Errorf("seed %d: the shares still change", seed)
				}
				written = &contract.Settings{Revision: fmt.Sprint(step), Rate: &contract.Rate{Shares: shares}}
			}
		}
		for _, pod := range s.Pods.Live() {
			if even := limit / float64(len(s.Pods.Live())); math.Abs(inForce[pod.Name]-even) > 0.001 {
				t.Errorf("seed %d: %v are in force, want %v each", seed, inForce, even)
			}
		}
	}
}

func TestASlowRateIsOnePodsUntilThatIsFull(t *testing.T) {
	s := podstest.New("a", "b")
	allocator, rate := &Allocator{}, Limit{PerSecond: 1.0 / 16, Concurrency: 1}
	written := &contract.Settings{Rate: &contract.Rate{Shares: map[string]float64{"b": 1.0 / 16}}}
	for _, want := range []string{"map[a:0 b:0.0625]", "map[a:0 b:0]", "map[a:0.0625 b:0]"} {
		s.Tick()
		if written.Rate.Shares = allocator.Shares(s.Pods, rate, written, s.Now); fmt.Sprint(written.Rate.Shares) != want {
			t.Errorf("got %v, want %s", written.Rate.Shares, want)
		}
		s.Queue("b").Held = 1
	}
}

func TestAWorkerThatPollsSeldomKeepsItsShareBetweenPolls(t *testing.T) {
	now := time.Unix(1e9, 0)
	report := &contract.Report{}
	asleep := &pods.Pod{Name: "asleep", Report: report, PolledAt: map[string]time.Time{"tasks": now.Add(-80 * time.Second)}}
	awake := &pods.Pod{Name: "awake", Report: report, TakesWork: true}
	shares := (&Allocator{}).Shares(pods.List{asleep, awake}, Limit{PerSecond: 2, Concurrency: 1}, nil, now)
	if shares["asleep"] != 1 {
		t.Errorf("the shares are %v", shares)
	}
}
