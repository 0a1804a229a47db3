package rollout_test

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods/podstest"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/operator/rollout"
)

// Each canary here connects, and then never asks for a message.
func TestACanaryGetsTheWholeIdleTimeoutFromWhenItsWorkerIsUp(t *testing.T) {
	const idleTimeout = 2 * time.Minute
	cases := map[string]struct {
		// These are the pod's ages at which its worker dials, its probe passes, and the guard lets it through.
		dials, probePasses, letThrough time.Duration
		upAt                           time.Duration
	}{
		"its image is slow to pull":         {dials: 3 * time.Minute, letThrough: time.Hour, upAt: 3 * time.Minute},
		"it loads behind its own probe":     {dials: time.Second, probePasses: 5 * time.Minute, letThrough: time.Hour, upAt: 5 * time.Minute},
		"it is let through while it idles":  {dials: time.Second, letThrough: time.Minute, upAt: time.Second},
		"it is let through before it dials": {dials: time.Minute, letThrough: time.Second, upAt: time.Second},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			d := podstest.New("canary")
			pod := d.Pods[0]
			pod.ReadySince = time.Time{}
			d.Queue("canary").Consumers = 0
			report := d.Reports["canary"]

			var monitor health.Monitor
			guarded := rollout.Result{Settings: &contract.Rollout{}}
			in := health.Input{
				Spec:   &v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}},
				Counts: queuestats.Counts{Probe: &queuestats.Probe{Ready: 1}},
			}
			for age := time.Second; age <= c.upAt+idleTimeout; age += time.Second {
				d.Tick(func() {
					if age >= c.dials {
						report.Connects = 1
					}
					pod.HasUnreadyContainer = age < c.probePasses
					report.HoldsRollout = age < c.letThrough
					if age == c.letThrough {
						pod.ReadySince = d.Now
					}
				})
				in.Now = d.Now
				in.State = d.State
				in.State.Pods = guarded.EffectivePods(d.State.Pods)
				monitor.CheckFlow(in)
				isReplaced := len(monitor.BeginReplacements(in)) > 0
				if isDue := age == c.upAt+idleTimeout; isReplaced != isDue {
					t.Fatalf("at the age of %s, it being replaced is %t", age, isReplaced)
				}
			}
		})
	}
}
