package crew

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestTheSharesInForceNeverPassTheLimitAndEndEven(t *testing.T) {
	const limit = 20
	for seed := range uint64(200) {
		r, s := rand.New(rand.NewPCG(seed, 0)), newScene(t)
		s.work.Spec.Workers.RateLimit = &v1alpha1.RateLimit{Jobs: limit}
		written, inForce := &contract.Settings{Rate: &contract.Rate{}}, map[string]float64{}
		for step := range 70 {
			// Pods come, drain and go, and follow the settings when they please. In the end all do.
			if calm := step >= 60; !calm && r.IntN(3) == 0 || len(s.pods) == 0 {
				s.add(fmt.Sprint(step))
			} else if at := r.IntN(len(s.pods)); !calm && s.pods[at].Terminating {
				delete(inForce, s.pods[at].Name)
				s.pods = slices.Delete(s.pods, at, at+1)
			} else if !calm && r.IntN(3) == 0 {
				s.pods[at].Terminating = true
			}
			var sum float64
			for _, pod := range s.pods {
				if report := s.reports[pod.Name]; step >= 60 || r.IntN(2) == 0 {
					if report.Revision, inForce[pod.Name] = written.Revision, written.Rate.Shares[pod.Name]; pod.Terminating {
						report.Gate, inForce[pod.Name] = contract.GateDraining, 0
					}
				}
				sum += inForce[pod.Name]
			}
			if sum > limit*1.0001 {
				t.Fatalf("seed %d, step %d: %v are in force", seed, step, inForce)
			}
			s.pass(time.Second)
			if shares := s.Shares(s.crew, s.work.Spec.Workers, written, s.now); !maps.Equal(shares, written.Rate.Shares) {
				if step == 69 {
					t.Errorf("seed %d: the shares still change", seed)
				}
				written = &contract.Settings{Revision: fmt.Sprint(step), Rate: &contract.Rate{Shares: shares}}
			}
		}
		for _, pod := range s.crew.live() {
			if even := limit / float64(len(s.crew.live())); math.Abs(inForce[pod.Name]-even) > 0.001 {
				t.Errorf("seed %d: %v are in force, want %v each", seed, inForce, even)
			}
		}
	}
}

func TestASlowRateIsOnePodsUntilThatIsFull(t *testing.T) {
	s := newScene(t, "a", "b")
	s.work.Spec.Workers.RateLimit = &v1alpha1.RateLimit{Jobs: 1, Per: "16s"}
	written := &contract.Settings{Rate: &contract.Rate{Shares: map[string]float64{"b": 1.0 / 16}}}
	for _, want := range []string{"map[a:0 b:0.0625]", "map[a:0 b:0]", "map[a:0.0625 b:0]"} {
		s.pass(time.Second)
		if written.Rate.Shares = s.Shares(s.crew, s.work.Spec.Workers, written, s.now); fmt.Sprint(written.Rate.Shares) != want {
			t.Errorf("got %v, want %s", written.Rate.Shares, want)
		}
		s.queue("b").Held = 1
	}
}
