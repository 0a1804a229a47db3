package health

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

func TestAPodThatStoppedConsumingIsReplacedOnlyIfItReportsAndWhileMessagesWait(t *testing.T) {
	s := newScene(t, "stopped", "holding", "silent", "polling")
	s.pass(2 * time.Second)
	for name := range s.Reports {
		s.Queue(name).Consumers = 0
	}
	s.Queue("holding").Held = 1
	delete(s.Reports, "silent")
	poll := func() { s.Queue("polling").Polls++ }
	s.pass(time.Hour, poll)
	s.wantReplaced()

	s.waiting = 1
	s.pass(time.Hour, poll)
	s.wantReplaced("stopped")
}

func TestAPodThatHasYetToConsumeIsGivenTimeToStart(t *testing.T) {
	s := newScene(t, "a")
	s.waiting, s.Queue("a").Consumers = 1, 0
	s.pass(2*shortestStall - time.Second)
	s.wantReplaced()
	s.pass(time.Second)
	s.wantReplaced("a")
}

func TestAPodHasTimeToReconnectAfterTheBrokerHasReturned(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 1
	s.pass(2 * time.Second)
	s.brokerDown = true
	s.Queue("a").Consumers = 0
	s.pass(time.Minute)

	s.brokerDown = false
	s.pass(resubscribeTimeout)
	s.wantReplaced()
	s.pass(2 * time.Second)
	s.wantReplaced("a")
}

func TestAPodWhoseSidecarHasRefusedAVhostIsNotReplaced(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 1
	s.pass(2 * time.Second)
	s.Queue("a").Consumers = 0
	s.Reports["a"].VhostRefused = true
	s.pass(time.Hour)
	s.wantReplaced()
}

func TestAnExhaustedPodGoesOnceItsLastJobHasEnded(t *testing.T) {
	s := newScene(t, "a")
	s.Reports["a"].Gate, s.Queue("a").Held = contract.GateExhausted, 1
	s.pass(time.Minute)
	s.wantReplaced()
	s.Queue("a").Held = 0
	s.pass(time.Second)
	s.wantReplaced("a")
}

func TestNoPodIsReplacedThatReconnectsOrRunsOnAfterABrokersOutage(t *testing.T) {
	s := newScene(t, "busy", "b", "c")
	s.waiting = 9
	s.pass(2 * time.Second)
	s.brokerDown = true
	for name, report := range s.Reports {
		report.Refusal = "broker: EOF"
		s.Queue(name).Consumers = 0
	}
	s.Reports["busy"].LostJobs = 1
	s.pass(20 * time.Second)

	s.brokerDown = false
	s.pass(30 * time.Second)
	for _, name := range []string{"b", "c"} {
		s.Reports[name].Refusal = ""
		s.Queue(name).Consumers = 1
	}
	s.pass(70 * time.Second)
	s.wantReplaced()

	// It never comes back. Its drain protects the job, if that still runs.
	s.pass(time.Minute)
	s.wantReplaced("busy")
}

func TestIdlePodsAreReplacedOneAtATimeEachOnceTheLastSuccessorWorks(t *testing.T) {
	s := newScene(t, "a", "b", "c")
	s.successor = func(name string) { s.Queue(name).Consumers = 0 }
	s.pass(2 * time.Second)
	for name := range s.Reports {
		s.Queue(name).Consumers = 0
	}
	s.pass(time.Hour)
	s.waiting = 9
	s.pass(time.Minute)
	s.wantReplaced("a")
	s.Queue("a+").Consumers = 1
	s.pass(time.Minute)
	s.wantReplaced("a", "b")
}

func TestPodsThatLoadSlowlyWhileAnotherWorksAreReplacedOnceAtMost(t *testing.T) {
	s := newScene(t, "first")
	s.waiting = 99
	work := func() {
		s.Queue("first").Acked++
		for _, pod := range s.Pods[1:] {
			s.Queue(pod.Name).Consumers = 0
			if s.Now.Sub(pod.CreatedAt) >= 150*time.Second {
				s.Queue(pod.Name).Consumers = 1
			}
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		s.Add(name)
		s.Add(name + "2")
		s.pass(3*time.Hour, work)
	}
	s.wantReplaced("a")
}

func TestAWorkerThatPollsRarelyIsReplacedOnceAtMostAndThenCountsAsConsuming(t *testing.T) {
	for interval, replaced := range map[time.Duration][]string{90 * time.Second: nil, 5 * time.Minute: {"a"}} {
		s := newScene(t, "a")
		s.waiting = 99
		poll := func() {
			pod := s.Pods[0]
			queue := s.Queue(pod.Name)
			queue.Consumers = 0
			if s.Now.Sub(pod.CreatedAt)%interval == time.Second {
				queue.Polls++
				queue.Acked++
			}
		}
		s.pass(10*time.Minute, poll)
		for range 3 * time.Hour / time.Minute {
			s.pass(time.Minute, poll)
			s.want(s.stuck, "")
		}
		s.wantReplaced(replaced...)
	}
}

func TestTheIdleTimeoutGrowsWhileReplacingDoesNotHelp(t *testing.T) {
	for name, fault := range map[string]func(*scene, string){
		"it never consumes":    func(s *scene, pod string) { s.Queue(pod).Consumers = 0 },
		"it dies as it starts": func(s *scene, pod string) { s.stopWorker(pod, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "a")
			s.waiting = 9
			s.successor = func(pod string) { fault(s, pod) }
			fault(s, "a")
			s.pass((2 + 6 + 17) * time.Minute)
			s.wantReplaced("a", "a+")
			s.pass(time.Minute)
			s.wantReplaced("a", "a+", "a++")
		})
	}
}

