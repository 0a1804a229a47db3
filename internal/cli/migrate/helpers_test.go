package migrate_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/migrate"
)

// password is in all the credentials of the tests, and must be in no result.
const password = "hunter2"

// checkWithAPIServer is set under the build tag integration, where the same tests also send each
// result to a real API server.
var checkWithAPIServer func(*testing.T, migrate.Result)

func files(documents ...string) []migrate.File {
	return []migrate.File{{Name: "in.yaml", Content: []byte(strings.Join(documents, "\n---\n"))}}
}

func convert(t *testing.T, documents ...string) migrate.Result {
	t.Helper()
	return convertFiles(t, migrate.Options{}, files(documents...)...)
}

// convertFiles also checks what holds for any input: the result is valid, and it has no password.
func convertFiles(t *testing.T, options migrate.Options, files ...migrate.File) migrate.Result {
	t.Helper()
	result, err := migrate.Convert(files, options)
	if err != nil {
		t.Fatal(err)
	}
	if checkWithAPIServer != nil {
		checkWithAPIServer(t, result)
	}
	if all, err := json.Marshal(result); err != nil || strings.Contains(string(all), password) {
		t.Errorf("the result has the password (%v): %s", err, all)
	}
	return result
}

func only(t *testing.T, result migrate.Result) v1alpha1.WorkQueue {
	t.Helper()
	if len(result.WorkQueues) != 1 {
		t.Fatalf("want one WorkQueue, got %d, with %q", len(result.WorkQueues), result.Warnings)
	}
	return result.WorkQueues[0]
}

func wantYAML[T any](t *testing.T, got T, text string) {
	t.Helper()
	var want T
	if err := yaml.UnmarshalStrict([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// wantWarnings wants one warning for each part, and no other.
func wantWarnings(t *testing.T, result migrate.Result, parts ...string) {
	t.Helper()
	left := slices.Clone(result.Warnings)
	for _, part := range parts {
		if i := slices.IndexFunc(left, func(w migrate.Warning) bool { return strings.Contains(w.String(), part) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			t.Errorf("no warning has %q", part)
		}
	}
	if len(left) > 0 {
		t.Errorf("further warnings: %q", left)
	}
}

// object takes the name, and perhaps more of the metadata.
func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s", apiVersion, kind, name, rest)
}

func keda(kind, name, spec string) string {
	return object("keda.sh/v1alpha1", kind, name, "spec: {"+spec+"}")
}

func topology(kind, name, spec string) string {
	if !strings.Contains(spec, "rabbitmqClusterReference") {
		spec = "rabbitmqClusterReference: {name: mq}, " + spec
	}
	return object("rabbitmq.com/v1beta1", kind, name, "spec: {"+spec+"}")
}

func scaledObject(spec string, triggers ...string) string {
	return keda("ScaledObject", "tasks", "scaleTargetRef: {name: worker}, triggers: ["+strings.Join(triggers, ", ")+"], "+spec)
}

// trigger logs in through usableCredentials.
func trigger(queue, metadata string) string {
	return "{type: rabbitmq, authenticationRef: {name: auth}, metadata: {queueName: " + queue + ", " + metadata + "}}"
}

// usableCredentials is a Secret that the operator can read as it is, and so gives no warning.
var usableCredentials = keda("TriggerAuthentication", "auth", "secretTargetRef: [{parameter: host, name: login, key: uri}]") + "\n---\n" +
	object("v1", "Secret", "login", "stringData: {uri: 'amqp://keda:"+password+"@mq'}")
