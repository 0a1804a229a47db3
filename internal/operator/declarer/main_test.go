//go:build integration

package declarer_test

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/problem"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

const timeout, tasks = 90 * time.Second, "tasks"

// rabbit has an ack timeout of 12 hours.
var rabbit *broker.Broker

func TestMain(m *testing.M) {
	var err error
	if rabbit, err = broker.Launch(broker.Options{Strict: true, Config: "consumer_timeout = 43200000\ncollect_statistics_interval = 500"}); err != nil {
		log.Fatal(err)
	}
	defer rabbit.Close()
	m.Run()
}

// A scene is a declarer on a vhost of its own.
type scene struct {
	*broker.Vhost
	t        *testing.T
	declarer *declarer.Declarer
	client   *rabbitmq.Client

	mu     sync.Mutex
	logged []string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return newSceneOn(t, rabbit)
}

func newSceneOn(t *testing.T, b *broker.Broker) *scene {
	t.Helper()
	s := &scene{Vhost: b.NewVhost(t), t: t}
	s.client = s.clientOf(s.AddUser("operator", "monitoring,policymaker"))
	s.declarer = declarer.New(declarer.NewVhostLocks(), declarer.Events{Changed: func(declarer.Key) {}, Declared: func(string) {}})
	logger := funcr.New(func(_, line string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.logged = append(s.logged, line)
	}, funcr.Options{})
	var running sync.WaitGroup
	running.Go(func() { s.declarer.Run(logr.NewContext(t.Context(), logger)) })
	t.Cleanup(running.Wait)
	return s
}

func (s *scene) clientOf(secret rabbitmq.SecretData) *rabbitmq.Client {
	endpoint, err := rabbitmq.ParseSecret(secret, "")
	s.must(err)
	client := rabbitmq.NewClient(endpoint, rabbitmq.Guard{})
	s.t.Cleanup(client.Close)
	return client
}

// request takes the inside of a spec, for the queue tasks of the namespace team.
func (s *scene) request(spec string) declarer.Request {
	s.t.Helper()
	var wq v1alpha1.WorkQueue
	s.must(yaml.UnmarshalStrict([]byte("{metadata: {name: tasks, namespace: team}, spec: {"+spec+"}}"), &wq))
	want, err := topology.DesiredQueueOf(&wq)
	s.must(err)
	return declarer.Request{Desired: declarer.DesiredState{Queues: []topology.DesiredQueue{want}}, Client: s.client}
}

// await returns once the outcome's problem, or else its caveat, has the reason and the words.
func (s *scene) await(key string, request declarer.Request, reason v1alpha1.Reason, words ...string) (outcome declarer.Result) {
	s.t.Helper()
	s.until(func() error {
		var answered bool
		outcome, answered = s.declarer.Submit(declarer.Key{Name: key}, request)
		if said := outcome.Problem.And(outcome.Caveat); !answered || !says(said, reason, words...) {
			return fmt.Errorf("got %s: %s\nwant %s with %q; answered: %t", said.Reason, said.Message, reason, words, answered)
		}
		return nil
	})
	return outcome
}

func (s *scene) apply(spec string, reason v1alpha1.Reason, words ...string) declarer.Result {
	s.t.Helper()
	return s.await(tasks, s.request(spec), reason, words...)
}

func says(p problem.Problem, reason v1alpha1.Reason, words ...string) bool {
	return p.Reason == reason && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(p.Message, word) })
}

// until triggers the declarer, so that no test waits for its period.
func (s *scene) until(check func() error) {
	s.t.Helper()
	await.Until(s.t, timeout, func() error {
		err := check()
		if err != nil {
			time.Sleep(200 * time.Millisecond)
			s.declarer.Trigger()
		}
		return err
	})
}

func (s *scene) awaitSetting(queue, key string, want topology.Value) {
	s.t.Helper()
	s.until(func() error {
		var found struct {
			Definition topology.Settings `json:"effective_policy_definition"`
		}
		err := s.Broker.Request(http.MethodGet, s.Path("queues", queue)+"?disable_stats=true", nil, &found)
		return cmp.Or(err, equal(key, found.Definition[key], want))
	})
}

func (s *scene) awaitStored(queue string, want int) {
	s.t.Helper()
	await.Until(s.t, timeout, func() error {
		found, err := s.Inspect(queue)
		return cmp.Or(err, equal("the messages in "+queue, found.Messages, want))
	})
}

// reject publishes so many messages, and fails each.
func (s *scene) reject(queue string, count int) {
	s.t.Helper()
	s.Publish(queue, slices.Repeat([]string{"job"}, count)...)
	ch := s.Channel()
	for range count {
		delivery, _, err := ch.Get(queue, false)
		s.must(cmp.Or(err, delivery.Reject(false)))
	}
}

func (s *scene) policy(name string, definition map[string]any) {
	s.t.Helper()
	s.Do(http.MethodPut, s.Path("policies", name), map[string]any{"pattern": "^tasks$", "definition": definition}, nil)
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}
