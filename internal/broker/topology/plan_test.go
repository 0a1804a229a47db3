package topology

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// The policy keys that dead-lettering needs.
const (
	onClassic = "dead-letter-exchange: workqueue.failures"
	onQuorum  = onClassic + ", dead-letter-strategy: at-least-once, overflow: reject-publish"
)

// parse reads the inside of a YAML mapping, by way of JSON as the API server and the broker give it.
func parse[T any](t *testing.T, fields string) (value T) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func desiredQueueOf(t *testing.T, spec string) (DesiredQueue, error) {
	return DesiredQueueOf(parse[*v1alpha1.WorkQueue](t, "metadata: {name: tasks}, spec: {"+spec+"}"))
}

// A scene is the queue "tasks" and what is around it. Its policy and limit match every queue.
type scene struct {
	kind, spec, arguments, policy, limit string
	others                               []Queue
	policies                             []Policy
	bindings                             []Binding
	boundBefore                          []v1alpha1.Binding
	adjust                               func(*Vhost)
}

func (s scene) plan(t *testing.T) Plan {
	t.Helper()
	w, err := desiredQueueOf(t, s.spec)
	if err != nil {
		t.Fatal(err)
	}
	forAll := func(keys string) []Policy {
		if keys == "" {
			return nil
		}
		return []Policy{{Name: "all", Pattern: ".*", ApplyTo: "all", Priority: 7, Definition: parse[Settings](t, keys)}}
	}
	queues := append([]Queue{{Name: "tasks", Type: s.kind, Durable: true, Arguments: parse[Settings](t, s.arguments)}}, s.others...)
	v := NewVhost(queues, s.bindings, append(forAll(s.policy), s.policies...), forAll(s.limit))
	v.AckTimeout = new(defaultAckTimeout)
	if s.adjust != nil {
		s.adjust(v)
	}
	return NewPlan(v, w, s.boundBefore)
}

