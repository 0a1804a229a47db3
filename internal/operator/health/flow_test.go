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
	s.want(s.stuck, v1alpha1.ReasonConnectionLost, "Pod a cannot reach the broker: dial tcp: i/o timeout.", "network")
}

func TestMessagesThatExpireBehindAHungWorkerAreNoProgress(t *testing.T) {
	s := newScene(t, "a")
	s.input.Usual.Job = time.Second
	s.Queue("a").Held = 1
	comeAndExpire := func() { s.waiting = 5 + s.Now.Unix()%3 }
	s.pass(shortestStall+time.Second, comeAndExpire)
	s.want(s.stuck, v1alpha1.ReasonStalled)
	s.waiting = 0
	s.pass(10 * time.Second)
	s.want(s.stuck, v1alpha1.ReasonStalled)
}

func TestAQueueThatWasPolledOnlyLongAgoIsLeftOut(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.Reports["a"].Queues = []contract.QueueReport{{Name: "high"}, {Name: "low", Polls: 1}}
	s.input.Counts.Queues = []queuestats.QueueCounts{{Name: "low", Probe: &queuestats.Probe{Ready: 5}}}
	s.pass(3*shortestStall, func() {
		s.Queue("a").Polls++
		s.Queue("a").Acked++
	})
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, `"low"`)
}

func TestPodsThatStopToSaveMessagesAreNotToldToCheckTheirQueues(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.input.FailuresDropped = true
	s.pass(2 * shortestStall)
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, "QueueDeclared")
}

func TestOnlyAnObjectionOfTheBrokersIsBlamedOnTheWorker(t *testing.T) {
	for refusal, words := range map[string]string{
		"broker: read tcp 10.0.0.1:404->10.0.0.2:5672: read: connection reset by peer":                        "has lost its connection",
		"broker: 320 CONNECTION_FORCED - broker forced connection closure":                                    "has lost its connection",
		"broker: closed a channel: 406 PRECONDITION_FAILED - inequivalent arg":                                "Fix what it names",
		"broker: closed a channel: 406 PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out": "spec.queue.ackTimeout",
		contract.WrongProtocol + ": AMQP 1.0":                                                                 "speaks AMQP 1.0, but",
	} {
		s := newScene(t, "a")
		s.waiting = 1
		s.Reports["a"].Refusal = refusal
		s.Queue("a").Consumers = 0
		s.pass(30 * time.Second)
		reason := v1alpha1.ReasonWorkerRefused
		if words == "has lost its connection" {
			reason = v1alpha1.ReasonConnectionLost
		}
		s.want(s.stuck, reason, words)
	}
}

func TestAFaultThatOnlyAJobCanClearIsACaveatWhileTheQueuesAreEmpty(t *testing.T) {
	s := newScene(t, "a")
	s.input.Spec.Failures.Breaker = &v1alpha1.Breaker{}
	s.Reports["a"].Gate = contract.GateBreaker
	s.pass(quietTime + time.Second)
	s.want(s.stuck, "")
	s.want(s.caveat, v1alpha1.ReasonBreakerOpen)
	s.waiting = 1
	s.pass(time.Second)
	s.want(s.stuck, v1alpha1.ReasonBreakerOpen)
}

func TestAcksThatComeAtOnceGetARemark(t *testing.T) {
	for jobTime, want := range map[time.Duration]string{2 * time.Millisecond: v1alpha1.RemarkEarlyAcks, time.Second: ""} {
		s := newScene(t, "a")
		s.pass(10*time.Second, func() {
			s.Queue("a").Acked++
			s.Queue("a").Timed++
			s.Queue("a").JobTime += jobTime
		})
		if s.remark != want {
			t.Errorf("with jobs of %s, the remark is %q", jobTime, s.remark)
		}
	}
}

func TestJobsThatEndedWhileReportsWereMissingAreNoProgressNow(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.pass(time.Second)
	report := s.Reports["a"]
	delete(s.Reports, "a")
	s.pass(2 * time.Minute)
	report.Queues[0].Acked = 5
	s.Reports["a"] = report
	s.pass(time.Second)
	s.want(s.stuck, v1alpha1.ReasonNotConsuming)
}

func TestWithEmptyQueuesARefusalIsAFaultOnlyWhileTheWorkerKeepsTrying(t *testing.T) {
	s := newScene(t, "a")
	s.Reports["a"].Refusal = "broker: closed a channel: 404 NOT_FOUND - no exchange"
	s.Queue("a").Consumers = 0
	s.pass(5*time.Minute, func() { s.Reports["a"].Refusals++ })
	s.want(s.stuck, v1alpha1.ReasonWorkerRefused)
	s.pass(quietTime)
	s.want(s.stuck, "")
	s.want(s.caveat, v1alpha1.ReasonWorkerRefused)
}

func TestAFirstJobIsAStallOnceItOutlastsTheMessagesBehindIt(t *testing.T) {
	s := newScene(t, "a")
	s.input.Spec.Queue.MessageTTL = "20s"
	s.waiting = 9
	s.Queue("a").Held = 1
	s.pass(shortestStall + time.Second)
	s.want(s.stuck, v1alpha1.ReasonStalled)
}
