//go:build integration

package controllers_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/broker"
)

// patience allows for a loaded machine. Benchmarks show how long things take.
const patience = 90 * time.Second

// Unless a test says otherwise, the WorkQueue and its queue are tasks, and the Deployment is worker.
const (
	tasks   = "tasks"
	workers = "workers: {targetRef: {name: worker}}\n"
	scaled  = workers + "scaling: {maxReplicas: 50, messagesPerPod: 1, scaleDownDelay: 2s}\n"
)

// A world is a namespace, a vhost and the Secret "rabbitmq" for it. Its methods fail the test on an error.
type world struct {
	*broker.Vhost
	t        testing.TB
	ns       string
	operator *operator
}

// newWorld makes the test parallel, and gives it an operator of its own.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return newNamespace(t, rabbit.NewVhost(t)).served()
}

func newNamespace(t testing.TB, vhost *broker.Vhost) *world {
	t.Helper()
	w := &world{Vhost: vhost, t: t, ns: "test-" + strings.ToLower(rand.Text()[:10])}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.ns}}
	must(t, api.Create(t.Context(), namespace))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.kubectl("", "get", "workqueues", "--field-selector=metadata.name=tasks", "--output=yaml"), w.kubectl("", "get", "deployments,pods,events"))
		}
		// Deleting the namespace would take a request for each kind of object.
		for _, kind := range []string{"workqueue.dev/v1alpha1 WorkQueue", "apps/v1 Deployment"} {
			version, name, _ := strings.Cut(kind, " ")
			all := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: name}}
			must(t, api.DeleteAllOf(context.Background(), all, client.InNamespace(w.ns)))
		}
	})
	w.secret("rabbitmq", secretFor(vhost))
	return w
}

func (w *world) served(flags ...string) *world {
	w.t.Helper()
	w.operator = newOperator(w.t, append(flags, "--namespace", w.ns)...)
	return w
}

func secretFor(vhost *broker.Vhost) map[string]string {
	return map[string]string{"uri": vhost.URL(), "managementUri": vhost.Broker.ManagementURL()}
}

// secret replaces any Secret of the name.
func (w *world) secret(name string, data map[string]string) {
	w.t.Helper()
	secret := &corev1.Secret{ObjectMeta: w.meta(name), StringData: data}
	if api.Create(w.t.Context(), secret) != nil {
		must(w.t, api.Update(w.t.Context(), secret))
	}
}

// addUser gives a Secret for a new user, who has every permission on the vhost.
func (w *world) addUser(name, tags string) map[string]string {
	w.t.Helper()
	name = w.ns + "-" + name
	w.Do(http.MethodPut, "users/"+name, map[string]string{"password": password, "tags": tags}, nil)
	w.permit(name, ".*")
	secret := secretFor(w.Vhost)
	secret["username"], secret["password"] = name, password
	return secret
}

func (w *world) permit(user, pattern string) {
	w.t.Helper()
	w.Do(http.MethodPut, w.Path("permissions", user), map[string]string{"configure": pattern, "write": pattern, "read": pattern}, nil)
}

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.ns, Name: name}
}

func (w *world) get(name string, into client.Object) {
	w.t.Helper()
	must(w.t, api.Get(w.t.Context(), client.ObjectKey{Namespace: w.ns, Name: name}, into))
}

func (w *world) wq(name string) *v1alpha1.WorkQueue {
	w.t.Helper()
	var wq v1alpha1.WorkQueue
	w.get(name, &wq)
	return &wq
}

// apply makes or changes a WorkQueue. The spec is YAML, and may leave out the broker.
func (w *world) apply(name, spec string) {
	w.t.Helper()
	if !strings.Contains(spec, "broker:") {
		spec = "broker: {secretRef: {name: rabbitmq}}\n" + spec
	}
	w.applyManifest(fmt.Sprintf("apiVersion: workqueue.dev/v1alpha1\nkind: WorkQueue\nmetadata: {name: %s}\nspec:\n  %s",
		name, strings.ReplaceAll(spec, "\n", "\n  ")))
}

func (w *world) applyManifest(manifest string) {
	w.t.Helper()
	var object unstructured.Unstructured
	must(w.t, yaml.Unmarshal([]byte(manifest), &object))
	object.SetNamespace(w.ns)
	must(w.t, api.Apply(w.t.Context(), client.ApplyConfigurationFromUnstructured(&object), client.ForceOwnership))
}

func (w *world) delete(object client.Object) {
	w.t.Helper()
	must(w.t, api.Delete(w.t.Context(), object))
}

func (w *world) kubectl(input string, args ...string) string {
	w.t.Helper()
	return w.run(input, "kubectl", args...)
}

func (w *world) run(input, program string, args ...string) string {
	w.t.Helper()
	cmd := exec.Command(asset(program), append([]string{"--kubeconfig", adminConfig, "--namespace", w.ns}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// publish adds so many equal jobs to the queue tasks.
func (w *world) publish(count int, job string) {
	w.t.Helper()
	w.Publish(tasks, slices.Repeat([]string{job}, count)...)
}
