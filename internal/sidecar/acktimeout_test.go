package sidecar

import (
	"slices"
	"testing"
	"time"
)

func withAckTimeout(timeout time.Duration) option {
	return func(s *Server) {
		s.config.Settings.Queues[1].Declared = true
		s.config.Settings.Queues[1].AckTimeout = timeout
	}
}

// wait lets time pass, and wakes the pod whenever it has asked to be.
func (s script) wait(d time.Duration) script {
	end := s.pod.now + d
	for s.pod.wake <= end {
		s.pod.now = s.pod.wake
		s.pod.obey()
	}
	s.pod.now = end
	return s
}

func (s script) ackTimeouts() int64 {
	report := s.pod.report()
	return report.Total().AckTimeouts
}

func TestAJobFailsJustBeforeTheAckTimeoutAndKeepsItsPlace(t *testing.T) {
	s := newScript(t, withPrefetch(1), withAckTimeout(time.Minute))
	s.takesOne(0)
	s.wait(57 * time.Second).brokerGets()
	if reject := s.wait(2*time.Second).brokerGets(basicCancel, basicReject)[1]; !slices.Equal(reject, one.settle(basicReject, 1, 0)) {
		t.Errorf("the broker was sent %q", reject)
	}
	s.broker(about(basicCancelOk, "a")).wait(time.Hour).brokerGets()
	s.workerGets()

	// The late ack goes no further, and frees the place for the next message.
	s.worker(one.settle(basicAck, 1, ackMultiple)).brokerGets(basicConsume, basicCancel)
	report := s.pod.report()
	if total := report.Total(); total.AckTimeouts != 1 || total.Rejected != 1 || total.Acked != 0 || total.Held != 0 {
		t.Errorf("the report is %+v", total)
	}
}

func TestAMessageIsNotFailedForTimeThatItDidNotRun(t *testing.T) {
	for name, wait := range map[string]func(script){
		"it waited in the worker's buffer": func(s script) {
			s.broker(message("a", 2, 0)...).wait(40 * time.Second).worker(one.settle(basicAck, 1, 0))
		},
		"the worker keeps it for later": func(s script) {
			s.worker(one.qos(4, qosGlobal), one.qos(5, qosGlobal))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, withAckTimeout(time.Minute))
			s.takesOne(0)
			wait(s)
			if s.wait(time.Hour); s.ackTimeouts() != 0 {
				t.Error("it was failed")
			}
		})
	}
}

func TestAnOverdueJobIsNotRejectedWhereThatWouldDropIt(t *testing.T) {
	s := newScript(t, withAckTimeout(time.Minute), holdRejects)
	s.takesOne(0)
	s.wait(time.Hour).brokerGets()
}

func TestAJobIsNeverFailedSoonerThanUnderEitherOfTwoTimeouts(t *testing.T) {
	for _, timeouts := range [][2]time.Duration{{time.Minute, time.Hour}, {time.Hour, time.Minute}} {
		s := newScript(t, withAckTimeout(timeouts[0]))
		s.takesOne(0)
		settings := s.pod.policy.Settings
		settings.Queues[1].AckTimeout = timeouts[1]
		steer(t, s.pod, settings)
		if s.wait(59 * time.Minute); s.ackTimeouts() != 0 {
			t.Errorf("with the timeouts %v the job has failed within the hour", timeouts)
		}
		if s.wait(time.Minute); s.ackTimeouts() != 1 {
			t.Errorf("with the timeouts %v the job goes on", timeouts)
		}
	}
}

func TestATimeoutOfTheBrokersOwnIsLearnedFromWhatItDoes(t *testing.T) {
	const closeReason = "PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out. Timeout value used: 600000 ms. This timeout value can be configured"
	cancel := about(basicCancel, "a")
	type end struct {
		after time.Duration
		with  frame
	}
	for name, c := range map[string]struct {
		ends []end
		want time.Duration
	}{
		"a closed channel that names it": {
			ends: []end{{11 * time.Minute, one.begin(channelClose).short(406).shortString(closeReason).long(0).end()}},
			want: 10 * time.Minute,
		},
		"a cancel at the default time":        {ends: []end{{30 * time.Minute, cancel}}, want: 30 * time.Minute},
		"two cancels at the same time":        {ends: []end{{5 * time.Minute, cancel}, {5 * time.Minute, cancel}}, want: 5 * time.Minute},
		"not from a queue that was deleted":   {ends: []end{{5 * time.Minute, cancel}}},
		"nor from one deleted twice, at once": {ends: []end{{5 * time.Second, cancel}, {5 * time.Second, cancel}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, declared)
			for _, end := range c.ends {
				s.takesOne(1)
				s.wait(end.after).broker(end.with)
				s.workerGone()
				s.tracker = s.pod.connect(false, vhost{}, func() {})
				s.worker(one.open()).brokerGets(channelOpen)
			}
			s.takesOne(1)
			before, began := s.ackTimeouts(), s.pod.now
			for s.ackTimeouts() == before && s.pod.now < began+time.Hour {
				s.wait(time.Minute)
			}
			if got := (s.pod.now - began) % time.Hour; got != c.want {
				t.Errorf("the next attempt fails after %s, want %s (0 is never)", got, c.want)
			}
		})
	}
}
