package health

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestAJobThatOutlastsTheAckTimeoutIsNamedUntilThatIsRaisedOrLongPast(t *testing.T) {
	for name, end := range map[string]func(*scene){
		"raised":    func(s *scene) { s.input.Spec.Queue.AckTimeout = "1h" },
		"long past": func(s *scene) { s.pass(shortestAckTimeoutMemory) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "a")
			s.input.Spec.Queue.AckTimeout = "1m"
			s.pass(time.Second)
			s.want(s.caveat, "")
			s.Queue("a").AckTimeouts++
			s.pass(5*time.Minute, func() { s.Queue("a").Acked++ })
			s.want(s.caveat, v1alpha1.ReasonAckTimeoutExceeded, "of 1m", "spec.queue.ackTimeout", "spec.workers.prefetch", "ETA")
			end(s)
			s.pass(time.Second)
			s.want(s.caveat, "")
		})
	}
}

func TestAStallOfJobsThatTimeOutHasTheAckTimeoutAsItsReason(t *testing.T) {
	s := newScene(t, "a")
	s.waiting = 9
	s.input.Usual.Job = time.Second
	s.Queue("a").Held = 1
	s.pass(time.Second)
	s.Queue("a").AckTimeouts = 1
	s.pass(2 * time.Minute)
	s.want(s.stuck, v1alpha1.ReasonAckTimeoutExceeded, "spec.queue.ackTimeout")
}

func TestAnAckTimeoutThatTheStatusNamesOutlastsARestartOfTheOperator(t *testing.T) {
	s := newScene(t, "a")
	s.monitor.NoteAckTimeout(s.input.Spec, s.Now)
	s.pass(time.Minute)
	s.want(s.caveat, v1alpha1.ReasonAckTimeoutExceeded)
}

func TestHeldRejectsAreNoStallAndTheirPodIsNotReplaced(t *testing.T) {
	s := newScene(t, "a")
	s.Queue("a").HeldRejects = 3
	s.Reports["a"].Gate = contract.GateExhausted
	s.pass(time.Hour)
	s.want(s.stuck, "")
	s.waiting = 1
	s.pass(time.Hour)
	s.want(s.stuck, v1alpha1.ReasonNotConsuming, "rejected messages", "QueueDeclared")
	s.wantReplaced()
}
