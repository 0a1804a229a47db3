//go:build integration

package declarer_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/test/broker"
)

// through has the scene's login reach the management API by a proxy.
func (s *scene) through(intercept func(http.ResponseWriter, *http.Request) (answered bool)) {
	secret := s.AddUser("proxied", "monitoring,policymaker")
	secret["managementUri"] = []byte(s.ManagementProxy(intercept))
	s.client = s.clientOf(secret)
}

func isPolicyWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.HasPrefix(r.URL.Path, "/api/policies/")
}

func (s *scene) awaitFailures(spec string, want v1alpha1.FailureKeeping, words ...string) (outcome declarer.Result) {
	s.t.Helper()
	s.until(func() error {
		outcome, _ = s.declarer.Submit(declarer.Key{Name: tasks}, s.request(spec))
		if !says(outcome.Problem, outcome.Problem.Reason, words...) {
			return fmt.Errorf("got %q, want %q", outcome.Problem.Message, words)
		}
		return equal("the failures", outcome.Declared.Queue(tasks).InForce.Failures, want)
	})
	return outcome
}

func (s *scene) policies() []topology.Policy {
	s.t.Helper()
	policies, err := s.client.Policies(s.t.Context())
	s.must(err)
	return policies
}

// storeLongPolicy puts the queue tasks and 69 retained ones in one policy, as an older broker allowed.
// It has the name that the operator gives to those settings, and any further keys.
func (s *scene) storeLongPolicy(further topology.Settings) (queues []string) {
	s.t.Helper()
	s.apply("queue: {type: Classic}", "")
	s.declarer.Withdraw(declarer.Key{Name: tasks})
	queues = []string{tasks}
	ch := s.Channel()
	for n := range 69 {
		queues = append(queues, fmt.Sprintf("thumbnails-large-%03d", n))
		_, err := ch.QueueDeclare(queues[n+1], true, false, false, false, nil)
		s.must(err)
	}
	long := s.policies()[0]
	long.Pattern = "^(?:" + strings.Join(queues, "|") + ")$"
	for key, value := range further {
		long.Definition[key] = value
	}
	s.StoreOldPolicy(long.Name, long)
	return queues
}

// withoutSettings names the queues that the broker does not dead-letter to the operator's exchange.
func (s *scene) withoutSettings(queues []string) ([]string, error) {
	var rows []struct {
		Name       string
		Definition topology.Settings `json:"effective_policy_definition"`
	}
	err := s.Broker.Request(http.MethodGet, s.Path("queues")+"?disable_stats=true", nil, &rows)
	without := slices.Clone(queues)
	for _, row := range rows {
		if row.Definition["dead-letter-exchange"] == `"workqueue.failures"` {
			without = slices.DeleteFunc(without, func(queue string) bool { return queue == row.Name })
		}
	}
	return without, err
}

