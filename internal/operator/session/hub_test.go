//go:build integration

package session_test

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"sync"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

var rabbit *broker.Broker

func TestMain(m *testing.M) {
	var err error
	if rabbit, err = broker.Launch(broker.Options{Strict: true, Config: "collect_statistics_interval = 500"}); err != nil {
		log.Fatal(err)
	}
	defer rabbit.Close()
	m.Run()
}

const hubTimeout, operatorTags = 90 * time.Second, "monitoring,policymaker"

func startHub(t *testing.T) *session.Hub {
	hub := session.NewHub(rabbitmq.Guard{}, func(session.Key, bool) {})
	var running sync.WaitGroup
	running.Go(func() { _ = hub.Start(t.Context()) }) // it never fails
	t.Cleanup(running.Wait)
	return hub
}

func endpointOf(t *testing.T, secret rabbitmq.SecretData) rabbitmq.Endpoint {
	t.Helper()
	endpoint, err := rabbitmq.ParseSecret(secret, "")
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

// serve does for one queue what a reconcile does, and fails until it is declared and counted.
func serve(hub *session.Hub, queue string, endpoint rabbitmq.Endpoint) error {
	key := session.Key{Namespace: "team", Name: queue}
	s := hub.Join(key, endpoint)
	want := topology.DesiredQueue{Namespace: key.Namespace, Name: queue}
	outcome, _ := s.Declarer.Submit(key, declarer.Request{Desired: declarer.DesiredState{Queues: []topology.DesiredQueue{want}}, Client: s.Client})
	s.Poller.Watch(key, poller.Interest{Consumed: []v1alpha1.QueueReference{{Name: queue}}})
	if seen := s.Poller.Observe(key); outcome.Declared == nil || seen.Counts.Listing == nil {
		return fmt.Errorf("%s is not served: %s %s", queue, seen.Unreachable.Reason, outcome.Problem.Reason)
	}
	return nil
}

func TestOneUserListsTheVhostForAll(t *testing.T) {
	t.Parallel()
	v := rabbit.NewVhost(t)
	var mu sync.Mutex
	listings := map[string]int{}
	management := v.ManagementProxy(func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if user, _, _ := r.BasicAuth(); r.URL.Query().Has("enable_queue_totals") {
			listings[user]++
		}
		return false
	})
	hub := startHub(t)
	var endpoints []rabbitmq.Endpoint
	for i := range 10 {
		secret := v.AddUser(fmt.Sprint(i), operatorTags)
		secret["managementUri"] = []byte(management)
		endpoints = append(endpoints, endpointOf(t, secret))
	}
	await.Until(t, hubTimeout, func() error { return serve(hub, "q0", endpoints[0]) })
	await.Until(t, hubTimeout, func() (err error) {
		for i, endpoint := range endpoints {
			err = cmp.Or(err, serve(hub, fmt.Sprint("q", i), endpoint))
		}
		return err
	})
	mu.Lock()
	if len(listings) != 1 {
		t.Errorf("the listings, by user: %v", listings)
	}
	mu.Unlock()

	// The one that lists loses its password, and with it the counts. The others go on.
	v.Do(http.MethodPut, "users/"+endpoints[0].Username, map[string]string{"password": "changed", "tags": operatorTags}, nil)
	v.Publish("q1", "job")
	await.Until(t, hubTimeout, func() error {
		first, second := session.Key{Namespace: "team", Name: "q0"}, session.Key{Namespace: "team", Name: "q1"}
		refused, other := hub.Join(first, endpoints[0]).Poller.Observe(first), hub.Join(second, endpoints[1]).Poller.Observe(second)
		if other.Unreachable.Exists() {
			t.Fatalf("another login got %v", other.Unreachable)
		}
		if refused.Unreachable.Reason != v1alpha1.ReasonLoginRefused || refused.Counts.Listing != nil || other.Counts.Listing == nil || other.Counts.Listing.Ready != 1 {
			return fmt.Errorf("got %+v and %+v", refused, other)
		}
		return nil
	})
}

func TestASessionEndsWithItsLastWorkQueue(t *testing.T) {
	t.Parallel()
	v, hub := rabbit.NewVhost(t), startHub(t)
	endpoint := endpointOf(t, v.AddUser("operator", operatorTags))
	awaitConnections := func(want int) {
		t.Helper()
		await.Until(t, hubTimeout, func() error {
			var connections []struct{ Name string }
			if v.Do(http.MethodGet, v.Path("vhosts")+"/connections", nil, &connections); len(connections) != want {
				return fmt.Errorf("%d connections, want %d", len(connections), want)
			}
			return nil
		})
	}
	await.Until(t, hubTimeout, func() error { return cmp.Or(serve(hub, "a", endpoint), serve(hub, "b", endpoint)) })
	hub.Leave(session.Key{Namespace: "team", Name: "a"})
	awaitConnections(1)
	hub.Leave(session.Key{Namespace: "team", Name: "b"})
	awaitConnections(0)
	await.Until(t, hubTimeout, func() error { return serve(hub, "c", endpoint) })
}

func TestTheWorkersCredentialsAreTriedUntilTheyWork(t *testing.T) {
	t.Parallel()
	v, hub := rabbit.NewVhost(t), startHub(t)
	secret := v.AddUser("worker", "")
	secret["password"] = []byte("next")
	endpoint := endpointOf(t, secret)
	awaitAnswer := func(want v1alpha1.Reason) {
		t.Helper()
		await.Until(t, hubTimeout, func() error {
			if refused, tried := hub.CheckCredentials(session.Key{Name: "tasks"}, endpoint); !tried || refused.Reason != want {
				return fmt.Errorf("got %q, want %q; tried: %t", refused.Reason, want, tried)
			}
			return nil
		})
	}
	awaitAnswer(v1alpha1.ReasonLoginRefused)
	v.Do(http.MethodPut, "users/"+endpoint.Username, map[string]string{"password": "next", "tags": ""}, nil)
	awaitAnswer("")
}
