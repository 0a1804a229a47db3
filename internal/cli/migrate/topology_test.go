package migrate_test

import (
	"slices"
	"strings"
	"testing"
)

const retained = "durable: true, deletionPolicy: retain, "

func TestAQueueAloneBecomesAWorkQueueThatOnlyDeclares(t *testing.T) {
	for _, c := range []struct {
		spec, queue string
		warnings    []string
	}{
		{retained, "", nil},
		{"durable: true", "", []string{"deletes queue \"a b\" and its messages"}},
		{"deletionPolicy: retain", "", []string{"durable false"}},
		{retained + "autoDelete: true, deleteIfEmpty: true", "", []string{"autoDelete true", "spec.deleteIfEmpty"}},
		{retained + "type: classic", "type: Classic", nil},
		{retained + "arguments: {x-queue-type: quorum, x-message-ttl: 60000}", "type: Quorum, arguments: {x-message-ttl: 60000}", nil},
		{retained + "arguments: {x-list: [1], x-null: null, x-text: 'no'}", "arguments: {x-text: 'no'}", []string{`"x-list" is not`, `"x-null" is not`}},
	} {
		t.Run(c.spec, func(t *testing.T) {
			result := convert(t, topology("Queue", "q", "name: a b, "+c.spec))
			wantYAML(t, only(t, result).Spec, "{broker: {secretRef: {name: mq-default-user}, vhost: /}, queue: {name: a b, "+c.queue+"}}")
			wantWarnings(t, result, c.warnings...)
		})
	}
}

func TestAQueueInTheBrokersNamespaceJoinsTheWorkersInTheirs(t *testing.T) {
	result := convert(t, usableCredentials, scaledObject("", trigger("q", "")), topology("Queue", "q, namespace: brokers", retained+"name: q, type: quorum"))
	wq := only(t, result)
	wantYAML(t, wq.ObjectMeta, "name: tasks")
	wantYAML(t, wq.Spec.Queue, "{name: q, type: Quorum}")
	wantWarnings(t, result, "taken to be that of Queue brokers/q", `Secret "mq-default-user" in the namespace of RabbitmqCluster brokers/mq`)
}

func TestGivingWorkersTheAdministratorsCredentialsIsWarnedOf(t *testing.T) {
	wantWarnings(t, convert(t, usableCredentials, scaledObject("", trigger("q", "")), topology("Queue", "q", retained+"name: q")), "spec.workers.secretRef")
}

func TestAQueueIsNotMergedByAGuess(t *testing.T) {
	queue := func(name, spec string) string {
		return topology("Queue", name, retained+"name: q, type: quorum, "+spec)
	}
	result := convert(t, usableCredentials, scaledObject("", trigger("q", "")), queue("one", ""),
		queue("two", "rabbitmqClusterReference: {name: other}"), queue("far, namespace: far", ""), queue("tasks", "vhost: other"))
	var names []string
	for _, wq := range result.WorkQueues {
		names = append(names, wq.Name)
	}
	wantYAML(t, names, "[tasks, one, two, far, tasks-2]")
	wantYAML(t, result.WorkQueues[0].Spec.Queue, "name: q")
	wantWarnings(t, result, "Neither is merged", `Queue one: queue "q" is`, `Queue two: queue "q" is`, `Queue two: queue "q" is`)
}

func TestOnlyAWholeBindingToAnImportedQueueIsCarriedOver(t *testing.T) {
	result := convert(t, topology("Queue", "q", retained+"name: q"),
		topology("Binding", "plain", "source: events, destination: q, destinationType: queue, routingKey: '#'"),
		topology("Binding", "again", "source: events, destination: q, destinationType: queue, routingKey: '#'"),
		topology("Binding", "headers", "source: h, destination: q, arguments: {x-match: all}"),
		topology("Binding", "headers-again", "source: h, destination: q, arguments: {x-match: all}"),
		topology("Binding", "table", "source: h, destination: q, arguments: {x-match: all, sizes: [1]}"),
		topology("Binding", "exchanges", "source: e, destination: q, destinationType: exchange"),
		topology("Binding", "vhost", "source: v, destination: q, vhost: other"),
		topology("Binding", "broker", "source: b, destination: q, rabbitmqClusterReference: {name: other}"),
		topology("Binding", "sourceless", "destination: q"))
	wantYAML(t, only(t, result).Spec.Queue.Bindings, "[{exchange: events, routingKey: '#'}, {exchange: h, arguments: {x-match: all}}]")
	wantWarnings(t, result, "plain: deleting this object unbinds", "again: deleting", "headers: deleting", "headers-again: deleting",
		"table: not imported", "exchanges: not imported",
		"vhost: not imported", "broker: not imported", "sourceless: not imported")
}

