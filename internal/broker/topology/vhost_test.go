package topology

import (
	"fmt"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

func ourPolicy(t *testing.T, kind, definition string) Policy {
	return Policy{Name: "workqueue.team.0123456789ab.0", Pattern: "^(?:tasks)$", ApplyTo: kind + "_queues", Priority: 1, Definition: parse[Settings](t, definition)}
}

func TestTheAckTimeoutIsOnlyEverRaised(t *testing.T) {
	for name, c := range map[string]struct {
		own     *time.Duration
		version Version
		before  string
		want    Value
	}{
		"shorter":                {own: new(time.Minute), want: "3600000"},
		"lowered before":         {own: new(12 * time.Hour), before: "consumer-timeout: 3600000"},
		"none":                   {own: new(time.Duration(0))},
		"unknown":                {},
		"unknown, raised before": {before: "consumer-timeout: 2000000", want: "2000000"},
		"classic on 4.3":         {own: new(time.Minute), version: "4.3.0-rc.1"},
	} {
		plan := scene{
			kind: Classic, spec: "workers: {drainTimeout: 1h}", policies: []Policy{ourPolicy(t, Classic, c.before)},
			adjust: func(v *Vhost) { v.AckTimeout, v.Version = c.own, c.version },
		}.plan(t)
		same(t, name, plan.Policy.Definition[keyAckTimeout], c.want)
	}
}

func TestFromRabbitMQ43ABrokerWithNoAckTimeoutHasADayWhichIsRaised(t *testing.T) {
	for version, want := range map[Version]Value{"4.2.5": "", "4.3.5": "172800000"} {
		plan := scene{kind: Quorum, spec: "workers: {drainTimeout: 48h}", adjust: func(v *Vhost) {
			v.AckTimeout = new(time.Duration(0))
			v.Version = version
		}}.plan(t)
		same(t, string(version), plan.Policy.Definition[keyAckTimeout], want)
	}
}

func TestOnlyAQueueThatHoldsItsFailuresKeepsAPolicyWithNoRoute(t *testing.T) {
	w, err := desiredQueueOf(t, "queue: {messageTTL: 1s, maxLength: 5}")
	if err != nil {
		t.Fatal(err)
	}
	for kind, definition := range map[string]string{Classic: onClassic, Quorum: onQuorum} {
		v := NewVhost([]Queue{{Name: "tasks", Type: kind, Durable: true}}, nil, []Policy{ourPolicy(t, kind, definition)}, nil)
		plan := NewPlan(v, w, nil)
		plan.AdjustForMissingRoute(v, w)
		same(t, kind+" keeps its policy", plan.KeepPolicy, kind == Quorum)
		if kind == Classic {
			same(t, kind, plan.Policy.Definition, parse[Settings](t, "max-length: 5, overflow: reject-publish"))
		}
	}
}

func TestUndeclaredQueuesThatDropFailuresAreNamedBriefly(t *testing.T) {
	queues := []Queue{
		{Name: "tasks", Type: Classic}, {Name: "by-policy", Type: Quorum}, {Name: "bare", Type: Quorum}, {Name: "t-declared", Type: Classic},
		{Name: "by-argument", Type: Classic, Arguments: parse[Settings](t, "x-dead-letter-exchange: x")}, {Name: "t-0.dead", Type: Classic},
	}
	for i := range 2000 {
		queues = append(queues, Queue{Name: fmt.Sprint("t-", i), Type: Classic})
	}
	v := NewVhost(queues, nil, []Policy{
		ourPolicy(t, Classic, onClassic), {Name: "p", Pattern: "^by-policy", ApplyTo: "all", Definition: parse[Settings](t, "dead-letter-exchange: x")},
	}, nil)
	for references, words := range map[string][2]string{
		"{name: tasks}, {pattern: ^by-}, {pattern: 'declared|dead'}, {pattern: (}": {},
		"{name: bare}, {name: typo}": {`queue "typo" of`, `queue "bare" of`},
		"{pattern: ^t-}":             {"", `["t-0" "t-1" "t-10"] and others of`},
	} {
		missing, dropping := CheckUndeclared(v, parse[v1alpha1.Scaling](t, "extraQueues: ["+references+"]").ExtraQueues, []string{"t-declared"})
		says(t, references, missing, words[0])
		says(t, references, dropping, words[1])
	}
}

func TestABindingsArgumentsAreCheckedLikeTheQueues(t *testing.T) {
	_, err := desiredQueueOf(t, "queue: {bindings: [{exchange: a}, {exchange: b, arguments: {kind: [1]}}]}")
	says(t, "a list", problem.From(err, "other"), `spec.queue.bindings[1].arguments["kind"]`)
}
