//go:build integration

package plugin

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/origin"
)

// diedOf is a message as the operator leaves it in the dead-letter queue.
func diedOf(id, reason, text, pod string) amqp.Publishing {
	return amqp.Publishing{MessageId: id, Body: []byte(id), Headers: amqp.Table{
		origin.HeaderReason: reason, origin.HeaderError: text, origin.HeaderPod: pod, origin.HeaderFailedAt: time.Now(),
		origin.HeaderStartedAt: time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC), origin.HeaderDuration: int64(1500),
	}}
}

func TestDeadShowsTheCauseFirstAndMessagesArePickedByID(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", declared)
	v.PublishMessages("a b.dead",
		diedOf("1", "crashed", "Traceback:\n\tboom \x1b[2J\xff", "pod-a"),
		diedOf("2", "rejected", "HTTP 500", "pod-a"),
		diedOf("3", "rejected", "HTTP 500", "pod-b"),
		diedOf("4", "timeout", strings.Repeat("x", 50<<10), "pod-a"),
		amqp.Publishing{Body: []byte("no id")})

	u.run("dead tasks --id 1").ends(exitOK, "1. crashed on attempt 1", "Error: Traceback:\n", ` boom \x1b[2J\xff`, "Pod: pod-a",
		"Ran: for 1.5s from 2030-01-31T09:00:00Z", "ID: 1", "Body: 1")
	u.run("dead tasks --id 2 -o json").ends(exitOK, `"error":"HTTP 500","pod":"pod-a","startedAt":"2030-01-31T09:00:00Z","durationMs":1500`)
	u.run("dead tasks --group-by pod").ends(exitOK, "\n3 ", " pod-a\n1 ", "<none>", "pod-b")
	if out := u.run("dead tasks --group-by error").ends(exitOK, "ERROR\n2 ", "HTTP 500\n"); len(out) > 1000 {
		t.Errorf("the table has %d bytes", len(out))
	}

	u.run("purge tasks -y --id=").ends(exitFailed, "the id is empty")
	u.run("purge tasks -y --id 2 --id 4").ends(exitOK, "removed 2 messages")
	u.run("redrive tasks --id 1").ends(exitOK, "moved 1 message")
	redriven := u.take(v, "a b")
	u.wantBodies(redriven, "1")
	if headers := redriven[0].Headers; headers[origin.HeaderError] != nil || headers[origin.HeaderReason] != nil {
		t.Errorf("the redriven message has %v", headers)
	}
	u.wantBodies(u.take(v, "a b.dead"), "3", "no id")
}

func TestDeadIsShortOnACeleryMessage(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", declared)
	u.fail(v, "a b", amqp.Publishing{CorrelationId: "f81d", ContentType: "application/json", Body: []byte("[[7], {}, {}]"), Headers: amqp.Table{
		"lang": "py", "task": "mail.send", "id": "f81d", "shadow": nil, "eta": nil, "expires": nil, "group": nil, "group_index": nil,
		"retries": int32(0), "timelimit": []any{nil, nil}, "root_id": "f81d", "parent_id": nil, "argsrepr": "(7,)", "kwargsrepr": "{}",
		"origin": "gen1@web", "ignore_result": false, "replaced_task_nesting": int32(0), "stamped_headers": nil, "stamps": amqp.Table{},
		"tenant": amqp.Table{"ids": []any{int32(1), nil}},
	}})
	out := u.run("dead tasks --id f81d").ends(exitOK, "ID: f81d", "Task: mail.send (7,) {}", `Header: tenant: {"ids":[1,null]}`)
	if strings.Count(out, "\n") > 8 {
		t.Errorf("got\n%s", out)
	}
}

func TestDeadPointsToFailuresThatWaitForTheOperator(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", "declared: {broker: mq, vhost: v, queues: [a b, a b.dead, a b.failed]}")
	v.Declare("a b.failed", nil)
	v.Publish("a b.failed", "1", "2")
	u.run("dead tasks").ends(exitOK, "No dead messages", "has 2 failed messages", `--queue "a b.failed"`)
}