func TestAnExchangeGivesItsBindingsTheirType(t *testing.T) {
	const deletes = "deletes the exchange"
	for _, c := range []struct {
		spec, want string
		warnings   []string
	}{
		{"durable: true, type: topic", "Topic", []string{deletes}},
		{"durable: true", "Direct", []string{deletes}},
		{"type: fanout", "Fanout", []string{"durable false", deletes}},
		{"durable: true, type: x-delayed-message", "", []string{"only a direct, fanout"}},
		{"durable: true, arguments: {alternate-exchange: rest}", "", []string{"with no arguments"}},
		{"durable: true, vhost: other", "", []string{"no Binding that was imported"}},
		{"durable: true, rabbitmqClusterReference: {name: other}", "", []string{"no Binding that was imported"}},
	} {
		t.Run(c.spec, func(t *testing.T) {
			result := convert(t, topology("Exchange", "e", "name: events, "+c.spec), topology("Queue", "q", retained+"name: q"),
				topology("Binding", "b", "source: events, destination: q"), topology("Binding", "c", "source: audit, destination: q"))
			wantYAML(t, only(t, result).Spec.Queue.Bindings, "[{exchange: events, exchangeType: '"+c.want+"'}, {exchange: audit}]")
			wantWarnings(t, result, append(c.warnings, "b: deleting", "c: deleting")...)
		})
	}
}

func TestTheQueuesOfOneWorkloadAreDeclaredByOneWorkQueue(t *testing.T) {
	queue := func(name, spec string) string { return topology("Queue", name, retained+"name: "+name+", "+spec) }
	var triggers []string
	for _, name := range []string{"high", "low", "classic", "capped", "bound", "unlisted"} {
		triggers = append(triggers, trigger(name, ""))
	}
	const alike = "type: quorum, arguments: {x-max-length: 9}"
	result := convert(t, usableCredentials, scaledObject("", triggers...), queue("high", alike), queue("low", alike),
		queue("classic", "type: classic, arguments: {x-max-length: 9}"), queue("capped", "type: quorum, arguments: {x-max-length: 5}"),
		queue("bound", alike), topology("Binding", "b", "source: e, destination: bound"))
	var names []string
	for _, wq := range result.WorkQueues {
		names = append(names, wq.Name)
	}
	wantYAML(t, names, "[tasks, classic, capped, bound]")
	wantYAML(t, result.WorkQueues[0].Spec.Scaling.ExtraQueues, "[{name: low, declare: true}, {name: classic}, {name: capped}, {name: bound}, {name: unlisted}]")
	wantWarnings(t, result, "up to 6 times", "an administrator's", "classic: it stays a WorkQueue of its own", "capped: it stays", "bound: it stays", "b: deleting")
}

func TestTheRabbitmqClusterTellsWhereItsCredentialsAndItsCAAre(t *testing.T) {
	signed := object("v1", "Secret", "signed", "stringData: {ca.crt: PEM}")
	for _, c := range []struct{ spec, broker, warning string }{
		{"replicas: 3", "secretRef: {name: mq-default-user}", ""},
		{"secretBackend: {vault: {role: r, defaultUserPath: secret/mq}}", "secretRef: {name: q-broker}", `RabbitmqCluster mq keeps its user in Vault, at "secret/mq"`},
		{"secretBackend: {vault: {role: r, tls: {pkiIssuerPath: pki}}}", "secretRef: {name: mq-default-user}", ""},
		{"secretBackend: {externalSecret: {name: mine}}", "secretRef: {name: mine}", ""},
		{"tls: {secretName: server, caSecretName: pki}", "secretRef: {name: mq-default-user}, caRef: {name: pki}", ""},
		{"tls: {secretName: signed}", "secretRef: {name: mq-default-user}, caRef: {name: signed}", ""},
		{"tls: {secretName: server}", "secretRef: {name: mq-default-user}", "spec.broker.caRef"},
	} {
		t.Run(c.spec, func(t *testing.T) {
			result := convert(t, signed, object("rabbitmq.com/v1beta1", "RabbitmqCluster", "mq", "spec: {"+c.spec+"}"), topology("Queue", "q", retained+"name: q"))
			wantYAML(t, only(t, result).Spec.Broker, "{vhost: /, "+c.broker+"}")
			wantWarnings(t, result, slices.Collect(strings.Lines(c.warning))...)
		})
	}
}
