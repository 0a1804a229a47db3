//go:build integration

package failures_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
)

func (f *fixture) tryRedrive(id string, scanner deadletter.Scanner) (int, error) {
	return scanner.Redrive(f.t.Context(), f.conn, deadletter.RedriveOptions{WorkQueue: f.Work, ID: id})
}

func (f *fixture) redrive(id string, limit, want int) {
	f.t.Helper()
	if moved, err := f.tryRedrive(id, f.scanner(limit)); err != nil || moved != want {
		f.t.Fatalf("redrive moved %d, want %d; error: %v", moved, want, err)
	}
}

func (f *fixture) wantBodies(queue string, want []string) {
	f.t.Helper()
	if got := f.drain(queue, len(want)); !slices.Equal(got, want) {
		f.t.Errorf("%s held %v, want %v", queue, got, want)
	}
}

func TestRedriveMovesTheOldestUpToItsLimit(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Publish(f.Dead, numbers(0, 110)...)
		var reports []int
		moved, err := f.tryRedrive("id", deadletter.Scanner{Queue: f.Dead, Limit: 100, Report: func(p deadletter.Progress) error {
			reports = append(reports, p.Done)
			return nil
		}})
		if err != nil || moved != 100 || len(reports) < 2 || reports[len(reports)-1] != 100 {
			t.Errorf("moved %d and reported %v; error: %v", moved, reports, err)
		}
		f.wantBodies(f.Work, numbers(0, 100))
		f.wantBodies(f.Dead, numbers(100, 110))
	})
}

func TestRedriveStartsTheAttemptsAfreshAndKeepsTheOrigin(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, f *fixture) {
		f.move()
		ch := f.Channel()
		f.must(ch.QueueBind(f.Work, "key", "amq.direct", false, nil))
		f.must(ch.Publish("amq.direct", "key", false, false, amqp.Publishing{}))
		f.reject(2)
		f.awaitMoves(1, 1)
		f.redrive("id", 5, 1)
		d := f.get(ch, f.Work)
		if got, want := origin.Of(&d), (origin.Origin{Exchange: "amq.direct", RoutingKey: "key", Attempt: 1}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		f.must(d.Reject(false))
		f.awaitMoves(2, 1)
	})
}

// Without retry delays the broker puts failures in the dead queue itself.
func TestMessagesThatNoMoverTouchedCanBeSeenAndRedriven(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Dead = f.Failed
		f.Publish(f.Work, "bad")
		for _, id := range []string{"first", "second"} {
			f.reject(1)
			f.wantDead(failure.Rejected, 1, "bad")
			f.awaitReady(f.Dead, 1)
			f.redrive(id, 1, 1)
		}
		f.wantBodies(f.Work, []string{"bad"})
	})
}

func TestAResumedRedriveLeavesWhatDiedAgain(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.move()
		f.Publish(f.Dead, numbers(0, 80)...)
		errStore := errors.New("the progress was not stored")
		moved, err := f.tryRedrive("id", deadletter.Scanner{Queue: f.Dead, Limit: 80, Report: func(deadletter.Progress) error { return errStore }})
		if !errors.Is(err, errStore) || moved == 0 || moved == 80 {
			t.Fatalf("moved %d; error: %v", moved, err)
		}
		f.reject(moved)
		f.awaitReady(f.Dead, 80)

		f.redrive("id", 80, 80-moved)
		f.wantBodies(f.Work, numbers(moved, 80))
		f.redrive("another", 80, moved)
	})
}

func TestAResumedRedriveLooksBehindAMessageThatJumpedTheQueue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, current, quorum, 0) // it has priorities without being asked
	f.Publish(f.Dead, "old", "older")
	f.PublishMessages(f.Dead, amqp.Publishing{Body: []byte("again"), Priority: 9, Headers: amqp.Table{"x-workqueue-redrive": "id"}})
	f.redrive("id", 3, 2)
	f.wantBodies(f.Dead, []string{"again"})
}

func TestRedriveToAFullQueueSaysSoAndLosesNothing(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.limitWork(5)
		f.Publish(f.Dead, numbers(0, 200)...)
		moved, err := f.tryRedrive("id", deadletter.Scanner{Queue: f.Dead, Limit: 200, Report: func(p deadletter.Progress) error { return p.Waiting }})
		if !errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), `"tasks"`) {
			t.Fatalf("moved %d; error: %v", moved, err)
		}
		f.wantBodies(f.Work, numbers(0, moved))
		f.wantBodies(f.Dead, numbers(moved, 200))
	})
}

func TestRedriveToAMissingQueueLosesNothing(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Publish(f.Dead, numbers(0, 3)...)
		f.Do(http.MethodDelete, f.Path("queues", f.Work), nil, nil)
		if moved, err := f.tryRedrive("id", f.scanner(3)); err == nil || moved != 0 {
			t.Errorf("moved %d; error: %v", moved, err)
		}
		f.wantBodies(f.Dead, numbers(0, 3))
	})
}

func TestRedriveGoesOnAsAFullQueueGetsRoom(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.limitWork(5)
		f.Publish(f.Dead, numbers(0, 20)...)
		f.background(func(context.Context) error { _, err := f.tryRedrive("id", f.scanner(20)); return err })
		wantSet(t, f.drain(f.Work, 20), numbers(0, 20))
		f.awaitReady(f.Dead, 0)
	})
}

func TestWaitingForAFullQueueSpendsNoDeliveryOfADeadQueueWithALimit(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Dead = "adopted"
		f.Declare(f.Dead, amqp.Table{"x-queue-type": quorum, "x-delivery-limit": 1})
		f.limitWork(1)
		f.Publish(f.Work, "in the way")
		f.Publish(f.Dead, numbers(0, 2)...)
		for range 4 {
			scanner := deadletter.Scanner{Queue: f.Dead, Limit: 2, HasDeliveryLimit: true, Report: func(p deadletter.Progress) error { return p.Waiting }}
			if moved, err := f.tryRedrive("id", scanner); moved != 0 || !errors.Is(err, client.ErrRefused) {
				t.Fatalf("moved %d; error: %v", moved, err)
			}
		}
		wantSet(t, f.drain(f.Dead, 2), numbers(0, 2))
	}, classic)
}

func TestRedriveKeepsToItsRate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, current, classic, 0)
	f.Publish(f.Dead, numbers(0, 22)...)
	began := time.Now()
	moved, err := f.tryRedrive("id", deadletter.Scanner{Queue: f.Dead, Limit: 22, Rate: 20})
	if took := time.Since(began); moved != 22 || err != nil || took < time.Second {
		t.Errorf("moved %d in %s; error: %v", moved, took, err)
	}
}

func wantSet(t *testing.T, got, want []string) {
	t.Helper()
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %.12q, want %.12q in any order", got, want)
	}
}
