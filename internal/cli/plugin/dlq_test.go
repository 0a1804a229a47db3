//go:build integration

package plugin

import (
	"bytes"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/test/broker"
)

// badDay has the dead messages 1 to 4 of the main queue, and 5 of the extra queue "low".
func (u user) badDay() *broker.Vhost {
	v := u.withDeadQueue()
	v.Declare("low", nil)
	v.Declare("low.dead", nil)
	u.report("tasks", "declared: {broker: mq, vhost: v, queues: [a b, a b.dead], extraQueues: [{name: low, helpers: [low.dead]}]}")
	dead := func(body, task, reason, key string, age time.Duration) amqp.Publishing {
		return amqp.Publishing{Body: []byte(body), Headers: amqp.Table{
			"task": task, "retries": int32(len(task)), "x-workqueue-reason": reason, "x-workqueue-failed-at": time.Now().Add(-age),
			"x-workqueue-exchange": "e", "x-workqueue-routing-key": key,
		}}
	}
	v.PublishMessages("a b.dead", dead("1", "mail", "rejected", "eu", 5*time.Hour), dead("2", "resize\x1b", "expired", "eu", 3*time.Hour),
		dead("3", "mail", "delivery_limit", "us", time.Minute), amqp.Publishing{Body: []byte("4")})
	v.PublishMessages("low.dead", dead("5", "mail", "rejected", "us", time.Minute))
	return v
}

func TestEachFilterPicksItsMessages(t *testing.T) {
	u := newUser(t)
	u.badDay()
	for flags, want := range map[string]string{
		"--limit 9":                             "12345",
		"--limit 2":                             "12",
		"--queue low":                           "5",
		"--queue low.dead":                      "5",
		"--reason rejected":                     "15",
		"--reason expired,Delivery-Limit":       "23",
		"--header task=mail":                    "135",
		"--header task=mail --limit 2":          "13",
		"--header retries=7":                    "2",
		"--header retries=7 --header retries=4": "1235",
		"--header retries=7 --header task=mail": "",
		"--header task=":                        "",
		"--routing-key eu":                      "12",
		"--since 4h":                            "235",
		"--since 2000-01-01T00:00:00Z":          "1235",
		"--since 4h --routing-key eu":           "2",
	} {
		got := ""
		for line := range strings.Lines(u.run("dead tasks -o json " + flags).ends(exitOK)) {
			_, body, _ := strings.Cut(line, `"body":"`)
			got += body[:1]
		}
		if got != want {
			t.Errorf("%s picks %q, want %q", flags, got, want)
		}
	}
	u.run("dead tasks --queue high").ends(exitFailed, `declares no queue "high", only ["a b" "low"]`)
	u.run("dead tasks --routing-key none").ends(exitOK, "No dead messages in 2 queues match")
	u.run("dead tasks --group-by header:task").ends(exitOK, "COUNT OLDEST NEWEST TASK\n3 5h", "mail\n1 - - <none>\n1 3h", `resize\x1b`)
	u.run("dead tasks --group-by queue --reason rejected -o json").ends(exitOK, `{"value":"a b","count":1}`, `{"value":"low","count":1}`)
	u.run("dead tasks --group-by reason").ends(exitOK, "\n2 ", "rejected")
	u.run("dead tasks --group-by routing-key --since 1h").ends(exitOK, "\n2 ", "us")
}

func TestOnlyOneTaskNameIsRedrivenEachToItsQueue(t *testing.T) {
	u := newUser(t)
	v := u.badDay()
	u.report("tasks", "redrive: {request: r, total: 5, moved: 0}")
	u.run("redrive tasks --header task=mail").ends(exitFailed, "the operator is redriving")
	u.report("tasks", "redrive: null")
	u.run("redrive tasks --header task=mail --rate 100").ends(exitOK, "moved 3 messages")
	u.wantBodies(u.take(v, "a b"), "1", "3")
	u.wantBodies(u.take(v, "low"), "5")
	u.run("dead tasks").ends(exitOK, "1. expired on attempt 1, 3h ago", `routing key "eu"`, "Queue: a b", "Body: 2", "Body: 4")
	if annotations := u.get("tasks").Annotations; len(annotations) > 0 {
		t.Errorf("the operator was asked too: %v", annotations)
	}
}

