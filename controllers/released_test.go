//go:build integration

package controllers_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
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
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
)

// These commits name the folders of testdata/released. Objects outlive the release that stored them,
// so the fixture of an earlier release stays when a new one is pinned.
const (
	firstRelease = "bf74ab2"
	lastRelease  = "e489d42"
)

// maxPatternBytes is the longest policy pattern that RabbitMQ 4.3 accepts.
const maxPatternBytes = 1024

func releasedFile(release, name string) string {
	return filepath.Join("testdata", "released", release, name)
}

// released is what a release left in Kubernetes and on the broker, and the series that it served.
// The fixture of the first release has neither Secrets nor Settings.
type released struct {
	Objects *unstructured.UnstructuredList `json:"objects"`
	Secrets []corev1.Secret                `json:"secrets"`
	// Definitions is the broker's export of the vhost.
	Definitions map[string]json.RawMessage `json:"definitions"`
	// Settings has the policy definition that was in force for each queue.
	Settings map[string]map[string]any  `json:"settings"`
	Messages map[string][]storedMessage `json:"messages"`
	Metrics  []string                   `json:"metrics"`
}

type storedPolicy struct {
	Name       string          `json:"name"`
	Pattern    string          `json:"pattern"`
	ApplyTo    string          `json:"apply-to"`
	Priority   int             `json:"priority"`
	Definition json.RawMessage `json:"definition"`
}

type storedMessage struct {
	Payload    string          `json:"payload"`
	Properties json.RawMessage `json:"properties"`
}

func TestWhatTheReleaseStoredOpensWhole(t *testing.T) {
	if *pin != "" {
		pinRelease(t, *pin)
	}
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t))
	stored := w.restoreRelease(lastRelease)
	if longest := w.longestPattern(); longest < 3*maxPatternBytes {
		t.Fatalf("the fixture's longest pattern has only %d bytes", longest)
	}

	w.upgradeFrom(stored)
	w.wantSecretsKept(stored.Secrets)
	w.until(func() error {
		if longest := w.longestPattern(); longest > maxPatternBytes {
			return fmt.Errorf("a policy's pattern still has %d bytes", longest)
		}
		return nil
	})
	// The one setting that moves is a delivery limit behind the sidecar, which wantWorkToGoOn follows.
	delete(stored.Settings[tasks], "delivery-limit")
	w.wantSettingsKept(stored.Settings)
	w.wantWorkToGoOn(stored)
}

func TestWhatTheFirstReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t))
	stored := w.restoreRelease(firstRelease)
	w.upgradeFrom(stored)
	w.wantWorkToGoOn(stored)
}

// upgradeFrom starts today's operator, and checks that it takes up every WorkQueue and restarts no pod.
func (w *world) upgradeFrom(stored released) {
	var workQueues []string
	templates := map[string]corev1.PodTemplateSpec{}
	for _, object := range stored.Objects.Items {
		if object.GetKind() == "WorkQueue" {
			workQueues = append(workQueues, object.GetName())
		} else {
			templates[object.GetName()] = w.deployment(object.GetName()).Spec.Template
		}
	}
	w.served("--sidecar-upgrades-concurrent=0", "--sidecar-image=newer")

	// The two retries that are due come back, and the third goes on waiting.
	w.awaitCounts("2/0/1/0")
	await.Throughout(w.t, settled, func() error {
		for name, was := range templates {
			if diff := cmp.Diff(was, w.deployment(name).Spec.Template); diff != "" {
				return fmt.Errorf("the pods of %s are restarted:\n%s", name, diff)
			}
		}
		return nil
	})
	for _, name := range workQueues {
		w.awaitDeclared(name)
	}
}

func (w *world) awaitDeclared(name string) {
	w.t.Helper()
	w.until(func() error {
		conditions := w.wq(name).Status.Conditions
		if !meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionQueueDeclared) {
			return fmt.Errorf("%s is not declared: %+v", name, conditions)
		}
		return nil
	})
}

// wantSecretsKept checks what running pods read. Their sidecars are still those of the release, so
// the settings may gain fields, but must keep their version and every value.
func (w *world) wantSecretsKept(stored []corev1.Secret) {
	for _, was := range stored {
		var now corev1.Secret
		w.get(was.Name, &now)
		for key, value := range was.StringData {
			if key != contract.KeySettings {
				must(w.t, equal(was.Name+" "+key, string(now.Data[key]), value))
				continue
			}
			var before, after map[string]any
			must(w.t, json.Unmarshal([]byte(value), &before))
			must(w.t, json.Unmarshal(now.Data[key], &after))
			// The revision is a digest of the rest, and the shares of a rate limit go by the names of pods.
			delete(before, "revision")
			if rate, limited := before["rate"].(map[string]any); limited {
				delete(rate, "shares")
			}
			if diff := cmp.Diff(before, after, ignoreAddedKeys); diff != "" {
				w.t.Errorf("the settings in %s changed (-before +after):\n%s", was.Name, diff)
			}
		}
	}
}

// ignoreAddedKeys ignores the map entries that only the second value has.
var ignoreAddedKeys = cmp.FilterPath(func(path cmp.Path) bool {
	entry, isEntry := path.Last().(cmp.MapIndex)
	if !isEntry {
		return false
	}
	before, _ := entry.Values()
	return !before.IsValid()
}, cmp.Ignore())

