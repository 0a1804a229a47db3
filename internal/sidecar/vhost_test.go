//go:build integration

package sidecar

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func (f *fixture) dialVhost(name string) (*amqp.Connection, error) {
	conn, err := amqp.Dial("amqp://guest:guest@" + f.Address() + "/" + url.PathEscape(name))
	if err == nil {
		f.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (f *fixture) channelIn(vhost string) *amqp.Channel {
	f.t.Helper()
	conn, err := f.dialVhost(vhost)
	must(f.t, err)
	ch, err := conn.Channel()
	must(f.t, err)
	return ch
}

func TestAWorkerReachesASecondVhostWhereNoQueueIsWork(t *testing.T) {
	t.Parallel()
	f := start(t, sidecartest.Declared, sidecartest.Paused)
	results := rabbit.NewVhost(t)
	ch := f.channelIn(results.Name)
	_, err := ch.QueueDeclare(tasks, true, false, false, false, nil)
	must(t, err)
	must(t, ch.Publish("", tasks, false, false, amqp.Publishing{Body: []byte("result")}))
	sidecartest.Settles(t, results, tasks, 1, 0)
	f.settles(tasks, 10, 0)

	// The pause is for the WorkQueue's queue, not for another of the same name.
	if got := receive(t, f.consume(ch, tasks)); string(got.Body) != "result" {
		t.Errorf("the worker got %q", got.Body)
	}
}

func TestAWorkerThatKnowsOneVhostWorksWhateverItCallsIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"/", "its real name", "unused"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			if name == "its real name" {
				name = f.vhost.Name
			}
			f.consume(f.channelIn(name), tasks)
			f.holds(2)
			must(t, f.channelIn(name).Publish("", other, false, false, amqp.Publishing{}))
			f.settles(other, 1, 0)
		})
	}
}

func TestAPublishThatMayMeanAnotherVhostIsRefusedAndNamed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"/", "misspelt"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			publisher := f.channelIn(name)
			closed := publisher.NotifyClose(make(chan *amqp.Error, 1))
			f.consume(f.channelIn(f.vhost.Name), tasks)
			must(t, publisher.Publish("", other, false, false, amqp.Publishing{}))
			if err := receive(t, closed); err.Code != amqp.NotAllowed || !strings.Contains(err.Reason, `"`+name+`"`) {
				t.Errorf("closed with %v", err)
			}
			f.isRefused("wrong vhost")
			f.settles(other, 0, 0)

			// The jobs go back unacked, and the worker is told at once the next time.
			f.settles(tasks, 10, 0)
			if _, err := f.dialVhost(name); err == nil {
				t.Error("the worker connected again")
			}
			if !f.Report().VhostRefused {
				t.Error("the report does not say that a vhost is refused")
			}
		})
	}
}

func TestAVhostThatTheUserMayNotEnterIsRefusedAndNamed(t *testing.T) {
	t.Parallel()
	f := start(t)
	closed := rabbit.NewVhost(t)
	closed.Do(http.MethodDelete, closed.Path("permissions", "guest"), nil, nil)
	if _, err := f.dialVhost(closed.Name); err == nil {
		t.Fatal("the worker connected")
	}
	f.isRefused(closed.Name)
}
