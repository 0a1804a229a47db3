package autoscaler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// longUptime makes a first report one from before the operator started.
const longUptime = 1000 * time.Hour

// reporting has the pods tell what they hold, or only those that are named.
func (s *scene) reporting(only ...int) *scene {
	for i, pod := range s.deployment.Pods {
		if len(only) == 0 || slices.Contains(only, i) {
			s.deployment.Pods[i].Protected = true
			s.deployment.Pods[i].Report = &contract.Report{Uptime: longUptime, Gate: contract.GateOpen, Queues: []contract.QueueReport{{Consumers: 1, Held: pod.Unacked}}}
		}
	}
	return s
}

// tell gives a pod its next report.
func (s *scene) tell(pod int, change func(*contract.Report, *contract.QueueReport)) *scene {
	next := *s.deployment.Pods[pod].Report
	next.Queues = slices.Clone(next.Queues)
	change(&next, &next.Queues[0])
	s.deployment.Pods[pod].Report = &next
	return s
}

func (s *scene) finish(pod int, jobs int64, each time.Duration) *scene {
	return s.tell(pod, func(_ *contract.Report, q *contract.QueueReport) {
		q.Delivered, q.Acked, q.Timed, q.JobTime = q.Delivered+jobs, q.Acked+jobs, q.Timed+jobs, q.JobTime+time.Duration(jobs)*each
	})
}

func (s *scene) gates(gates ...contract.Gate) *scene {
	for i, gate := range gates {
		s.tell(i, func(r *contract.Report, _ *contract.QueueReport) { r.Gate = gate })
	}
	return s
}

func (s *scene) after(d time.Duration) *scene {
	s.now = s.now.Add(d)
	return s
}

func (s *scene) says(t *testing.T, pods int32, words string) verdict {
	t.Helper()
	d := s.decide()
	if d.Replicas != pods || !strings.Contains(d.Reason, words) {
		t.Errorf("after %s: got %q, want %d pods and %q", s.now.Sub(start), d.Reason, pods, words)
	}
	return d
}

func (s *scene) status() (status v1alpha1.WorkQueueStatus) {
	s.scaler.Record(&status)
	return status
}

func TestJobTimeComesFromReportsInAMixedFleetAndAcrossRuns(t *testing.T) {
	s := newScene(10, 1, 1).byWait(0).reporting(0)
	s.work(1000, time.Second)
	if d := s.finish(0, 2, 3*time.Second).work(1000, 6*time.Second); d.JobTime != 3*time.Second || !strings.HasPrefix(d.Reason, "10 waiting and 2 running") {
		t.Errorf("learned %s: %q", d.JobTime, d.Reason)
	}
	s.tell(0, func(r *contract.Report, q *contract.QueueReport) {
		r.Run, q.Timed, q.JobTime = "next", 2, 2*time.Second
	})
	if d := s.decide(); (d.JobTime - 2*time.Second).Abs() > 50*time.Millisecond {
		t.Errorf("after the sidecar's restart, learned %s", d.JobTime)
	}
}

func TestAReportIsNewerThanTheBrokersCount(t *testing.T) {
	s := newScene(0, 1, 0, 0).byWait(time.Second).reporting()
	s.unacked = 3
	if d := s.says(t, 1, "0 waiting and 1 running"); !slices.Equal(d.Remove, []string{"p1", "p2"}) {
		t.Errorf("it removes %v", d.Remove)
	}
}

func TestASilentPodIsJudgedFromTheBroker(t *testing.T) {
	s := newScene(0, 0, 0, 0).byWait(time.Second).reporting(0, 1)
	s.deployment.Pods[2].Known, s.deployment.Pods[2].TakesWork, s.unacked = false, false, 1
	if d := s.says(t, 1, "1 running"); !slices.Equal(d.Remove, []string{"p0", "p1"}) {
		t.Errorf("it removes %v", d.Remove)
	}
}

