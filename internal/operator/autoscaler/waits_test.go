package autoscaler

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// take has the first pod start and finish so many of the waiting messages.
func (s *scene) take(jobs int64) verdict {
	s.ready -= jobs
	return s.finish(0, jobs, time.Second).decide()
}

func TestAWaitIsMeasuredAndThenStaysUntilItExpires(t *testing.T) {
	s := newScene(0, 0).byWait(time.Second).reporting()
	s.policy.Min = 1
	if s.decide(); s.status().WaitP95 != "" {
		t.Errorf("with no job the wait is %q", s.status().WaitP95)
	}
	s.ready = 3
	s.decide()
	d := s.after(10 * time.Second).take(3)
	if len(d.Waits) != 3 || (d.Waits[1].Time-10*time.Second).Abs() > config.ProbePeriod || !strings.Contains(d.Caveat.Message, "is 10.1s, and the target is 2s") {
		t.Errorf("got %v and %q", d.Waits, d.Caveat.Message)
	}
	was := s.status()
	if d := s.after(time.Minute).decide(); d.Again != config.WaitWindow-time.Minute || s.status().Learned != was.Learned || !d.Caveat.Exists() {
		t.Errorf("a minute later: %+v, %+v", d, s.status().Learned)
	}
	if s.scaler = New(&was, s.now); s.decide().Caveat.Exists() || s.status().Learned != was.Learned {
		t.Errorf("after a restart: %+v", s.status().Learned)
	}
	if d := s.after(config.WaitWindow).decide(); d.Again != 0 || d.Caveat.Exists() || s.status().WaitP95 != "" {
		t.Errorf("five minutes later: %+v, %+v", d, s.status().Learned)
	}
}

func TestOldWaitsAreForgottenAndAPurgeHidesNoArrivals(t *testing.T) {
	s := newScene(1000, 0).byWait(time.Second).reporting()
	s.decide()
	s.after(time.Minute).ready = 0
	s.work(0, 2*config.ReportSkew+time.Second)
	var jobs int64
	for range 320 {
		for _, wait := range s.after(time.Second).finish(0, 1, time.Second).decide().Waits {
			jobs += wait.Jobs
		}
	}
	if jobs != 320 || s.status().WaitP95 != "0s" {
		t.Errorf("%d jobs were seen, with a wait of %s", jobs, s.status().WaitP95)
	}
}

func TestOnlyAWaitWellBeyondTheTargetIsAMiss(t *testing.T) {
	for c, want := range map[[2]int]bool{{2, 2}: false, {2, 4}: true, {60, 66}: false, {60, 75}: true} {
		s := newScene(1).byWait(time.Second)
		s.policy.TargetWait = time.Duration(c[0]) * time.Second
		if d := s.work(0, time.Duration(c[1]+1)*time.Second); d.Caveat.Exists() != want {
			t.Errorf("target %ds, wait %ds: %+v", c[0], c[1], d.Caveat)
		}
	}
}

func TestMaxReplicasIsAdvisedOnlyWhileJobsEnd(t *testing.T) {
	for words, change := range map[string]func(*scene){
		"Raise spec.scaling.maxReplicas":     func(s *scene) { s.finish(0, 1, time.Second) },
		"no job has ended":                   func(*scene) {},
		"pods cannot run (pods are refused)": func(s *scene) { s.finish(0, 1, time.Second).deployment.CannotGrow = "pods are refused" },
		"most jobs fail":                     func(s *scene) { s.gates(contract.GateBreaker, contract.GateBreaker) },
		"single active consumer": func(s *scene) {
			s.spoil = func(c *queuestats.Counts) { c.Queues = []queuestats.QueueCounts{{SingleActive: true}} }
		},
		"wait for pods to start": func(s *scene) { s.deployment.Pods, s.unacked = nil, 0 },
		"":                       func(s *scene) { s.policy.MessagesPerPod = 1 },
	} {
		s := newScene(500, 1, 1).byWait(time.Second).reporting()
		s.policy.Max = 2
		var d verdict
		for range 30 {
			d = s.with(change).after(time.Second).decide()
		}
		if d.Caveat.Exists() != (words != "") || !strings.Contains(d.Caveat.Message, words) {
			t.Errorf("want %q, got %q", words, d.Caveat.Message)
		}
	}
}

func TestAPauseIsNoMissedTargetAfterwardsEither(t *testing.T) {
	s := newScene(5, 0).byWait(time.Second).reporting()
	s.policy.Paused = true
	s.decide()
	s.after(time.Hour).policy.Paused = false
	s.decide()
	if d := s.after(time.Second).take(5); d.Caveat.Exists() {
		t.Errorf("got %q", d.Caveat.Message)
	}
}

func TestTheUsualStartIgnoresAPodThatWaitedForANode(t *testing.T) {
	s := newScene(0)
	for i, took := range []int{20, 21, 600, 22, 19} {
		s.deployment = deploymentFacts{Replicas: 1, Pods: []podFacts{{Name: fmt.Sprint(i), Ready: true, Known: true, CreatedAt: s.now.Add(-time.Second)}}}
		s.decide()
		s.deployment.Pods[0].TakesWork = true
		s.after(time.Duration(took) * time.Second).decide()
	}
	s.deployment.Pods = []podFacts{{Name: "found at work", Ready: true, TakesWork: true, CreatedAt: start}}
	if d := s.decide(); s.status().PodStartDuration != "21s" || d.StartLead != 43*time.Second {
		t.Errorf("learned %s, and asks %s ahead", s.status().PodStartDuration, d.StartLead)
	}
}

func TestTheLongestLookbackFitsTheStatusAndIsForgottenAfterDaysOfQuiet(t *testing.T) {
	s, r := newScene(0, 0).byWait(time.Second).reporting(), rand.New(rand.NewPCG(1, 1))
	s.policy.Lookback = 6 * time.Hour
	for range 700 {
		s.after(time.Duration(1+r.IntN(80))*time.Second).finish(0, 1+r.Int64N(1e6), time.Millisecond).decide()
	}
	if stored := s.status().Arrivals; stored == "" || len(stored) > 4096 {
		t.Errorf("the arrivals are stored in %d bytes", len(stored))
	}
	if d := s.holding().after(11 * 24 * time.Hour).decide(); d.Replicas != 0 || d.Again != 0 || s.status().Learned != (v1alpha1.Learned{}) {
		t.Errorf("after eleven quiet days: %+v, %+v", d, s.status().Learned)
	}
}

func TestArrivalsThatCannotBeReadAreNone(t *testing.T) {
	for _, stored := range []string{"", "yesterday 1:5", "2001-09-09T01:46:39Z 1:-5", "2001-09-09T01:46:39Z", "2001-09-09T01:46:00Z 0:0", "2999-01-01T00:00:00Z 1:1", ";2001-09-09T01:46:00Z 1+/"} {
		s := newScene(0).byWait(time.Second)
		s.policy.Lookback = time.Hour
		status := s.status()
		status.Arrivals = stored
		s.scaler = New(&status, start.Add(-time.Hour))
		s.says(t, 0, "nothing")
	}
}

func BenchmarkDecide(b *testing.B) {
	s := newScene(30, make([]int64, 40)...).byWait(time.Second).reporting()
	s.policy.Lookback = v1alpha1.DefaultLookback
	for i := 0; b.Loop(); i++ {
		s.after(250*time.Millisecond).finish(i%40, int64(i%7), time.Second).decide()
	}
}
