package health

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestACrashedPodIsNotCalledReadyOrIdleWhileKubernetesLags(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.pass(time.Second)
	s.Queue("a").Consumers = 0
	s.Reports["a"].Mishap = contract.MishapCrashed
	s.pass(shortestStall + time.Second)
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, "crashed during a job")
	s.want(CheckConsumers(s.Pods, s.Broker, s.input.Spec, s.Now), v1alpha1.ReasonNotConsuming, "crashed during a job")
	if got := s.pod("a").Status(nil).State; got != v1alpha1.PodFailing {
		t.Errorf("the pod is %s", got)
	}

	s.pass(time.Second, func() { s.Reports["a"].Connections = 1 })
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, "ask for no message")
	if got := s.pod("a").Status(nil).State; got != v1alpha1.PodIdle {
		t.Errorf("with a connection, the pod is %s", got)
	}
}

func TestAPodThatIsListedAsStartingIsNotCalledTheFirstToBeRemoved(t *testing.T) {
	s := newScene(t, "a")
	s.Queue("a").Consumers = 0
	s.pass(time.Minute)
	got := CheckConsumers(s.Pods, s.Broker, s.input.Spec, s.Now)
	s.want(got, v1alpha1.ReasonNotConsuming, "Pod a has yet to ask for a message", "readiness probe")
}

func TestAWorkerThatOnlyRequeuesIsNotToldToSpareItsRetries(t *testing.T) {
	s := newScene(t, "a")
	s.pass(time.Minute, func() {
		s.Queue("a").Acked++
		s.Queue("a").Rejected += 2
		s.Queue("a").Requeued += 2
	})
	s.want(s.caveat, v1alpha1.ReasonJobsFailing, "uses up no retry")
	if strings.Contains(s.caveat.Message, "breaker") {
		t.Error(s.caveat.Message)
	}
}

func TestSuspectsThatAreLeftAfterGoodJobsDoNotMeanThatNoneSucceeds(t *testing.T) {
	s := newScene(t, "a")
	s.pass(35*time.Second, func() { s.Queue("a").Acked++ })
	s.Queue("a").Suspects = 3
	s.pass(time.Minute)
	s.want(s.stuck, v1alpha1.ReasonJobsFailing, "The latest jobs", "may be poison messages")
}
