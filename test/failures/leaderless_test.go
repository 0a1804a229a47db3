//go:build integration

package failures_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/test/await"
)

func (f *fixture) endpoint() rabbitmq.Endpoint {
	f.t.Helper()
	endpoint, err := rabbitmq.ParseSecret(rabbitmq.SecretData{"uri": []byte(f.URL()), "managementUri": []byte(f.Broker.ManagementURL())}, "")
	f.must(err)
	return endpoint
}

func (f *fixture) client() *rabbitmq.Client {
	client := rabbitmq.NewClient(f.endpoint(), rabbitmq.Guard{})
	f.t.Cleanup(client.Close)
	return client
}

func TestARedriveWaitsWhileTheDeadQueueHasNoLeader(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Publish(f.Dead, numbers(0, 3)...)
		restart := f.StopLeader(f.Dead)

		hub := session.NewHub(rabbitmq.Guard{}, func(session.Key, bool) {})
		defer f.background(hub.Start)()
		key := session.Key{Name: "tasks"}
		progress := func() v1alpha1.Redrive {
			return hub.Join(key, f.endpoint()).Movers.Redrive(key, []string{f.Work}, v1alpha1.Redrive{Request: "once"}, func(int64) {})
		}
		await.Until(t, timeout, func() error {
			now := progress()
			if now.CompletionTime != nil {
				t.Fatalf("the redrive has ended: %+v", now)
			}
			if !strings.Contains(now.Message, `queue "tasks.dead" has no working leader`) {
				return fmt.Errorf("the redrive says %q", now.Message)
			}
			return nil
		})

		restart()
		await.Until(t, timeout, func() error {
			if now := progress(); now.CompletionTime == nil || now.Moved != 3 || now.Message != "" {
				return fmt.Errorf("the redrive is at %+v", now)
			}
			return nil
		})
		f.wantBodies(f.Work, numbers(0, 3))
	}, quorum)
}

func TestALeaderThatStopsAnsweringDoesNotEndARedriveEarly(t *testing.T) {
	t.Parallel()
	const messages = 100
	f := newFixture(t, current, quorum, 0)
	f.Publish(f.Dead, numbers(0, messages)...)
	client := f.client()
	await.Until(t, timeout, func() error {
		if client.ConfirmEmpty(t.Context(), f.Dead) == nil {
			return fmt.Errorf("the broker does not list the messages in %s yet", f.Dead)
		}
		return nil
	})

	// The scanner stands still while it reports, so the test can act between two batches.
	reports := make(chan deadletter.Progress)
	proceed := make(chan struct{})
	scanner := f.scanner(messages)
	scanner.ConfirmEmpty = client.ConfirmEmpty
	scanner.Report = func(progress deadletter.Progress) error {
		reports <- progress
		<-proceed
		return nil
	}
	var moved int
	f.background(func(ctx context.Context) (err error) {
		defer close(reports)
		moved, err = scanner.Redrive(ctx, f.conn, deadletter.RedriveOptions{WorkQueue: f.Work, ID: "once"})
		return err
	})

	var resume func()
	var why error
	for progress := range reports {
		switch {
		case resume == nil:
			resume = f.PauseLeader(f.Dead)
		case progress.Waiting != nil && why == nil:
			why = progress.Waiting
			resume()
		}
		proceed <- struct{}{}
	}
	if why == nil {
		resume()
	}
	if moved != messages || !strings.Contains(fmt.Sprint(why), "its leader is not answering") {
		t.Errorf("it moved %d of %d, and waited because: %v", moved, messages, why)
	}
}
