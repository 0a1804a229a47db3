package forecast

import (
	"math/rand/v2"
	"testing"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

func TestTheLongestLookbackIsKeptInBoundedSpace(t *testing.T) {
	policy := &config.Policy{Max: 50, TargetWait: 2 * time.Second, Lookback: 6 * time.Hour}
	r, now := rand.New(rand.NewPCG(1, 1)), time.Unix(1e9, 0)
	var f Forecaster
	for range 700 {
		now = now.Add(time.Duration(1+r.IntN(80)) * time.Second)
		// Without a job time there is no backtest, which keeps this quick.
		queue := QueueSample{Target: policy.TargetWait, Arrived: float64(1 + r.IntN(1e6))}
		f.Observe(policy, Sample{Now: now, SlotsPerPod: 1, Queues: []QueueSample{queue}})
	}
	restored := Restore(f.Stored(), now).arrivals
	if len(f.arrivals) > config.ArrivalPoints+1 || len(f.Stored()) > 4096 || restored.Growth() < 0.99*f.arrivals.Growth() {
		t.Errorf("%d points, stored in %d bytes, with %v of %v", len(f.arrivals), len(f.Stored()), restored.Growth(), f.arrivals.Growth())
	}
}
