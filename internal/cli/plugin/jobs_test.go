//go:build integration

package plugin

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

// A node runs the sidecars of the WorkQueue tasks. The API server proxies to no loopback address, so the
// node stands in front of it, and does that itself for each request that the API server has allowed.
type node struct {
	user
	vhost      *broker.Vhost
	kubeconfig string
	// ports has each pod's DrainPort.
	ports sync.Map
}

func newNode(t *testing.T) *node {
	n := &node{user: newUser(t), vhost: rabbit.NewVhost(t)}
	n.vhost.Declare("tasks", nil)
	n.login(n.vhost)
	n.create("tasks", "workers: {targetRef: {name: worker}, sidecar: {}}")
	deployment := &appsv1.Deployment{ObjectMeta: n.meta("worker")}
	n.ok(yaml.Unmarshal([]byte(`{selector: {matchLabels: {app: worker}},
template: {metadata: {labels: {app: worker}}, spec: {containers: [{name: app, image: app}]}}}`), &deployment.Spec))
	n.ok(api.Create(t.Context(), deployment))
	n.ok(api.Create(t.Context(), &corev1.Secret{ObjectMeta: n.meta("worker-workqueue"), StringData: map[string]string{contract.KeyToken: password}}))

	toAPIServer := httputil.NewSingleHostReverseProxy(must(url.Parse(server.Config.Host)))
	toAPIServer.Transport = must(rest.TransportFor(server.Config))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		podPath, sidecarPath, isForPod := strings.Cut(request.URL.Path, fmt.Sprintf(":%d/proxy", contract.DrainPort))
		if !isForPod {
			toAPIServer.ServeHTTP(w, request)
			return
		}
		verdict := httptest.NewRecorder()
		toAPIServer.ServeHTTP(verdict, request)
		port, exists := n.ports.Load(filepath.Base(podPath))
		if verdict.Code == http.StatusForbidden || !exists {
			w.WriteHeader(verdict.Code)
			_, _ = io.Copy(w, verdict.Body) // the plugin may have hung up
			return
		}
		request.URL.Path = sidecarPath
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)}).ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	n.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	n.ok(os.WriteFile(n.kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, front.URL), 0o600))
	return n
}

func (n *node) run(line string) *command { return n.user.run(line + " --kubeconfig " + n.kubeconfig) }

