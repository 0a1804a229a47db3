//go:build integration

package sidecar

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

const (
	poison  = "poison"
	jobTime = 30 * time.Millisecond
)

// startKeeping has an empty work queue whose rejected messages go to the other.
func startKeeping(t *testing.T, queueType string, options ...sidecartest.Option) *fixture {
	t.Helper()
	must(t, launch())
	v := rabbit.NewVhost(t)
	v.Declare(tasks, amqp.Table{"x-queue-type": queueType, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": other})
	v.Declare(other, nil)
	return startIn(t, v, options...)
}

// A life is one connection of a worker that runs one job at a time.
type life struct {
	socket  net.Conn
	conn    *amqp.Connection
	channel *amqp.Channel
	// jobs counts those that it has been given.
	jobs int
}

// A mishap is one way for a worker to end a job without a verdict. It reports whether that ends its life.
type mishap func(*life, amqp.Delivery) (dies bool)

func crash(l *life, _ amqp.Delivery) bool { return l.socket.Close() == nil }

func closeConnection(l *life, _ amqp.Delivery) bool { return l.conn.Close() == nil }

func nack(_ *life, d amqp.Delivery) bool { return d.Nack(false, true) != nil }

func rejectWithRequeue(_ *life, d amqp.Delivery) bool { return d.Reject(true) != nil }

func publishToMissingExchange(l *life, _ amqp.Delivery) bool {
	closed := l.channel.NotifyClose(make(chan *amqp.Error, 1))
	_ = l.channel.Publish("missing", "", false, false, amqp.Publishing{})
	<-closed
	return true
}

// supervise runs a worker until the test ends, and starts it again whenever it dies. job does one job.
func (f *fixture) supervise(job func(*life, amqp.Delivery) (dies bool)) {
	var worker sync.WaitGroup
	f.t.Cleanup(worker.Wait)
	worker.Go(func() {
		for f.t.Context().Err() == nil {
			f.live(job)
			time.Sleep(jobTime)
		}
	})
}

// live ends on any error, as a plain script does.
func (f *fixture) live(job func(*life, amqp.Delivery) bool) {
	socket, err := net.Dial("tcp", f.Address())
	if err != nil {
		return
	}
	defer socket.Close()
	defer closeWhenDone(f.t.Context(), socket)()
	l := &life{socket: socket}
	l.conn, err = amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, Locale: "en_US"})
	if err != nil {
		return
	}
	l.channel, err = l.conn.Channel()
	if err != nil {
		return
	}
	deliveries, err := l.channel.Consume(tasks, "", false, false, false, false, nil)
	if err != nil {
		return
	}
	for d := range deliveries {
		l.jobs++
		if job(l, d) {
			return
		}
	}
}

// failingOn gives a job that has the mishap for the messages that fails picks, and succeeds for the others.
func failingOn(fails func(amqp.Delivery) bool, goWrong mishap) func(*life, amqp.Delivery) bool {
	return func(l *life, d amqp.Delivery) bool {
		if fails(d) {
			return goWrong(l, d)
		}
		time.Sleep(jobTime)
		return d.Ack(false) != nil
	}
}

func isPoison(d amqp.Delivery) bool { return string(d.Body) == poison }

// awaitOutcomes waits until the pods have together done and dead-lettered so many messages, and no others are left.
func awaitOutcomes(t *testing.T, pods []*fixture, done, dead int64) {
	t.Helper()
	await.Until(t, sidecartest.Patience, func() error {
		var acked, rejected int64
		for _, f := range pods {
			r := f.Report()
			acked += r.Total().Acked
			rejected += r.DeadLettered
		}
		if acked != done || rejected != dead {
			return fmt.Errorf("%d are done and %d dead, want %d and %d; the first pod's report is %+v", acked, rejected, done, dead, pods[0].Report())
		}
		return nil
	})
	pods[0].settles(other, int(dead), 0)
}

