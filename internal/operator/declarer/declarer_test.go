//go:build integration

package declarer_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/declarer"
)

func TestEachChangeIsLoggedOnceAndAnIdlePassLogsNothing(t *testing.T) {
	s := newScene(t)
	const bound = "queue: {type: Classic, bindings: [{exchange: events, exchangeType: Topic, routingKey: %s}]}"
	s.apply(fmt.Sprintf(bound, "old"), "")
	s.apply(fmt.Sprintf(bound, "new"), "")
	request := s.request(fmt.Sprintf(bound, "new"))
	request.Desired.KeepRejected = true // another desired state, with nothing to do
	s.await(tasks, request, "")
	request.Desired.Delete = true
	s.must(equal("being deleted", s.await(tasks, request, "").Deleted, true))

	want := [][2]string{
		{"Declared a queue", `"WorkQueue"={"name"="tasks"} "queue"="tasks"`}, {"Declared a queue", `"queue"="tasks.dead"`},
		{"Bound a queue", `"exchange"="workqueue.failures"`}, {"Put queues in a policy", `"queues"=["tasks"]`},
		{"Declared an exchange", `"type"="topic"`}, {"Bound a queue", `"routingKey"="old"`},
		{"Bound a queue", `"routingKey"="new"`}, {"Unbound a queue", `"routingKey"="old"`},
		{"Deleted a queue", `"queue"="tasks"`}, {"Deleted a queue", `"queue"="tasks.dead"`}, {"Took queues out of a policy", `"policy"="workqueue.team.`},
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.EqualFunc(s.logged, want, func(line string, want [2]string) bool {
		return strings.Contains(line, want[0]) && strings.Contains(line, want[1])
	}) {
		t.Errorf("got:\n%s\nwant %q", strings.Join(s.logged, "\n"), want)
	}
	s.must(s.Channel().ExchangeDeclarePassive("events", amqp.ExchangeTopic, true, false, false, false, nil))
}

// awaitDeadQueue waits for a whole pass, since the broker lists a policy before the queue applies it.
func (s *scene) awaitDeadQueue(spec string) {
	s.t.Helper()
	s.until(func() error {
		declared := s.apply(spec, v1alpha1.ReasonDeclareRefused, "queue limit").Declared
		return equal("the declared queues", strings.Join(declared.Queues, " "), "tasks tasks.dead")
	})
}

func TestAtTheQueueLimitNoPolicyRoutesToAMissingQueue(t *testing.T) {
	for _, kind := range []string{"Classic", "Quorum"} {
		t.Run(kind, func(t *testing.T) {
			s := newScene(t)
			limit := func(queues int) {
				s.Do(http.MethodPut, s.Path("vhost-limits", "max-queues"), map[string]int{"value": queues}, nil)
			}
			s.Declare("theirs", nil)
			s.must(s.Channel().QueueBind("theirs", "", "amq.fanout", false, nil))
			limit(2)
			spec := "queue: {type: " + kind + ", messageTTL: 1h}, failures: {retryDelays: [1h]}"
			outcome := s.apply(spec, v1alpha1.ReasonDeclareRefused, "queue limit", `rejected in queue "tasks" would be dropped`)
			s.must(equal("keeping failures", outcome.Declared.InForce.Failures, v1alpha1.FailuresNeverKept))
			s.awaitSetting(tasks, "message-ttl", "")

			s.policy("admin", map[string]any{"dead-letter-exchange": "amq.fanout"})
			s.until(func() error {
				return equal("keeping failures", s.apply(spec, v1alpha1.ReasonDeclareRefused).Declared.InForce.Failures, v1alpha1.FailuresKept)
			})
			s.awaitSetting(tasks, "dead-letter-exchange", `"amq.fanout"`)
			s.reject(tasks, 5)
			s.awaitStored("theirs", 5)

			limit(3) // room for the dead queue, but for no retries
			s.awaitDeadQueue(spec)
			s.awaitSetting(tasks, "dead-letter-exchange", `"workqueue.failures"`)
			s.reject(tasks, 2)
			s.awaitStored("tasks.dead", 2)

			limit(5)
			s.apply(spec, "")
			s.reject(tasks, 1)
			s.awaitStored("tasks.failed", 1)
			s.awaitStored("tasks.dead", 2)
		})
	}
}

func TestTheLastPlaceUnderTheQueueLimitIsKeptForTheDeadQueue(t *testing.T) {
	s := newScene(t)
	mayDeclare := func(pattern string) {
		s.Do(http.MethodPut, s.Path("permissions", s.Name+"-operator"), map[string]string{"configure": pattern, "write": ".*", "read": ".*"}, nil)
	}
	// To a pass, this is like a limit that rises just after the dead queue was refused.
	mayDeclare(`^(?!tasks\.dead$)`)
	s.Do(http.MethodPut, s.Path("vhost-limits", "max-queues"), map[string]int{"value": 2}, nil)
	const spec = "queue: {type: Classic}, failures: {retryDelays: [1h]}"
	s.apply(spec, v1alpha1.ReasonPermissionDenied, "tasks.dead")

	mayDeclare(".*")
	s.awaitDeadQueue(spec)
	s.reject(tasks, 1)
	s.awaitStored("tasks.dead", 1)
}

func TestRetriesWaitForRoomInAFullClassicQueue(t *testing.T) {
	s := newScene(t)
	// The broker would try again only after three minutes.
	s.must(rabbit.Ctl("eval", "application:set_env(rabbit, dead_letter_worker_publisher_confirm_timeout, 500)."))
	s.apply("queue: {type: Classic}, failures: {retryDelays: [50ms]}", "")
	s.apply("queue: {type: Classic, maxLength: 20}, failures: {retryDelays: [50ms]}", v1alpha1.ReasonMayDropMessages, "tasks.retry.50ms", "retryDelays")
	s.apply("queue: {type: Classic, maxLength: 20}, failures: {retryDelays: [60ms]}", "")
	s.awaitSetting(tasks, "max-length", "20")
	s.Publish(tasks, slices.Repeat([]string{"filler"}, 20)...)
	s.Publish("tasks.retry.60ms", slices.Repeat([]string{"retry"}, 15)...)
	s.until(func() error {
		rows, err := s.client.Totals(t.Context())
		var leaving int64
		for _, row := range rows {
			leaving += row.Leaving
		}
		return cmp.Or(err, equal("the retries that are due", leaving, 15))
	})
	_, err := s.Channel().QueuePurge(tasks, false)
	s.must(err)
	s.awaitStored(tasks, 15)
}

func TestALongDrainRaisesTheAckTimeoutAndNeverLowersIt(t *testing.T) {
	s := newScene(t)
	// What a policy sets for one queue is not taken for the broker's own.
	s.Do(http.MethodPut, s.Path("policies", "short"), map[string]any{"pattern": "^brief", "definition": map[string]int{"consumer-timeout": 60000}}, nil)
	brief := s.request("workers: {drainTimeout: 1h}")
	brief.Desired.Queues[0].Name = "brief"
	s.await("brief", brief, "")

	s.apply("queue: {type: Quorum}, workers: {drainTimeout: 24h}", "")
	s.awaitSetting(tasks, "consumer-timeout", "86400000")
	s.apply("queue: {type: Quorum}, workers: {drainTimeout: 1h}", "")
	s.awaitSetting(tasks, "consumer-timeout", "")
	s.apply("queue: {type: Quorum}, workers: {handler: {http: {port: 80}, timeout: 13h}}", "")
	s.awaitSetting(tasks, "consumer-timeout", "46860000")
}

func TestAnAckTimeoutThatCannotBeReadIsReportedAndLeft(t *testing.T) {
	s := newScene(t)
	s.Do(http.MethodPut, s.Path("vhost-limits", "max-queues"), map[string]int{"value": 2}, nil)
	s.apply("queue: {type: Classic}", "")
	s.apply("workers: {drainTimeout: 1h}", v1alpha1.ReasonSettingsNotInForce, "1h", "spec.queue.ackTimeout")
	s.awaitSetting(tasks, "consumer-timeout", "")
}

func TestWhatRabbitMQ43IgnoresIsReported(t *testing.T) {
	for spec, words := range map[string]string{
		"queue: {type: Classic, ackTimeout: 1h}":              "spec.queue.ackTimeout does nothing",
		"queue: {type: Quorum}, failures: {deliveryLimit: 3}": "basic.nack",
		"queue: {type: Quorum, ackTimeout: 1h}":               "",
	} {
		t.Run(spec, func(t *testing.T) {
			s := newScene(t)
			if !rabbit.AtLeast(t, 4, 3) {
				s.apply(spec, "")
			}
			secret := s.AddUser("later", "monitoring,policymaker")
			secret["managementUri"] = []byte(s.ManagementProxy(func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == "/api/overview" {
					_, _ = io.WriteString(w, `{"rabbitmq_version": "4.3.5"}`)
				}
				return r.URL.Path == "/api/overview"
			}))
			if s.client = s.clientOf(secret); words == "" {
				s.apply(spec, "")
			} else {
				s.apply(spec, v1alpha1.ReasonSettingsNotInForce, words)
			}
		})
	}
}

