//go:build integration

package plugin

import (
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/broker"
)

const declared = "declared: {broker: mq, vhost: v, queues: [a b, a b.dead]}"

func (u user) withDeadQueue() *broker.Vhost {
	u.Helper()
	v := u.withQueue(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "a b.dead"})
	v.Declare("a b.dead", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": math.MaxInt32})
	u.login(v)
	return v
}

// fail has a worker reject the messages, and waits until they are dead.
func (u user) fail(v *broker.Vhost, queue string, messages ...amqp.Publishing) {
	u.Helper()
	v.PublishMessages(queue, messages...)
	ch := v.Channel()
	for range messages {
		d, _, err := ch.Get(queue, false)
		u.ok(err)
		u.ok(d.Reject(false))
	}
	u.awaitStored(v, contract.DeadQueue(queue), len(messages))
}

func TestDeadShowsAnyMessageAsTextAndLeavesItInPlace(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.run("dead tasks").ends(exitFailed, "its dead-letter queue is not known")
	u.report("tasks", declared+", messagesDead: 3")
	u.run("dead tasks").ends(exitOK, "No dead messages")

	const codes = "é\x1b[2J\u009b\u202e\r\n"
	large := strings.Repeat("x", 100<<10)
	u.fail(v, "a b",
		amqp.Publishing{Body: []byte(codes), MessageId: codes, ContentType: codes, Headers: amqp.Table{codes: []byte(codes)}},
		amqp.Publishing{Body: []byte("\x9b\xff")}, amqp.Publishing{Body: []byte(large)})
	u.run("dead tasks").ends(exitOK, "1. rejected on attempt 1", "no cause was recorded", `routing key "a b"`, `Header: é\x1b`,
		`Body: é\x1b[2J\u009b\u202e\r\n`, `Body: \x9b\xff`, "102400 bytes", "x...\n")
	u.run("dead tasks --limit 1").ends(exitOK, "the first 1 of 3")

	var records []deadJSON
	for line := range strings.Lines(u.run("dead tasks -o json").ends(exitOK)) {
		records = append(records, deadJSON{})
		u.ok(json.Unmarshal([]byte(line), &records[len(records)-1]))
	}
	if len(records) != 3 || *records[0].Body != codes || len(records[0].Headers) != 1 || records[0].Headers[codes] != codes ||
		string(records[1].BodyBase64) != "\x9b\xff" || records[1].Truncated || !records[2].Truncated {
		t.Errorf("got %.200v", records)
	}
	u.wantBodies(u.take(v, "a b.dead"), codes, "\x9b\xff", large)
}

func TestNothingLooksAtAQueueWhereALookCanDropAMessage(t *testing.T) {
	quorum := func(arguments amqp.Table) amqp.Table { arguments["x-queue-type"] = "quorum"; return arguments }
	const limited, unasked = "each look counts toward its delivery limit of 2", "the broker could not be asked"
	for name, c := range map[string]struct {
		arguments amqp.Table
		policy    bool
		// These are the refusals with the management API, without it, and without it while suspended.
		want [3]string
	}{
		"argument": {quorum(amqp.Table{"x-delivery-limit": 2, "x-max-length": 9, "x-overflow": "reject-publish"}), false, [3]string{limited, limited, limited}},
		"default":  {quorum(amqp.Table{}), false, [3]string{"delivery limit of 20", unasked, unasked}},
		"policy":   {quorum(amqp.Table{"x-delivery-limit": math.MaxInt32}), true, [3]string{limited, unasked, unasked}},
		"ours":     {quorum(amqp.Table{"x-delivery-limit": math.MaxInt32, "x-overflow": "reject-publish"}), false, [3]string{"", "", unasked}},
		"classic":  {amqp.Table{"x-overflow": "reject-publish"}, false, [3]string{}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			v := u.withQueue(nil)
			if c.policy {
				v.Do(http.MethodPut, v.Path("policies", "all"), map[string]any{"pattern": ".*", "definition": map[string]int{"delivery-limit": 2}}, nil)
				u.report("tasks", "conditions: [%s]", condition(v1alpha1.ConditionQueueDeclared, metav1.ConditionFalse, v1alpha1.ReasonMayDropMessages, "Any words."))
			}
			v.Declare("a b.dead", c.arguments)
			v.Publish("a b.dead", "1", "2", "3")
			u.login(v)
			u.report("tasks", declared)
			try := func(flags, refusal string) {
				t.Helper()
				if refusal == "" {
					u.run("dead tasks"+flags).ends(exitOK, "3. unknown")
					return
				}
				for _, line := range []string{"dead tasks", "dead tasks --group-by reason", "redrive tasks --reason expired", "purge tasks -y --since 1h"} {
					u.run(line+flags).ends(exitFailed, `not reading queue "a b.dead"`, refusal)
				}
			}
			noManagement := " --management-url http://" + u.deadEnd()
			try(noManagement, c.want[1])
			u.run("suspend tasks").ends(exitOK)
			try("", c.want[0])
			try(noManagement, c.want[2])
			u.run("redrive tasks --limit 3").ends(exitOK, "moved 3 messages")
			u.wantBodies(u.take(v, "a b"), "1", "2", "3")
		})
	}
}
