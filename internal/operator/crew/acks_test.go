package crew

import (
	"math"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/workload"
)

// wantNoAck looks at the pods once more, and carries the answer over as the status does.
func (s *scene) wantNoAck(want bool) {
	s.t.Helper()
	s.pass(time.Second)
	s.broker.WasNoAck = s.crew.NoAckWorker(s.broker)
	if s.broker.WasNoAck != want {
		s.t.Errorf("the worker being no-ack is %t, want %t", s.broker.WasNoAck, want)
	}
}

func newSceneWithoutSidecar(t *testing.T) *scene {
	s := newScene(t, "a")
	s.pods[0].Sidecar = workload.Sidecar{}
	s.pods[0].Drains = false
	clear(s.reports)
	return s
}

func TestAWorkerCountsAsNoAckUntilOneIsSeenToAck(t *testing.T) {
	s := newSceneWithoutSidecar(t)
	s.wantNoAck(false)
	s.broker.ByPod["a"] = consumers.Use{Consumers: []consumers.Consumer{{AutoAck: true, NoAck: true}}}
	s.wantNoAck(true)

	// It has lost its connection, and works through its buffer.
	clear(s.broker.ByPod)
	s.wantNoAck(true)
	if !s.crew.ForScaling()[0].AutoAck {
		t.Error("the pod's jobs are taken to show as unacked")
	}

	pods := s.pods
	s.pods = nil
	s.wantNoAck(true)
	s.pods = pods
	s.broker.ByPod["a"] = consumers.Use{Consumers: []consumers.Consumer{{Prefetch: 1}}}
	s.wantNoAck(false)
}

func TestANoAckConsumerBehindANATIsTakenForThePodsOwn(t *testing.T) {
	s := newSceneWithoutSidecar(t)
	for _, noAck := range []bool{true, false} {
		channels := []consumers.Channel{{PeerHost: "192.0.2.1", Consumers: []consumers.Consumer{{Queue: "tasks", NoAck: noAck}}}}
		s.broker.Mapping = consumers.Map(channels, []string{"tasks"}, "team", []consumers.Pod{s.pods[0].Pod})
		s.wantNoAck(noAck)
	}
}

func TestAPodIsProtectedAgainOnceItStopsReportingNoAck(t *testing.T) {
	s := newScene(t, "a")
	for _, noAck := range []bool{true, false} {
		s.queue("a").NoAck = noAck
		s.wantNoAck(noAck)
		if s.crew[0].Protected == noAck {
			t.Errorf("with no-ack %t, the pod is %+v", noAck, s.crew[0])
		}
	}
}

func TestAJobThatOutlastsTheAckTimeoutIsNamedUntilThatIsRaisedOrLongPast(t *testing.T) {
	for name, end := range map[string]func(*scene){
		"raised":    func(s *scene) { s.work.Spec.Queue.AckTimeout = "1h" },
		"long past": func(s *scene) { s.pass(leastAckTimeoutMemory) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "a")
			s.work.Spec.Queue.AckTimeout = "1m"
			s.pass(time.Second)
			s.want(s.caveat, "")
			s.queue("a").AckTimeouts++
			s.pass(5*time.Minute, func() { s.queue("a").Acked++ })
			s.want(s.caveat, v1alpha1.ReasonAckTimeoutExceeded, "of 1m", "spec.queue.ackTimeout")
			end(s)
			s.pass(time.Second)
			s.want(s.caveat, "")
		})
	}
}

func TestAStallOfJobsThatTimeOutHasTheAckTimeoutAsItsReason(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.work.JobTime = time.Second
	s.queue("a").Held = 1
	s.pass(time.Second)
	s.queue("a").AckTimeouts = 1
	s.pass(2 * time.Minute)
	s.want(s.stuck, v1alpha1.ReasonAckTimeoutExceeded, "spec.queue.ackTimeout")
}

func TestAnAckTimeoutThatTheStatusNamesOutlastsARestartOfTheOperator(t *testing.T) {
	s := newScene(t, "a")
	s.RecallAckTimeouts(s.work.Spec, s.now)
	s.pass(time.Minute)
	s.want(s.caveat, v1alpha1.ReasonAckTimeoutExceeded)
}

func TestHeldRejectsAreNoStallAndTheirPodIsNotReplaced(t *testing.T) {
	s := newScene(t, "a")
	s.queue("a").HeldRejects = 3
	s.reports["a"].Gate = contract.GateSpent
	s.pass(time.Hour)
	s.want(s.stuck, "")
	s.waiting = 1
	s.pass(time.Hour)
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, "rejected messages", "QueueDeclared")
	s.wantReplaced()
}

func TestJobTimeAddsUpAcrossTheOverflowOfAPodsCounter(t *testing.T) {
	s := newScene(t, "a")
	s.reports["a"].Uptime = time.Hour
	s.queue("a").JobTime = math.MaxInt64 - 3*time.Second
	s.pass(5*time.Second, func() {
		s.queue("a").Timed++
		s.queue("a").JobTime += time.Second
	})
	if total := s.Total(); total.Timed != 4 || total.Time != 4*time.Second {
		t.Errorf("got %+v", total)
	}
}
