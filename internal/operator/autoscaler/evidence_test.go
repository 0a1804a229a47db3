package autoscaler

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/queuestats"
)

func TestNoPodGoesWhileTheHolderOfAMessageIsUnknown(t *testing.T) {
	// Behind a NAT the broker shows consumers that match no pod. With AMQP 1.0 it shows none, and only counts them.
	for name, viewIsKnown := range map[string]bool{"a NAT": false, "AMQP 1.0": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(0, 0, 0, 0).byWait(time.Second)
			for i := range s.deployment.Pods {
				s.deployment.Pods[i].Known = viewIsKnown
				s.deployment.Pods[i].TakesWork = false
			}
			s.spoil = consumers(3)
			s.unacked = 1
			s.expect(t, 3, 5*time.Minute)
			s.says(t, 3, "cannot say which pods hold")
			s.unacked = 0
			s.after(time.Minute).says(t, 0, "nothing")
		})
	}
}

func TestTheSurgePodsOfARolloutDoNotRaiseTheReplicas(t *testing.T) {
	s := newScene(5, 1, 1, 1, 1, 1).reporting()
	s.policy.MessagesPerPod = 10
	s.deployment.Replicas = 4
	s.deployment.RollingOut = true
	s.says(t, 4, "pods that hold work stay")
}

func TestAPatternOfSingleActiveQueuesGetsAPodForEachThatHasMessages(t *testing.T) {
	for mainIsSingleActive, want := range map[bool]int32{false: 3, true: 4} {
		s := newScene(900).byWait(time.Second)
		s.spoil = func(c *queuestats.Counts) {
			c.Queues = []queuestats.QueueCounts{
				{Name: "main", Probe: &queuestats.Probe{}, SingleActive: mainIsSingleActive},
				{Pattern: "^t", Probe: c.Probe, SingleActive: true, MatchesWithMessages: 3},
			}
		}
		if d := s.decide(); d.Replicas < 3 || d.Replicas > want {
			t.Errorf("got %q, want 3 to %d pods", d.Reason, want)
		}
	}
}

func TestAHugeBacklogIsPutDownToMaxReplicas(t *testing.T) {
	s := newScene(1e6, 1, 1).byWait(time.Second).startingIn(10 * time.Second)
	s.policy.Max = 2
	if d := s.says(t, 2, "maxReplicas"); strings.Contains(d.Reason, "after the backlog has gone") {
		t.Errorf("got %q", d.Reason)
	}
}

func TestADecisionDoesNotSayThatNothingRunsWhilePodsDrain(t *testing.T) {
	s := newScene(0, 1, 0).reporting()
	s.deployment.Replicas = 1
	s.deployment.Pods[0].Terminating = true
	s.says(t, 0, "only draining pods hold work")
}

func TestADecisionDoesNotSayBothThatNothingRunsAndThatPodsHoldWork(t *testing.T) {
	s := newScene(0, 1, 1).byWait(time.Second)
	s.unacked = 0
	s.says(t, 2, "nothing waiting or running: 0 pods; waiting for the broker to show that the pods are idle")
}

func TestAQueueThatHasEmptiedIsNotSaidToEndNoJobs(t *testing.T) {
	s := newScene(2, 1).byWait(0).reporting()
	s.policy.Max = 1
	if d := s.work(0, time.Minute); !strings.Contains(d.Caveat.Message, "no job has ended") {
		t.Fatalf("while none ends: %q", d.Caveat.Message)
	}
	if d := s.take(2); !strings.Contains(d.Caveat.Message, "Raise spec.scaling.maxReplicas") {
		t.Errorf("afterwards: %q", d.Caveat.Message)
	}
}

func TestTheWaitIsUnknownWhileMessagesWaitInsideAPodWithoutTheSidecar(t *testing.T) {
	s := newScene(0, 0).byWait(5 * time.Second)
	s.policy.Min = 1
	s.decide()
	s.holding(1).work(1, 20*time.Second)
	if s.status().WaitP95 == "" {
		t.Fatal("with one message at a time, the wait is unknown")
	}
	if d := s.holding(36).work(1, 20*time.Second); s.status().WaitP95 != "" || d.ExpectedWait != nil {
		t.Errorf("with 36: the wait is %q, and %v is expected", s.status().WaitP95, d.ExpectedWait)
	}
	if s.holding(1).work(1, config.WaitWindow+20*time.Second); s.status().WaitP95 == "" {
		t.Error("the wait stays unknown")
	}
}

func TestEachQueueKeepsItsOwnWaitOverARestart(t *testing.T) {
	status := v1alpha1.WorkQueueStatus{Queues: []v1alpha1.QueueStatus{{Name: "main"}, {Name: "low"}}}
	s := newScene(5).byWait(time.Second)
	s.policy.ExtraQueues = []v1alpha1.QueueReference{{Name: "low", TargetWait: "5m"}}
	s.spoil = func(c *queuestats.Counts) {
		c.Queues = []queuestats.QueueCounts{{Name: "main", Probe: &queuestats.Probe{}}, {Name: "low", Probe: c.Probe}}
	}
	s.work(0, time.Minute)
	for _, when := range []string{"before", "after"} {
		s.scaler.Record(&status)
		if main, low := status.Queues[0].WaitP95, status.Queues[1].WaitP95; main != "" || low.Or(0) < 50*time.Second {
			t.Errorf("%s the restart, the waits are %q and %q", when, main, low)
		}
		s.scaler = New(&status, s.now)
	}
}
