package workload

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"workqueue.dev/operator/internal/operator/pods"
)

const waitingWorker = `status: {containerStatuses: [{name: app, restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}},
  lastState: {terminated: {exitCode: %d, startedAt: "2026-01-01T00:%02d:00Z", finishedAt: "2026-01-01T00:30:00Z"}}}]}`

func TestTheKubeletsRestartBackOffIsWorkedOutFromTheRestarts(t *testing.T) {
	for _, test := range []struct {
		restarts, minutesRun int
		want                 time.Duration
	}{{0, 1, 0}, {1, 1, 10 * time.Second}, {3, 1, 40 * time.Second}, {99, 1, 5 * time.Minute}, {99, 10, 0}} {
		pod := readPod(t, false, waitingWorker, test.restarts, 137, 30-test.minutesRun)
		if got := pod.RestartsAt.Sub(pod.StoppedAt); got != test.want || !pod.WorkerIsDown() {
			t.Errorf("%+v gives %s", test, got)
		}
	}
}

func TestAWorkerThatKeepsExitingWithZeroIsPointedToJobsPerPod(t *testing.T) {
	for exitCode, want := range map[int]bool{0: true, 1: false} {
		found := Health(&appsv1.Deployment{}, pods.List{readPod(t, false, waitingWorker, 3, exitCode, 29)})
		if strings.Contains(found.Message, "jobsPerPod") != want {
			t.Errorf("exit code %d gives: %s", exitCode, found.Message)
		}
	}
}
