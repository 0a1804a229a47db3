package autoscaler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

var start = time.Unix(1e9, 0)

// A scene is a queue's inputs and the memory of its decisions. It begins long after adoption.
type scene struct {
	policy         config.Policy
	scaler         *Autoscaler
	tracker        pods.Tracker
	deployment     deploymentFacts
	now, backlogAt time.Time
	ready, unacked int64
	finished       *int64
	// spoil changes the counts before they are used.
	spoil func(*queuestats.Counts)
	// suppose changes the snapshot before it is decided on.
	suppose func(*metrics.Snapshot)
}

// newScene has messagesPerPod 1, and a consuming pod without a sidecar for each of held.
func newScene(ready int64, held ...int64) *scene {
	s := &scene{
		policy: config.Policy{Max: 50, Concurrency: 1, Prefetch: 1, MessagesPerPod: 1, TargetWait: 2 * time.Second, ScaleDownDelay: 30 * time.Second},
		scaler: newAutoscaler(start.Add(-time.Hour), 0), now: start, ready: ready,
	}
	return s.holding(held...)
}

func (s *scene) holding(held ...int64) *scene {
	s.deployment, s.unacked = deploymentFacts{Replicas: int32(len(held))}, 0
	for i, n := range held {
		s.deployment.Pods = append(s.deployment.Pods, podFacts{Name: fmt.Sprint("p", i), Ready: true, Known: true, TakesWork: true, Unacked: n})
		s.unacked += n
	}
	return s
}

func (s *scene) with(change func(*scene)) *scene {
	change(s)
	return s
}

func (s *scene) byWait(jobTime time.Duration) *scene {
	s.policy.MessagesPerPod, s.scaler = 0, newAutoscaler(start.Add(-time.Hour), jobTime)
	return s
}

func (s *scene) protected() *scene {
	for i := range s.deployment.Pods {
		s.deployment.Pods[i].Protected = true
	}
	return s
}

func (s *scene) decide() verdict {
	if s.ready > 0 {
		s.backlogAt = s.now
	}
	c := queuestats.Counts{
		Probe:   &queuestats.Probe{Ready: s.ready, BacklogAt: s.backlogAt},
		Listing: &queuestats.Listing{Ready: s.ready, Unacked: s.unacked, At: s.now, AsOf: s.now.Add(-config.CounterPeriod)}, Finished: s.finished,
	}
	for _, pod := range s.deployment.Pods {
		if pod.TakesWork && !pod.Terminating {
			c.Probe.Consumers++
		}
	}
	if s.spoil != nil {
		s.spoil(&c)
	}
	snapshot := s.scaler.collector.Collect(&s.policy, s.deployment.input(&s.tracker, c, s.now))
	if s.suppose != nil {
		s.suppose(snapshot)
	}
	return verdictOf(s.scaler.decide(&s.policy, snapshot))
}

// expect decides each second for a while, with the same inputs.
func (s *scene) expect(t *testing.T, pods int32, period time.Duration) {
	t.Helper()
	for end := s.now.Add(period); s.now.Before(end); s.now = s.now.Add(time.Second) {
		if d := s.decide(); d.Replicas != pods {
			t.Fatalf("after %s: got %q, want %d pods", s.now.Sub(start), d.Reason, pods)
		}
	}
}

// work lets jobs finish at a steady rate, and gives the last decision.
func (s *scene) work(perTick int64, period time.Duration) (d verdict) {
	for end := s.now.Add(period); s.now.Before(end); s.now = s.now.Add(time.Second) {
		if s.finished == nil {
			s.finished = new(int64)
		} else if s.now.Sub(start)%config.CounterPeriod == 0 {
			s.finished = new(*s.finished + perTick)
		}
		d = s.decide()
	}
	return d
}

func noCounts(c *queuestats.Counts)  { *c = queuestats.Counts{} }
func noListing(c *queuestats.Counts) { c.Listing = nil }

