package sidecar

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A script plays a broker that cannot be had for real, to a worker with one channel.
type script struct {
	testing.TB
	*tracker
}

func newScript(t testing.TB, options ...option) script {
	draft := &Server{config: Config{Settings: testSettings()}}
	for _, apply := range options {
		apply(draft)
	}
	p := newPod(podName)
	steer(t, p, draft.config.Settings)
	s := script{t, p.connect(false, vhost{}, func() {})}
	s.worker(one.open()).brokerGets(channelOpen)
	return s
}

func (s script) play(handle func(frame) error, frames []frame) script {
	s.Helper()
	for _, f := range frames {
		must(s, handle(f))
	}
	s.endBatch()
	return s
}

func (s script) worker(frames ...frame) script { return s.play(s.fromWorker, frames) }
func (s script) broker(frames ...frame) script { return s.play(s.fromBroker, frames) }

// gets checks all that one side has been sent, where 0 stands for a frame of content.
func (s script) gets(outbox *[]byte, want []method) []frame {
	s.Helper()
	var got []method
	frames := take(outbox)
	for _, f := range frames {
		if got = append(got, 0); f.kind() == frameMethod {
			got[len(got)-1] = methodOf(f)
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("sent %v, want %v", got, want)
	}
	return frames
}

func (s script) brokerGets(want ...method) []frame { s.Helper(); return s.gets(&s.toBroker, want) }
func (s script) workerGets(want ...method) []frame { s.Helper(); return s.gets(&s.toWorker, want) }

func about(m method, tag string) frame { return one.begin(m).shortString(tag).octet(1).end() }

func message(consumer string, tag uint64, redelivered byte) []frame {
	return []frame{one.begin(basicDeliver).shortString(consumer).longLong(tag).octet(redelivered).end(), one.header(2), one.body("hi")}
}

func (s script) takesOne(redelivered byte) {
	s.Helper()
	s.worker(one.consume(tasks, "a", 0)).brokerGets(basicQos, basicConsume, basicCancel)
	s.broker(one.begin(basicQosOk).end(), about(basicCancelOk, probeTag)).broker(message("a", 1, redelivered)...).workerGets(basicConsumeOk, basicDeliver, 0, 0)
}

// At an ack timeout RabbitMQ 4.3 sends basic.cancel, but keeps the consumer and delivers to it again.
func TestAConsumerThatTheBrokerKeepsAfterItsCancelHangsNoDrain(t *testing.T) {
	s := newScript(t)
	s.takesOne(0)
	s.broker(about(basicCancel, "a")).workerGets(basicCancel)
	s.brokerGets(basicCancel)
	if r := s.pod.report(); r.Total().Consumers != 0 {
		t.Errorf("the report is %+v", r)
	}
	s.broker(message("a", 2, 1)...).workerGets()
	if nack := s.brokerGets(basicNack)[0]; !slices.Equal(nack, one.settle(basicNack, 2, nackRequeue)) {
		t.Errorf("the message that the client would drop got %q", nack)
	}
	s.pod.drain()
	s.broker(about(basicCancelOk, "a")).worker(one.settle(basicAck, 1, 0)).brokerGets(basicAck, basicCancel)
	if s.broker(about(basicCancelOk, probeTag)).workerGets(); !s.idle() {
		t.Error("the drain hangs")
	}
}

// RabbitMQ 4.3 takes a channel-wide qos for each consumer, so raising it would do nothing.
func TestARaisedChannelWidePrefetchBecomesAFurtherConsumer(t *testing.T) {
	s := newScript(t, withPrefetch(1))
	asked := s.worker(one.qos(4, qosGlobal)).brokerGets(basicQos)
	s.broker(one.begin(basicQosOk).end()).workerGets(basicQosOk)
	s.takesOne(0)
	raised := s.worker(one.qos(5, qosGlobal)).brokerGets(basicQos, basicConsume, basicCancel, basicCancel)
	if !slices.Equal(asked[0], one.qos(0, 0)) || !slices.Equal(raised[0], one.qos(1, 0)) {
		t.Errorf("the broker was sent %q and %q", asked[0], raised[0])
	}
}

// RabbitMQ 4.3 counts a reject toward the delivery limit and a nack not, so neither may become the other.
func TestNacksAndRejectsReachTheBrokerAsTheyAre(t *testing.T) {
	for _, settlement := range []frame{one.settle(basicNack, 1, nackRequeue), one.settle(basicReject, 1, rejectRequeue)} {
		s := newScript(t, func(s *Server) { s.config.Settings.Breaker = &contract.Breaker{Failures: 1, Probe: 1e9} }, withPrefetch(1))
		s.takesOne(0)
		if got := s.worker(settlement).brokerGets(basicCancel, methodOf(settlement))[1]; !slices.Equal(got, settlement) {
			t.Errorf("%q became %q", settlement, got)
		}
	}
}

// A quorum queue would count a message that crossed the cancel.
func TestAPauseWaitsForTheMessageThatMayBeUnderWay(t *testing.T) {
	for name, end := range map[string]func(script){
		"it comes":      func(s script) { s.broker(message("a", 2, 0)...) },
		"there is none": func(s script) { s.pod.now = s.pod.wake; s.endBatch() },
	} {
		t.Run(name, func(t *testing.T) {
			s, settings := newScript(t), testSettings()
			s.takesOne(0)
			settings.Paused, settings.Revision = true, "paused"
			steer(t, s.pod, settings)
			s.worker(one.settle(basicAck, 1, 0)).brokerGets()
			if s.pod.report().Revision != "" {
				t.Error("the pause is reported too soon")
			}
			end(s)
			s.brokerGets(basicCancel, basicAck)
			if s.broker(about(basicCancelOk, "a")); s.pod.report().Revision != "paused" {
				t.Error("the pause is not reported")
			}
		})
	}
}

// A worker has a consumer for each of 2,000 tenants, whose messages come in turn, 1,000 a second.
func BenchmarkManyConsumers(b *testing.B) {
	const tenants = 2000
	s, began := newScript(b, withConcurrency(8), withQueue(contract.Queue{Pattern: "^tenant-"})), time.Now()
	var leases []string
	answer := func() {
		for len(s.toBroker) > 0 {
			for _, f := range take(&s.toBroker) {
				switch d := (&decoder{rest: f.payload()}); d.method() {
				case basicConsume:
					_, _, tag := d.short(), d.shortString(), string(d.shortString())
					leases = append(leases, tag)
				case basicCancel:
					tag := string(d.shortString())
					remove(&leases, tag)
					s.broker(about(basicCancelOk, tag))
				}
			}
		}
		s.toWorker = nil
	}
	for i := range tenants {
		s.worker(one.consume(fmt.Sprint("tenant-", i), fmt.Sprint(i), 0))
		answer()
	}
	setUp := time.Since(began)
	for tag := uint64(1); b.Loop(); tag++ {
		s.pod.now += time.Millisecond
		s.broker(message(leases[int(tag)%len(leases)], tag, 0)...).worker(one.settle(basicAck, tag, 0))
		answer()
	}
	b.ReportMetric(setUp.Seconds(), "set-up-s")
}