func TestNumbersAreComparedByValue(t *testing.T) {
	s := newScene(t)
	outcome := s.apply("queue: {arguments: {x-foo: 1e30, x-small: 1e-7, x-long: 10000000000000000000, x-exact: 9007199254740993}}", "")
	s.must(equal("the arguments", fmt.Sprint(outcome.Queues[0].Arguments), "[x-exact x-foo x-long x-queue-type x-small]"))
}

func TestAuxiliaryQueuesOfTheOldTypeAreNamedAndMadeAgainOnceDeleted(t *testing.T) {
	for kind, reason := range map[[2]string]v1alpha1.Reason{
		{"Classic", "Quorum"}: v1alpha1.ReasonMayDropMessages, {"Quorum", "Classic"}: v1alpha1.ReasonQueueConflict,
	} {
		t.Run(kind[1], func(t *testing.T) {
			s := newScene(t)
			const spec = "queue: {type: %s}, failures: {retryDelays: [1m]}"
			helpers := s.apply(fmt.Sprintf(spec, kind[0]), "").Declared.HelpersOf(tasks)
			s.Publish("tasks.dead", "kept")
			s.apply(fmt.Sprintf(spec, kind[1]), v1alpha1.ReasonQueueConflict, "cannot be changed")
			s.Do(http.MethodDelete, s.Path("queues", tasks), nil, nil)
			s.until(func() error {
				outcome, _ := s.declarer.Submit(declarer.Key{Name: tasks}, s.request(fmt.Sprintf(spec, kind[1])))
				return equal("the problem", outcome.Problem.Message, "")
			})
			s.apply(fmt.Sprintf(spec, kind[1]), reason, append(helpers, "once they are empty")...)
			s.awaitStored("tasks.dead", 1)
			for _, helper := range helpers {
				s.Do(http.MethodDelete, s.Path("queues", helper), nil, nil)
			}
			s.apply(fmt.Sprintf(spec, kind[1]), "")
		})
	}
}

