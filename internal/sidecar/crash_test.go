//go:build integration

package sidecar

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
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

// workUntilPoisoned is one life of a worker.
func (f *fixture) workUntilPoisoned(die func(*amqp.Connection, net.Conn) error) error {
	socket, err := net.Dial("tcp", f.Address())
	if err != nil {
		return err
	}
	defer socket.Close()
	defer closeWhenDone(f.t.Context(), socket)()
	conn, err := amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, Locale: "en_US"})
	if err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	deliveries, err := ch.Consume(tasks, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries {
		if time.Sleep(10 * time.Millisecond); string(d.Body) == "poison" {
			return die(conn, socket)
		}
		if err := d.Ack(false); err != nil {
			return err
		}
	}
	return amqp.ErrClosed
}

func TestAPoisonMessageIsDeadLetteredWithinAFewCrashes(t *testing.T) {
	abruptly := func(_ *amqp.Connection, socket net.Conn) error { return socket.Close() }
	byDefer := func(conn *amqp.Connection, _ net.Conn) error { return conn.Close() }
	onBothTypes(t, func(t *testing.T, queueType string) {
		for _, c := range []struct {
			name        string
			pods        int
			prefetch    uint16
			die         func(*amqp.Connection, net.Conn) error
			mostCrashes int64
		}{
			// The first crash is never blamed, and nor is that of a worker which has done exactly one job.
			// On a slow machine both of the other pods can be such workers.
			{"prefetch 1", 3, 1, abruptly, 4},
			{"prefetch 10", 3, 10, abruptly, 5},
			{"closing as it dies", 1, 10, byDefer, 2},
		} {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				pods := []*fixture{startKeeping(t, queueType, sidecartest.Prefetch(c.prefetch), sidecartest.RejectPoison)}
				v := pods[0].vhost
				for len(pods) < c.pods {
					pods = append(pods, startIn(t, v, sidecartest.Prefetch(c.prefetch), sidecartest.RejectPoison))
				}
				v.Publish(tasks, append([]string{"poison"}, slices.Repeat([]string{"good"}, 35)...)...)
				var workers sync.WaitGroup
				t.Cleanup(workers.Wait)
				for _, f := range pods {
					workers.Go(func() {
						for f.workUntilPoisoned(c.die) == nil {
							time.Sleep(sidecartest.Glance)
						}
					})
				}
				var crashes int64
				await.Until(t, sidecartest.Patience, func() error {
					var done, aside int64
					crashes = 0
					for _, f := range pods {
						r := f.Report()
						done, aside, crashes = done+r.Total().Acked, aside+r.DeadLettered, crashes+r.Crashes
					}
					if done != 35 || aside != 1 {
						return fmt.Errorf("%d done and %d set aside after %d crashes", done, aside, crashes)
					}
					return nil
				})
				pods[0].settles(other, 1, 0)
				if dead, _, err := v.Channel().Get(other, true); string(dead.Body) != "poison" || crashes > c.mostCrashes {
					t.Errorf("%q is dead after %d crashes (%v)", dead.Body, crashes, err)
				}
			})
		}
	})
}

func TestACrashBlamesOnlyWhereThatIsSound(t *testing.T) {
	t.Parallel()
	die := func(w *wire) { must(w.t, w.conn.Close()) }
	for name, c := range map[string]struct {
		option        sidecartest.Option
		end           func(*wire)
		crashes, dead int
	}{
		"a redelivered message, alone": {sidecartest.RejectPoison, die, 1, 1},
		"where failures are not kept":  {sidecartest.Prefetch(1), die, 1, 0},
		"in a terminating pod":         {sidecartest.RejectPoison, func(w *wire) { w.terminate(); die(w) }, 1, 0},
		"with a job on another connection": {sidecartest.RejectPoison, func(w *wire) {
			second := w.dial(0)
			second.send(one.Get(tasks, 0))
			second.expect(codec.BasicGetOk)
			die(second)
			w.AwaitReport(func(r contract.Report) bool { return r.Connections == 1 })
			die(w)
		}, 1, 0},
		"closing in good order": {sidecartest.RejectPoison, func(w *wire) { w.send(one.Close()); w.expect(codectest.ChannelCloseOk); die(w) }, 0, 0},
		"exiting after one job": {sidecartest.RejectPoison, func(w *wire) { w.send(one.Settle(codec.BasicAck, 1, 0)); w.expect(codec.BasicDeliver); die(w) }, 1, 0},
		"when the broker ends it": {sidecartest.RejectPoison, func(w *wire) {
			w.vhost.Do(http.MethodDelete, w.vhost.Path("permissions", "guest"), nil, nil)
			w.send(one.Get(other, 0))
			w.expect(codec.ChannelClose)
			w.vhost.Do(http.MethodPut, w.vhost.Path("permissions", "guest"), map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil)
			die(w)
		}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startKeeping(t, "classic", sidecartest.Prefetch(1), c.option)
			sidecartest.Fill(f.vhost, tasks, 2)
			before := f.vhost.Channel()
			deliveries := f.consume(before, tasks)
			receive(t, deliveries)
			receive(t, deliveries)
			must(t, before.Close())

			w := f.dial(0)
			w.send(one.Consume(tasks, "a", 0))
			w.expect(codec.BasicConsumeOk, codec.BasicDeliver)
			c.end(w)
			r := f.AwaitReport(func(r contract.Report) bool { return r.Connections == 0 })
			if int(r.Crashes) != c.crashes || int(r.DeadLettered) != c.dead {
				t.Errorf("the report is %+v", r)
			}
			f.settles(other, c.dead, 0)
		})
	}
}
