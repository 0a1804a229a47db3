package autoscaler

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// sceneWithStartingPod has seen a new pod that takes no work yet.
func sceneWithStartingPod() *scene {
	s := newScene(5, 0).reporting()
	s.deployment.Pods[0].CreatedAt = s.now
	s.deployment.Pods[0].TakesWork = false
	s.decide()
	return s
}

func TestTheBrokersAbsenceIsNotLearnedAsAPodsStart(t *testing.T) {
	s := sceneWithStartingPod()
	pod := &s.deployment.Pods[0]
	pod.TakesWork = true
	s.after(5 * time.Second).decide()

	pod.TakesWork = false
	s.spoil = noCounts
	s.after(time.Minute).decide()
	s.spoil = nil
	s.after(30 * time.Second).decide()
	pod.TakesWork = true
	s.after(time.Second).decide()
	if got := s.status().PodStartDuration; got != "5s" {
		t.Errorf("a pod starts in %s", got)
	}
}

func TestARestartAfterACrashIsNotLearnedAsAPodsStart(t *testing.T) {
	s := sceneWithStartingPod()
	s.deployment.Pods[0].TakesWork = true
	s.tell(0, func(r *contract.Report, _ *contract.QueueReport) { r.Crashes = 2 })
	s.after(40 * time.Second).decide()
	if got := s.status().PodStartDuration; got != "" {
		t.Errorf("a pod starts in %s", got)
	}
}

func TestNoJobTimeIsGuessedWhileTheSidecarsHaveNoAddressYet(t *testing.T) {
	s := newScene(28, 1).byWait(0).with(eightSlots)
	pod := &s.deployment.Pods[0]
	pod.SidecarImage = "sidecar"
	pod.Ready = false
	if d := s.work(5, 30*time.Second); d.JobTime != 0 {
		t.Errorf("a job takes %s", d.JobTime)
	}

	// A ready pod that does not report may never do so.
	pod.Ready = true
	if d := s.work(5, 30*time.Second); d.JobTime == 0 {
		t.Error("no job time is learned")
	}
}

func TestAWaitForCrashedWorkersIsPutDownToTheCrashes(t *testing.T) {
	s := newScene(30, 0).byWait(time.Second).reporting()
	s.policy.Max = 1
	pod := &s.deployment.Pods[0]
	pod.Ready = false
	pod.TakesWork = false
	s.tell(0, func(r *contract.Report, _ *contract.QueueReport) { r.Mishap = contract.MishapCrashed })
	if d := s.work(0, time.Minute); !strings.Contains(d.Caveat.Message, "workers crashed") {
		t.Errorf("while the worker is down: %q", d.Caveat.Message)
	}

	pod.Ready = true
	pod.TakesWork = true
	if d := s.finish(0, 1, time.Second).work(0, 3*time.Second); !strings.Contains(d.Caveat.Message, "workers crashed") {
		t.Errorf("once it is back: %q", d.Caveat.Message)
	}
}

func TestASmallBacklogAtMaxReplicasIsPutDownToMaxReplicas(t *testing.T) {
	s := newScene(15, 1).byWait(time.Second).startingIn(40 * time.Second)
	s.policy.Max = 1
	s.says(t, 1, "maxReplicas")
}
