package pods_test

import (
	"math"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/pods/podstest"
)

func wantNoAck(t *testing.T, s *podstest.Deployment, want bool) {
	t.Helper()
	s.Tick()
	if s.State.NoAckWorker != want {
		t.Errorf("the worker being no-ack is %t, want %t", s.State.NoAckWorker, want)
	}
}

func withoutSidecar() *podstest.Deployment {
	s := podstest.New("a")
	s.Pods[0].SidecarImage = ""
	s.Pods[0].Drains = false
	clear(s.Reports)
	return s
}

func TestAWorkerCountsAsNoAckUntilOneIsSeenToAck(t *testing.T) {
	s := withoutSidecar()
	wantNoAck(t, s, false)
	s.Broker.ByPod["a"] = pods.Usage{Consumers: []consumers.Consumer{{AutoAck: true, NoAck: true}}}
	wantNoAck(t, s, true)

	// It has lost its connection, and works through its buffer.
	clear(s.Broker.ByPod)
	wantNoAck(t, s, true)
	if !s.Pods[0].JobsUntracked {
		t.Error("the pod's jobs are taken to show as unacked")
	}

	list := s.Pods
	s.Pods = nil
	wantNoAck(t, s, true)
	s.Pods = list
	s.Broker.ByPod["a"] = pods.Usage{Consumers: []consumers.Consumer{{Prefetch: 1}}}
	wantNoAck(t, s, false)
}

func TestANoAckConsumerBehindANATIsTakenForThePodsOwn(t *testing.T) {
	s := withoutSidecar()
	for _, noAck := range []bool{true, false} {
		channels := []consumers.Channel{{PeerHost: "192.0.2.1", Consumers: []consumers.Consumer{{Queue: "tasks", NoAck: noAck}}}}
		s.Broker = pods.MatchChannels(channels, []string{"tasks"}, "team", s.Pods)
		wantNoAck(t, s, noAck)
	}
}

func TestAPodDrainsSafelyAgainOnceItStopsReportingNoAck(t *testing.T) {
	s := podstest.New("a")
	for _, noAck := range []bool{true, false} {
		s.Queue("a").NoAck = noAck
		wantNoAck(t, s, noAck)
		if s.Pods[0].DrainsSafely == noAck {
			t.Errorf("with no-ack %t, the pod is %+v", noAck, s.Pods[0])
		}
	}
}

func TestJobTimeAddsUpAcrossTheOverflowOfAPodsCounter(t *testing.T) {
	s := podstest.New("a")
	s.Reports["a"].Uptime = time.Hour
	s.Queue("a").JobTime = math.MaxInt64 - 3*time.Second
	s.Pass(5*time.Second, func() {
		s.Queue("a").Timed++
		s.Queue("a").JobTime += time.Second
	})
	if total := s.Tracker.TotalJobs(); total.Timed != 4 || total.Time != 4*time.Second {
		t.Errorf("got %+v", total)
	}
}

func TestCountersAddUpAcrossASidecarsRestartAndNotFromBeforeTheOperators(t *testing.T) {
	s := podstest.New("a")
	s.Reports["a"].Uptime, s.Queue("a").Acked = time.Hour, 1000
	s.Pass(4*time.Second, func() { s.Queue("a").Acked++ })
	s.Reports["a"].Run, *s.Queue("a") = "2", contract.QueueReport{Rejected: 1}
	if s.Pass(time.Second); s.Tracker.TotalJobs() != (pods.Jobs{Done: 3, Failed: 1}) || *s.State.Outcomes.Recent.FailurePercent() != 25 {
		t.Errorf("got %+v", s.Tracker.TotalJobs())
	}
	if s.Pass(pods.RecentPeriod); s.State.Outcomes.Recent.FailurePercent() != nil {
		t.Error("old failures still count")
	}
}

func TestAJobIsInTheDeltasOnceWhateverHappensToItsPodsReports(t *testing.T) {
	s := podstest.New("a")
	report := s.Reports["a"]
	report.Queues = []contract.QueueReport{{Name: "main", Consumers: 1}, {Name: "extra"}}
	var done, timed int64
	count := func() {
		s.Tick()
		for _, delta := range s.State.Deltas {
			done += delta.Ended.Done
			timed += delta.Ended.Timed
		}
	}
	count()
	report.Queues[1] = contract.QueueReport{Name: "extra", Acked: 5, Timed: 5, JobTime: time.Second}
	count()
	// The pod cannot be reached for a moment.
	delete(s.Reports, "a")
	count()
	s.Reports["a"] = report
	count()
	// The extra queue is taken out of the spec, and put back.
	for _, name := range []string{"", "extra"} {
		report.Queues[1].Name = name
		report.Queues[0].Acked++
		count()
	}
	if done != 7 || timed != 5 {
		t.Errorf("%d jobs were done and %d timed, want 7 and 5", done, timed)
	}
}

