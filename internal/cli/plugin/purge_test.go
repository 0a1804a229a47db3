//go:build integration

package plugin

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// askToPurge starts a purge, and waits for its question.
func (u user) askToPurge(flags ...string) (purge *command, agree func()) {
	u.Helper()
	stdin, keys := io.Pipe()
	purge = u.start(stdin, append([]string{"purge", "tasks"}, flags...)...)
	purge.awaits("[y/N]")
	return purge, func() { must(io.WriteString(keys, "y\n")) }
}

func TestPurgeLeavesMessagesThatTookThePlaceOfThoseItCounted(t *testing.T) {
	for name, flags := range map[string][]string{
		"all":      nil,
		"filtered": {"--reason", "unknown"},
		"saved":    {"--save", filepath.Join(t.TempDir(), "saved.jsonl")},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			v := u.withDeadQueue()
			u.report("tasks", declared)
			v.Publish("a b.dead", "old 1", "old 2", strings.Repeat("old 3", 5000))

			purge, agree := u.askToPurge(flags...)
			u.run("redrive tasks --limit 2").ends(exitOK, "moved 2 messages")
			v.Publish("a b.dead", "new 1", "new 2")
			agree()
			purge.ends(exitOK, "removed 1 message", "had taken 2 of the 3 messages")
			u.wantBodies(u.take(v, "a b.dead"), "new 1", "new 2")
		})
	}
}

func TestPurgeLeavesAMessageThatWasRedrivenAndFailedAgain(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "a b.dead"})
	v.Declare("a b.dead", nil)
	u.login(v)
	u.report("tasks", declared)
	u.fail(v, "a b", amqp.Publishing{MessageId: "1", Body: []byte("again")})

	purge, agree := u.askToPurge()
	u.run("redrive tasks --limit 1").ends(exitOK, "moved 1 message")
	redriven, _, err := v.Channel().Get("a b", false)
	u.ok(err)
	u.ok(redriven.Reject(false))
	u.awaitStored(v, "a b.dead", 1)
	agree()
	purge.ends(exitOK, "removed 0 messages")
	u.wantBodies(u.take(v, "a b.dead"), "again")
}

func TestPurgeStopsIfAQueueThatItCannotReadHasChanged(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	v.Declare("a b.dead", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0})
	u.login(v)
	u.report("tasks", declared)
	v.Publish("a b.dead", "1", "2")

	purge, agree := u.askToPurge()
	v.Publish("a b.dead", "3")
	agree()
	purge.ends(exitFailed, "counted but not read", "nothing was removed", "had 2 messages and now has 3")

	purge, agree = u.askToPurge("--limit", "2")
	agree()
	purge.ends(exitOK, "removed 2 messages")
	u.wantBodies(u.take(v, "a b.dead"), "3")
}

func TestASavedMessageGoesBackToTheQueueInWhichItFailed(t *testing.T) {
	u := newUser(t)
	v := u.badDay()
	u.create("shop", "{queue: {name: a b}, broker: {vhost: "+v.Name+"}, workers: {targetRef: {name: worker}}, "+
		"scaling: {maxReplicas: 1, extraQueues: [{name: low, declare: true}]}}")
	path := filepath.Join(t.TempDir(), "saved.jsonl")
	u.run("purge tasks --yes --reason rejected --save "+path).ends(exitOK, "removed 2 messages")
	saved := must(os.ReadFile(path))
	publish := func(args ...string) *command {
		return u.start(bytes.NewReader(saved), append([]string{"publish"}, args...)...)
	}

	publish("shop").ends(exitOK, `published 1 message to queue "a b"`, `published 1 message to queue "low"`)
	u.wantBodies(u.take(v, "a b"), "1")
	u.wantBodies(u.take(v, "low"), "5")

	publish("shop", "--queue", "a b").ends(exitOK, `published 2 messages to queue "a b"`)
	u.wantBodies(u.take(v, "a b"), "1", "5")

	// The spec of tasks does not have the queue low.
	publish("tasks").ends(exitOK, `published 2 messages to queue "a b"`)
	u.wantBodies(u.take(v, "a b"), "1", "5")
}
