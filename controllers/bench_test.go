//go:build integration

package controllers_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/broker"
)

// Each of these measures once, so run them with -benchtime 1x. They read Linux's /proc.

// An estate is many idle WorkQueues on a broker of their own, each with its Deployment.
type estate struct {
	*world
	b     *testing.B
	names []string
}

func newEstate(b *testing.B, count int, queueType string) *estate {
	b.Helper()
	e := &estate{world: newNamespace(b, broker.New(b, broker.Options{}).NewVhost(b)), b: b}
	for i := range count {
		e.names = append(e.names, fmt.Sprint("q", i))
		e.deploy(e.names[i], 0)
	}
	e.served()
	ready := make(chan string, 100*count)
	e.follow(&v1alpha1.WorkQueueList{}, func(event watch.Event) {
		if wq := event.Object.(*v1alpha1.WorkQueue); isReady(wq) == nil && wq.Status.MessagesUnacked != nil {
			ready <- wq.Name
		}
	})
	began := time.Now()
	for _, name := range e.names {
		e.apply(name, fmt.Sprintf("queue: {type: %s}\nworkers: {targetRef: {name: %s}}\nscaling: {maxReplicas: 20}", queueType, name))
	}
	for seen, late := map[string]bool{}, time.After(15*time.Minute); len(seen) < count; {
		select {
		case name := <-ready:
			seen[name] = true
		case <-late:
			b.Fatalf("%d of %d are ready", len(seen), count)
		}
	}
	b.ReportMetric(time.Since(began).Seconds(), "ready-s")
	b.ReportMetric(0, "ns/op")
	return e
}

// wake times, for up to 40 idle queues, the way from a backlog's first message to its replicas.
func (e *estate) wake() {
	e.b.Helper()
	const backlog = 3
	scaled := make(chan string, 100*len(e.names))
	e.follow(&appsv1.DeploymentList{}, func(event watch.Event) {
		if d := event.Object.(*appsv1.Deployment); *d.Spec.Replicas == backlog {
			scaled <- d.Name
		}
	})
	ch, random := e.Channel(), rand.New(rand.NewPCG(1, 0))
	var took []float64
	for _, i := range random.Perm(len(e.names))[:min(len(e.names), 40)] {
		// Otherwise each would begin just after a probe.
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		began, late := time.Now(), time.After(patience)
		for range backlog {
			must(e.b, ch.Publish("", e.names[i], false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
		}
		for name := ""; name != e.names[i]; {
			select {
			case name = <-scaled:
			case <-late:
				e.b.Fatalf("%s did not wake", e.names[i])
			}
		}
		took = append(took, time.Since(began).Seconds())
	}
	slices.Sort(took)
	e.b.ReportMetric(took[(len(took)*95+99)/100-1], "wake-p95-s")
}

func (e *estate) procFields(pid int, file string) []string {
	e.b.Helper()
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	must(e.b, err)
	return strings.Fields(string(content))
}

func (e *estate) number(text string) float64 {
	e.b.Helper()
	value, err := strconv.ParseFloat(text, 64)
	must(e.b, err)
	return value
}

// cores gives each process's use of the processor over half a minute.
func (e *estate) cores(pids ...int) []float64 {
	const period, ticksPerSecond = 30 * time.Second, 100
	used := make([]float64, len(pids))
	for _, sign := range []float64{-1, 1} {
		for i, pid := range pids {
			stat := e.procFields(pid, "stat")
			used[i] += sign * (e.number(stat[13]) + e.number(stat[14])) / ticksPerSecond / period.Seconds()
		}
		if sign < 0 {
			time.Sleep(period)
		}
	}
	return used
}

func (e *estate) megabytes() float64 {
	return e.number(e.procFields(e.operator.process.Process.Pid, "statm")[1]) * float64(os.Getpagesize()) / 1e6
}

// connections counts the established ones to the broker, AMQP and HTTP.
func (e *estate) connections() (count float64) {
	fields := e.procFields(os.Getpid(), "net/tcp")
	for i, field := range fields[:len(fields)-1] {
		for _, port := range []int{e.Broker.Port, e.Broker.ManagementPort} {
			if strings.HasSuffix(field, fmt.Sprintf(":%04X", port)) && fields[i+1] == "01" {
				count++
			}
		}
	}
	return count
}

func BenchmarkWake(b *testing.B) {
	newEstate(b, 40, "Quorum").wake()
}

func BenchmarkWakeBesideRetries(b *testing.B) {
	e := newEstate(b, 40, "Quorum")
	e.apply(tasks, "queue: {type: Quorum}\nfailures: {retryDelays: [1h]}")
	e.awaitReady(tasks)
	e.publish(50000, fail)
	ch := e.Channel()
	must(b, ch.Qos(500, 0, false))
	deliveries, err := ch.Consume(tasks, "", false, false, false, false, nil)
	must(b, err)
	go func() {
		for d := range deliveries {
			_ = d.Reject(false) // the benchmark may be over
		}
	}()
	began := time.Now()
	e.wake()
	b.ReportMetric(e.operator.metric("workqueue_operator_moves_total")/time.Since(began).Seconds(), "moves/s")
}

func BenchmarkScale(b *testing.B) {
	for _, queueType := range []string{"Classic", "Quorum"} {
		for _, count := range []int{10, 100, 1000} {
			b.Run(fmt.Sprint(queueType, "/", count), func(b *testing.B) {
				e := newEstate(b, count, queueType)
				time.Sleep(20 * time.Second) // for the last events, and the broker's first statistics
				megabytes := e.megabytes()   // before a scrape adds to it
				writes := e.operator.apiWrites()
				with := e.cores(e.operator.process.Process.Pid, e.Broker.PID())
				b.ReportMetric(with[0], "operator-cores")
				b.ReportMetric(max(megabytes, e.megabytes()), "operator-MB")
				b.ReportMetric(e.connections(), "connections")
				b.ReportMetric(e.operator.apiWrites()-writes, "idle-writes")
				e.wake()
				e.operator.kill()
				b.ReportMetric(with[1]-e.cores(e.Broker.PID())[0], "broker-added-cores")
			})
		}
	}
}

// BenchmarkUnrelatedObjects adds 2,000 pods and 2,000 Secrets of 10 kB each.
func BenchmarkUnrelatedObjects(b *testing.B) {
	e := newEstate(b, 10, "Classic")
	before, filler := e.megabytes(), strings.Repeat("x", 10000)
	for i := range 2000 {
		name := fmt.Sprint("unrelated-", i)
		e.secret(name, map[string]string{"filler": filler})
		must(b, api.Create(b.Context(), &corev1.Pod{ObjectMeta: e.meta(name), Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "app", Args: []string{filler}}},
		}}))
	}
	time.Sleep(10 * time.Second)
	b.ReportMetric(e.megabytes()-before, "added-MB")
}