func TestABacklogThatNobodyConsumesMakesNoPodBusy(t *testing.T) {
	for consumers, want := range map[int64]string{0: "3 waiting and 0 running", 2: "3 waiting and 2 running"} {
		s := newScene(3, 0, 0).byWait(time.Minute)
		s.spoil = func(c *queuestats.Counts) {
			c.Queues = []queuestats.QueueCounts{{Name: "main", Probe: &queuestats.Probe{Consumers: 2 - consumers}}, {Pattern: "^t", Probe: &queuestats.Probe{Ready: 3, Consumers: consumers}}}
		}
		s.says(t, 3+int32(consumers), want)
	}
}

func TestABusyPodWithoutAnAddressStays(t *testing.T) {
	for _, known := range []bool{false, true} {
		s := newScene(0, 0, 0, 0).byWait(time.Second)
		s.deployment.Pods[2], s.unacked = podFacts{Name: "no address", Known: known}, 1
		s.expect(t, 3, 3*time.Minute)
		s.unacked = 0
		s.after(time.Minute).says(t, 0, "nothing")
	}
}

func TestAWorkerThatDoesNotAckKeepsItsPodsForTheDrainTimeout(t *testing.T) {
	s := newScene(0, 0, 0).byWait(0).reporting()
	s.policy.DrainTimeout, s.policy.ScaleDownDelay = 5*time.Minute, 10*time.Second
	s.deployment.Pods[0].Protected = false
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.NoAck = true }).decide()
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Delivered = 5 }).expect(t, 2, 5*time.Minute-time.Second)
	s.says(t, 2, "stay for 5m after the last delivery")
	s.after(time.Second).says(t, 0, "nothing")
}

func TestAPausedQueueGoesToItsMinimumOnceItsJobsHaveEnded(t *testing.T) {
	for _, reports := range []bool{true, false} {
		s := newScene(500, 1, 1, 0).byWait(time.Second).protected()
		s.policy.Paused, s.policy.Min, s.policy.Fallback = true, 1, 9
		if s.spoil = func(c *queuestats.Counts) { c.Probe.Consumers = 0 }; reports {
			s.reporting()
		}
		s.says(t, 2, "paused: 0 pods; minReplicas: 1 pod; pods that hold work stay")
		if s.holding(0, 0).protected(); reports {
			s.reporting()
		}
		s.says(t, 1, "paused")
		if d := s.holding(0).after(time.Hour).decide(); d.Again != 0 || d.Caveat.Exists() || d.ExpectedWait != nil {
			t.Errorf("at rest: %+v", d)
		}
	}
}

func TestAPauseThatIsNotInForceRemovesNoSilentPod(t *testing.T) {
	s := newScene(500, 0, 0, 0).protected()
	s.policy.Paused = true
	s.expect(t, 3, time.Minute)
}

func TestNoPodIsAddedWhereItWouldNotHelp(t *testing.T) {
	reject := func(n int64) func(*scene) {
		return func(s *scene) {
			s.decide()
			s.finish(1, 2, time.Second).tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Rejected = n })
		}
	}
	rate := func(perSecond float64) func(*scene) { return func(s *scene) { s.policy.Rate = perSecond } }
	for name, c := range map[string]struct {
		change func(*scene)
		pods   int32
		words  string
	}{
		"nothing in the way":   {func(*scene) {}, 50, "maxReplicas"},
		"most breakers":        {func(s *scene) { s.gates(contract.GateBreaker, contract.GateBreaker, contract.GateBreaker) }, 4, "most breakers are open"},
		"half the breakers":    {func(s *scene) { s.gates(contract.GateBreaker, contract.GateBreaker) }, 50, "maxReplicas"},
		"nearly all jobs fail": {reject(8), 4, "most jobs fail"},
		"many jobs fail":       {reject(7), 50, "maxReplicas"},
		"a quota":              {func(s *scene) { s.deployment.CannotGrow = "pods are refused" }, 50, "maxReplicas"},
		"a crash loop":         {func(s *scene) { s.deployment.Crashing = true }, 4, "most keep crashing"},
		"a high rate limit":    {rate(10), 12, "the rate limit of 10 a second"},
		"a low rate limit":     {func(s *scene) { rate(1)(s); s.holding(1, 0, 0, 0).reporting() }, 2, "the rate limit of 1 a second"},
		"a low rate limit, on pods that do not drain": {func(s *scene) { rate(1)(s); s.holding(1, 0, 0, 0) }, 4, "while messages wait"},
		"a single active consumer": {func(s *scene) {
			s.holding(1, 0, 0, 0).spoil = func(c *queuestats.Counts) { c.Queues = []queuestats.QueueCounts{{SingleActive: true}} }
		}, 1, "single active consumer"},
	} {
		t.Run(name, func(t *testing.T) {
			newScene(500, 1, 1, 1, 1).byWait(time.Second).reporting().with(c.change).says(t, c.pods, c.words)
		})
	}
}