func TestADecisionShowsItsArithmetic(t *testing.T) {
	perTen := func(s *scene) { s.policy.MessagesPerPod = 10 }
	for name, c := range map[string]struct {
		*scene
		pods   int32
		reason string
	}{
		"ready and unacked add up": {newScene(5, 1, 1, 1, 1, 1), 10, "5 waiting and 5 unacked, 1 a pod: 10 pods"},
		"from zero in one step":    {newScene(500).with(perTen), 50, "500 waiting and 0 unacked, 10 a pod: 50 pods"},
		"the maximum":              {newScene(51), 50, "51 waiting and 0 unacked, 1 a pod: 51 pods; maxReplicas: 50 pods"},
		"the minimum": {newScene(0).with(func(s *scene) { s.policy.Min = 2 }), 2,
			"nothing waiting or running: 0 pods; minReplicas: 2 pods"},
		"no job time yet": {newScene(9).byWait(0).with(func(s *scene) { s.policy.Concurrency = 4 }), 3,
			"9 waiting and 0 running, 4 slots a pod, a slot each until the job time is learned: 3 pods"},
		"a backlog cleared in time": {newScene(42).byWait(600 * time.Millisecond), 13,
			"42 waiting and 0 running, 600ms a job, target 2s, no new arrivals: 13 pods"},
		"long jobs": {newScene(3, 1).byWait(time.Hour), 4,
			"3 waiting and 1 running, 1h a job, target 2s, no new arrivals: 5400 pods; a slot each is enough: 4 pods"},
		"a draining pod's messages": {newScene(0, 1, 1).with(func(s *scene) { s.deployment.Replicas, s.deployment.Pods[1].Terminating = 1, true }), 1,
			"0 waiting and 1 unacked, 1 a pod: 1 pod"},
		"busy pods": {newScene(0, 1, 1, 1, 0).with(perTen), 3, "0 waiting and 3 unacked, 10 a pod: 1 pod; pods that hold work stay: 3 pods"},
		"no unacked count": {newScene(2, 0, 0, 0, 0, 0).with(func(s *scene) { s.spoil = noListing }), 5,
			"2 waiting and an unknown number unacked, 1 a pod: 2 pods; nothing is removed while a count is unknown: 5 pods"},
		"no broker": {newScene(0, 0, 0).with(func(s *scene) { s.spoil = noCounts }), 2, "the broker cannot be read, so nothing changes: 2 pods"},
	} {
		if d := c.decide(); d.Replicas != c.pods || d.Reason != c.reason {
			t.Errorf("%s: got %d, %q; want %d, %q", name, d.Replicas, d.Reason, c.pods, c.reason)
		}
	}
}

func TestNoPodGoesWhileThatIsUnsafe(t *testing.T) {
	if d := newScene(0, 1, 0, 0).decide(); d.Replicas != 1 {
		t.Fatalf("with no hold: got %q, want 1 pod", d.Reason)
	}
	for name, change := range map[string]func(*scene){
		"a rollout":                      func(s *scene) { s.deployment.RollingOut = true },
		"two templates":                  func(s *scene) { s.deployment.MixedTemplates = true },
		"the busy pod is unready":        func(s *scene) { s.deployment.Pods[0].Ready = false },
		"a message is on no known pod":   func(s *scene) { s.unacked++ },
		"the count predates a backlog":   func(s *scene) { s.backlogAt = s.now.Add(-time.Second) },
		"the listing is old":             func(s *scene) { s.spoil = func(c *queuestats.Counts) { c.Listing.At = s.now.Add(-time.Minute) } },
		"a queue without a leader has 0": func(s *scene) { s.spoil = func(c *queuestats.Counts) { c.Listing.Ready, c.Probe.Consumers = 7, 0 } },
		"a pod auto-acks":                func(s *scene) { s.deployment.Pods[1].AutoAck = true },
	} {
		if d := newScene(0, 1, 0, 0).with(change).decide(); d.Replicas != 3 {
			t.Errorf("%s: got %q, want 3 pods", name, d.Reason)
		}
	}
}

func TestAViewFromWhenAllPodsWereBusyChoosesOnlyPodsThatDrain(t *testing.T) {
	exposed, protected := newScene(0, 1, 1, 1, 1), newScene(0, 1, 1, 1, 1)
	for _, s := range []*scene{exposed, protected} {
		s.policy.ScaleDownDelay = 0
		s.expect(t, 4, time.Second)
		s.holding(1, 1, 0, 0)
	}
	protected.protected().expect(t, 2, time.Second)
	exposed.expect(t, 4, config.BrokerViewAge-time.Second)
	exposed.expect(t, 2, time.Second)
}

func TestShortJobsDoNotKeepEveryPodThatDoesNotDrain(t *testing.T) {
	s := newScene(0, 1, 0, 0, 0, 0, 0, 0, 0).byWait(100 * time.Millisecond)
	s.unacked++
	if d := s.work(100, time.Minute); d.Replicas > 3 {
		t.Errorf("got %q, want at most 3 pods", d.Reason)
	}
}

func TestPodsThatAreStartingCount(t *testing.T) {
	for _, s := range []*scene{newScene(10), newScene(10).byWait(0), newScene(10).byWait(time.Minute)} {
		s.expect(t, 10, time.Second)
		s.deployment = deploymentFacts{Replicas: 10, Pods: make([]podFacts, 10)}
		s.expect(t, 10, time.Minute)
	}
}

func TestALongJobKeepsItsPodUntilItsAck(t *testing.T) {
	for _, s := range []*scene{newScene(0, 1), newScene(0, 1).byWait(time.Second)} {
		s.policy.ScaleDownDelay = 5 * time.Second
		s.expect(t, 1, time.Minute)
		s.holding(0).expect(t, 1, 4*time.Second)
		s.expect(t, 0, time.Second)
	}
}

func TestIdlePodsGoWhileOthersHoldLongJobs(t *testing.T) {
	for _, s := range []*scene{newScene(0, 1, 1, 1, 1), newScene(0, 1, 1, 1, 1).byWait(time.Hour)} {
		s.expect(t, 4, time.Minute)
		s.holding(0, 0, 1, 1).work(0, time.Minute)
		if d := s.decide(); d.Replicas != 2 || !slices.Equal(d.Remove, []string{"p0", "p1"}) {
			t.Errorf("got %q, removing %v; want 2 pods, without p0 and p1", d.Reason, d.Remove)
		}
	}
}