func TestARedriveSaysThatItWaitsForAFullQueue(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	v.Declare("a b.dead", nil)
	v.Publish("a b.dead", "1", "2", "3")
	u.login(v)
	u.report("tasks", declared)
	redrive := u.run("redrive tasks --limit 3")
	redrive.awaits(`a b.dead: read 3 of 3, moved 1; waiting, as queue "a b" refuses messages`)
	redrive.interrupt()
	redrive.ends(exitInterrupted, "It had moved 1 message")
	u.awaitStored(v, "a b.dead", 2)
}

func TestPurgeAsksFirstAndRemovesNoMoreThanItShowed(t *testing.T) {
	u := newUser(t)
	v := u.badDay()
	args := []string{"purge", "tasks", "--reason", "rejected"}
	for _, answer := range []string{"", "\n", "no\n"} {
		u.start(strings.NewReader(answer), args...).ends(exitFailed, `"a b.dead": 1 of 4 messages`, `"low.dead": 1 of 1 message`, "no copy?", "nothing was removed")
	}
	stdin, keys := io.Pipe()
	purge := u.start(stdin, args...)
	purge.awaits("[y/N]")
	v.PublishMessages("low.dead", amqp.Publishing{Body: []byte("later"), Headers: amqp.Table{"x-workqueue-reason": "rejected"}})
	must(io.WriteString(keys, "Y\r\n"))
	purge.ends(exitOK, "removed 2 messages")
	u.run("purge tasks --yes --limit 1").ends(exitOK, "removed 1 message")
	u.run("purge tasks --reason expired").ends(exitOK, "No dead messages")
	u.run("purge tasks -y --save "+filepath.Join(t.TempDir(), "no", "folder")).ends(exitFailed, "no such file")
	u.wantBodies(u.take(v, "a b.dead"), "3", "4")
	u.wantBodies(u.take(v, "low.dead"), "later")
}

func TestPublishReadsBackWhatPurgeSavedWhole(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", declared)
	sent := []amqp.Publishing{{
		Body: []byte("\x00\xff"), ContentType: "a/b\xff", ContentEncoding: "int32:1", DeliveryMode: amqp.Persistent, Priority: 7, CorrelationId: "c",
		ReplyTo: "r", MessageId: "m\u009b", Timestamp: time.Unix(2e9, 0), Type: "t", UserId: "guest", AppId: "app",
		Headers: amqp.Table{
			"bool": true, "byte": byte(200), "int8": int8(-8), "int16": int16(-16), "uint16": uint16(60000), "int32": int32(-32),
			"uint32": uint32(1 << 31), "int64": int64(math.MaxInt64), "float32": float32(0.1), "float64": 1e300, "void": nil,
			"decimal": amqp.Decimal{Scale: 2, Value: -314}, "\xff": "é\xff", "bytes": []byte{0, 1}, "time": time.Unix(1e9, 0),
			"text": "time: 12:30", "list": []any{"a", int32(1), []any{"b"}}, "table": amqp.Table{"deep": amqp.Table{"k": "v"}},
		},
	}, {Body: []byte("two\nlines\x1b"), Headers: amqp.Table{"task": "mail"}}, {Headers: amqp.Table{"large": strings.Repeat("x", 100<<10)}}}
	v.PublishMessages("a b", sent...)
	want := u.take(v, "a b")
	u.fail(v, "a b", sent...)
	path := filepath.Join(t.TempDir(), "saved.jsonl")
	u.run("purge tasks --yes --save "+path).ends(exitOK, "removed 3 messages, saved in")
	u.awaitStored(v, "a b.dead", 0)

	saved := must(os.ReadFile(path))
	if bytes.ContainsAny(saved, "\x1b\u009b") || !bytes.Contains(saved, []byte(`"task":"mail"`)) {
		t.Errorf("the file has control codes, or no plain header: %.2000s", saved)
	}
	u.start(bytes.NewReader(saved), "publish", "tasks").ends(exitOK, "published 3 messages")
	got := u.take(v, "a b")
	for _, d := range got {
		maps.DeleteFunc(d.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, "x-workqueue-") })
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(amqp.Delivery{}, "Acknowledger")); diff != "" {
		t.Errorf("(-want +got):\n%.3000s", diff)
	}
	u.start(bytes.NewReader(saved[:len(saved)-9]), "publish", "tasks").ends(exitFailed, "line 3 is not a whole message", "had confirmed 2 messages")
	u.start(strings.NewReader("# a note\n"+string(saved)), "publish", "tasks").ends(exitFailed, "line 2 is from purge --save", "had confirmed 1 message")
}