func TestABindingDeclaresItsExchangeAndMatchesByItsArguments(t *testing.T) {
	s := newScene(t)
	const spec = "queue: {bindings: [{exchange: events, exchangeType: %s, arguments: {x-match: all, kind: %s, size: 3}}]}"
	ch := s.Channel()
	publish := func(kinds ...string) {
		for _, kind := range kinds {
			s.must(ch.Publish("events", "", false, false, amqp.Publishing{Headers: amqp.Table{"kind": kind, "size": 3}}))
		}
	}
	s.apply(fmt.Sprintf(spec, "Headers", "image"), "")
	publish("video", "video", "image")
	s.awaitStored(tasks, 1)
	outcome := s.apply(fmt.Sprintf(spec, "Headers", "video"), "")
	s.must(equal("the bindings", len(outcome.Declared.Bindings), 1))
	publish("image", "video", "video")
	s.awaitStored(tasks, 3)

	s.apply(fmt.Sprintf(spec, "Topic", "video"), v1alpha1.ReasonExchangeConflict, `"events"`, "headers", "Topic")
	s.must(ch.ExchangeDeclare("events", amqp.ExchangeHeaders, true, false, false, false, nil))
}

func TestAReleasedQueueFollowsTheAdministratorsPolicyAgain(t *testing.T) {
	s := newScene(t)
	s.policy("admin", map[string]any{"max-length": 5})
	request := s.request("")
	request.Desired.Queues = append(request.Desired.Queues, request.Desired.Queues[0].ForExtraQueue("other"))
	s.await(tasks, request, "")
	s.declarer.Withdraw(declarer.Key{Name: tasks})
	s.policy("admin", map[string]any{"max-length": 1000})
	s.awaitSetting(tasks, "max-length", "5")

	released, err := s.client.ReleaseQueues(t.Context(), tasks, "unknown")
	s.must(cmp.Or(err, equal("the released queues", fmt.Sprint(released), "[tasks]")))
	s.awaitSetting(tasks, "max-length", "1000")
	s.awaitSetting("other", "dead-letter-exchange", `"workqueue.failures"`)
}

