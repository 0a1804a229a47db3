//go:build e2e && upgrade

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

const onePod = "minReplicas: 1, maxReplicas: 1"

// This replaces the operator that all tests share, so it is not parallel. hack/released.sh builds the release.
func TestUpgradeFromTheReleaseLosesAndInterruptsNothing(t *testing.T) {
	kube.Run(t, "helm", "uninstall", cluster.Release, "--namespace", cluster.OperatorNamespace, "--wait")
	t.Cleanup(func() { kube.Install(t) })
	forgetOperator(t)
	helmUpgrade(t, "dist/released/charts/workqueue-operator", "--install", "--set", "image.tag=released")

	idle, plain, edited := releasedSite(t, "sidecar: {}", "maxReplicas: 1"), releasedSite(t, "", onePod), releasedSite(t, "sidecar: {}", onePod)
	waiting := []*site{releasedSite(t, "sidecar: {}", onePod), releasedSite(t, "sidecar: {}", onePod), releasedSite(t, "sidecar: {}", onePod)}
	running := append([]*site{plain, edited}, waiting...)
	retries := newRetries(t)
	for _, s := range running {
		s.AwaitReady("tasks")
		s.Kubectl("rollout", "status", "deployment/worker", "--timeout", cluster.Patience.String())
		s.AwaitPods(1)
	}
	idle.AwaitPods(0)
	plainPod := plain.Pods()[0].Name
	stop := keepBusy(t, running, retries)

	t.Log("With no unasked rollout, only a Deployment at zero pods and an edited one take the new sidecar.")
	helmUpgrade(t, "charts/workqueue-operator", "--reuse-values", "--set", "image.tag=dev,sidecarUpgrades.concurrent=0")
	await.Until(t, cluster.Patience, func() error { return wantSidecars(t, 1, idle) })
	for _, s := range append([]*site{edited}, waiting...) {
		s.awaitOutdated()
	}
	edited.applyWorkQueue("sidecar: {}, prefetch: 2", onePod)
	await.Until(t, cluster.Patience, func() error { return wantSidecars(t, 1, edited) })
	edited.Kubectl("rollout", "status", "deployment/worker", "--timeout", cluster.Patience.String())
	for _, s := range waiting {
		s.start(0)
		s.AwaitReady("tasks")
	}
	must(t, wantSidecars(t, 0, waiting...))

	t.Log("By default the others roll two at a time.")
	helmUpgrade(t, "charts/workqueue-operator", "--reset-values")
	most := 0
	await.Until(t, 2*cluster.Patience, func() error {
		upgraded, rolling := rollouts(t, waiting)
		if most = max(most, rolling); upgraded < len(waiting) || rolling > 0 {
			return fmt.Errorf("%d have the new sidecar, and %d of those still roll", upgraded, rolling)
		}
		return nil
	})
	if most != 2 {
		t.Errorf("%d Deployments rolled at once, want 2", most)
	}

	stop()
	idle.submit(0)
	for _, s := range append(running, idle) {
		s.awaitAllDone()
		s.AwaitReady("tasks")
		if cut := s.interruptions(); len(cut) > 0 {
			t.Errorf("in %s jobs were interrupted at %v", s.Name, cut)
		}
	}
	retries.awaitAll()
	if pods := plain.Pods(); len(pods) != 1 || pods[0].Name != plainPod {
		t.Error("the Deployment without a sidecar was restarted")
	}
	t.Logf("%d jobs on each of %d Deployments, and %d failing messages, are accounted for.", plain.count, len(running), retries.count)
}

func helmUpgrade(t *testing.T, chart string, args ...string) {
	t.Helper()
	kube.Run(t, "helm", append([]string{"upgrade", cluster.Release, chart, "--namespace", cluster.OperatorNamespace, "--wait"}, args...)...)
}

// releasedSite has a worker whose rollouts last long enough to be seen.
func releasedSite(t *testing.T, workers, scaling string) *site {
	s := newSite(t)
	s.applyWorkQueue(workers, scaling+", scaleDownDelay: 3s")
	s.Apply(strings.Replace(stubbornWorker, "spec:\n", "spec:\n  minReadySeconds: 8\n", 1))
	return s
}

