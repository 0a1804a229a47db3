package flowcontrol

import (
	"errors"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func jobTimeout(timeout time.Duration) sidecartest.Option {
	return func(s *contract.Settings) { s.JobTimeout = timeout }
}

func drainTimeout(timeout time.Duration) sidecartest.Option {
	return func(s *contract.Settings) { s.DrainTimeout = timeout }
}

// overdueTags gives the deliveries that are past the job timeout.
func (s script) overdueTags() []uint64 {
	var tags []uint64
	for _, d := range s.channels[1].ledger.deliveries {
		if d.overdue {
			tags = append(tags, d.tag)
		}
	}
	return tags
}

func (s script) hasOverdue(want ...uint64) {
	s.Helper()
	if got := s.overdueTags(); !slices.Equal(got, want) {
		s.Fatalf("at %s the overdue deliveries are %v, want %v", s.pod.now, got, want)
	}
}

func TestAMessageBehindAHungJobIsTimedOnlyIfTheWorkerRunsJobsSideBySide(t *testing.T) {
	s := newScript(t, sidecartest.Concurrency(3), jobTimeout(time.Minute))
	s.takesOne(0)
	s.broker(message("a", 2, 0)...).broker(message("a", 3, 0)...)
	s.wait(time.Minute).hasOverdue(1)
	if !s.pod.Report().OnlyOverdueJobs {
		t.Error("the pod is not reported as stuck")
	}
	s.worker(one.Settle(codec.BasicAck, 3, 0)).hasOverdue(1, 2)
}

func TestAPodWithAnOverdueJobIsNotStuckWhileAnotherIsInTime(t *testing.T) {
	s := newScript(t, sidecartest.Concurrency(2), jobTimeout(time.Minute))
	s.takesOne(0)
	s.wait(50 * time.Second).broker(message("a", 2, 0)...)
	s.wait(20 * time.Second).hasOverdue(1)
	if r := s.pod.Report(); r.OnlyOverdueJobs || r.Gate != contract.GateTimedOut {
		t.Errorf("the report is %+v", r)
	}
	s.worker(one.Settle(codec.BasicAck, 2, 0))
	if !s.pod.Report().OnlyOverdueJobs {
		t.Error("the pod is not reported as stuck")
	}
}

func TestAnETATaskIsTimedOnlyFromWhenItIsDue(t *testing.T) {
	s := newScript(t, sidecartest.Concurrency(2), jobTimeout(time.Minute))
	s.worker(one.Qos(4, codectest.QosGlobal), one.Consume(tasks, "a", 0))
	eta := message("a", 1, 0)
	eta[1] = headerWith(codec.Entry{Name: etaHeader, Value: codec.StringValue("2030-01-01T00:00:00+00:00")})
	// The worker makes room for the ETA task only after the next message has come.
	s.broker(eta...).broker(message("a", 2, 0)...).worker(one.Qos(5, codectest.QosGlobal))
	s.wait(time.Hour).hasOverdue(2)

	s.worker(one.Settle(codec.BasicAck, 2, 0), one.Qos(4, codectest.QosGlobal))
	s.wait(59 * time.Second).hasOverdue()
	s.wait(time.Second).hasOverdue(1)
}

// headerWith is the header frame of a message with a body of two bytes.
func headerWith(entry codec.Entry) codec.Frame {
	const hasHeaders = 1 << 13
	table := codec.Table(nil).With(entry)
	properties := append([]byte{hasHeaders >> 8, 0, 0, 0, 0, byte(len(table))}, table...)
	return codec.ContentHeader{BodySize: 2, Properties: properties}.Append(nil, 1)
}

func TestAJobWhoseConnectionIsLostCountsUntilItMustHaveEnded(t *testing.T) {
	for name, c := range map[string]struct {
		reconnects bool
		want       time.Duration
	}{
		"for the drain timeout, with no sign of the worker":  {false, time.Hour},
		"for twice the longest job, once the worker is back": {true, 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, drainTimeout(time.Hour))
			s.takesOne(0)
			s.wait(5 * time.Minute).worker(one.Settle(codec.BasicAck, 1, 0)).broker(message("a", 2, 0)...)
			s.BrokerGone(errors.New("reset"))
			s.EndBatch()
			if c.reconnects {
				s.Connection = connect(s.pod)
				s.worker(one.Open(), one.Consume(tasks, "a", 0))
			}
			if s.wait(c.want - time.Second); !s.pod.HasLostJobs() {
				t.Error("it was given up too soon")
			}
			if s.wait(time.Second); s.pod.HasLostJobs() {
				t.Error("it still counts")
			}
		})
	}
}

func TestAnOverdueJobIsRecordedOnceAndBeforeItsPodIsKilled(t *testing.T) {
	s := newScript(t, jobTimeout(time.Minute))
	var records []contract.Job
	s.pod.OnJobEnd(func(job contract.Job) { records = append(records, job) })
	s.takesOne(0)
	s.wait(time.Minute).pod.Drain()
	if len(records) != 1 || records[0].Outcome != contract.OutcomeFailed || records[0].Reason != contract.ReasonTimeout {
		t.Fatalf("the records are %+v", records)
	}
	if s.WorkerGone(errors.New("killed")); len(records) != 1 {
		t.Errorf("in the end they are %+v", records)
	}
}

func TestAMessageThatMayWaitBehindALostJobStopsThePodAndDoesNotFail(t *testing.T) {
	s := newScript(t, jobTimeout(time.Minute))
	s.takesOne(0)
	s.BrokerGone(errors.New("reset"))
	s.EndBatch()
	s.Connection = connect(s.pod)
	s.worker(one.Open()).brokerGets(codec.ChannelOpen)
	s.wait(2 * time.Minute).takesOne(0)

	s.wait(time.Minute).hasOverdue(1)
	if r := s.pod.Report(); !r.OnlyOverdueJobs || r.Gate != contract.GateTimedOut {
		t.Errorf("the pod is not reported as stuck: %+v", r)
	}
	s.pod.Drain()
	s.WorkerGone(errors.New("killed"))
	if r := s.pod.Report(); r.DeadLettered > 0 || r.Queues[0].Rejected > 0 {
		t.Errorf("the message has failed: %+v", r)
	}
}
