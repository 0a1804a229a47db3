//go:build integration

package sidecar

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// next takes a message, which must never have been delivered before.
func (f *fixture) next(deliveries <-chan amqp.Delivery) amqp.Delivery {
	f.t.Helper()
	d := receive(f.t, deliveries)
	if d.Redelivered {
		f.t.Fatalf("message %s was sent back to the queue", d.Body)
	}
	return d
}

func (f *fixture) ack(deliveries <-chan amqp.Delivery, count int) {
	f.t.Helper()
	for range count {
		must(f.t, f.next(deliveries).Ack(false))
	}
}

func TestThePrefetchChangesUnderARunningConsumer(t *testing.T) {
	onBothTypes(t, func(t *testing.T, queueType string) {
		f := startOn(t, queueType)
		_, ch := f.Connect()
		deliveries := f.consume(ch, tasks)
		f.holds(2)
		f.change(sidecartest.Prefetch(5))
		f.holds(5)
		f.change(sidecartest.Prefetch(1))
		f.ack(deliveries, 4)
		f.holds(1)
		f.ack(deliveries, 3)
		f.settles(tasks, 2, 1)

		// Its upstream consumers become one again when it is idle.
		f.change(sidecartest.Prefetch(4))
		f.ack(deliveries, 3)
		f.settles(tasks, 0, 1)
		sidecartest.Fill(f.vhost, tasks, 10)
		f.holds(4)
	})
}

func TestAnExclusiveConsumerOutlivesAChange(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, ch := f.Connect()
	deliveries, err := ch.Consume(tasks, "", false, true, false, false, nil)
	must(t, err)
	f.holds(2)
	f.change(sidecartest.Prefetch(3))
	f.ack(deliveries, 2)
	f.settles(tasks, 5, 1)
}

func TestTheAckModeChangesForLaterMessagesOnly(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Prefetch(1))
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	before := f.next(deliveries)
	f.change(sidecartest.Prefetch(1), sidecartest.AutoAck)
	must(t, before.Reject(true))
	after := receive(t, deliveries)
	f.settles(tasks, 9, 1)
	f.change(sidecartest.Paused)
	must(t, after.Reject(true))
	f.holds(0)
	f.settles(tasks, 9, 0)
}

func TestAPauseStopsEveryWayOfTakingWork(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]sidecartest.Option{"Enforce": sidecartest.Prefetch(2), "DrainOnly": sidecartest.DrainOnly} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := startOn(t, "quorum", mode).dial(0)
			w.send(one.Qos(2, 0))
			w.expect(codec.BasicQosOk)
			w.takeTwo("a")
			w.change(mode, sidecartest.Paused)
			late := w.dial(0)
			late.send(one.Consume(tasks, "b", codectest.ConsumeNoAck), one.Get(tasks, 0), one.Consume(other, "c", 0))
			late.expect(codec.BasicConsumeOk, codec.BasicGetEmpty, codec.BasicConsumeOk)
			w.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
			w.settles(tasks, 8, 0)
			w.settles(other, 0, 1)
			if r := w.gateIs(contract.GatePaused); r.Total().Consumers != 2 || r.Total().Polls != 1 {
				t.Errorf("the report is %+v", r)
			}
			late.send(one.Cancel("b", 0))
			late.expect(codec.BasicCancelOk)

			w.change(mode)
			if tag := w.expect(codec.BasicDeliver, codec.BasicDeliver).ShortString(); string(tag) != "a" {
				t.Errorf("the worker's consumer has become %q", tag)
			}
			w.settles(tasks, 6, 1)
		})
	}
}