// wantSettingsKept checks that every queue has the settings that it had, from whichever policy.
func (w *world) wantSettingsKept(stored map[string]map[string]any) {
	if diff := cmp.Diff(stored, w.queueSettings(), ignoreAddedKeys); diff != "" {
		w.t.Errorf("the queues' settings changed (-before +after):\n%s", diff)
	}
}

// queueSettings gives the policy definition that is in force for each queue.
func (w *world) queueSettings() map[string]map[string]any {
	var queues []struct {
		Name       string `json:"name"`
		Definition any    `json:"effective_policy_definition"`
	}
	w.Do(http.MethodGet, w.Path("queues")+"?disable_stats=true", nil, &queues)
	settings := map[string]map[string]any{}
	for _, queue := range queues {
		// Without a policy the definition may be an empty list.
		definition, _ := queue.Definition.(map[string]any)
		if len(definition) > 0 {
			settings[queue.Name] = definition
		}
	}
	return settings
}

func (w *world) longestPattern() int {
	var policies []storedPolicy
	w.Do(http.MethodGet, w.Path("policies"), nil, &policies)
	longest := 0
	for _, policy := range policies {
		longest = max(longest, len(policy.Pattern))
	}
	return longest
}

// wantWorkToGoOn follows the WorkQueues tasks and plain, which every fixture has.
func (w *world) wantWorkToGoOn(stored released) {
	t := w.t
	for _, setting := range [][3]string{
		{tasks, "consumer-timeout", "7200000"}, {tasks, "dead-letter-strategy", "at-least-once"},
		{"plain", "max-length", "1000"}, {"plain", "message-ttl", "86400000"}, {"plain", "overflow", "reject-publish"},
	} {
		w.awaitSetting(setting[0], setting[1], setting[2])
	}
	w.awaitSetting(tasks, "delivery-limit", fmt.Sprint(math.MaxInt32))
	w.until(func() error {
		var secret corev1.Secret
		w.get("worker-workqueue", &secret)
		if settings := string(secret.Data[contract.KeySettings]); !strings.Contains(settings, `"deliveryLimit":7`) {
			return fmt.Errorf("the sidecars are not told to keep the delivery limit: %s", settings)
		}
		return nil
	})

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

func (w *world) restoreRelease(release string) released {
	text, err := os.ReadFile(releasedFile(release, "stored.yaml"))
	must(w.t, err)
	here := strings.NewReplacer("the-broker", rabbit.Address(), "the-vhost", w.Name, "the-namespace", w.ns)
	var stored released
	must(w.t, yaml.Unmarshal([]byte(here.Replace(string(text))), &stored))
	w.restoreBroker(stored)
	w.restoreObjects(stored)
	return stored
}

func (w *world) restoreBroker(stored released) {
	var policies []storedPolicy
	must(w.t, json.Unmarshal(stored.Definitions["policies"], &policies))
	for _, policy := range policies {
		if len(policy.Pattern) > maxPatternBytes {
			w.StoreOldPolicy(policy.Name, policy)
		} else {
			w.Do(http.MethodPut, w.Path("policies", policy.Name), policy, nil)
		}
	}
	rest := maps.Clone(stored.Definitions)
	delete(rest, "policies")
	w.Do(http.MethodPost, w.Path("definitions"), rest, nil)

	for queue, messages := range stored.Messages {
		for _, m := range messages {
			w.Do(http.MethodPost, w.Path("exchanges", "amq.default", "publish"), map[string]any{
				"routing_key": queue, "properties": m.Properties, "payload": m.Payload, "payload_encoding": "string",
			}, nil)
		}
	}
}

func (w *world) restoreObjects(stored released) {
	for _, was := range stored.Objects.Items {
		ctx, strict, object := w.t.Context(), client.FieldValidation(metav1.FieldValidationStrict), was.DeepCopy()
		object.SetResourceVersion("")
		must(w.t, api.Create(ctx, object, strict))
		if object.GetKind() == "WorkQueue" {
			object.Object["status"] = was.Object["status"]
			must(w.t, api.Status().Update(ctx, object, strict))
		}
		w.restoreFieldOwners(object, was.GetManagedFields())
	}
	for _, was := range stored.Secrets {
		secret := was.DeepCopy()
		secret.ResourceVersion = ""
		// The restored Deployment has a new UID, and a Secret whose owner is gone would be deleted.
		owner := &secret.OwnerReferences[0]
		oldUID := string(owner.UID)
		owner.UID = w.deployment(owner.Name).UID
		newUID := string(owner.UID)
		fieldOwners := was.DeepCopy().ManagedFields
		for _, entry := range fieldOwners {
			entry.FieldsV1.SetRawString(strings.ReplaceAll(entry.FieldsV1.GetRawString(), oldUID, newUID))
		}
		must(w.t, api.Create(w.t.Context(), secret))
		w.restoreFieldOwners(secret, fieldOwners)
	}
}

// restoreFieldOwners is needed because whoever creates an object owns all its fields.
func (w *world) restoreFieldOwners(object client.Object, owners []metav1.ManagedFieldsEntry) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": owners}})
	must(w.t, err)
	must(w.t, api.Patch(w.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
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
