package pods

import (
	"strings"
	"testing"
)

func TestOnlyAPodWithoutTheSidecarIsToldThatJobsPerPodNeedsIt(t *testing.T) {
	for image, want := range map[string]bool{"": true, "sidecar": false} {
		pod := Pod{KeepsFinishing: true, SidecarImage: image}
		if advice := pod.Advice(); strings.Contains(advice, "spec.workers.sidecar") != want {
			t.Errorf("with the image %q: %s", image, advice)
		}
	}
}

func TestACrashCountsAsAFailedJob(t *testing.T) {
	jobs := Jobs{Done: 9, Crashed: 3}
	if got := *jobs.FailurePercent(); got != 25 {
		t.Errorf("%d%% failed", got)
	}
}