func TestARateLimitIsKeptAndSendsNothingBack(t *testing.T) {
	t.Parallel()
	const share, jobs = 20, 40
	consume := func(noAck bool) func(*fixture, *amqp.Channel) func() amqp.Delivery {
		return func(f *fixture, ch *amqp.Channel) func() amqp.Delivery {
			f.consume(ch, "spare") // an idle queue must not keep the room from a busy one
			deliveries, err := ch.Consume(tasks, "", noAck, false, false, false, nil)
			must(f.t, err)
			return func() amqp.Delivery { return receive(f.t, deliveries) }
		}
	}
	poll := func(f *fixture, ch *amqp.Channel) func() amqp.Delivery {
		return func() amqp.Delivery {
			for ; ; time.Sleep(5 * time.Millisecond) {
				d, ok, err := ch.Get(tasks, false)
				if must(f.t, err); ok {
					return d
				}
			}
		}
	}
	for name, c := range map[string]struct {
		mode  sidecartest.Option
		noAck bool
		begin func(*fixture, *amqp.Channel) func() amqp.Delivery
	}{
		"prefetch 1": {sidecartest.Prefetch(1), false, consume(false)}, "prefetch 50": {sidecartest.Prefetch(50), false, consume(false)},
		"DrainOnly": {sidecartest.DrainOnly, false, consume(false)}, "no-ack": {sidecartest.Prefetch(1), true, consume(true)},
		"basic.get": {sidecartest.Prefetch(1), false, poll},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startOn(t, "quorum", c.mode, sidecartest.Rate(0))
			f.stayConnectedAfterDrain()
			f.vhost.Declare("spare", nil)
			sidecartest.Fill(f.vhost, tasks, jobs-10)
			_, ch := f.Connect()
			next := c.begin(f, ch)
			f.gateIs(contract.GateRate)
			f.settles(tasks, jobs, 0)
			began := time.Now()
			f.change(c.mode, sidecartest.Rate(share))
			for i, sentBack := 1, 0; i <= jobs; i++ {
				d := next()
				if d.Redelivered {
					sentBack++
				}
				// Where the broker stalls, one upstream consumer's messages may cross its cancel.
				if allowed := share * time.Since(began).Seconds(); float64(i) > allowed || sentBack > 3 {
					t.Fatalf("job %d came when %.1f were allowed, after %d were sent back", i, allowed, sentBack)
				}
				if !c.noAck {
					must(t, d.Ack(false))
				}
			}
			f.terminate().Returns("drained")
			must(t, ch.Close())
			f.settles(tasks, 0, 0)
		})
	}
}

func TestPausingAtFullSpeedSendsNothingBack(t *testing.T) {
	t.Parallel()
	f := startOn(t, "quorum", sidecartest.Prefetch(20))
	sidecartest.Fill(f.vhost, tasks, 1490)
	_, ch := f.Connect()
	var sentBack atomic.Int64
	go func(deliveries <-chan amqp.Delivery) {
		for d := range deliveries {
			count, _ := d.Headers["x-delivery-count"].(int64)
			sentBack.Add(count)
			time.Sleep(time.Millisecond)
			_ = d.Ack(false) // a lost ack shows in the counts
		}
	}(f.consume(ch, tasks))
	for range 5 {
		f.change(sidecartest.Prefetch(20), sidecartest.Paused)
		f.change(sidecartest.Prefetch(20))
	}
	f.counts(func(q contract.QueueReport) bool { return q.Acked == 1500 })
	// Where the broker stalls, one upstream consumer's messages may cross its cancel.
	if sentBack.Load() > 20 {
		t.Errorf("%d deliveries were counted toward the limit", sentBack.Load())
	}
}

func TestTheBreakerOpensProbesAndCloses(t *testing.T) {
	t.Parallel()
	const probe = time.Second
	f := startOn(t, "quorum", sidecartest.Prefetch(1), sidecartest.Breaker(3, probe))
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	must(t, f.next(deliveries).Reject(false))
	f.ack(deliveries, 1)
	var opened time.Time
	for range 3 {
		d := f.next(deliveries)
		opened = time.Now()
		must(t, d.Reject(false))
	}
	f.gateIs(contract.GateBreaker)
	must(t, f.next(deliveries).Nack(false, false))
	second := f.next(deliveries)
	if waited := time.Since(opened); waited < 2*probe {
		t.Errorf("two probes came within %s", waited)
	}
	must(t, second.Ack(false))
	f.ack(deliveries, 3)
	if r := f.gateIs(contract.GateOpen); r.Total().Rejected != 5 {
		t.Errorf("the report is %+v", r)
	}
}