// addPod makes a pod in the API server, where nothing answers for it.
func (n *node) addPod(name string) {
	pod := &corev1.Pod{ObjectMeta: n.meta(name)}
	n.ok(yaml.Unmarshal([]byte(`{metadata: {labels: {app: worker, pod-template-hash: h},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-h, uid: u, controller: true}]},
spec: {initContainers: [{name: workqueue-sidecar, image: sidecar}], containers: [{name: app, image: app}]}}`), pod))
	n.ok(api.Create(n.Context(), pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1"}
	n.ok(api.Status().Update(n.Context(), pod))
}

// startPod gives what the worker of a pod with a real sidecar receives.
func (n *node) startPod(name string, options ...sidecartest.Option) <-chan amqp.Delivery {
	pod := sidecartest.NewPod(n.T, n.vhost.URL())
	pod.SetSettings(sidecartest.Settings(options...))
	pod.SetSecret(contract.KeyToken, password)
	s := sidecar.New(sidecar.Config{
		Pod: n.namespace + "/" + name, SecretDir: pod.SecretDir, Port: pod.Port, DrainPort: pod.DrainPort, Log: slog.New(slog.DiscardHandler),
	})
	ended := make(chan error)
	go func() { ended <- s.Run(n.Context()) }()
	n.Cleanup(func() { n.ok(<-ended) })
	n.ok(sidecar.Wait(n.Context(), pod.DrainPort))
	n.ports.Store(name, pod.DrainPort)
	n.addPod(name)

	_, ch := pod.Connect()
	return must(ch.Consume("tasks", "", false, false, false, false, nil))
}

func TestJobsListsRunningJobsOldestFirstAndWatchesThemEndInAnyPod(t *testing.T) {
	n := newNode(t)
	n.run("jobs tasks").ends(exitOK, "No job is running")
	inB := n.startPod("b", sidecartest.Concurrency(1))
	n.vhost.PublishMessages("tasks", amqp.Publishing{MessageId: "first\x1b[2J"})
	first := <-inB
	watch := n.run("jobs tasks --watch")
	watch.awaits("first")

	inA := n.startPod("a", sidecartest.Concurrency(1))
	n.vhost.PublishMessages("tasks", amqp.Publishing{CorrelationId: "second", Headers: amqp.Table{contract.HeaderAttempt: int32(3)}})
	second := <-inA
	n.run("jobs tasks").ends(exitOK, "ID QUEUE ATTEMPT POD AGE STATE", `first\x1b[2J tasks 1 b `, "running", "second tasks 3 a ")
	var oldest jobJSON
	n.ok(json.NewDecoder(strings.NewReader(n.run("jobs tasks -o json").ends(exitOK))).Decode(&oldest))
	if startedAt := must(time.Parse(time.RFC3339, oldest.StartedAt)); oldest.ID != first.MessageId || time.Since(startedAt).Abs() > timeout {
		t.Errorf("got %+v", oldest)
	}

	n.ok(second.Reject(false))
	watch.awaits("failed second queue tasks, attempt 3, pod a", ": rejected")
	n.ok(first.Ack(false))
	watch.awaits("done first")
	watch.interrupt()
	watch.ends(exitOK)

	n.addPod("unreachable")
	n.run("jobs tasks").ends(exitFailed, "Cannot read pod unreachable", "the jobs of 1 pod are missing")
}

func TestJobsNeedsTheDocumentedRoleAndNoMore(t *testing.T) {
	n := newNode(t)
	deliveries := n.startPod("a")
	n.vhost.PublishMessages("tasks", amqp.Publishing{MessageId: "order-7"})
	<-deliveries

	_, manifest, _ := strings.Cut(string(must(os.ReadFile("../../../docs/security.md"))), "kind: Role\n")
	manifest, _, _ = strings.Cut(strings.ReplaceAll(manifest, "tasks-worker-workqueue", "worker-workqueue"), "```")
	role := &rbacv1.Role{}
	n.ok(yaml.UnmarshalStrict([]byte(manifest), role))
	role.Namespace = n.namespace
	documented := role.Rules
	role.Rules = documented[:len(documented)-1]
	n.ok(api.Create(t.Context(), role))
	n.ok(api.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: n.meta("jobs"),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: "ann"}},
	}))
	awaitAnswer := func(words string) {
		t.Helper()
		await.Until(t, timeout, func() error {
			c := n.run("jobs tasks --as ann")
			<-c.code
			return c.shows(words)
		})
	}
	awaitAnswer("needs the verb get on pods/proxy")
	n.run("why tasks --as ann").ends(exitOK, "WorkQueue:")

	role.Rules = documented
	n.ok(api.Update(t.Context(), role))
	awaitAnswer("order-7")
}

func TestWhyNamesAJobThatIsPastItsTimeout(t *testing.T) {
	n := newNode(t)
	deliveries := n.startPod("a", func(s *contract.Settings) { s.JobTimeout = 100 * time.Millisecond })
	n.vhost.PublishMessages("tasks", amqp.Publishing{MessageId: "order-7"})
	<-deliveries
	await.Until(t, timeout, func() error {
		c := n.run("why tasks")
		<-c.code
		return c.shows(`Job order-7 of queue "tasks" has run for`, "in pod a", "kubectl workqueue jobs tasks")
	})
}

func TestRecordFindsTheArrivalsBehindABacklog(t *testing.T) {
	const jobs, takes = 20, 300 * time.Millisecond
	n := newNode(t)
	deliveries := n.startPod("a", sidecartest.Concurrency(1))
	record := n.run("record tasks")
	record.awaits("Recording")

	began := time.Now()
	n.vhost.Publish("tasks", make([]string, jobs)...)
	publishing := time.Since(began)
	for range jobs {
		d := <-deliveries
		time.Sleep(takes)
		n.ok(d.Ack(false))
	}
	n.vhost.PublishMessages("tasks", amqp.Publishing{MessageId: "unfinished"})
	<-deliveries
	record.interrupt()

	path := filepath.Join(t.TempDir(), "tasks.csv")
	n.ok(os.WriteFile(path, []byte(record.ends(exitOK, "Recorded 20 jobs", "lacks the 1 message")), 0o600))
	recorded := must(trace.Read(path)).Jobs
	// The deliveries are spread over three times as long.
	if spread := recorded[jobs-1].At - recorded[0].At; spread > publishing+jobs*takes/3 || recorded[0].Takes < takes {
		t.Errorf("a burst of %s was recorded as %+v", publishing, recorded)
	}
}