func TestFailuresAreForgotten(t *testing.T) {
	s := newScene(9, 1).reporting()
	s.decide()
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Rejected = 2 }).says(t, 10, "")
	s.tell(0, func(r *contract.Report, _ *contract.QueueReport) { r.Crashes = 1 }).says(t, 1, "most jobs fail")
	s.holding().after(pods.FailureExpiry-time.Second).says(t, 1, "most jobs fail")
	s.after(time.Second).says(t, 9, "")
}

func TestAReadyPodThatTakesNoWorkIsNoCapacity(t *testing.T) {
	s := newScene(1, 0).byWait(time.Minute).reporting()
	s.says(t, 1, "")
	s.deployment.Pods[0].TakesWork = false
	s.tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Consumers = 0 }).after(config.BrokerViewAge).says(t, 1, "")
	s.after(time.Second).says(t, 2, "no work is taken by 1 pod")
	s.deployment = deploymentFacts{Replicas: 2, Pods: append(s.deployment.Pods, podFacts{Name: "new", Ready: true, Known: true})}
	s.expect(t, 2, time.Hour)
}

func TestAPodsCapacityIsWhatItCanHold(t *testing.T) {
	for _, s := range []*scene{newScene(9, 1), newScene(9, 1).reporting().tell(0, func(r *contract.Report, _ *contract.QueueReport) { r.Prefetch = 1 })} {
		s.policy.Concurrency = 10
		s.byWait(0).says(t, 10, "prefetch leaves a pod 1 of its 10 slots")
		s.holding().says(t, 9, "prefetch leaves")
	}
}

func TestParkedMessagesTeachNoJobTime(t *testing.T) {
	for _, s := range []*scene{newScene(0, 30), newScene(0, 30).reporting().tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Deferred = 30 })} {
		s.policy.Concurrency, s.policy.Prefetch = 4, 4
		s.byWait(time.Second).work(0, 5*time.Minute)
		if d := s.work(1, time.Minute); d.JobTime != time.Second || d.Replicas != 1 {
			t.Errorf("learned %s: %q", d.JobTime, d.Reason)
		}
		if s.ready = 2; !strings.Contains(s.decide().Reason, ", 1s a job") {
			t.Errorf("then: %q", s.decide().Reason)
		}
	}
}