func TestAPodTakesOnlyItsJobsOverAllConnections(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Prefetch(2), sidecartest.JobsPerPod(3), sidecartest.RejectPoison)
	first, second := f.dial(0), f.dial(0)
	first.takeTwo("a")
	first.send(one.Settle(codec.BasicAck, 2, codectest.Multiple))
	first.expect(codec.BasicDeliver)
	second.send(one.Consume(tasks, "a", 0), one.Get(tasks, 0))
	second.expect(codec.BasicConsumeOk, codec.BasicGetEmpty)
	// It exits with no goodbye.
	first.send(one.Settle(codec.BasicAck, 3, 0))
	must(t, first.conn.Close())
	f.settles(tasks, 7, 0)
	if r := f.gateIs(contract.GateExhausted); r.Crashes != 0 || r.Total().Acked != 3 {
		t.Errorf("the report is %+v", r)
	}
}

func TestAnUnsetPrefetchGoesWhereTheWorkIs(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Concurrency(8), sidecartest.Queue(contract.Queue{Pattern: "^tenant-"}))
	sidecartest.Fill(f.vhost, tasks, 90)
	for _, queue := range []string{"tenant-a", "tenant-b", "tenant-a.dead"} {
		f.vhost.Declare(queue, nil)
	}
	_, idle := f.Connect()
	late := f.consume(idle, "tenant-a")
	f.consume(idle, "tenant-b")
	_, ch := f.Connect()
	busy := f.consume(ch, tasks)
	f.holds(8)

	// A helper queue is no work, whatever the pattern.
	sidecartest.Fill(f.vhost, "tenant-a.dead", 20)
	f.consume(idle, "tenant-a.dead")
	f.settles("tenant-a.dead", 0, 1)

	sidecartest.Fill(f.vhost, "tenant-a", 50)
	f.holds(9)
	f.AwaitReport(func(r contract.Report) bool {
		if r.Queues[0].Held == 4 && r.Queues[1].Held == 4 {
			return true
		}
		f.ack(busy, 1)
		f.ack(late, 1)
		return false
	})
}

func TestAQueueBecomesWorkUnderARunningConsumer(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, ch := f.Connect()
	f.consume(ch, other)
	f.change(sidecartest.Queue(contract.Queue{Name: other}))
	sidecartest.Fill(f.vhost, other, 5)
	f.settles(other, 3, 1)
	f.change()
	f.settles(other, 0, 1)
}

func TestAChannelWidePrefetchWorksOnAQuorumQueueAndDefersAMessage(t *testing.T) {
	t.Parallel()
	f := startOn(t, "quorum", sidecartest.Concurrency(1))
	_, ch := f.Connect()
	must(t, ch.Qos(4, 0, true))
	deliveries := f.consume(ch, tasks)
	parked := f.next(deliveries)
	must(t, ch.Qos(5, 0, true))
	f.ack(deliveries, 2)
	f.counts(func(q contract.QueueReport) bool { return q.Held == 2 && q.Deferred == 1 && q.Timed == 2 })
	must(t, ch.Qos(4, 0, true))
	must(t, parked.Ack(false))
	f.holds(1)
	f.counts(func(q contract.QueueReport) bool { return q.Acked == 3 && q.Deferred == 0 && q.Timed == 3 })
}

