//go:build integration

package controllers_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
)

// A job is a duration to sleep for, or one of these.
const (
	// hold lasts until the fleet is released.
	hold = "hold"
	// holdBriefly lasts until releaseBrief.
	holdBriefly = "hold briefly"
	// fail is rejected, and failTwice is until its third attempt.
	fail, failTwice = "fail", "fail twice"
)

func deployment(name string) string {
	return strings.ReplaceAll(`apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers:
      - name: app
        image: app
`, "NAME", name)
}

func (w *world) deploy(name string, replicas int32) {
	w.t.Helper()
	var d appsv1.Deployment
	must(w.t, yaml.Unmarshal([]byte(deployment(name)), &d))
	d.Namespace, d.Spec.Replicas = w.ns, &replicas
	must(w.t, api.Create(w.t.Context(), &d))
}

func (w *world) deployment(name string) *appsv1.Deployment {
	w.t.Helper()
	var d appsv1.Deployment
	w.get(name, &d)
	return &d
}

// A consumer is how a pod takes work. Its zero value takes none.
type consumer struct {
	prefetch           int
	autoAck, anonymous bool
}

// A fleet is the Deployment worker. Once it runs, each of its pods is a goroutine that dies with
// the pod, in the middle of a job or not.
type fleet struct {
	*world
	released      chan struct{}
	releasedBrief chan struct{}
	// outage fails every job.
	outage atomic.Bool

	mu sync.Mutex
	// history is each value that the replicas have had.
	history                     []int32
	acked, redelivered, started int
}

// newFleet makes a Deployment whose pods never start, unless it is run.
func (w *world) newFleet(replicas int32) *fleet {
	w.t.Helper()
	f := &fleet{world: w, released: make(chan struct{}), releasedBrief: make(chan struct{})}
	w.follow(&appsv1.DeploymentList{}, func(event watch.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if d := event.Object.(*appsv1.Deployment); d.Name == "worker" {
			f.history = slices.Compact(append(f.history, *d.Spec.Replicas))
		}
	})
	w.deploy("worker", replicas)
	return f
}

// follow hands over the namespace's objects, and then every change, until the test ends.
func (w *world) follow(list client.ObjectList, handle func(watch.Event)) {
	w.t.Helper()
	must(w.t, api.List(w.t.Context(), list, client.InNamespace(w.ns)))
	if pods, ok := list.(*corev1.PodList); ok {
		for i := range pods.Items {
			handle(watch.Event{Type: watch.Added, Object: &pods.Items[i]})
		}
	}
	changes, err := toolswatch.NewRetryWatcherWithContext(w.t.Context(), list.GetResourceVersion(), &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, list, &client.ListOptions{Namespace: w.ns, Raw: &options})
		},
	})
	must(w.t, err)
	go func() {
		for event := range changes.ResultChan() {
			if event.Type != watch.Error {
				handle(event)
			}
		}
	}()
}

// run starts every pod, with a prefetch of 1.
func (f *fleet) run() *fleet {
	return f.runEach(func(string) consumer { return consumer{prefetch: 1} })
}

// runEach stands in for the kubelet. It asks about one pod at a time.
func (f *fleet) runEach(consumerOf func(pod string) consumer) *fleet {
	f.t.Helper()
	kills := map[string]context.CancelFunc{}
	f.follow(&corev1.PodList{}, func(event watch.Event) {
		pod := event.Object.(*corev1.Pod)
		switch event.Type {
		case watch.Added:
			var ctx context.Context
			ctx, kills[pod.Name] = context.WithCancel(f.t.Context())
			go f.runPod(ctx, pod, consumerOf(pod.Name))
		case watch.Deleted:
			kills[pod.Name]()
		}
	})
	return f
}

func (f *fleet) runPod(ctx context.Context, pod *corev1.Pod, c consumer) {
	if setRunning(ctx, pod, ""); c != (consumer{}) {
		f.reconnect(ctx, f.URL(), func(conn *amqp.Connection) { f.consume(conn, pod.Name, c) })
	}
}

func (f *fleet) reconnect(ctx context.Context, url string, work func(*amqp.Connection)) {
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		if conn, err := amqp.Dial(url); err == nil {
			stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
			work(conn)
			stop()
			_ = conn.Close()
		}
	}
}

func (f *fleet) consume(conn *amqp.Connection, pod string, c consumer) {
	ch, err := conn.Channel()
	if err != nil || ch.Qos(c.prefetch, 0, false) != nil {
		return
	}
	arguments := amqp.Table{contract.ArgPod: f.ns + "/" + pod}
	if c.anonymous {
		arguments = nil
	}
	// This also fires when the channel closes.
	cancelled := ch.NotifyCancel(make(chan string, 1))
	deliveries, err := ch.Consume(tasks, "", c.autoAck, false, false, false, arguments)
	if err != nil {
		return
	}
	for d := range deliveries {
		if f.count(&f.started); d.Redelivered {
			f.count(&f.redelivered)
		}
		switch job := string(d.Body); {
		case job == fail, f.outage.Load(), job == failTwice && fmt.Sprint(d.Headers[contract.HeaderAttempt]) != "3":
			_ = d.Reject(false) // a lost connection ends the loop
			continue
		case job == hold:
			select {
			case <-f.released:
			case <-cancelled:
				return
			}
		case job == holdBriefly:
			select {
			case <-f.releasedBrief:
			case <-cancelled:
				return
			}
		default:
			takes, _ := time.ParseDuration(job)
			time.Sleep(takes)
		}
		if c.autoAck || d.Ack(false) == nil {
			f.count(&f.acked)
		}
	}
}

func (f *fleet) count(counter *int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*counter++
}

func (f *fleet) read(counter *int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return *counter
}

func (f *fleet) release() { close(f.released) }

func (f *fleet) releaseBrief() { close(f.releasedBrief) }

func (f *fleet) awaitCount(counter *int, want int) {
	f.t.Helper()
	f.until(func() error { return equal("the jobs", f.read(counter), want) })
}

func (f *fleet) replicas() []int32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.history)
}

func (f *fleet) awaitReplicas(want int32) {
	f.t.Helper()
	f.until(func() error {
		if got := f.replicas(); len(got) == 0 || got[len(got)-1] != want {
			return fmt.Errorf("the replicas went %v, want %d last", got, want)
		}
		return nil
	})
}

// wantHistory waits for the replicas to have had just these values, and to keep the last for a while.
func (f *fleet) wantHistory(period time.Duration, want ...int32) {
	f.t.Helper()
	check := func() error { return equal("the replicas", fmt.Sprint(f.replicas()), fmt.Sprint(want)) }
	f.until(check)
	await.Throughout(f.t, period, check)
}

func (w *world) pods() (names []string) {
	w.t.Helper()
	var pods corev1.PodList
	must(w.t, api.List(w.t.Context(), &pods, client.InNamespace(w.ns)))
	for _, pod := range pods.Items {
		names = append(names, pod.Name)
	}
	return names
}

// consumeTasks consumes the queue tasks on a new channel. If that fails, the deliveries end at once,
// just as they do when the connection is lost.
func consumeTasks(conn *amqp.Connection) <-chan amqp.Delivery {
	none := make(chan amqp.Delivery)
	close(none)
	ch, err := conn.Channel()
	if err != nil {
		return none
	}
	deliveries, err := ch.Consume(tasks, "", false, false, false, false, nil)
	if err != nil {
		return none
	}
	return deliveries
}