func TestAUserGetsNothingThroughAnothersRights(t *testing.T) {
	s := newScene(t)
	s.Do(http.MethodPut, s.Path("policies", "private"), map[string]any{"pattern": "^plain", "definition": map[string]int{"expires": 86400000}}, nil)
	s.apply("", "")
	as := func(queue string, client *rabbitmq.Client) declarer.Request {
		request := s.request("")
		request.Desired.Queues[0].Name, request.Client = queue, client
		return request
	}
	outcome := s.await("plain", as("plain", s.clientOf(s.AddUser("plain", "management"))), v1alpha1.ReasonPermissionDenied, "policymaker")
	s.must(equal("what it learns of the policies", outcome.Caveat.Message+outcome.Declared.Policy, ""))

	// The management API's word alone does not make a queue its own.
	secret := s.AddUser("half", "monitoring,policymaker")
	secret["managementUri"] = []byte(strings.Replace(rabbit.ManagementURL(), "//", "//guest:guest@", 1))
	secret["password"] = []byte("guessed")
	outcome = s.await("half", as(tasks, s.clientOf(secret)), v1alpha1.ReasonLoginRefused)
	s.must(equal("having declared", outcome.Declared != nil, false))
	s.apply("", "")
}

func TestAnExtraQueueTakesTheMainQueuesTypeAndKeepsItsFailuresOnceNoLongerDeclared(t *testing.T) {
	s := newScene(t)
	s.Declare(tasks, amqp.Table{"x-queue-type": "quorum"})
	const spec = "failures: {retryDelays: [1m]}"
	request := s.request(spec)
	request.Desired.Queues = append(request.Desired.Queues, request.Desired.Queues[0].ForExtraQueue("high"))
	extra := s.await(tasks, request, "").Declared.ExtraQueues
	s.must(equal("the extra queues", fmt.Sprint(extra), "[{high Quorum [high.dead high.failed high.retry.1m] {Kept  <nil>}}]"))

	s.must(equal("the extra queues", len(s.apply(spec, "").Declared.ExtraQueues), 0))
	s.reject("high", 1)
	s.awaitStored("high.dead", 1)
	s.awaitStored("high.failed", 0)
}
