package pods

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestOnlyAPodWithoutTheSidecarIsToldThatJobsPerPodNeedsIt(t *testing.T) {
	for image, want := range map[string]bool{"": true, "sidecar": false} {
		pod := Pod{KeepsFinishing: true, SidecarImage: image}
		if advice := pod.Advice(); strings.Contains(advice, "spec.workers.sidecar") != want {
			t.Errorf("with the image %q: %s", image, advice)
		}
	}
}

func TestAPodThatOnlyTheGuardKeepsUnreadyIsNotStarting(t *testing.T) {
	for holdsRollout, want := range map[bool]v1alpha1.PodState{true: v1alpha1.PodIdle, false: v1alpha1.PodStarting} {
		pod := Pod{Report: &contract.Report{HoldsRollout: holdsRollout}, TakesWork: true, ActivityKnown: true, WorkedAt: time.Now()}
		if got := pod.Status(nil).State; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACrashCountsAsAFailedJob(t *testing.T) {
	jobs := Jobs{Done: 9, Crashed: 3}
	if got := *jobs.FailurePercent(); got != 25 {
		t.Errorf("%d%% failed", got)
	}
}
