package autoscaler

import (
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

func eightSlots(s *scene) {
	s.policy.Concurrency = 8
	s.policy.Prefetch = 8
}

func (s *scene) withLostJobs(pod int, jobs int64) *scene {
	return s.tell(pod, func(r *contract.Report, _ *contract.QueueReport) { r.LostJobs = jobs })
}

// withSuspects has a pod's sidecar withhold so many suspects, which the broker counts as unacked.
func (s *scene) withSuspects(pod int, messages int64) *scene {
	s.unacked += messages
	return s.tell(pod, func(_ *contract.Report, q *contract.QueueReport) { q.Suspects = messages })
}

func TestAnotherPodStartsBesideOneThatIsCautious(t *testing.T) {
	for name, s := range map[string]*scene{
		"with a job time":  newScene(7, 1).byWait(20 * time.Second),
		"without one":      newScene(7, 1).byWait(0),
		"by messages only": newScene(7, 1).with(func(s *scene) { s.policy.MessagesPerPod = 8 }),
	} {
		t.Run(name, func(t *testing.T) {
			s.with(eightSlots).reporting().says(t, 1, "7 waiting")
			s.gates(contract.GateCautious).says(t, 2, "1 pod cannot use 7 slots after a job went wrong")
			s.expect(t, 2, 10*time.Second)
		})
	}
}

func TestAnotherPodStartsBesideOneThatHasTimedOut(t *testing.T) {
	s := newScene(3, 1).byWait(20 * time.Second).with(eightSlots).reporting().gates(contract.GateTimedOut)
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Overdue = 1 })
	s.says(t, 2, "3 waiting and 0 running")
	s.ready = 0
	s.says(t, 1, "pods that may still run a job stay")
}

func TestAPodHasNoMoreSlotsThanItsJobsPerPodLeave(t *testing.T) {
	for jobsPerPod, want := range map[int64]int32{1: 3, 20: 2} {
		s := newScene(2, 1).byWait(5 * time.Minute).with(eightSlots).reporting().gates(contract.GateExhausted)
		s.policy.JobsPerPod = jobsPerPod
		s.says(t, want, "jobsPerPod")
	}
}

func TestNoPodIsAddedInAnOutage(t *testing.T) {
	s := newScene(500, 0, 0).byWait(time.Second).reporting().gates(contract.GateBackoff, contract.GateBackoff)
	s.says(t, 2, "pods back off")

	// Pods that were on their way have yet to fail.
	s.holding(0, 0, 1, 1, 1).reporting().gates(contract.GateBackoff, contract.GateBackoff)
	s.expect(t, 5, time.Minute)

	s.finish(4, 1, time.Second).says(t, 50, "maxReplicas")
}

func TestAPodWithLostJobsIsBusy(t *testing.T) {
	s := newScene(0, 0, 0, 0).byWait(time.Second).reporting().withLostJobs(0, 1)
	s.policy.DrainTimeout = time.Hour
	s.with(eightSlots).expect(t, 1, time.Hour)
	if d := s.says(t, 1, "pods that may still run a job stay"); !slices.Equal(d.Remove, []string{"p1", "p2"}) {
		t.Errorf("it removes %v", d.Remove)
	}
	s.deployment.Pods[0].Ready = false
	s.says(t, 3, "would be the first to go")
}

func TestOnlyAHandlersLostJobKeepsItsSlot(t *testing.T) {
	s := newScene(1, 0).byWait(time.Minute).reporting().withLostJobs(0, 1)
	s.says(t, 1, "1 waiting and 0 running")
	s.deployment.HasHandler = true
	s.says(t, 2, "1 pod cannot use 1 slot")
}

func TestSuspectsKeepTheirPodAndAddNone(t *testing.T) {
	s := newScene(0, 0, 0, 0).reporting().withSuspects(0, 5)
	s.expect(t, 1, time.Hour)
	d := s.says(t, 1, "only held-back messages are unacked: 0 pods; pods that hold suspected poison messages stay")
	if !slices.Equal(d.Remove, []string{"p1", "p2"}) {
		t.Errorf("it removes %v", d.Remove)
	}
}

func TestLongJobsAfterAFewQuickRejectsGetAPodEach(t *testing.T) {
	s := newScene(0, 0).byWait(0).reporting()
	s.decide()
	s.after(time.Second).tell(0, func(_ *contract.Report, q *contract.QueueReport) {
		q.Delivered = 5
		q.Rejected = 5
	})
	s.work(0, 12*time.Second)

	s.ready = 3
	s.unacked = 1
	s.deployment.Pods[0].Unacked = 1
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) {
		q.Delivered++
		q.Held = 1
	})
	s.work(0, 15*time.Second)
	s.says(t, 4, "3 waiting and 1 running")
}