func TestParkedMessagesAreNoReasonToGrow(t *testing.T) {
	for _, jobTime := range []time.Duration{0, time.Millisecond, time.Hour} {
		for _, s := range []*scene{newScene(0, 3000), newScene(0, 0, 3000, 0, 0)} {
			s.policy.Prefetch, s.finished = 0, new(int64)
			s.byWait(jobTime).expect(t, 1, 5*time.Minute)
		}
	}
}

func TestAnAdoptedDeploymentKeepsItsPodsForOneDelay(t *testing.T) {
	s := newScene(0, make([]int64, 12)...)
	s.scaler = newAutoscaler(s.now, 0)
	s.expect(t, 12, s.policy.ScaleDownDelay)
	s.expect(t, 0, time.Second)
}

func TestMissingCountsKeepPodsAndThenGiveTheFallback(t *testing.T) {
	for _, spoil := range []func(*queuestats.Counts){noCounts, noListing} {
		for _, pods := range []int32{0, 5} {
			s := newScene(0, make([]int64, pods)...)
			s.spoil, s.policy.Fallback = spoil, 2
			s.expect(t, pods, config.CountsTimeout)
			s.expect(t, max(pods, 2), time.Hour)
			if d := s.decide(); d.UnknownFor != config.CountsTimeout+time.Hour {
				t.Errorf("unknown for %s, want %s", d.UnknownFor, config.CountsTimeout+time.Hour)
			}
			if s.spoil = nil; s.decide().UnknownFor != 0 {
				t.Error("still unknown with both counts")
			}
		}
	}
}

func TestAnIdleQueueHasOneReason(t *testing.T) {
	for _, pods := range []int32{0, 2} {
		s := newScene(9, slices.Repeat([]int64{1}, int(pods))...).byWait(time.Second)
		s.policy.Min = pods
		s.work(10, time.Minute)
		s.ready = 0
		want := s.holding(make([]int64, pods)...).work(0, 2*s.policy.ScaleDownDelay).Reason
		for age := range 100 {
			s.spoil = func(c *queuestats.Counts) { c.Listing.At = s.now.Add(-time.Duration(age%6) * time.Second) }
			if got := s.work(0, time.Second).Reason; got != want {
				t.Fatalf("%q became %q", want, got)
			}
		}
	}
}

func TestJobTimeIsBusySlotsOverAcks(t *testing.T) {
	s := newScene(100, 1, 1, 1, 1).byWait(0)
	check := func(when string, d verdict, want time.Duration) {
		t.Helper()
		if (d.JobTime - want).Abs() > want/8 {
			t.Errorf("%s: job time %s, want %s", when, d.JobTime, want)
		}
	}
	d := s.work(100, 11*time.Second)
	check("at first", d, 200*time.Millisecond)
	if d.ExpectedWait == nil || *d.ExpectedWait != 5*time.Second {
		t.Errorf("expected wait %v, want 5s", d.ExpectedWait)
	}
	s.work(100, time.Minute)
	s.finished = new(int64)
	check("after a reset", s.work(100, 20*time.Second), 200*time.Millisecond)
	s.finished = new(*s.finished + 1e9)
	check("after a jump", s.work(100, 20*time.Second), 200*time.Millisecond)
	check("after jobs slow down", s.work(20, 5*time.Minute), time.Second)
}

func TestTwoJobsThatNoCountCaughtAreNotTakenToBeInstant(t *testing.T) {
	if d := newScene(0, 0, 0).byWait(0).work(2, 6*time.Second); d.JobTime < time.Second {
		t.Errorf("learned a job time of %s", d.JobTime)
	}
}

func TestJobsThatStopEndingOverruleTheLearnedTime(t *testing.T) {
	s := newScene(20, 1).byWait(10 * time.Millisecond)
	s.expect(t, 1, time.Second)
	if d := s.work(0, 20*time.Second); d.Replicas != 21 {
		t.Errorf("got %q, want a pod for each job", d.Reason)
	}
}

func TestAutoAckPodsGoEarlyOnlyIfTheyDrain(t *testing.T) {
	// Four jobs a second of one second each, on 20 pods.
	exposed, protected := newScene(0, make([]int64, 20)...), newScene(0, make([]int64, 20)...).protected()
	for s, want := range map[*scene][2]int32{exposed: {20, 20}, protected: {4, 6}} {
		s.policy.AutoAck = true
		if d := s.byWait(time.Second).work(20, time.Minute); d.Replicas < want[0] || d.Replicas > want[1] {
			t.Errorf("got %q, want from %d to %d pods", d.Reason, want[0], want[1])
		}
		if d := s.work(0, time.Minute); d.Replicas != 0 {
			t.Errorf("with no deliveries: got %q", d.Reason)
		}
	}
}
