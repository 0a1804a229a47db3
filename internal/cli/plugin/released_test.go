//go:build integration

package plugin

import (
	"bytes"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"
)

var pin = flag.String("pin", "", "write testdata/released from the release in this `folder`; see test/compat")

// releasedFile was written by `purge --save` of the release that it is named after.
const releasedFile = "testdata/released/e489d42.jsonl"

// releasedMessages are the messages in releasedFile. They have every property and type of header.
func releasedMessages() []amqp.Publishing {
	return []amqp.Publishing{
		{
			Body:            []byte("\x00\xff"),
			ContentType:     "a/b\xff",
			ContentEncoding: "int32:1",
			DeliveryMode:    amqp.Persistent,
			Priority:        3,
			CorrelationId:   "correlation",
			ReplyTo:         "replies",
			MessageId:       "id\u009b",
			Timestamp:       time.Unix(2e9, 0),
			Type:            "type",
			UserId:          "guest",
			AppId:           "app",
			Headers: amqp.Table{
				"bool":    true,
				"int8":    int8(-8),
				"uint8":   uint8(200),
				"int16":   int16(-16),
				"uint16":  uint16(60000),
				"int32":   int32(-32),
				"uint32":  uint32(1 << 31),
				"int64":   int64(math.MaxInt64),
				"float32": float32(0.1),
				"float64": 1e300,
				"void":    nil,
				"decimal": amqp.Decimal{Scale: 2, Value: -314},
				"\xff":    "é\xff",
				"bytes":   []byte{0, 1},
				"time":    time.Unix(1e9, 0),
				"text":    "time: 12:30",
				"list":    []any{"a", int32(1), []any{"b"}},
				"table":   amqp.Table{"deep": amqp.Table{"key": "value"}},
			},
		},
		{Body: []byte("two\nlines, é and \x1b"), Headers: amqp.Table{"task": "mail"}},
		{Body: []byte(`{"workqueue.dev/saved": 1}`), ContentType: "application/json"},
		{MessageId: "no body"},
	}
}

func TestPublishReadsWhatTheReleaseSavedWhole(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", declared)
	if *pin != "" {
		u.fail(v, "a b", releasedMessages()...)
		u.saveWithRelease(*pin)
	}
	v.PublishMessages("a b", releasedMessages()...)
	want := u.take(v, "a b")

	saved := must(os.ReadFile(releasedFile))
	u.start(bytes.NewReader(saved), "publish", "tasks").ends(exitOK, "published 4 messages")

	ownHeaders := cmpopts.IgnoreMapEntries(func(name string, _ any) bool { return strings.HasPrefix(name, "x-workqueue-") })
	connection := cmpopts.IgnoreFields(amqp.Delivery{}, "Acknowledger")
	for i := range want {
		if want[i].Headers == nil {
			want[i].Headers = amqp.Table{}
		}
	}
	if diff := cmp.Diff(want, u.take(v, "a b"), ownHeaders, connection); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// saveWithRelease has the plugin in the given source tree purge the dead messages into releasedFile.
func (u user) saveWithRelease(tree string) {
	dir := u.TempDir()
	program := filepath.Join(dir, "kubectl-workqueue")
	saved := filepath.Join(dir, "saved.jsonl")
	for _, cmd := range []*exec.Cmd{
		exec.Command("go", "build", "-C", tree, "-buildvcs=false", "-o", program, "./cmd/kubectl-workqueue"),
		exec.Command(program, "purge", "tasks", "--kubeconfig", kubeconfig, "--namespace", u.namespace, "--yes", "--save", saved),
	} {
		if out, err := cmd.CombinedOutput(); err != nil {
			u.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	u.ok(os.WriteFile(releasedFile, must(os.ReadFile(saved)), 0o600))
}
