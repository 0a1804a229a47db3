package flowcontrol

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// A script plays a broker that cannot be had for real, to a worker with one channel.
type script struct {
	testing.TB
	*Connection
}

func newScript(t testing.TB, options ...sidecartest.Option) script {
	p := NewPod(podName)
	configure(t, p, sidecartest.Settings(options...))
	s := script{t, connect(p)}
	s.worker(one.Open()).brokerGets(codec.ChannelOpen)
	return s
}

func (s script) play(handle func(codec.Frame) error, frames []codec.Frame) script {
	s.Helper()
	for _, f := range frames {
		must(s, handle(f))
	}
	s.EndBatch()
	return s
}

func (s script) worker(frames ...codec.Frame) script { return s.play(s.FromWorker, frames) }
func (s script) broker(frames ...codec.Frame) script { return s.play(s.FromBroker, frames) }

// gets checks all that one side has been sent, where 0 stands for a frame of content.
func (s script) gets(outbox *[]byte, want []codec.Method) []codec.Frame {
	s.Helper()
	var got []codec.Method
	frames := take(outbox)
	for _, f := range frames {
		got = append(got, f.Method())
	}
	if !slices.Equal(got, want) {
		s.Fatalf("sent %v, want %v", got, want)
	}
	return frames
}

func (s script) brokerGets(want ...codec.Method) []codec.Frame {
	s.Helper()
	return s.gets(&s.ToBroker, want)
}
func (s script) workerGets(want ...codec.Method) []codec.Frame {
	s.Helper()
	return s.gets(&s.ToWorker, want)
}

func about(m codec.Method, tag string) codec.Frame {
	return one.Begin(m).ShortString(tag).Octet(1).End()
}

func message(consumer string, tag uint64, redelivered byte) []codec.Frame {
	return []codec.Frame{one.Begin(codec.BasicDeliver).ShortString(consumer).LongLong(tag).Octet(redelivered).ShortString("").ShortString(tasks).End(), one.Header(2), one.Body("hi")}
}

func (s script) takesOne(redelivered byte) {
	s.Helper()
	s.worker(one.Consume(tasks, "a", 0)).brokerGets(codec.BasicQos, codec.BasicConsume, codec.BasicCancel)
	s.broker(one.Begin(codec.BasicQosOk).End(), about(codec.BasicCancelOk, roundTripTag)).broker(message("a", 1, redelivered)...).workerGets(codec.BasicConsumeOk, codec.BasicDeliver, 0, 0)
}

// At an ack timeout RabbitMQ 4.3 sends basic.cancel, but keeps the consumer and delivers to it again.
func TestAConsumerThatTheBrokerKeepsAfterItsCancelHangsNoDrain(t *testing.T) {
	s := newScript(t)
	s.takesOne(0)
	s.broker(about(codec.BasicCancel, "a")).workerGets(codec.BasicCancel)
	s.brokerGets(codec.BasicCancel)
	if r := s.pod.Report(); r.Total().Consumers != 0 {
		t.Errorf("the report is %+v", r)
	}
	s.broker(message("a", 2, 1)...).workerGets()
	if nack := s.brokerGets(codec.BasicNack)[0]; !slices.Equal(nack, one.Settle(codec.BasicNack, 2, codectest.NackRequeue)) {
		t.Errorf("the message that the client would drop got %q", nack)
	}
	s.pod.Drain()
	s.broker(about(codec.BasicCancelOk, "a")).worker(one.Settle(codec.BasicAck, 1, 0)).brokerGets(codec.BasicAck, codec.BasicCancel)
	if s.broker(about(codec.BasicCancelOk, roundTripTag)).workerGets(); !s.Drained() {
		t.Error("the drain hangs")
	}
}