func TestAPodWhoseWorkerCrashedIsReplacedAtOnceUnlessItRestartsSoonerByItself(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 60
	s.pass(2 * time.Second)
	s.stopWorker("a", 10*time.Second)
	s.pass(10 * time.Second)
	s.wantReplaced()
	s.stopWorker("a", 20*time.Second)
	s.pass(time.Second)
	s.wantReplaced("a")
}

func TestInAnOutageOnePodIsKeptAbleToTryAMessage(t *testing.T) {
	s := newScene(t, "a", "b", "c")
	s.waiting = 100
	s.pass(2 * time.Second)
	var triedAt time.Time
	crash := func() {
		for _, pod := range s.Pods {
			if !pod.WorkerIsDown() && !pod.WorkedAt.IsZero() {
				triedAt = s.Now
				s.stopWorker(pod.Name, time.Hour)
			}
		}
		if s.Now.Sub(triedAt) > 40*time.Second {
			t.Fatal("no message has been tried for 40 seconds")
		}
	}
	s.pass(10*time.Minute, crash)
	if count := len(s.replaced); count > 21 {
		t.Errorf("%d pods were replaced in ten minutes", count)
	}

	// The outage ends, and the next pod to try gets a job done.
	s.pass(outagePace + 5*time.Second)
	s.pass(time.Second, func() { s.Queue(s.last.Pod.Name+"+").Acked++ })
	if down := s.Pods.Where((*pods.Pod).WorkerIsDown); len(down) > 0 {
		t.Errorf("%s still waits for its restart", down)
	}
}

func TestAnExitedPodStaysWhileNothingShowsWhatElseItDoes(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 1
	s.Broker.Known = false
	s.pod("a").Exited = true
	s.stopWorker("a", time.Hour)
	s.pass(10 * time.Minute)
	s.wantReplaced()
}

func TestATimedOutPodIsReplacedQuicklyOnceItsOtherJobsHaveEnded(t *testing.T) {
	s := newScene(t, "a")
	s.input.Spec.Workers.JobTimeout = "1m"
	s.input.Spec.Workers.Concurrency = new(int32(2))
	s.Reports["a"].Gate = contract.GateTimedOut
	*s.Queue("a") = contract.QueueReport{Consumers: 1, Held: 3, Overdue: 1, Deferred: 1}
	s.pass(30 * time.Second)
	s.wantReplaced()
	s.want(s.caveat, v1alpha1.ReasonJobTimedOut, "pod a", "1m", "spec.workers.jobTimeout")

	s.pass(time.Second, func() { s.Queue("a").Held-- })
	s.wantReplaced("a")
	if s.last.Cause != CauseTimedOut || s.last.GracePeriod() != 10*time.Second {
		t.Errorf("got %+v", s.last)
	}
}

func TestATimedOutPodWaitsForALateEndAndForLostJobsButNotForItsBuffer(t *testing.T) {
	for lostJobs, wait := range map[int64]time.Duration{0: lateEndAllowance, 1: time.Minute + lateEndAllowance} {
		s := newScene(t, "a")
		s.input.Spec.Workers.JobTimeout = "1m"
		s.Reports["a"].Gate = contract.GateTimedOut
		s.Reports["a"].LostJobs = lostJobs
		*s.Queue("a") = contract.QueueReport{Consumers: 1, Held: 5, Overdue: 1}
		s.Reports["a"].OnlyOverdueJobs = true
		s.pass(wait)
		s.wantReplaced()
		s.pass(time.Second)
		s.wantReplaced("a")
	}
}

func TestAnExhaustedPodThatWithholdsRejectsMakesWayForWaitingMessages(t *testing.T) {
	s := newScene(t, "a")
	s.Reports["a"].Gate = contract.GateExhausted
	*s.Queue("a") = contract.QueueReport{Consumers: 1, Acked: 9, Rejected: 1, HeldRejects: 1}
	s.pass(time.Minute)
	s.wantReplaced()
	s.waiting = 1
	s.pass(time.Second)
	s.wantReplaced("a")
}

func TestAWorkerThatNeverGotThroughIsReplacedOnlyOnceItHasStoppedTrying(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 1
	s.Queue("a").Consumers = 0
	s.Reports["a"].Refusal = "cannot reach the broker: connection refused"
	s.pass(10*time.Minute, func() { s.Reports["a"].Refusals++ })
	s.wantReplaced()
	s.pass(2 * time.Minute)
	s.wantReplaced("a")
}

func TestAWorkerThatIsRestartedWithinASecondGetsTimeToLoadAgain(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 1
	s.pass(time.Minute)
	s.pod("a").StoppedAt = s.Now.Add(-time.Second)
	s.Queue("a").Consumers = 0
	s.pass(2*shortestStall - time.Second)
	s.wantReplaced()
}
