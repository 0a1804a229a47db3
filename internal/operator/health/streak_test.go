package health

import (
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestAnOutageIsNamedSoonWithoutFlappingAndUntilAJobSucceeds(t *testing.T) {
	for mishap, want := range map[contract.Mishap]struct {
		reason v1alpha1.Reason
		words  string
	}{
		contract.MishapCrashed:  {v1alpha1.ReasonWorkerCrashing, "goes away"},
		contract.MishapClosed:   {v1alpha1.ReasonJobsFailing, "channel is closed"},
		contract.MishapRequeued: {v1alpha1.ReasonJobsFailing, "gives their messages back"},
		contract.MishapRefused:  {v1alpha1.ReasonHandlerUnavailable, "503"},
	} {
		t.Run(string(mishap), func(t *testing.T) {
			s := newScene(t, "a")
			s.waiting = 100
			s.pass(time.Second)
			goWrong := func() {
				report := s.Reports[s.Pods[0].Name]
				report.Mishap = mishap
				report.Gate = contract.GateBackoff
				if mishap == contract.MishapRefused {
					report.HandlerTrouble = "it answered 503"
				}
			}
			s.pass(20*time.Second, goWrong)
			s.Reports["a"].Crashes = 2
			for range 20 {
				s.pass(20*time.Second, goWrong)
				s.want(s.stuck, want.reason, want.words, "back off", "no retry is used up")
				// A new pod knows nothing of the outage.
				s.replace(Replacement{Pod: s.Pods[0]})
				s.pass(10 * time.Second)
				s.want(s.stuck, want.reason, want.words)
			}
			s.pass(time.Second, func() { s.Queue(s.Pods[0].Name).Acked++ })
			s.want(s.stuck, "")
		})
	}
}

func TestASuspectIsAnOutageOnlyWhileNoOtherJobGoesWell(t *testing.T) {
	s := newScene(t, "a")
	s.Reports["a"].Mishap = contract.MishapRequeued
	s.Queue("a").Suspects = 1
	s.pass(time.Hour)
	s.want(s.stuck, v1alpha1.ReasonJobsFailing, "poison message")

	s.Queue("a").Held = 1
	s.pass(11 * time.Second)
	s.want(s.stuck, "")
}

func TestAnOutageEndsWhenItsMessagesHaveGone(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.Reports["a"].Gate = contract.GateBackoff
	s.pass(time.Minute)
	s.want(s.stuck, v1alpha1.ReasonJobsFailing)
	s.waiting = 0
	s.pass(11 * time.Second)
	s.want(s.stuck, "")
}

func TestLongJobsThatAllFailAreNamed(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.Queue("a").Held = 1
	for range 3 {
		s.pass(2 * time.Minute)
		s.want(s.stuck, "")
		s.pass(time.Second, func() { s.Queue("a").Rejected++ })
	}
	s.pass(2 * time.Minute)
	s.want(s.stuck, v1alpha1.ReasonJobsFailing, "the last 3")
}

func TestADoneJobEndsAStreakOfFailuresWhateverTheOrderOfThePods(t *testing.T) {
	for _, order := range [][]string{{"succeeds", "fails"}, {"fails", "succeeds"}} {
		s := newScene(t, order...)
		s.pass(time.Second)
		fail := func() { s.Queue("fails").Rejected += 10 }
		s.pass(time.Second, fail, func() { s.Queue("succeeds").Acked++ })
		s.want(s.stuck, "")
		s.pass(time.Second, fail)
		s.want(s.stuck, v1alpha1.ReasonJobsFailing)
	}
}

func TestCrashesAreNamedButNoBackOffIsClaimedOfASidecarThatReportsNone(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.pass(time.Minute, func() { s.Reports["a"].Crashes++ })
	s.want(s.stuck, v1alpha1.ReasonWorkerCrashing)
	if strings.Contains(s.stuck.Message, "back off") {
		t.Error(s.stuck.Message)
	}
}
