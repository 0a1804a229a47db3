//go:build integration

package failures_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/test/await"
)

// operate runs a redrive to its end as a newly started operator does, from what the status holds.
func (f *fixture) operate(stored v1alpha1.Redrive) (done v1alpha1.Redrive) {
	f.t.Helper()
	endpoint := f.endpoint()
	hub, key := session.NewHub(rabbitmq.Guard{}, func(session.Key, bool) {}), session.Key{Name: "tasks"}
	defer f.background(hub.Start)()
	var counted atomic.Int64
	await.Until(f.t, timeout, func() error {
		if done = hub.Join(key, endpoint).Movers.Redrive(key, []string{f.Work}, stored, func(n int64) { counted.Add(n) }); done.CompletionTime == nil {
			return fmt.Errorf("the redrive is at %+v", done)
		}
		return nil
	})
	if done.Moved-stored.Moved != counted.Load() || done.StartTime.IsZero() || done.Message != "" {
		f.t.Errorf("it went from %+v to %+v, and counted %d", stored, done, counted.Load())
	}
	return done
}

func TestARedriveResumedFromAStaleCountLeavesWhatDiedSince(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		for _, throughMover := range []bool{false, true} { // the time is then in another header
			if throughMover {
				f.routeFailures(f.Failed, f.Dead)
				f.move()
			} else {
				f.routeFailures(f.Dead, f.Failed)
			}
			f.Publish(f.Work, numbers(0, 6)...)
			f.reject(6)
			f.awaitReady(f.Dead, 6)
			stored := v1alpha1.Redrive{Request: "once", StartTime: metav1.Now().Rfc3339Copy(), Total: 6}
			f.redrive("its progress is lost", 4, 4)
			f.wantBodies(f.Work, numbers(0, 4))

			time.Sleep(time.Until(stored.StartTime.Add(time.Second))) // the broker notes whole seconds
			f.Publish(f.Work, numbers(6, 9)...)
			f.reject(3)
			f.awaitReady(f.Dead, 5)
			if done := f.operate(stored); done.Moved != 2 {
				t.Errorf("moved %d, want 2", done.Moved)
			}
			f.wantBodies(f.Work, numbers(4, 6))
			f.wantBodies(f.Dead, numbers(6, 9))
		}
	})
}

func TestANewRedriveDoesNotRelyOnTheBrokersClock(t *testing.T) {
	t.Parallel()
	f := newFixture(t, current, classic, 0)
	f.PublishMessages(f.Dead, amqp.Publishing{Headers: amqp.Table{"x-workqueue-failed-at": time.Now().Add(time.Hour)}})
	if done := f.operate(v1alpha1.Redrive{Request: "once"}); done.Total != 1 || done.Moved != 1 {
		t.Errorf("got %+v, want 1 of 1 moved", done)
	}
	f.awaitReady(f.Work, 1)
}

func TestARedriveWithoutADeadQueueCompletesWithNoneMoved(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Do(http.MethodDelete, f.Path("queues", f.Dead), nil, nil)
		for _, stored := range []v1alpha1.Redrive{{Request: "new"}, {Request: "resumed", StartTime: metav1.Now(), Total: 3}} {
			if done := f.operate(stored); done.Moved != 0 || done.Total != stored.Total {
				t.Errorf("got %+v", done)
			}
		}
	}, classic)
}