func TestALongPatternIsSplitAndNoQueueIsEverWithoutItsSettings(t *testing.T) {
	s := newScene(t)
	queues := s.storeLongPolicy(nil)
	var writes atomic.Int32
	s.through(func(w http.ResponseWriter, r *http.Request) bool {
		if !isPolicyWrite(r) {
			return false
		}
		if without, err := s.withoutSettings(queues); err != nil || len(without) > 0 {
			t.Errorf("before %s %s, %q had no settings (%v)", r.Method, r.URL.Path, without, err)
		}
		// The second write fails, which leaves the split half done, as a crash would.
		fails := writes.Add(1) == 2
		if fails {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return fails
	})
	outcome := s.apply("queue: {type: Classic}", "")
	s.must(equal("what is called a repair", fmt.Sprint(outcome.Changes), "[]"))
	s.until(func() error {
		var listed int
		for _, policy := range s.policies() {
			if len(policy.Pattern) > 1024 {
				return fmt.Errorf("%s has a pattern of %d bytes", policy.Name, len(policy.Pattern))
			}
			listed += strings.Count(policy.Pattern, "|") + 1
		}
		return equal("the names in all patterns", listed, len(queues))
	})
	without, err := s.withoutSettings(queues)
	s.must(cmp.Or(err, equal("the queues without settings", fmt.Sprint(without), "[]")))

	var export map[string]any
	s.Do(http.MethodGet, s.Path("definitions"), nil, &export)
	s.Do(http.MethodPost, s.Path("definitions"), export, nil)
}

func TestAQueueIsReleasedFromAPolicyThatTheBrokerWouldNotTakeAgain(t *testing.T) {
	s := newScene(t)
	queues := s.storeLongPolicy(topology.Settings{"ha-mode": `"all"`})
	released, err := s.client.ReleaseQueues(t.Context(), tasks)
	s.must(cmp.Or(err, equal("the released queues", fmt.Sprint(released), "[tasks]")))
	without, err := s.withoutSettings(queues)
	s.must(cmp.Or(err, equal("the queues without settings", fmt.Sprint(without), "[tasks]")))
}

func TestKeysThatTheBrokerNoLongerAcceptsAreLeftOutOfTheCopy(t *testing.T) {
	s := newScene(t)
	s.StoreOldPolicy("ha", topology.Policy{Pattern: "^tasks$", ApplyTo: "all", Definition: topology.Settings{
		"ha-mode": `"exactly"`, "ha-params": "2", "queue-master-locator": `"min-masters"`, "max-length": "100",
	}})
	s.apply("queue: {type: Classic}", "")
	s.awaitSetting(tasks, "max-length", "100")
	s.reject(tasks, 1)
	s.awaitStored("tasks.dead", 1)
}

func TestOnRabbitMQ313MirroringIsCopiedAndFailuresAreChecked(t *testing.T) {
	t.Parallel()
	// Without the collector there are no statistics, which alone have a queue's effective policy there.
	s := newSceneOn(t, broker.New(t, broker.Options{Line: broker.Older, Config: "management_agent.disable_metrics_collector = true"}))
	s.policy("ha", map[string]any{"ha-mode": "all"})
	const spec = "queue: {type: Classic, ackTimeout: 1h}"
	declared := s.awaitFailures(spec, v1alpha1.FailuresKept).Declared
	s.must(equal("the ack timeout", declared.InForce.AckTimeout, "1h0m0s"))
	var copied topology.Policy
	s.Do(http.MethodGet, s.Path("policies", declared.Policy), nil, &copied)
	s.must(equal("ha-mode", copied.Definition["ha-mode"], `"all"`))

	quorum := s.request("queue: {type: Quorum}")
	quorum.Desired.Queues[0].Name = "quorum"
	s.must(equal("the failures", s.await("quorum", quorum, "").Declared.InForce.Failures, v1alpha1.FailuresKept))
	s.declarer.Withdraw(declarer.Key{Name: "quorum"})

	s.client = s.clientOf(s.AddUser("plain", "management"))
	s.awaitFailures(spec, v1alpha1.FailuresKept, "policymaker")
	s.Do(http.MethodDelete, s.Path("policies", declared.Policy), nil, nil)
	s.awaitFailures(spec, v1alpha1.FailuresNoLongerKept, `its policy "ha" has no dead-letter exchange`)
	s.Do(http.MethodDelete, s.Path("policies", "ha"), nil, nil)
	s.awaitFailures(spec, v1alpha1.FailuresNoLongerKept, "no policy gives it")
}

func TestAnAcceptedWriteDoesNotCountUntilTheBrokerShowsIt(t *testing.T) {
	s := newScene(t)
	var swallowing atomic.Bool
	swallowing.Store(true)
	s.through(func(_ http.ResponseWriter, r *http.Request) bool { return swallowing.Load() && isPolicyWrite(r) })
	const spec = "queue: {type: Quorum, ackTimeout: 1h}"
	outcome := s.awaitFailures(spec, v1alpha1.FailuresNeverKept, "no policy gives it a dead-letter exchange")
	s.must(equal("the ack timeout", outcome.Declared.InForce.AckTimeout, ""))
	swallowing.Store(false)
	s.must(equal("the ack timeout", s.awaitFailures(spec, v1alpha1.FailuresKept).Declared.InForce.AckTimeout, "1h0m0s"))
}

func TestWhatIsKnownOfFailuresFollowsTheBrokerAndOutlastsItsAbsence(t *testing.T) {
	s := newScene(t)
	var away atomic.Bool
	s.through(func(w http.ResponseWriter, r *http.Request) bool {
		// This is the last listing of a pass, so all before it succeeds.
		fails := away.Load() && strings.Contains(r.URL.RawQuery, "effective_policy_definition")
		if fails {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return fails
	})
	const spec = "queue: {type: Classic}"
	s.awaitFailures(spec, v1alpha1.FailuresKept)
	away.Store(true)
	s.awaitFailures(spec, v1alpha1.FailuresKept, "503")
	away.Store(false)

	// A login that can repair nothing sees each change.
	s.client = s.clientOf(s.AddUser("plain", "management"))
	s.awaitFailures(spec, v1alpha1.FailuresKept, "policymaker")
	s.Do(http.MethodPut, s.Path("policies", "admin"), map[string]any{"pattern": "^tasks$", "priority": 9, "definition": map[string]int{"max-length": 9}}, nil)
	s.awaitFailures(spec, v1alpha1.FailuresNoLongerKept, `its policy "admin" has no dead-letter exchange`)
	s.Do(http.MethodDelete, s.Path("policies", "admin"), nil, nil)
	s.awaitFailures(spec, v1alpha1.FailuresKept)

	s.Do(http.MethodPut, s.Path("permissions", s.Name+"-plain"), map[string]string{"configure": "^tasks$", "write": ".*", "read": ".*"}, nil)
	s.Do(http.MethodDelete, s.Path("queues", "tasks.dead"), nil, nil)
	s.awaitFailures(spec, v1alpha1.FailuresNoLongerKept, "no binding leads")
}

func TestAQuorumQueueKeepsItsFailuresWithoutADeadQueueUnlessAnOperatorPolicyForbidsIt(t *testing.T) {
	s := newScene(t)
	// The broker would try again only after three minutes.
	s.must(rabbit.Ctl("eval", "application:set_env(rabbit, dead_letter_worker_publisher_confirm_timeout, 500)."))
	const spec = "queue: {type: Quorum}"
	setDeadQueue := func(exists bool) {
		configure := map[bool]string{true: ".*", false: "^tasks$"}[exists]
		s.Do(http.MethodPut, s.Path("permissions", s.Name+"-operator"), map[string]string{"configure": configure, "write": ".*", "read": ".*"}, nil)
		if !exists {
			s.Do(http.MethodDelete, s.Path("queues", "tasks.dead"), nil, nil)
		}
	}
	s.awaitFailures(spec, v1alpha1.FailuresKept)
	setDeadQueue(false)
	s.awaitFailures(spec, v1alpha1.FailuresKept, "tasks.dead")
	s.reject(tasks, 1)
	setDeadQueue(true)
	s.apply(spec, "")
	s.awaitStored("tasks.dead", 1)

	setDeadQueue(false)
	s.Do(http.MethodPut, s.Path("operator-policies", "limit"), map[string]any{"pattern": ".*", "definition": map[string]string{"overflow": "drop-head"}}, nil)
	s.awaitFailures(spec, v1alpha1.FailuresNoLongerKept, "no binding leads")
}

func TestTheUsersOwnDeadLetterExchangeCountsOnceItLeadsSomewhere(t *testing.T) {
	s := newScene(t)
	const spec = "queue: {type: Classic, arguments: {x-dead-letter-exchange: theirs}}"
	s.awaitFailures(spec, v1alpha1.FailuresNeverKept, `"theirs" does not exist`)
	ch := s.Channel()
	s.must(ch.ExchangeDeclare("theirs", amqp.ExchangeFanout, true, false, false, false, nil))
	s.awaitFailures(spec, v1alpha1.FailuresNeverKept, `"theirs" has no binding`)
	s.must(ch.ExchangeBind("amq.fanout", "", "theirs", false, nil))
	s.must(equal("the problem", s.awaitFailures(spec, v1alpha1.FailuresKept).Problem.Message, ""))
}

func TestAUserThatIsRefusedInTheMiddleOfAPassFailsNoOther(t *testing.T) {
	for name, isRefused := range map[string]func(*http.Request) bool{
		"its listing":      func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/bindings/") },
		"its policy write": isPolicyWrite,
		"its check":        func(r *http.Request) bool { return strings.Contains(r.URL.RawQuery, "effective_policy_definition") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			// The other login sees less, so the refused one is the reader. Its queue's name also comes first.
			other := s.clientOf(s.AddUser("other", "policymaker"))
			s.through(func(w http.ResponseWriter, r *http.Request) bool {
				if isRefused(r) {
					w.WriteHeader(http.StatusUnauthorized)
				}
				return isRefused(r)
			})
			refused := s.request("queue: {type: Classic}")
			refused.Desired.Queues[0].Name = "first"
			s.until(func() error {
				outcome, _ := s.declarer.Submit(declarer.Key{Name: "first"}, refused)
				return equal("naming the refused user", strings.Contains(outcome.Problem.Message, "proxied"), true)
			})

			s.client = other
			s.must(equal("the other's problem", s.awaitFailures("queue: {type: Classic}", v1alpha1.FailuresKept).Problem.Message, ""))
		})
	}
}