// RabbitMQ 4.3 takes a channel-wide qos for each consumer, so raising it would do nothing.
func TestARaisedChannelWidePrefetchBecomesAFurtherConsumer(t *testing.T) {
	s := newScript(t, sidecartest.Prefetch(1))
	asked := s.worker(one.Qos(4, codectest.QosGlobal)).brokerGets(codec.BasicQos)
	s.broker(one.Begin(codec.BasicQosOk).End()).workerGets(codec.BasicQosOk)
	s.takesOne(0)
	raised := s.worker(one.Qos(5, codectest.QosGlobal)).brokerGets(codec.BasicQos, codec.BasicConsume, codec.BasicCancel, codec.BasicCancel)
	if !slices.Equal(asked[0], one.Qos(0, 0)) || !slices.Equal(raised[0], one.Qos(1, 0)) {
		t.Errorf("the broker was sent %q and %q", asked[0], raised[0])
	}
}

// RabbitMQ 4.3 counts a reject toward the delivery limit and a nack not, so neither may become the other.
func TestNacksAndRejectsReachTheBrokerAsTheyAre(t *testing.T) {
	for _, settlement := range []codec.Frame{one.Settle(codec.BasicNack, 1, codectest.NackRequeue), one.Settle(codec.BasicReject, 1, codectest.RejectRequeue)} {
		s := newScript(t, sidecartest.Breaker(1, time.Second), sidecartest.Prefetch(1))
		s.takesOne(0)
		if got := s.worker(settlement).brokerGets(codec.BasicCancel, settlement.Method())[1]; !slices.Equal(got, settlement) {
			t.Errorf("%q became %q", settlement, got)
		}
	}
}

// A quorum queue would count a message that crossed the cancel.
func TestAPauseWaitsForTheMessageThatMayBeUnderWay(t *testing.T) {
	for name, end := range map[string]func(script){
		"it comes":      func(s script) { s.broker(message("a", 2, 0)...) },
		"there is none": func(s script) { s.pod.now = s.pod.WakeAt(); s.EndBatch() },
	} {
		t.Run(name, func(t *testing.T) {
			s, settings := newScript(t), sidecartest.Settings()
			s.takesOne(0)
			settings.Paused, settings.Revision = true, "paused"
			configure(t, s.pod, settings)
			s.worker(one.Settle(codec.BasicAck, 1, 0)).brokerGets()
			if s.pod.Report().Revision != "" {
				t.Error("the pause is reported too soon")
			}
			end(s)
			s.brokerGets(codec.BasicCancel, codec.BasicAck)
			if s.broker(about(codec.BasicCancelOk, "a")); s.pod.Report().Revision != "paused" {
				t.Error("the pause is not reported")
			}
		})
	}
}

// A worker has a consumer for each of 2,000 tenants, whose messages come in turn, 1,000 a second.
func BenchmarkManyConsumers(b *testing.B) {
	const tenants = 2000
	s, began := newScript(b, sidecartest.Concurrency(8), sidecartest.Queue(contract.Queue{Pattern: "^tenant-"})), time.Now()
	var upstreams []string
	answer := func() {
		for len(s.ToBroker) > 0 {
			for _, f := range take(&s.ToBroker) {
				d := f.Fields()
				switch f.Method() {
				case codec.BasicConsume:
					_, _, tag := d.Short(), d.ShortString(), string(d.ShortString())
					upstreams = append(upstreams, tag)
				case codec.BasicCancel:
					tag := string(d.ShortString())
					remove(&upstreams, tag)
					s.broker(about(codec.BasicCancelOk, tag))
				}
			}
		}
		s.ToWorker = nil
	}
	for i := range tenants {
		s.worker(one.Consume(fmt.Sprint("tenant-", i), fmt.Sprint(i), 0))
		answer()
	}
	setUp := time.Since(began)
	for tag := uint64(1); b.Loop(); tag++ {
		s.pod.now += time.Millisecond
		s.broker(message(upstreams[int(tag)%len(upstreams)], tag, 0)...).worker(one.Settle(codec.BasicAck, tag, 0))
		answer()
	}
	b.ReportMetric(setUp.Seconds(), "set-up-s")
}
