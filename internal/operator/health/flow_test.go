package health

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/queuestats"
)

func TestALongFirstJobIsNoStallUntilItOutlastsTheDrainTimeout(t *testing.T) {
	s := newScene(t, "a")
	s.waiting, s.Queue("a").Held = 9, 1
	s.pass(29 * time.Minute)
	s.want(s.stuck, "")
	s.pass(2 * time.Minute)
	s.want(s.stuck, v1alpha1.ReasonStalled, "hang")
	s.wantReplaced()
	s.pass(time.Second, func() { s.Queue("a").Acked++ })
	s.want(s.stuck, "")
}

func TestAWorkerThatWaitsForMoreThanItGetsIsStalledWithBothPrefetches(t *testing.T) {
	for words, asked := range map[string]*int{"asked for a prefetch of 5, and 1 is enforced": new(5), "asked for no limit": nil} {
		s := newScene(t, "a")
		s.waiting, s.Queue("a").Held, s.Reports["a"].AskedPrefetch = 9, 1, asked
		s.pass(firstJobTimeout)
		s.want(s.stuck, "")
		s.pass(time.Second)
		s.want(s.stuck, v1alpha1.ReasonStalled, words)
	}
}

func TestAStallIsMeasuredByTheLearnedJobTimeAndTheRateLimit(t *testing.T) {
	s := newScene(t, "a")
	s.waiting, s.Queue("a").Held, s.input.Usual.Job = 9, 1, 30*time.Second
	s.pass(5 * time.Minute)
	s.want(s.stuck, "")
	s.pass(time.Second)
	s.want(s.stuck, v1alpha1.ReasonStalled)

	s = newScene(t, "a")
	s.waiting, s.input.Spec.Workers.RateLimit = 9, &v1alpha1.RateLimit{Jobs: 1, Per: "1h"}
	s.pass(time.Hour)
	s.want(s.stuck, "")
}

func TestWaitingMessagesThatNoPodTakesAreNamedWithTheCause(t *testing.T) {
	s := newScene(t)
	s.pass(time.Hour)
	s.waiting, s.input.CannotGrow, s.input.Usual.PodStart = 3, "pods cannot be made", time.Minute
	s.pass(3 * time.Minute)
	s.want(s.stuck, "")
	s.pass(time.Second)
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, "pods cannot be made")
}

func TestEachFaultThatThePodsReportHasItsReason(t *testing.T) {
	for reason, fault := range map[v1alpha1.Reason]func(*scene){
		v1alpha1.ReasonWorkerRefused:      func(s *scene) { s.Reports["a"].Refusal, s.Queue("a").Consumers = "406", 0 },
		v1alpha1.ReasonHandlerUnavailable: func(s *scene) { s.Reports["a"].HandlerTrouble, s.Queue("a").Consumers = "refused", 0 },
		v1alpha1.ReasonWorkerCrashing:     func(s *scene) { s.Reports["a"].Crashes++ },
		v1alpha1.ReasonJobsFailing:        func(s *scene) { s.Queue("a").Rejected++ },
		v1alpha1.ReasonBreakerOpen: func(s *scene) {
			s.input.Spec.Failures.Breaker, s.Reports["a"].Gate = &v1alpha1.Breaker{}, contract.GateBreaker
		},
	} {
		s := newScene(t, "a")
		s.waiting = 9
		s.pass(40*time.Second, func() { fault(s) })
		s.want(s.stuck, reason)
		s.want(s.caveat, "") // it would say the same again
		s.wantReplaced()
	}
}

func TestJobsThatMostlyFailAreACaveat(t *testing.T) {
	s := newScene(t, "a")
	s.pass(time.Minute, func() { s.Queue("a").Acked, s.Queue("a").Rejected = s.Queue("a").Acked+1, s.Queue("a").Rejected+2 })
	s.want(s.stuck, "")
	s.want(s.caveat, v1alpha1.ReasonJobsFailing, "breaker")
}

func TestAPodThatStoppedConsumingIsReplacedWithBackOffAndOnlyOnItsOwnWord(t *testing.T) {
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
	s.pass(firstBackOff, poll)
	s.wantReplaced("stopped")
	s.pass(2*firstBackOff, poll)
	s.wantReplaced("stopped", "stopped")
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

func TestAQueueThatTheWorkersLeaveOutIsNamedThoughTheOthersFlow(t *testing.T) {
	s := newScene(t, "a")
	s.waiting, s.Queue("a").Name = 9, "high"
	s.input.Counts.Queues = []queuestats.QueueCounts{{Name: "high", Probe: &queuestats.Probe{Ready: 4}}, {Name: "low", Probe: &queuestats.Probe{Ready: 5}}}
	s.pass(shortestStall, func() { s.Queue("a").Acked++ })
	s.want(s.stuck, "")
	s.pass(time.Second, func() { s.Queue("a").Acked++ })
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, `"low"`)
}

func TestWithNothingWaitingOnlyAJobBeyondTheDrainTimeoutIsAStallAndAParkedMessageNever(t *testing.T) {
	s := newScene(t, "a")
	s.input.Usual.Job, s.Queue("a").Held = time.Second, 1
	s.pass(v1alpha1.DefaultSidecarDrainTimeout)
	s.want(s.stuck, "")
	s.pass(time.Second)
	s.want(s.stuck, v1alpha1.ReasonStalled)
	s.pass(time.Second, func() { s.Queue("a").Deferred = 1 })
	s.want(s.stuck, "")
}

func TestAPodThatCannotReachTheBrokerIsNotSaidToBeRefusedByIt(t *testing.T) {
	s := newScene(t, "a")
	s.Reports["a"].Refusal = "cannot reach the broker: dial tcp: i/o timeout"
	s.Queue("a").Consumers = 0
	s.pass(time.Minute)
	s.want(s.stuck, v1alpha1.ReasonWorkerRefused, "Pod a cannot reach the broker: dial tcp: i/o timeout.", "network")
}
