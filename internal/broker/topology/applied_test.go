package topology

import (
	"testing"
	"time"
)

func TestRetiredKeysAreCopiedOnlyWhereTheBrokerAcceptsThem(t *testing.T) {
	const (
		mirroring = ", ha-mode: exactly, ha-params: 2, ha-sync-mode: automatic, ha-sync-batch-size: 9, ha-promote-on-shutdown: always, ha-promote-on-failure: always"
		locator   = ", queue-master-locator: min-masters"
	)
	for version, copied := range map[Version]string{"": mirroring + locator, "3.13.7": mirroring + locator, "4.0.0": "", "4.3.5": ""} {
		plan := scene{kind: Classic, policy: "max-length: 5" + mirroring + locator, adjust: func(v *Vhost) { v.Version = version }}.plan(t)
		same(t, string(version), plan.Policy.Definition, parse[Settings](t, onClassic+", max-length: 5"+copied))
	}
}

func TestFailuresAreKeptOnlyWithADeadLetterExchangeThatLeadsSomewhere(t *testing.T) {
	routes := Routes{
		"unbound":   {Type: "fanout"},
		"direct":    {Type: "direct", BindingKeys: []string{"failed"}},
		"argument":  {Type: "direct", Arguments: Settings{keyAlternateExchange: Text("other")}},
		"by-policy": {Type: "direct", Policy: "alternate"},
		"limited":   {Type: "direct", Policy: "limits"},
	}
	policies := []Policy{{Name: "alternate", Definition: Settings{keyAlternateExchange: Text("other")}}, {Name: "limits"}}
	for name, c := range map[string]struct {
		kind, definition, arguments string
		bindings                    []Binding
		words                       string
	}{
		"ours":                    {kind: Classic, definition: onClassic, bindings: []Binding{*failuresTo("tasks.dead")}},
		"ours, with retries":      {kind: Classic, definition: onClassic, bindings: []Binding{*failuresTo("tasks.failed")}},
		"ours, unbound":           {kind: Classic, definition: onClassic, words: "no binding leads"},
		"a quorum queue waits":    {kind: Quorum, definition: onQuorum},
		"unless at most once":     {kind: Quorum, definition: onQuorum, arguments: "x-overflow: drop-head", words: "no binding leads"},
		"another policy":          {kind: Quorum, definition: "max-length: 5", words: `policy "p" has no dead-letter exchange`},
		"an argument wins":        {kind: Classic, definition: onClassic, arguments: "x-dead-letter-exchange: direct"},
		"a missing exchange":      {kind: Classic, arguments: "x-dead-letter-exchange: gone", words: `"gone" does not exist`},
		"no binding":              {kind: Classic, definition: "dead-letter-exchange: unbound", words: `"unbound" has no binding`},
		"the bound key":           {kind: Classic, definition: "dead-letter-exchange: direct, dead-letter-routing-key: failed"},
		"another key":             {kind: Classic, definition: "dead-letter-exchange: direct, dead-letter-routing-key: typo", words: `key "typo"`},
		"an alternate exchange":   {kind: Classic, definition: "dead-letter-exchange: argument"},
		"an alternate by policy":  {kind: Classic, definition: "dead-letter-exchange: by-policy"},
		"no alternate by policy":  {kind: Classic, definition: "dead-letter-exchange: limited", words: "has no binding"},
		"the default exchange":    {kind: Classic, definition: `dead-letter-exchange: "", dead-letter-routing-key: theirs`},
		"a queue that is missing": {kind: Classic, definition: `dead-letter-exchange: "", dead-letter-routing-key: gone`, words: `queue "gone"`},
	} {
		queue := Queue{Name: "tasks", Type: c.kind, Arguments: parse[Settings](t, c.arguments)}
		v := NewVhost([]Queue{queue, {Name: "theirs"}}, c.bindings, policies, nil)
		says(t, name, DroppedFailures(v, queue, AppliedPolicy{Name: "p", Definition: parse[Settings](t, c.definition)}, routes), c.words)
	}
}

func TestTheAckTimeoutIsTheOneThatTheBrokerEnforces(t *testing.T) {
	for name, c := range map[string]struct {
		kind, arguments string
		version         Version
		want            time.Duration
		unknown         bool
	}{
		"the policy's":        {kind: Quorum, version: "4.3.5", want: time.Hour},
		"a lower argument":    {kind: Quorum, arguments: "x-consumer-timeout: 60000", want: time.Minute},
		"a higher argument":   {kind: Quorum, arguments: "x-consumer-timeout: 7200000", want: time.Hour},
		"classic before 4.3":  {kind: Classic, version: "4.2.5", want: time.Hour},
		"classic on 4.3":      {kind: Classic, version: "4.3.5"},
		"classic, no version": {kind: Classic, unknown: true},
	} {
		applied := AppliedPolicy{Definition: Settings{keyAckTimeout: Int(time.Hour.Milliseconds())}}
		got, known := applied.AckTimeout(Queue{Type: c.kind, Arguments: parse[Settings](t, c.arguments)}, c.version)
		same(t, name, got, c.want)
		same(t, name+": known", known, !c.unknown)
	}
}