// after is the scene once its plan has been carried out, with a new spec.
func (s scene) after(t *testing.T, spec string) scene {
	plan := s.plan(t)
	for _, d := range plan.Declare {
		s.others = append(s.others, Queue{Name: d.Name, Type: d.Arguments[argType].Text(), Durable: true, Arguments: d.Arguments})
	}
	if plan.FailureRoute != nil {
		s.bindings = append(s.bindings, *plan.FailureRoute)
	}
	s.bindings = slices.DeleteFunc(append(s.bindings, plan.Bind...), func(b Binding) bool { return slices.Contains(plan.Unbind, b) })
	s.spec = spec
	return s
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// says checks for a problem that has the words once, or with no words for none.
func says(t *testing.T, what string, got problem.Problem, words string) {
	t.Helper()
	if got.Exists() != (words != "") || words != "" && strings.Count(got.Message, words) != 1 {
		t.Errorf("%s: got %q, want %q", what, got.Message, words)
	}
}

func TestThePolicyHoldsTheSpecOverWhatItDisplaces(t *testing.T) {
	for name, c := range map[string]struct {
		scene
		definition, conflict string
	}{
		"classic":       {scene{kind: Classic}, onClassic, ""},
		"quorum":        {scene{kind: Quorum}, onQuorum, ""},
		"discard":       {scene{kind: Quorum, spec: "failures: {action: Discard}"}, "", ""},
		"discard later": {scene{kind: Quorum, spec: "failures: {action: Discard, retryDelays: [1s]}"}, onQuorum, ""},
		"every field": {
			scene{kind: Quorum, spec: "queue: {messageTTL: 1.5s, maxLength: 9, ackTimeout: 2m}, failures: {deliveryLimit: 0}"},
			onQuorum + ", message-ttl: 1500, max-length: 9, consumer-timeout: 120000, delivery-limit: 0", "",
		},
		"a long drain":           {scene{kind: Classic, spec: "workers: {drainTimeout: 1h}"}, onClassic + ", consumer-timeout: 3600000", ""},
		"a short drain":          {scene{kind: Classic, spec: "workers: {sidecar: {}}"}, onClassic, ""},
		"carried over":           {scene{kind: Classic, policy: "max-length-bytes: 5, other: [a]"}, onClassic + ", max-length-bytes: 5, other: [a]", ""},
		"the spec wins":          {scene{kind: Classic, spec: "queue: {messageTTL: 1s}", policy: "message-ttl: 5"}, onClassic + ", message-ttl: 1000", ""},
		"a default yields":       {scene{kind: Classic, spec: "workers: {drainTimeout: 1h}", policy: "consumer-timeout: 5"}, onClassic + ", consumer-timeout: 5", ""},
		"their policy stays":     {scene{kind: Quorum, policy: "dead-letter-exchange: theirs"}, "", ""},
		"their argument stays":   {scene{kind: Quorum, arguments: `x-dead-letter-exchange: ""`}, "", ""},
		"a stated action wins":   {scene{kind: Classic, spec: "failures: {action: DeadLetter}", policy: "dead-letter-exchange: theirs"}, onClassic, ""},
		"a policy not in force":  {scene{kind: Classic, policy: "delivery-limit: 3, message-ttl: 5"}, onClassic, ""},
		"a limit on classic":     {scene{kind: Classic, spec: "failures: {deliveryLimit: 3}"}, onClassic, "spec.failures.deliveryLimit"},
		"a higher argument":      {scene{kind: Classic, spec: "queue: {messageTTL: 1s}", arguments: "x-message-ttl: 2000"}, onClassic + ", message-ttl: 1000", ""},
		"a lower argument":       {scene{kind: Classic, spec: "queue: {messageTTL: 1s}", arguments: "x-message-ttl: 5"}, onClassic, "x-message-ttl 5, which overrules the 1000"},
		"an unlimited argument":  {scene{kind: Quorum, spec: "failures: {deliveryLimit: 3}", arguments: "x-delivery-limit: -1"}, onQuorum + ", delivery-limit: 3", ""},
		"no limit that drops":    {scene{kind: Classic, spec: "queue: {maxLength: 9}", arguments: "x-overflow: drop-head"}, onClassic, "spec.queue.maxLength"},
		"retries that cannot be": {scene{kind: Classic, spec: "failures: {retryDelays: [1s]}", arguments: "x-dead-letter-exchange: theirs"}, "", `"theirs"`},
		"another type":           {scene{kind: Classic, spec: "queue: {type: Quorum}"}, onClassic, "exists as classic, but spec.queue.type is Quorum"},
		"other arguments":        {scene{kind: Classic, spec: "queue: {arguments: {a: 1, b: x}}", arguments: "a: 2, b: x, c: 3"}, onClassic, "a 2, but spec.queue.arguments has 1"},
		"a stream":               {scene{kind: "stream"}, "", "exists as stream"},
	} {
		plan := c.plan(t)
		same(t, name, plan.Policy.Definition, parse[Settings](t, c.definition))
		says(t, name, plan.Conflict, c.conflict)
		same(t, name+": has auxiliary queues", len(plan.Declare) > 0, c.definition != "")
	}
}

func TestOurPolicyOutranksTheOneInForce(t *testing.T) {
	policy := func(name, pattern, applyTo string, priority int64) Policy {
		return Policy{name, pattern, applyTo, priority, Settings{"from": Text(name)}}
	}
	s := scene{kind: Quorum, policies: []Policy{
		policy("low", ".*", "all", 1), policy("in force", `^(?!amq\.)`, "queues", 3), policy("other name", "^x", "all", 9),
		policy("exchanges", ".*", "exchanges", 9), policy("classic", ".*", "classic_queues", 9),
		policy("workqueue.team.0123456789ab.0", "^(?:tasks)$", "quorum_queues", 9),
	}}
	same(t, "policy", s.plan(t).Policy, Policy{ApplyTo: "quorum_queues", Priority: 4, Definition: parse[Settings](t, onQuorum+", from: in force")})

	s.policies = append(s.policies, policy("odd", "(*UTF8)tasks", "all", 5))
	plan := s.plan(t)
	says(t, "a pattern that cannot be read", plan.Conflict, `"odd"`)
	same(t, "the present policy stays", plan.KeepPolicy, true)
}

func TestASettingThatCanDropMessagesIsReported(t *testing.T) {
	const retries, discard = "failures: {retryDelays: [1s]}", "failures: {action: Discard}"
	for name, c := range map[string]struct {
		scene
		words string
	}{
		"quorum defaults":                {scene{kind: Quorum, spec: retries + ", queue: {maxLength: 1, messageTTL: 1s}"}, ""},
		"classic defaults":               {scene{kind: Classic, spec: retries + ", queue: {maxLength: 1, messageTTL: 1s}"}, ""},
		"asked for":                      {scene{kind: Quorum, spec: discard + ", queue: {maxLength: 1, messageTTL: 1s}"}, ""},
		"the queue expires":              {scene{kind: Classic, arguments: "x-expires: 5"}, `"tasks" can drop messages through expires 5`},
		"the head is dropped":            {scene{kind: Classic, spec: discard, policy: "max-length: 5"}, `"tasks" can drop messages through max-length 5`},
		"at most once":                   {scene{kind: Quorum, policy: "overflow: drop-head"}, `"tasks" dead-letters to "workqueue.failures" at most once`},
		"their exchange":                 {scene{kind: Quorum, arguments: "x-dead-letter-exchange: theirs"}, `"theirs" at most once`},
		"the dead expire":                {scene{kind: Quorum, policy: "message-ttl: 5"}, `"tasks.dead" can drop messages through message-ttl 5`},
		"a delay is cut short":           {scene{kind: Quorum, spec: retries, policy: "message-ttl: 5"}, `"tasks.retry.1s" can drop messages through message-ttl 5`},
		"a full classic auxiliary queue": {scene{kind: Classic, policy: "max-length-bytes: 5"}, `"tasks.dead" can drop messages through max-length-bytes 5`},
		"a full quorum auxiliary queue":  {scene{kind: Quorum, policy: "max-length-bytes: 5"}, ""},
		"an operator policy":             {scene{kind: Quorum, limit: "delivery-limit: 5"}, `"tasks.dead" can drop messages through delivery-limit 5`},
		"an adopted dead queue":          {scene{kind: Quorum, others: []Queue{{Name: "tasks.dead", Type: Quorum}}}, "delivery-limit 20"},
		"said once":                      {scene{kind: Classic, spec: retries, policy: "expires: 5", others: []Queue{{Name: "tasks.failed"}}}, `"tasks.dead"`},
	} {
		says(t, name, c.plan(t).Hazard, c.words)
	}
}

func failuresTo(queue string) *Binding {
	return &Binding{Exchange: contract.FailuresExchange, Queue: queue, FailedIn: "tasks"}
}

func TestEditingDelaysReroutesFailuresAndKeepsOldAuxiliaryQueues(t *testing.T) {
	all := []string{"tasks.dead", "tasks.failed", "tasks.retry.1m", "tasks.retry.5s"}
	s := scene{kind: Quorum}
	for _, step := range []struct {
		delays             string
		declare, auxiliary []string
		route, unbindFrom  string
	}{
		{"", nil, all[:1], "", ""},
		{"1m, 60s", all[1:3], all[:3], "tasks.failed", "tasks.dead"},
		{"5s", all[3:], all, "", ""},
		{"", nil, all, "tasks.dead", "tasks.failed"},
	} {
		s = s.after(t, "failures: {retryDelays: ["+step.delays+"]}")
		plan, want := s.plan(t), Plan{Auxiliary: step.auxiliary}
		if step.route != "" {
			want.FailureRoute, want.Unbind = failuresTo(step.route), []Binding{*failuresTo(step.unbindFrom)}
		}
		var declared []string
		for _, d := range plan.Declare {
			declared = append(declared, d.Name)
		}
		same(t, "declared for "+step.delays, declared, step.declare)
		plan.Declare, plan.Policy = nil, Policy{}
		same(t, "plan for "+step.delays, plan, want)
	}
}

func TestADelayQueueExpiresIntoTheWorkQueueAndDiscardHasNoDeadQueue(t *testing.T) {
	const (
		auxiliary = "x-workqueue-for: tasks, x-overflow: reject-publish, x-queue-type: "
		delay     = `, x-message-ttl: 1500, x-dead-letter-exchange: "", x-dead-letter-routing-key: tasks`
	)
	for kind, more := range map[string][2]string{
		Classic: {}, Quorum: {", x-delivery-limit: 2147483647", ", x-dead-letter-strategy: at-least-once"},
	} {
		same(t, kind, scene{kind: kind, spec: "failures: {action: Discard, retryDelays: [1.5s]}"}.plan(t).Declare, []Declaration{
			{"tasks.failed", parse[Settings](t, auxiliary+kind+more[0])},
			{"tasks.retry.1s500ms", parse[Settings](t, auxiliary+kind+more[0]+delay+more[1])},
		})
	}
}

func TestFailuresGoStraightToDeadWhileARetryNameIsSomebodyElses(t *testing.T) {
	for _, taken := range []string{"tasks.failed", "tasks.retry.1s"} {
		plan := scene{kind: Classic, spec: "failures: {retryDelays: [1s]}", others: []Queue{{Name: taken, Type: Classic}}}.plan(t)
		says(t, taken, plan.Conflict, `"`+taken+`"`)
		same(t, taken, plan.Auxiliary, []string{"tasks.dead"})
		same(t, taken, plan.FailureRoute, failuresTo("tasks.dead"))
	}
}

func TestOnlyBindingsThatWereMadeHereAreRemoved(t *testing.T) {
	to := func(exchanges ...string) (bindings []Binding) {
		for _, exchange := range exchanges {
			bindings = append(bindings, Binding{Exchange: exchange, Queue: "tasks"})
		}
		return bindings
	}
	plan := scene{
		kind: Classic, spec: "queue: {bindings: [{exchange: kept}, {exchange: new}]}", bindings: to("kept", "old", "theirs"),
		boundBefore: []v1alpha1.Binding{{Exchange: "kept"}, {Exchange: "old"}, {Exchange: "gone"}},
	}.plan(t)
	same(t, "bind", plan.Bind, to("new"))
	same(t, "unbind", plan.Unbind, to("old"))
}

func TestAQueueThatWouldNotLastConflicts(t *testing.T) {
	for _, queue := range []Queue{{}, {Durable: true, AutoDelete: true}, {Durable: true, Exclusive: true}} {
		queue.Type = Classic
		says(t, "conflict", Conflict(DesiredQueue{}, queue), "needs true, false and false")
	}
}

func TestTheQueueIsDeclaredWithOnlyItsTypeAndArguments(t *testing.T) {
	const fields = "queue: {messageTTL: 1s, arguments: {i: 5, f: 0.5, b: true, s: '5'}"
	for _, c := range [][3]string{{"", "", ""}, {"", Quorum, Quorum}, {", type: Classic", Quorum, Classic}} {
		w, err := desiredQueueOf(t, fields+c[0]+"}")
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]any{"i": int64(5), "f": 0.5, "b": true, "s": "5", argType: c[2]}
		maps.DeleteFunc(want, func(_ string, value any) bool { return value == "" })
		same(t, "arguments", w.Declaration(c[1]).Arguments.Table(), want)
	}
}

func TestAnArgumentThatCannotBeDeclaredIsRefused(t *testing.T) {
	for _, argument := range []string{"a: null", "a: [1]", "a: {b: 1}", `"": 1`, strings.Repeat("a", 256) + ": 1", "a: " + strings.Repeat("b", 1025)} {
		_, err := desiredQueueOf(t, "queue: {arguments: {"+argument+"}}")
		says(t, argument, problem.From(err, "other"), "spec.queue.arguments[")
	}
}