func TestTheLeastLoadedPodsDrainIfTheyHaveSeveralSlots(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		remove []string
	}{
		"the least loaded":          {func(*scene) {}, []string{"p1", "p3", "p2"}},
		"not one that parks":        {func(s *scene) { s.tell(1, func(_ *contract.Report, q *contract.QueueReport) { q.Deferred = 1 }) }, []string{"p3", "p2", "p0"}},
		"not with a short drain":    {func(s *scene) { s.policy.DrainTimeout = 9 * time.Second }, nil},
		"not if one does not drain": {func(s *scene) { s.deployment.Pods[0].Protected = false }, nil},
		"not if one is silent":      {func(s *scene) { s.deployment.Pods[0].Report = nil }, nil},
		"not without a job time":    {func(s *scene) { s.byWait(0) }, nil},
	} {
		s := newScene(0, 3, 1, 2, 1).byWait(time.Second).reporting()
		s.policy.Concurrency, s.policy.Prefetch, s.policy.DrainTimeout = 8, 8, 10*time.Second
		if d := s.with(c.change).decide(); !slices.Equal(d.Remove, c.remove) || int(d.Replicas) != 4-len(c.remove) {
			t.Errorf("%s: got %q, removing %v", name, d.Reason, d.Remove)
		}
	}
}

func TestASpentPodIsNoCapacityAndGoesFirst(t *testing.T) {
	s := newScene(0, 0, 0, 1).reporting().gates(contract.GateOpen, contract.GateExhausted, contract.GateExhausted)
	if s.policy.Min = 2; !slices.Equal(s.decide().Remove, []string{"p1"}) {
		t.Errorf("it removes %v", s.decide().Remove)
	}
	s.ready = 4
	if d := s.byWait(time.Second).decide(); d.ExpectedWait == nil || *d.ExpectedWait != 4*time.Second {
		t.Errorf("with one slot, the expected wait is %v", d.ExpectedWait)
	}
}

func TestTheLearnedTimeOutlastsACounterThatComesBack(t *testing.T) {
	s := newScene(0, 1).byWait(time.Second)
	s.holding().decide()
	s.scaler.Resume(s.now)
	s.holding(0).work(0, 2*time.Second)
	s.finished = new(int64(300))
	if d := s.holding(1).work(5, 20*time.Second); (d.JobTime - time.Second).Abs() > 250*time.Millisecond {
		t.Errorf("learned %s", d.JobTime)
	}
}

func TestEachQueueHasItsOwnTermsAndKeepsItsJobTime(t *testing.T) {
	status := v1alpha1.WorkQueueStatus{Queues: []v1alpha1.QueueStatus{{Name: "high", JobDuration: "100ms"}, {Name: "low", JobDuration: "1m"}, {Pattern: "^t"}}}
	s := newScene(0, 1, 1, 1, 1).reporting()
	s.policy.MessagesPerPod, s.scaler = 0, New(&status, start.Add(-time.Hour))
	s.policy.ExtraQueues = []v1alpha1.QueueReference{{Name: "low", TargetWait: "1h"}}
	for i := range s.deployment.Pods {
		s.tell(i, func(_ *contract.Report, q *contract.QueueReport) { q.Name = "low" })
	}
	waiting := func(high, low, tenants int64) *scene {
		s.ready, s.spoil = high+low+tenants, func(c *queuestats.Counts) {
			c.Queues = []queuestats.QueueCounts{{Name: "high", Probe: &queuestats.Probe{Ready: high}}, {Name: "low", Probe: &queuestats.Probe{Ready: low}}, {Pattern: "^t", Probe: &queuestats.Probe{Ready: tenants}, SingleActive: true}}
		}
		return s
	}
	waiting(40, 120, 3).says(t, 7, `163 waiting and 4 running (2.0 slots for 40 waiting in "high", 100ms a job, target 2s + `+
		`4.0 slots for 120 waiting in "low", 1m a job, target 1h + 1.0 slots for 3 waiting in /^t/, a single active consumer)`)
	waiting(0, 120, 0).says(t, 4, `(2.0 slots for 120 waiting in "low", 1m a job, target 1h), no new arrivals: 2 pods`)
	s.finish(0, 1, 30*time.Second).decide()
	if s.scaler.Record(&status); status.Queues[0].JobDuration != "100ms" || status.Queues[1].JobDuration != "45s" || status.Queues[2].JobDuration != "" {
		t.Errorf("recorded %+v", status.Queues)
	}
}
