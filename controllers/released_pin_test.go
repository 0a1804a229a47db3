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
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/broker"
)

var pin = flag.String("pin", "", "write testdata/released from the release in this `folder`; see test/compat")

// pinRelease runs the operator in the given source tree, and records all that it stored as the
// fixture of the last release.
func pinRelease(t *testing.T, tree string) {
	current := program
	defer func() { program = current }()
	program = filepath.Join(t.TempDir(), "released")
	if out, err := exec.Command("go", "build", "-C", tree, "-buildvcs=false", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("building the release: %v\n%s", err, out)
	}

	// The shared broker is strict, and would refuse the long pattern that this one takes.
	w := newNamespace(t, broker.New(t, broker.Options{}).NewVhost(t)).served()
	w.applyReleaseManifest()
	w.failMessages()

	stored := released{Metrics: w.documentedSeries(tree)}
	w.operator.kill()
	stored.Messages = w.takeMessages()
	stored.Settings = w.queueSettings()
	stored.Secrets = w.workerSecrets()
	w.Do(http.MethodGet, w.Path("definitions"), nil, &stored.Definitions)
	objects := w.kubectl("", "get", "workqueues,deployments", "--show-managed-fields", "--output=json")
	must(t, json.Unmarshal([]byte(objects), &stored.Objects))

	text, err := yaml.Marshal(stored)
	must(t, err)
	anywhere := strings.NewReplacer(w.Broker.Address(), "the-broker", w.Name, "the-vhost", w.ns, "the-namespace")
	must(t, os.WriteFile(releasedFile(lastRelease, "stored.yaml"), []byte(anywhere.Replace(string(text))), 0o600))
}

func (w *world) applyReleaseManifest() {
	for _, name := range []string{"worker", "plain", "handled", "regions"} {
		w.deploy(name, 1)
	}
	w.kubectl("", "apply", "--filename", releasedFile(lastRelease, "applied.yaml"))
	for _, name := range []string{tasks, "plain", "discarding", "handled", "regions", "retained"} {
		w.awaitDeclared(name)
	}
	w.awaitReady(tasks)
	w.until(func() error { return equal("the workers' Secrets", len(w.workerSecrets()), 4) })

	retained := w.wq("retained")
	w.delete(retained)
	w.awaitGone(retained)
}

// failMessages leaves one message dead, and one at each of the two retry delays.
func (w *world) failMessages() {
	w.failOnce("plain", "dead")
	w.failOnce(tasks, "failed twice")
	w.reject(1)
	w.awaitCounts("0/0/1/0")
	w.awaitStored("tasks.retry.1h", 1)
	w.failOnce(tasks, "failed once")
	w.awaitStored("tasks.retry.4s", 1)
}

func (w *world) failOnce(queue, id string) {
	w.PublishMessages(queue, amqp.Publishing{
		MessageId:    id,
		DeliveryMode: amqp.Persistent,
		Headers:      amqp.Table{"task": "resize"},
		Body:         []byte(id),
	})
	w.rejectIn(queue, 1)
}

// takeMessages is called once the operator has ended. It adds a failure that was not yet moved.
func (w *world) takeMessages() map[string][]storedMessage {
	byQueue := map[string][]storedMessage{}
	take := func(queue string) {
		var messages []storedMessage
		request := map[string]any{"count": 10, "ackmode": "ack_requeue_false", "encoding": "auto"}
		w.Do(http.MethodPost, w.Path("queues", queue, "get"), request, &messages)
		must(w.t, equal("the messages in "+queue, len(messages), 1))
		byQueue[queue] = messages
	}
	take("tasks.retry.4s")
	w.failOnce(tasks, "not yet moved")
	w.awaitStored("tasks.failed", 1)
	take("tasks.failed")
	take("tasks.retry.1h")
	take("plain.dead")
	return byQueue
}

// workerSecrets has their data as text, in which the broker's address can be replaced.
func (w *world) workerSecrets() []corev1.Secret {
	var secrets corev1.SecretList
	ours := client.MatchingLabels{"app.kubernetes.io/managed-by": v1alpha1.FieldManager}
	must(w.t, api.List(w.t.Context(), &secrets, client.InNamespace(w.ns), ours))
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		secret.StringData = map[string]string{}
		for key, value := range secret.Data {
			secret.StringData[key] = string(value)
		}
		secret.Data = nil
	}
	return secrets.Items
}

// documentedSeries leaves out the series whose names the release's docs do not show.
func (w *world) documentedSeries(tree string) []string {
	docs, err := os.ReadFile(filepath.Join(tree, "docs", "operations.md"))
	must(w.t, err)
	documented := slices.DeleteFunc(w.series(), func(series string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(series, "workqueue_operator_"), "{")
		return !strings.Contains(string(docs), "`"+name)
	})
	slices.Sort(documented)
	return documented
}