func TestAWorkersOwnDeclarationGoesUpAsPassive(t *testing.T) {
	t.Parallel()
	f := startOn(t, "quorum", sidecartest.Declared)
	_, ch := f.Connect()
	_, err := ch.QueueDeclare(tasks, false, true, false, true, nil) // nowait
	must(t, err)
	q, err := ch.QueueDeclare(tasks, true, false, false, false, amqp.Table{"x-max-priority": 9, "x-expires": 5})
	if asked := fmt.Sprint(f.Report().Queues[0].AskedArguments); err != nil || q.Messages != 10 || asked != "[x-expires x-max-priority]" {
		t.Fatalf("declared %+v, asking for %s: %v", q, asked, err)
	}

	f.vhost.Do(http.MethodDelete, f.vhost.Path("queues", tasks), nil, nil)
	if _, err := ch.QueueDeclare(tasks, true, false, false, false, nil); err == nil {
		t.Error("the worker made a classic queue in the place of the missing one")
	}
	f.isRefused("404 NOT_FOUND")
}

func TestAMessageThatAHandlerWasNotOfferedIsNoJob(t *testing.T) {
	t.Parallel()
	handler := func(s *contract.Settings) { s.Handler = &contract.Handler{} }
	f := start(t, handler, sidecartest.Prefetch(1), sidecartest.JobsPerPod(1), sidecartest.AutoAck, sidecartest.Breaker(1, time.Hour))
	pipe, err := f.sidecar.DialHandler(t.Context())
	must(t, err)
	conn, err := amqp.Open(pipe, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, Locale: "en_US"})
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	deliveries := f.consume(ch, tasks)
	must(t, receive(t, deliveries).Nack(false, true))
	must(t, receive(t, deliveries).Nack(false, true))
	must(t, receive(t, deliveries).Ack(false))
	f.settles(tasks, 9, 0)
	f.counts(func(q contract.QueueReport) bool { return q.Returned == 2 && q.Acked == 1 && q.Rejected == 0 })
}

// From RabbitMQ 4.3 a consumer keeps the ack timeout that applied when it started.
func TestANewAckTimeoutRestartsTheConsumerAndInterruptsNoJob(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Prefetch(1), sidecartest.AckTimeout(time.Minute))
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	running := f.next(deliveries)
	f.change(sidecartest.Prefetch(1), sidecartest.AckTimeout(time.Hour))
	f.settles(tasks, 9, 0)
	must(t, running.Ack(false))
	f.next(deliveries)
	f.settles(tasks, 8, 1)
}

func TestAJobThatOutlastsTheAckTimeoutFailsOnceAndTheOthersRun(t *testing.T) {
	onBothTypes(t, func(t *testing.T, queueType string) {
		f := startKeeping(t, queueType, sidecartest.Prefetch(1), sidecartest.AckTimeout(3*time.Second))
		sidecartest.Fill(f.vhost, tasks, 4)
		_, ch := f.Connect()
		deliveries := f.consume(ch, tasks)
		long := f.next(deliveries)
		f.settles(other, 1, 0)
		f.change(sidecartest.Prefetch(1), sidecartest.AckTimeout(time.Hour)) // so that no short job fails on a slow machine
		must(t, long.Ack(false))
		f.ack(deliveries, 3)
		f.counts(func(q contract.QueueReport) bool { return q.AckTimeouts == 1 && q.Acked == 3 })
		f.settles(tasks, 0, 1)
	})
}

func TestAWorkerWhoseBufferOutlastsTheAckTimeoutStillEmptiesTheQueue(t *testing.T) {
	t.Parallel()
	const messages, jobTime = 24, 400 * time.Millisecond
	f := startKeeping(t, "quorum", sidecartest.Prefetch(messages), sidecartest.AckTimeout(5*time.Second))
	sidecartest.Fill(f.vhost, tasks, messages)
	_, ch := f.Connect()
	go func(deliveries <-chan amqp.Delivery) {
		for d := range deliveries {
			time.Sleep(jobTime)
			_ = d.Ack(false) // a lost ack shows in the counts
		}
	}(f.consume(ch, tasks))
	f.counts(func(q contract.QueueReport) bool { return q.AckTimeouts > 0 })
	f.counts(func(q contract.QueueReport) bool { return q.Held == 0 })
	f.settles(tasks, 0, 1)
	f.settles(other, 0, 0)
}