func TestAPoisonMessageIsDeadLetteredWhileTheOthersRun(t *testing.T) {
	onBothTypes(t, func(t *testing.T, queueType string) {
		for name, c := range map[string]struct {
			goWrong  mishap
			pods     int
			prefetch uint16
		}{
			"it crashes the worker":                  {crash, 1, 1},
			"it crashes one pod after another":       {crash, 2, 10},
			"the worker closes its connection":       {closeConnection, 1, 10},
			"the worker nacks it":                    {nack, 1, 1},
			"the worker rejects it with requeue":     {rejectWithRequeue, 1, 10},
			"the broker closes the channel under it": {publishToMissingExchange, 1, 1},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				options := []sidecartest.Option{sidecartest.Prefetch(c.prefetch), sidecartest.RejectPoison}
				pods := []*fixture{startKeeping(t, queueType, options...)}
				v := pods[0].vhost
				for len(pods) < c.pods {
					pods = append(pods, startIn(t, v, options...))
				}
				v.Publish(tasks, poison)
				sidecartest.Fill(v, tasks, 35)
				for _, f := range pods {
					f.supervise(failingOn(isPoison, c.goWrong))
				}

				awaitOutcomes(t, pods, 35, 1)
				if dead, _, err := v.Channel().Get(other, true); !isPoison(dead) {
					t.Errorf("%q is dead (%v)", dead.Body, err)
				}
			})
		}
	})
}

func TestAnOutageFailsNoMessageAndWorkResumesAfterIt(t *testing.T) {
	onBothTypes(t, func(t *testing.T, queueType string) {
		for name, goWrong := range map[string]mishap{"crash": crash, "close": closeConnection, "requeue": nack} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := startKeeping(t, queueType, sidecartest.RejectPoison)
				sidecartest.Fill(f.vhost, tasks, 20)
				var isOver atomic.Bool
				var tries atomic.Int32
				f.supervise(failingOn(func(amqp.Delivery) bool { return tries.Add(1) > 2 && !isOver.Load() }, goWrong))

				r := f.AwaitReport(func(r contract.Report) bool { return r.Gate == contract.GateBackoff && tries.Load() >= 10 })
				if r.Mishap == "" || r.DeadLettered > 0 {
					t.Errorf("in the outage the report is %+v", r)
				}
				isOver.Store(true)
				awaitOutcomes(t, []*fixture{f}, 20, 0)
			})
		}
	})
}

func TestAWorkerThatExitsAfterEveryFewJobsFailsNoMessage(t *testing.T) {
	t.Parallel()
	for _, jobsPerLife := range []int{1, 5} {
		t.Run(fmt.Sprint(jobsPerLife), func(t *testing.T) {
			t.Parallel()
			options := []sidecartest.Option{sidecartest.Prefetch(1), sidecartest.RejectPoison}
			first := startKeeping(t, "classic", options...)
			pods := []*fixture{first, startIn(t, first.vhost, options...)}
			sidecartest.Fill(first.vhost, tasks, 20*jobsPerLife)
			for _, f := range pods {
				f.supervise(func(l *life, d amqp.Delivery) bool {
					// It has been sent the next message by the time that it exits.
					return l.jobs > jobsPerLife || d.Ack(false) != nil
				})
			}
			awaitOutcomes(t, pods, int64(20*jobsPerLife), 0)
		})
	}
}

func TestALonePoisonMessageIsBlamedOnlyOnceAnotherHasSucceeded(t *testing.T) {
	t.Parallel()
	f := startKeeping(t, "classic", sidecartest.RejectPoison)
	f.vhost.Publish(tasks, poison)
	f.supervise(failingOn(isPoison, crash))
	r := f.AwaitReport(func(r contract.Report) bool { return r.Crashes >= 4 })
	if r.DeadLettered > 0 {
		t.Fatalf("it was blamed with no contrast: %+v", r)
	}
	f.vhost.Publish(tasks, "good")
	awaitOutcomes(t, []*fixture{f}, 1, 1)
}

