package flowcontrol

import (
	"errors"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func TestACrashCountsOnlyAgainstTheMessagesThatHadStarted(t *testing.T) {
	s := newScript(t, sidecartest.Concurrency(1), sidecartest.Prefetch(2))
	s.takesOne(0)
	waiting := message("a", 2, 0)
	waiting[2] = one.Body("ho")
	s.broker(waiting...)
	running := s.channels[1].ledger.deliveries[0].message.Fingerprint
	s.WorkerGone(errors.New("killed"))

	evidence := s.pod.Report().Evidence
	if len(evidence) != 1 || evidence[0].Fingerprint != running || evidence[0].Mishaps != 1 {
		t.Errorf("the evidence is %+v, want one mishap of %d", evidence, running)
	}
}

func TestAnExitJustAfterASuccessIsNotLaidToTheNextMessageAlone(t *testing.T) {
	for exitsAfter, wantAlone := range map[time.Duration]int{50 * time.Millisecond: 0, restAfterSuccess: 1} {
		s := newScript(t)
		s.takesOne(0)
		s.worker(one.Settle(codec.BasicAck, 1, 0)).broker(message("a", 2, 0)...)
		s.wait(exitsAfter).WorkerGone(errors.New("exited"))

		if evidence := s.pod.Report().Evidence; len(evidence) != 1 || evidence[0].Alone != wantAlone {
			t.Errorf("with an exit after %s the evidence is %+v, want %d alone", exitsAfter, evidence, wantAlone)
		}
	}
}