func TestFailuresStopScalingOnlyUntilAJobHasOutlastedThem(t *testing.T) {
	s := podstest.New("a")
	s.Pass(5*time.Second, func() { s.Queue("a").Rejected++ })
	s.Pass(12 * time.Second)
	s.Pass(5*time.Second, func() { s.Queue("a").Held = 1 })
	if !s.State.Outcomes.TooManyFailuresToScale {
		t.Error("five rejects in a row do not stop scaling")
	}
	s.Pass(6 * time.Second)
	if s.State.Outcomes.TooManyFailuresToScale {
		t.Error("a job that runs well does not let scaling go on")
	}
	s.Tick(func() { s.Queue("a").Acked++ })
	if s.State.Outcomes.TooManyFailuresToScale {
		t.Error("the old failures count again once that job is done")
	}
}

func TestNeitherSlowFailuresNorAHungJobAreEvidenceThatJobsGoWell(t *testing.T) {
	slow := podstest.New("a")
	slow.Queue("a").Held = 1
	for range 4 {
		slow.Pass(time.Minute)
		slow.Tick(func() { slow.Queue("a").Rejected++ })
	}
	slow.Pass(time.Minute)
	if !slow.State.Outcomes.TooManyFailuresToScale {
		t.Error("a job that is no longer than the failing ones lets scaling go on")
	}

	hung := podstest.New("hangs", "fails")
	hung.Queue("hangs").Held = 1
	hung.Pass(time.Minute, func() { hung.Queue("fails").Rejected++ })
	if !hung.State.Outcomes.TooManyFailuresToScale {
		t.Error("a hung job hides the failures of another pod")
	}
}

func TestABypassIsRememberedWhileTheBrokersViewCannotBeRead(t *testing.T) {
	s := podstest.New("a")
	s.Broker.ByPod["a"] = pods.Usage{Consumers: []consumers.Consumer{{Prefetch: 1}}, Anonymous: true}
	s.Tick()
	s.Tick(func() { s.Broker = pods.BrokerView{} })
	if pod := s.Pods[0]; !pod.Bypasses || pod.JudgedFromReport {
		t.Errorf("got %+v", pod)
	}
	s.Tick(func() { s.Broker.Known = true })
	if s.Pods[0].Bypasses {
		t.Error("the bypass stays although the broker no longer shows it")
	}
}

func TestOneLongJobThatAnOutageCutOffDoesNotSetTheMeasureForGood(t *testing.T) {
	s := podstest.New("a")
	s.Queue("a").Held = 1
	s.Pass(70 * time.Second)
	s.Pass(20*time.Second, func() { s.Reports["a"].Crashes++ })
	s.Pass(11 * time.Second)
	if s.State.Outcomes.TooManyFailuresToScale {
		t.Error("a job that outlasts all the later crashes does not let scaling go on")
	}
}

func TestAGateHidesNoConsumerOfAWorkerThatIsNotConnected(t *testing.T) {
	for connections, wantKnown := range map[int]bool{1: false, 0: true} {
		var tracker pods.Tracker
		state := tracker.Observe(pods.Sources{
			Pods:    pods.List{{Name: "a", SidecarImage: "i"}},
			Reports: map[string]*contract.Report{"a": {Run: "1", Connections: connections}},
			Broker:  pods.BrokerView{Known: true},
			Gated:   true,
		}, time.Unix(1e9, 0))
		if got := state.Pods[0].ActivityKnown; got != wantKnown {
			t.Errorf("with %d connections, the pod's activity being known is %t", connections, got)
		}
	}
}

func TestTheJobsInALateFirstReportCountButAreNoFreshSuccess(t *testing.T) {
	s := podstest.New("a")
	report := s.Reports["a"]
	delete(s.Reports, "a")
	s.Pass(3 * time.Minute)
	report.Uptime = 2 * time.Minute
	report.Queues[0].Acked = 5
	s.Reports["a"] = report
	s.Tick()
	if done := s.Tracker.TotalJobs().Done; done != 5 || !s.State.Outcomes.SucceededAt.IsZero() {
		t.Errorf("%d jobs were done, and the outcomes are %+v", done, s.State.Outcomes)
	}
}
