//go:build integration

package controllers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

const releasedData = "testdata/released/"

// released is what the last release left in Kubernetes and on the broker, and the series that it served.
type released struct {
	Objects     *unstructured.UnstructuredList `json:"objects"`
	Definitions json.RawMessage                `json:"definitions"`
	Messages    map[string][]storedMessage     `json:"messages"`
	Metrics     []string                       `json:"metrics"`
}

type storedMessage struct {
	Payload    string          `json:"payload"`
	Properties json.RawMessage `json:"properties"`
}

func TestWhatTheReleaseStoredOpensWhole(t *testing.T) {
	if *pin != "" {
		newNamespace(t, rabbit.NewVhost(t)).pinRelease(*pin)
	}
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t))
	stored := w.restoreRelease()
	templates := map[string]corev1.PodTemplateSpec{"plain": w.deployment("plain").Spec.Template, "worker": w.deployment("worker").Spec.Template}
	w.served("--sidecar-upgrades-concurrent=0", "--sidecar-image=newer")

	// The two retries that are due come back, and the third goes on waiting.
	w.awaitCounts("2/0/1/0")
	await.Throughout(t, settled, func() error {
		for name, was := range templates {
			if diff := cmp.Diff(was, w.deployment(name).Spec.Template); diff != "" {
				return fmt.Errorf("the pods of %s are restarted:\n%s", name, diff)
			}
		}
		return nil
	})
	for _, name := range []string{tasks, "plain", "discarding"} {
		w.until(func() error {
			return equal(name+" being declared", meta.IsStatusConditionTrue(w.wq(name).Status.Conditions, v1alpha1.ConditionQueueDeclared), true)
		})
	}
	for _, setting := range [][3]string{
		{tasks, "delivery-limit", "7"}, {tasks, "consumer-timeout", "7200000"}, {tasks, "dead-letter-strategy", "at-least-once"},
		{"plain", "max-length", "1000"}, {"plain", "message-ttl", "86400000"}, {"plain", "overflow", "reject-publish"},
	} {
		w.awaitSetting(setting[0], setting[1], setting[2])
	}

	// Each message goes on from the attempt that it had reached.
	w.reject(2)
	w.awaitStored("tasks.retry.1h", 3)
	w.until(func() error {
		served := w.series()
		lost := slices.DeleteFunc(slices.Clone(stored.Metrics), func(series string) bool { return slices.Contains(served, series) })
		return equal("the series that are no longer served", strings.Join(lost, "\n"), "")
	})
	w.kubectl("", "annotate", "workqueue/plain", v1alpha1.RedriveAnnotation+"=1")
	w.awaitStored("plain", 1)
	d, _, err := w.Channel().Get("plain", true)
	must(t, err)
	must(t, equal("the redriven message", fmt.Sprintf("%s, %s, %s", d.MessageId, d.Body, d.Headers["task"]), "dead, dead, resize"))

	// The stored status says what is the WorkQueue's to delete.
	plain := w.wq("plain")
	w.delete(plain)
	w.awaitGone(plain)
	if _, err := w.Inspect("plain.dead"); err == nil {
		t.Error("the dead queue outlasted deletionPolicy: Delete")
	}
}

func (w *world) restoreRelease() (stored released) {
	w.t.Helper()
	text, err := os.ReadFile(releasedData + "stored.yaml")
	must(w.t, err)
	here := strings.NewReplacer("the-broker", rabbit.Address(), "the-vhost", w.Name, "the-namespace", w.ns)
	must(w.t, yaml.Unmarshal([]byte(here.Replace(string(text))), &stored))
	w.Do(http.MethodPost, w.Path("definitions"), stored.Definitions, nil)
	for queue, messages := range stored.Messages {
		for _, m := range messages {
			w.Do(http.MethodPost, w.Path("exchanges", "amq.default", "publish"), map[string]any{
				"routing_key": queue, "properties": m.Properties, "payload": m.Payload, "payload_encoding": "string",
			}, nil)
		}
	}
	for _, was := range stored.Objects.Items {
		ctx, strict, object := w.t.Context(), client.FieldValidation(metav1.FieldValidationStrict), was.DeepCopy()
		object.SetResourceVersion("")
		must(w.t, api.Create(ctx, object, strict))
		if object.GetKind() == "WorkQueue" {
			object.Object["status"] = was.Object["status"]
			must(w.t, api.Status().Update(ctx, object, strict))
		}
		// Whoever creates an object owns all its fields, so their owners are put back afterwards.
		owners, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": was.GetManagedFields()}})
		must(w.t, err)
		must(w.t, api.Patch(ctx, object, client.RawPatch(types.MergePatchType, owners)))
	}
	return stored
}

// series lists the operator's own series for the WorkQueue tasks.
func (w *world) series() (names []string) {
	w.t.Helper()
	all, err := w.operator.scrape()
	must(w.t, err)
	for series := range all {
		if strings.Contains(series, `workqueue="tasks"`) {
			names = append(names, series)
		}
	}
	return names
}
