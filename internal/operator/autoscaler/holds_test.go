package autoscaler

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/queuestats"
)

func TestANoAckWorkersPodStaysAsLongWithoutTheSidecarAsWithIt(t *testing.T) {
	for _, sidecar := range []*v1alpha1.Sidecar{{}, nil} {
		s := newScene(40, 0)
		s.policy = config.PolicyOf(&v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Sidecar: sidecar}, Scaling: &v1alpha1.Scaling{MaxReplicas: 1}})
		s.deployment.Pods[0].AutoAck = true
		s.decide()
		s.ready = 0
		s.expect(t, 1, v1alpha1.DefaultSidecarDrainTimeout)
		s.says(t, 0, "nothing")
	}
}

func TestAPodThatEmptiedTheQueueStaysUntilTheBrokerCanHaveShownWhetherItAcks(t *testing.T) {
	s := newScene(40, 0)
	s.policy.ScaleDownDelay = 0
	s.deployment.Pods[0].TakesWork = false
	s.spoil = func(c *queuestats.Counts) { c.Probe.Consumers = 1 }
	s.decide()
	s.ready = 0
	s.after(config.BrokerViewAge).says(t, 1, "whether the worker acks")
	s.after(config.BrokerViewAge).says(t, 0, "nothing")
}

func TestBusyPodsDoNotDrainIfTheirRealGracePeriodIsTooShort(t *testing.T) {
	for gracePeriod, want := range map[time.Duration]int32{30 * time.Minute: 1, 25 * time.Second: 3} {
		s := newScene(0, 1, 1, 1).byWait(20 * time.Second).reporting()
		s.policy.Concurrency = 8
		s.policy.Prefetch = 8
		s.policy.DrainTimeout = 30 * time.Minute
		for i := range s.deployment.Pods {
			s.deployment.Pods[i].GracePeriod = gracePeriod
		}
		s.says(t, want, "")
	}
}

// holdingRejects has a pod's sidecar keep so many rejected messages, which the broker counts as unacked.
func (s *scene) holdingRejects(pod int, messages int64) *scene {
	s.unacked += messages
	return s.tell(pod, func(_ *contract.Report, q *contract.QueueReport) { q.HeldRejects = messages })
}

func TestHeldRejectsKeepTheirPodAndNoOther(t *testing.T) {
	s := newScene(0, 0, 0, 0).reporting(0, 1).holdingRejects(0, 30)
	s.expect(t, 1, time.Hour)
	d := s.says(t, 1, "only held-back messages are unacked: 0 pods; pods that hold rejected messages stay")
	if !slices.Equal(d.Remove, []string{"p1", "p2"}) {
		t.Errorf("it removes %v", d.Remove)
	}
}

func TestASpentPodThatStaysForItsRejectsLeavesRoomForAnother(t *testing.T) {
	s := newScene(0, 0).reporting().gates(contract.GateExhausted).holdingRejects(0, 1)
	s.says(t, 1, "rejected messages stay")
	s.ready = 1
	s.says(t, 2, "only rejected messages are held by 1 pod")
}

func TestAMissedTargetIsPutDownToTheAckTimeoutAndNotToMaxReplicas(t *testing.T) {
	s := newScene(500, 1).byWait(time.Second).reporting()
	s.policy.Max = 1
	s.deployment.AckTimeouts = true
	var d verdict
	for range 30 {
		d = s.finish(0, 1, time.Second).after(time.Second).decide()
	}
	if advice := d.Caveat.Message; !strings.Contains(advice, "spec.queue.ackTimeout") || strings.Contains(advice, "maxReplicas") {
		t.Errorf("got %q", advice)
	}
}

func TestJobsAreStillTimedWhenAPodsCountersAreHuge(t *testing.T) {
	s := newScene(0, 1).byWait(0).reporting()
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) {
		q.Acked = 1 << 60
		q.Timed = 1 << 60
		q.JobTime = math.MaxInt64 - time.Second
	})
	s.decide()
	s.byWait(0)
	if d := s.finish(0, 5, 2*time.Second).after(time.Second).decide(); d.JobTime != 2*time.Second {
		t.Errorf("learned a job time of %s", d.JobTime)
	}
}
