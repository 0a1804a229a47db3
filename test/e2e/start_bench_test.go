//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

// configuredPod gives the pod that the operator makes of a small worker, in a namespace of its own.
func configuredPod(b *testing.B, workers string) (*cluster.Namespace, corev1.PodSpec) {
	n := kube.NewNamespace(b, cluster.Privileged)
	n.Apply(fmt.Sprintf(`apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: tasks}
spec:
  broker: {secretRef: {name: rabbitmq}}
  workers: {targetRef: {name: worker}, %s}
  scaling: {maxReplicas: 1, scaleDownDelay: 1s}
`, workers))
	n.Apply(stubbornWorker)
	n.AwaitReady("tasks")
	n.Kubectl("scale", "deployment/worker", "--replicas=0")
	n.AwaitPods(0)
	var deployment appsv1.Deployment
	n.Get("worker", &deployment)
	return n, deployment.Spec.Template.Spec
}

// timeStart is from the creation of a pod until it consumes.
func timeStart(b *testing.B, n *cluster.Namespace, spec corev1.PodSpec) time.Duration {
	ch := n.Vhost.Channel()
	awaitConsumers := func(want int) {
		await.Until(b, cluster.Patience, func() error {
			q, err := ch.QueueDeclarePassive("tasks", true, false, false, false, nil)
			if err == nil && q.Consumers != want {
				return errors.New("the number of consumers has not changed")
			}
			return err
		})
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: n.Name, GenerateName: "start-"}, Spec: *spec.DeepCopy()}
	time.Sleep(time.Second + rand.N(time.Second)) // the kubelet looks at its containers once a second
	began := time.Now()
	if err := kube.Create(b.Context(), pod); err != nil {
		b.Fatal(err)
	}
	awaitConsumers(1)
	took := time.Since(began)
	if err := kube.Delete(b.Context(), pod, client.GracePeriodSeconds(1)); err != nil {
		b.Fatal(err)
	}
	awaitConsumers(0)
	return took
}

// The kinds of pod take turns. The last two show what the sidecar's hook costs, and what the
// kubelet's wait for any init container does.
func BenchmarkPodStart(b *testing.B) {
	direct, plain := configuredPod(b, "")
	proxied, sidecar := configuredPod(b, "sidecar: {}")
	unhooked, beside := sidecar.DeepCopy(), sidecar.DeepCopy()
	unhooked.InitContainers[0].Lifecycle.PostStart = nil
	beside.InitContainers[0].RestartPolicy = nil
	beside.Containers, beside.InitContainers = append(beside.InitContainers, beside.Containers...), nil
	times := map[string][]time.Duration{}
	for b.Loop() {
		times["plain-s"] = append(times["plain-s"], timeStart(b, direct, plain))
		for name, spec := range map[string]corev1.PodSpec{"sidecar-s": sidecar, "no-hook-s": *unhooked, "no-init-s": *beside} {
			times[name] = append(times[name], timeStart(b, proxied, spec))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, all := range times {
		slices.Sort(all)
		b.Log(name, all)
		b.ReportMetric(all[len(all)/2].Seconds(), name)
	}
}
