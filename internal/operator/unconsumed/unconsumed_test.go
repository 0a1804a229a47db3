package unconsumed

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// A scene has a pattern with 500 messages in one queue that has no consumer.
type scene struct {
	filter   Filter
	now      time.Time
	workers  pods.State
	attended bool
}

func newScene() *scene { return &scene{now: time.Unix(1e9, 0)} }

func (s *scene) startPod() *pods.Pod {
	pod := &pods.Pod{Name: "p", CreatedAt: s.now, SidecarImage: "i", Gate: contract.GateOpen}
	usage := pods.Usage{Consumers: []consumers.Consumer{{Queue: "tenant-a"}}}
	s.workers = pods.State{Pods: pods.List{pod}, Broker: pods.BrokerView{Known: true, ByPod: map[string]pods.Usage{"p": usage}}}
	return pod
}

func (s *scene) stopPods() { s.workers = pods.State{} }

// expect lets a period pass, and checks the messages that count at its end.
func (s *scene) expect(t *testing.T, period time.Duration, ready int64) Result {
	t.Helper()
	var result Result
	for range period / time.Second {
		probe, listing := &queuestats.Probe{Ready: 500, BacklogAt: s.now}, &queuestats.Listing{Ready: 500}
		pattern := queuestats.QueueCounts{Pattern: "^tenant-", Probe: probe, Listing: listing}
		if !s.attended {
			pattern.Unattended = []queuestats.Backlog{{Queue: "tenant-a_error", Ready: 500}}
		}
		counts := queuestats.Counts{Probe: probe, Listing: listing, Queues: []queuestats.QueueCounts{pattern}}
		result = s.filter.Apply(counts, s.workers, s.now)
		s.now = s.now.Add(time.Second)
	}
	if c := result.Counts; c.Probe.Ready != ready || c.Listing.Ready != ready || c.Queues[0].Probe.Ready != ready {
		t.Fatalf("got %+v, %+v and %+v; want %d ready", c.Probe, c.Listing, c.Queues[0].Probe, ready)
	}
	return result
}

func TestAQueueThatAnIdlePodPassesOverIsNamedAndNotCounted(t *testing.T) {
	s := newScene()
	s.expect(t, time.Minute, 500)
	s.startPod()
	s.expect(t, confirmAfter, 500)
	result := s.expect(t, time.Minute, 0)
	if !strings.Contains(result.Problem.Message, `"tenant-a_error"`) {
		t.Errorf("got %q", result.Problem.Message)
	}
	if age := s.now.Sub(result.Counts.Probe.BacklogAt); age < time.Minute {
		t.Errorf("the last backlog was %s ago", age)
	}

	s.attended = true
	if result := s.expect(t, time.Second, 500); result.Problem.Exists() {
		t.Errorf("with a consumer: %q", result.Problem.Message)
	}
}

func TestWithoutPodsOneMessageCountsEachHour(t *testing.T) {
	s := newScene()
	s.startPod()
	s.expect(t, time.Minute, 0)
	s.stopPods()
	if result := s.expect(t, retestPeriod-time.Minute, 0); result.Again != time.Minute {
		t.Errorf("due again in %s", result.Again)
	}
	s.expect(t, time.Minute, 1)
	s.startPod()
	s.expect(t, time.Minute, 0)
	s.stopPods()
	s.expect(t, time.Minute, 0)
}

func TestANewPodGetsAChanceAtAQueueThatOnlyOlderPodsPassedOver(t *testing.T) {
	s := newScene()
	s.startPod().CreatedAt = s.now.Add(-time.Hour)
	s.expect(t, time.Minute, 0)
	s.stopPods()
	s.expect(t, time.Second, 1)
}

func TestOnlyAnIdleConsumerIsEvidence(t *testing.T) {
	for name, change := range map[string]func(*scene, *pods.Pod){
		"a busy pod":      func(_ *scene, p *pods.Pod) { p.Held = 1 },
		"a paused pod":    func(_ *scene, p *pods.Pod) { p.Gate = contract.GatePaused },
		"a starting pod":  func(s *scene, _ *pods.Pod) { clear(s.workers.Broker.ByPod) },
		"hidden channels": func(s *scene, _ *pods.Pod) { s.workers.Broker.Known = false },
		"a pod that polls": func(_ *scene, p *pods.Pod) {
			p.Report = &contract.Report{Queues: []contract.QueueReport{{Polls: 1}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			change(s, s.startPod())
			s.expect(t, 10*time.Minute, 500)
		})
	}
}