// keepBusy has a job running at each site, and retries waiting, until it is stopped.
func keepBusy(t *testing.T, sites []*site, r *retries) (stop func()) {
	const takes = 4 * time.Second
	for _, s := range sites {
		s.start(2 * takes)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for tick := time.Tick(takes); ctx.Err() == nil; <-tick {
			for _, s := range sites {
				s.submit(takes)
			}
			r.publish(20)
		}
	})
	stop = func() { cancel(); feeding.Wait() }
	t.Cleanup(stop)
	return stop
}

func (s *site) awaitOutdated() {
	s.t.Helper()
	await.Until(s.t, cluster.Patience, func() error {
		c := meta.FindStatusCondition(s.WorkQueue("tasks").Status.Conditions, v1alpha1.ConditionWorkersConfigured)
		if c == nil || c.Status != metav1.ConditionTrue || c.Reason != string(v1alpha1.ReasonSidecarOutdated) {
			return fmt.Errorf("the condition is %v", c)
		}
		return nil
	})
}

// rollouts counts, at one moment, the Deployments with the new sidecar, and those of them that still roll.
func rollouts(t *testing.T, sites []*site) (upgraded, rolling int) {
	t.Helper()
	var all appsv1.DeploymentList
	must(t, kube.List(t.Context(), &all))
	for _, d := range all.Items {
		ours := slices.ContainsFunc(sites, func(s *site) bool { return s.Name == d.Namespace })
		if ours && strings.HasSuffix(d.Spec.Template.Spec.InitContainers[0].Image, ":dev") {
			upgraded++
			if d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas == 0 || d.Status.Replicas > d.Status.UpdatedReplicas {
				rolling++
			}
		}
	}
	return upgraded, rolling
}

func wantSidecars(t *testing.T, want int, sites ...*site) error {
	if got, _ := rollouts(t, sites); got != want {
		return fmt.Errorf("%d Deployments have the new sidecar, want %d", got, want)
	}
	return nil
}

// retries is a queue whose even messages succeed at their third attempt, and whose odd ones never do.
type retries struct {
	*cluster.Namespace
	t     *testing.T
	count int
	// ended has the queue in which each message ended, by its id.
	ended sync.Map
}

func newRetries(t *testing.T) *retries {
	r := &retries{Namespace: kube.NewNamespace(t, cluster.Restricted), t: t}
	r.Apply(`{apiVersion: workqueue.dev/v1alpha1, kind: WorkQueue, metadata: {name: tasks},
  spec: {broker: {secretRef: {name: rabbitmq}}, queue: {type: Quorum}, failures: {retryDelays: [1s, 10s]}}}`)
	r.AwaitReady("tasks")
	r.consume("tasks", func(id int, attempt string) bool { return id%2 == 0 && attempt == "3" })
	return r
}

func (r *retries) consume(queue string, accept func(id int, attempt string) bool) {
	deliveries, err := r.Vhost.Channel().Consume(queue, "", false, false, false, false, nil)
	must(r.t, err)
	go func() {
		for d := range deliveries {
			if id, _ := strconv.Atoi(d.MessageId); !accept(id, fmt.Sprint(d.Headers[contract.HeaderAttempt])) {
				_ = d.Reject(false) // a lost connection shows as a missing message
			} else if d.Ack(false) == nil {
				r.ended.Store(id, queue)
			}
		}
	}()
}

func (r *retries) publish(count int) {
	var messages []amqp.Publishing
	for range count {
		messages = append(messages, amqp.Publishing{MessageId: strconv.Itoa(r.count), DeliveryMode: amqp.Persistent})
		r.count++
	}
	r.Vhost.PublishMessages("tasks", messages...)
}

func (r *retries) awaitAll() {
	r.t.Helper()
	r.consume("tasks.dead", func(int, string) bool { return true })
	await.Until(r.t, cluster.Patience, func() error {
		for id := range r.count {
			want := []string{"tasks", "tasks.dead"}[id%2]
			if got, _ := r.ended.Load(id); got != want {
				return fmt.Errorf("message %d of %d ended in %v, want %s", id, r.count, got, want)
			}
		}
		return nil
	})
}
