package flowcontrol

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// wait lets time pass, and wakes the pod whenever it has asked to be.
func (s script) wait(d time.Duration) script {
	end := s.pod.now + d
	for s.pod.WakeAt() <= end {
		s.pod.now = s.pod.WakeAt()
		s.pod.Allocate()
	}
	s.pod.now = end
	return s
}

func (s script) ackTimeouts() int64 {
	report := s.pod.Report()
	return report.Total().AckTimeouts
}

func TestAJobFailsJustBeforeTheAckTimeoutAndKeepsItsPlace(t *testing.T) {
	s := newScript(t, sidecartest.Prefetch(1), sidecartest.AckTimeout(time.Minute))
	s.takesOne(0)
	s.wait(57 * time.Second).brokerGets()
	if reject := s.wait(2*time.Second).brokerGets(codec.BasicCancel, codec.BasicReject)[1]; !slices.Equal(reject, one.Settle(codec.BasicReject, 1, 0)) {
		t.Errorf("the broker was sent %q", reject)
	}
	s.broker(about(codec.BasicCancelOk, "a")).wait(time.Hour).brokerGets()
	s.workerGets()

	// The late ack goes no further, and frees the place for the next message.
	s.worker(one.Settle(codec.BasicAck, 1, codectest.Multiple)).brokerGets(codec.BasicConsume, codec.BasicCancel)
	report := s.pod.Report()
	if total := report.Total(); total.AckTimeouts != 1 || total.Rejected != 1 || total.Acked != 0 || total.Held != 0 {
		t.Errorf("the report is %+v", total)
	}
}

func TestAMessageIsNotFailedForTimeThatItDidNotRun(t *testing.T) {
	for name, wait := range map[string]func(script){
		"it waited in the worker's buffer": func(s script) {
			s.broker(message("a", 2, 0)...).wait(40 * time.Second).worker(one.Settle(codec.BasicAck, 1, 0))
		},
		"the worker keeps it for later": func(s script) {
			s.worker(one.Qos(4, codectest.QosGlobal), one.Qos(5, codectest.QosGlobal))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, sidecartest.AckTimeout(time.Minute))
			s.takesOne(0)
			wait(s)
			s.wait(time.Hour)
			if report := s.pod.Report(); report.Total().Rejected != 0 {
				t.Error("it was failed")
			}
		})
	}
}

func TestAnOverdueJobIsNotRejectedWhereThatWouldDropIt(t *testing.T) {
	s := newScript(t, sidecartest.AckTimeout(time.Minute), sidecartest.HoldRejects)
	s.takesOne(0)
	s.wait(time.Hour).brokerGetsARequeue()
}

// Over the messages in the buffer, the broker would close the channel under the job.
func TestTheMessagesBehindAnOverdueJobGoBackBeforeTheyTimeOut(t *testing.T) {
	s := newScript(t, sidecartest.AckTimeout(time.Minute))
	s.takesOne(0)
	s.broker(message("a", 2, 0)...)
	sent := s.wait(59*time.Second).brokerGets(codec.BasicCancel, codec.BasicReject, codec.BasicNack)
	if !slices.Equal(sent[2], one.Settle(codec.BasicNack, 2, codectest.NackRequeue)) {
		t.Errorf("the message that waited got %q", sent[2])
	}
	s.worker(one.Settle(codec.BasicAck, 2, codectest.Multiple)).brokerGets(codec.BasicConsume, codec.BasicCancel)
}

func TestAnETATaskIsNotFailedWhenALaterMessageIsTakenForIt(t *testing.T) {
	s := newScript(t, sidecartest.AckTimeout(time.Minute))
	s.worker(one.Qos(4, codectest.QosGlobal)).brokerGets(codec.BasicQos)
	s.broker(one.Begin(codec.BasicQosOk).End()).workerGets(codec.BasicQosOk)
	s.takesOne(0)
	s.broker(message("a", 2, 0)...).worker(one.Qos(5, codectest.QosGlobal))
	if s.wait(time.Hour); s.ackTimeouts() != 0 {
		t.Error("it was failed")
	}
}

func TestAJobThatTimesOutOpensTheBreakerAtOnce(t *testing.T) {
	s := newScript(t, sidecartest.AckTimeout(time.Minute), sidecartest.Breaker(1, time.Hour))
	getOk := codec.Deliver{Method: codec.BasicGetOk, Tag: 1}.Append(nil, 1)
	s.worker(one.Get(tasks, 0)).brokerGets(codec.BasicGet)
	s.broker(getOk, one.Header(0)).wait(time.Minute).brokerGets(codec.BasicReject)
	s.worker(one.Get(tasks, 0)).brokerGets(codec.BasicCancel)
}

func TestOneDeletedQueueTeachesNoTimeoutHoweverManyConsumersItHad(t *testing.T) {
	s := newScript(t, sidecartest.Declared)
	s.takesOne(1)
	s.worker(one.Consume(tasks, "b", 0)).broker(message("b.1", 2, 1)...)
	s.wait(70*time.Second).broker(about(codec.BasicCancel, "a"), about(codec.BasicCancel, "b.1"))
	if s.wait(time.Hour); s.ackTimeouts() != 0 {
		t.Error("a job was failed")
	}
}

func TestAJobIsNeverFailedSoonerThanUnderEitherOfTwoTimeouts(t *testing.T) {
	for _, timeouts := range [][2]time.Duration{{time.Minute, time.Hour}, {time.Hour, time.Minute}} {
		s := newScript(t, sidecartest.AckTimeout(timeouts[0]))
		s.takesOne(0)
		settings := s.pod.settings.Settings
		settings.Queues[1].AckTimeout = timeouts[1]
		configure(t, s.pod, settings)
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
	cancel := about(codec.BasicCancel, "a")
	unnamed := one.Begin(codec.ChannelClose).Short(406).ShortString(strings.Replace(closeReason, "600000", "-1", 1)).Long(0).End()
	type end struct {
		after time.Duration
		with  codec.Frame
	}
	for name, c := range map[string]struct {
		ends []end
		want time.Duration
	}{
		"a closed channel that names it": {
			ends: []end{{11 * time.Minute, one.Begin(codec.ChannelClose).Short(406).ShortString(closeReason).Long(0).End()}},
			want: 10 * time.Minute,
		},
		"a closed channel that does not, at the default time": {ends: []end{{30 * time.Minute, unnamed}}, want: 30 * time.Minute},

		"a cancel at the default time":        {ends: []end{{30 * time.Minute, cancel}}, want: 30 * time.Minute},
		"two cancels at the same time":        {ends: []end{{5 * time.Minute, cancel}, {5 * time.Minute, cancel}}, want: 5 * time.Minute},
		"not from a queue that was deleted":   {ends: []end{{5 * time.Minute, cancel}}},
		"nor from one deleted twice, at once": {ends: []end{{5 * time.Second, cancel}, {5 * time.Second, cancel}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, sidecartest.Declared)
			for _, end := range c.ends {
				s.takesOne(1)
				s.wait(end.after).broker(end.with)
				s.WorkerGone(io.EOF)
				s.Connection = connect(s.pod)
				s.worker(one.Open()).brokerGets(codec.ChannelOpen)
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