func TestTheRetryOfAPoisonMessageNeedsNoNewContrast(t *testing.T) {
	t.Parallel()
	f := startKeeping(t, "classic", sidecartest.RejectPoison)
	headers := amqp.Table{contract.HeaderAttempt: 2, contract.HeaderReason: string(contract.ReasonCrashed)}
	f.vhost.PublishMessages(tasks, amqp.Publishing{Headers: headers, Body: []byte(poison)})
	f.supervise(failingOn(isPoison, crash))
	awaitOutcomes(t, []*fixture{f}, 0, 1)
	if crashes := f.Report().Crashes; crashes != 1 {
		t.Errorf("it took %d crashes", crashes)
	}
}

func TestTheSidecarKeepsAStatedDeliveryLimit(t *testing.T) {
	t.Parallel()
	limit := func(s *contract.Settings) { s.Queues[1].DeliveryLimit = new(int32(2)) }
	f := startKeeping(t, "quorum", sidecartest.RejectPoison, limit)
	f.vhost.Publish(tasks, poison)
	f.supervise(failingOn(isPoison, nack))
	awaitOutcomes(t, []*fixture{f}, 0, 1)
	if r := f.Report(); r.Total().Delivered != 3 {
		t.Errorf("it ran %d times", r.Total().Delivered)
	}
}

func TestNoMessagePassesAnotherInAnOrderedQueue(t *testing.T) {
	t.Parallel()
	ordered := func(s *contract.Settings) { s.Queues[1].Ordered = true }
	f := startKeeping(t, "classic", sidecartest.Prefetch(1), sidecartest.RejectPoison, ordered)
	f.vhost.Publish(tasks, "first", "second")
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	var bodies []string
	for range 5 {
		d := receive(t, deliveries)
		bodies = append(bodies, string(d.Body))
		must(t, d.Nack(false, true))
	}
	if slices.Contains(bodies, "second") {
		t.Errorf("the worker got %q", bodies)
	}
}

func TestAWorkerThatPollsGetsTheMessagesBehindASuspect(t *testing.T) {
	t.Parallel()
	f := startKeeping(t, "classic", sidecartest.RejectPoison)
	f.vhost.Publish(tasks, poison, "good")
	_, ch := f.Connect()
	for _, want := range []string{poison, "good"} {
		d, _, err := ch.Get(tasks, false)
		if string(d.Body) != want {
			t.Fatalf("got %q (%v), want %q", d.Body, err, want)
		}
		must(t, d.Nack(false, true))
	}
}

func TestALivenessProbeCountsTheConsumersThatAPauseHoldsBack(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Paused)
	_, worker := f.Connect()
	f.consume(worker, tasks)
	f.settles(tasks, 10, 0)
	_, probe := f.Connect()
	if q, err := probe.QueueDeclarePassive(tasks, true, false, false, false, nil); q.Consumers != 1 || q.Messages != 10 {
		t.Errorf("the probe saw %+v (%v)", q, err)
	}
}

func TestARunOfPoisonMessagesGetsOneTrialForEachSuccess(t *testing.T) {
	t.Parallel()
	f := startKeeping(t, "classic", sidecartest.Prefetch(1), sidecartest.RejectPoison)
	const bad, good = 5, 60
	for i := range bad {
		f.vhost.PublishMessages(tasks, amqp.Publishing{MessageId: fmt.Sprint(i), Body: []byte(poison)})
	}
	sidecartest.Fill(f.vhost, tasks, good)
	var done, inARow, mostInARow atomic.Int32
	f.supervise(func(l *life, d amqp.Delivery) bool {
		if !isPoison(d) {
			done.Add(1)
			inARow.Store(0)
			time.Sleep(2 * jobTime)
			return d.Ack(false) != nil
		}
		if othersWait := done.Load() > 0 && done.Load() < good; othersWait {
			mostInARow.Store(max(mostInARow.Load(), inARow.Add(1)))
		}
		return nack(l, d)
	})
	f.counts(func(q contract.QueueReport) bool { return q.Acked == good })
	// A trial that has been sent back can be overtaken by one good message, and so meet the next.
	if most := mostInARow.Load(); most < 1 || most > 2 {
		t.Errorf("%d poison messages were tried in a row while good ones waited", most)
	}
}
