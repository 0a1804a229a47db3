package migrate_test

import (
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/migrate"
)

// password is in every login of the tests, and must be in no result.
const password = "hunter2"

var api client.Client

func TestMain(m *testing.M) {
	server := &envtest.Environment{CRDDirectoryPaths: []string{"../../../config/crd/bases"}, ErrorIfCRDPathMissing: true}
	config, err := server.Start()
	defer server.Stop() //nolint:errcheck // the tests are over
	if err != nil {
		log.Panic(err)
	}
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		log.Panic(err)
	}
	config.QPS = -1
	if api, err = client.New(config, client.Options{FieldValidation: metav1.FieldValidationStrict}); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func files(documents ...string) []migrate.File {
	return []migrate.File{{Name: "in.yaml", Content: []byte(strings.Join(documents, "\n---\n"))}}
}

func convert(t *testing.T, documents ...string) migrate.Result {
	t.Helper()
	return convertFiles(t, migrate.Options{}, files(documents...)...)
}

// convertFiles also checks what holds for any input: the API server takes the result, and it has no password.
func convertFiles(t *testing.T, options migrate.Options, files ...migrate.File) migrate.Result {
	t.Helper()
	result, err := migrate.Convert(files, options)
	if err != nil {
		t.Fatal(err)
	}
	accepted(t, result.WorkQueues)
	accepted(t, result.Deployments)
	if all, err := json.Marshal(result); err != nil || strings.Contains(string(all), password) {
		t.Errorf("the result has the password (%v): %s", err, all)
	}
	return result
}

// accepted sends the objects as they are printed.
func accepted[T any](t *testing.T, objects []T) {
	t.Helper()
	for _, o := range objects {
		printed := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(must(yaml.Marshal(o)), printed); err != nil {
			t.Fatal(err)
		}
		printed.SetNamespace(metav1.NamespaceDefault)
		if err := api.Create(t.Context(), printed, client.DryRunAll); err != nil {
			t.Errorf("the API server refuses the result: %v", err)
		}
	}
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

// trigger logs in through usableLogin.
func trigger(queue, metadata string) string {
	return "{type: rabbitmq, authenticationRef: {name: auth}, metadata: {queueName: " + queue + ", " + metadata + "}}"
}

// usableLogin is a Secret that the operator can read as it is, and so gives no warning.
var usableLogin = keda("TriggerAuthentication", "auth", "secretTargetRef: [{parameter: host, name: login, key: uri}]") + "\n---\n" +
	object("v1", "Secret", "login", "stringData: {uri: 'amqp://keda:"+password+"@mq'}")
