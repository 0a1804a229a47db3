//go:build integration

package controllers_test

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"sigs.k8s.io/yaml"
)

var pin = flag.String("pin", "", "write testdata/released from the release in this `folder`; see test/compat")

// pinRelease runs the released operator, and records all that it stored.
func (w *world) pinRelease(tree string) {
	current := program
	defer func() { program = current }()
	program = filepath.Join(w.t.TempDir(), "released")
	must(w.t, exec.Command("go", "build", "-C", tree, "-buildvcs=false", "-o", program, ".").Run())
	w.served().deploy("worker", 1)
	w.deploy("plain", 1)
	w.kubectl("", "apply", "--filename", releasedData+"applied.yaml")
	for _, name := range []string{tasks, "plain", "discarding"} {
		w.awaitReady(name)
	}
	failOnce := func(queue, id string) {
		w.PublishMessages(queue, amqp.Publishing{MessageId: id, DeliveryMode: amqp.Persistent, Headers: amqp.Table{"task": "resize"}, Body: []byte(id)})
		d, _, err := w.Channel().Get(queue, false)
		must(w.t, err)
		must(w.t, d.Reject(false))
	}
	failOnce("plain", "dead")
	failOnce(tasks, "failed twice")
	w.reject(1)
	w.awaitCounts("0/0/1/0")
	w.awaitStored("tasks.retry.1h", 1)
	failOnce(tasks, "failed once")
	w.awaitStored("tasks.retry.4s", 1)

	stored := released{Metrics: w.series(), Messages: map[string][]storedMessage{}}
	w.operator.kill()
	take := func(queue string) {
		var messages []storedMessage
		w.Do(http.MethodPost, w.Path("queues", queue, "get"), map[string]any{"count": 10, "ackmode": "ack_requeue_false", "encoding": "auto"}, &messages)
		stored.Messages[queue] = messages
	}
	take("tasks.retry.4s")
	failOnce(tasks, "not yet moved")
	w.awaitStored("tasks.failed", 1)
	for _, queue := range []string{"tasks.failed", "tasks.retry.1h", "plain.dead"} {
		take(queue)
	}
	w.Do(http.MethodGet, w.Path("definitions"), nil, &stored.Definitions)
	objects := w.kubectl("", "get", "workqueues,deployments", "--show-managed-fields", "--output=json")
	must(w.t, json.Unmarshal([]byte(objects), &stored.Objects))
	slices.Sort(stored.Metrics)
	text, err := yaml.Marshal(stored)
	must(w.t, err)
	anywhere := strings.NewReplacer(rabbit.Address(), "the-broker", w.Name, "the-vhost", w.ns, "the-namespace")
	must(w.t, os.WriteFile(releasedData+"stored.yaml", []byte(anywhere.Replace(string(text))), 0o600))
}
