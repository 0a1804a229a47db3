package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/workload"
)

var errForbidden = apierrors.NewForbidden(corev1.Resource("objects"), "name", errors.New("a policy denies it"))

// A stubAPI records the writes of a pass, for tests of their order and timing. It refuses every change to a Deployment.
type stubAPI struct {
	client.Client
	// refusedPod names a pod that cannot be written to.
	refusedPod string

	mu               sync.Mutex
	writtenPods      []string
	deploymentWrites int
}

func (s *stubAPI) Apply(_ context.Context, object runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	if secret, isSecret := object.(*coreac.SecretApplyConfiguration); isSecret {
		secret.WithResourceVersion("1")
		return nil
	}
	s.deploymentWrites++
	return errForbidden
}

func (s *stubAPI) Patch(_ context.Context, pod client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return s.writePod(pod)
}

func (s *stubAPI) Delete(_ context.Context, pod client.Object, _ ...client.DeleteOption) error {
	return s.writePod(pod)
}

// List finds no other rollout.
func (*stubAPI) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (s *stubAPI) writePod(pod client.Object) error {
	if pod.GetName() == s.refusedPod {
		return errForbidden
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writtenPods = append(s.writtenPods, pod.GetName())
	return nil
}

// newStubbedPass is for a WorkQueue with the sidecar, whose Deployment has one replica and is not configured yet.
func newStubbedPass() (*pass, facts, *stubAPI) {
	api := &stubAPI{}
	wq := &v1alpha1.WorkQueue{Spec: v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}}}
	p := &pass{
		reconciler: &reconciler{
			client:   api,
			reports:  reports.NewListener(nil, logr.Discard(), reports.Events{}),
			sidecar:  workload.Image{Name: "new"},
			rollouts: rolloutTurns{concurrent: 1},
		},
		wq:       wq,
		now:      time.Now(),
		previous: &v1alpha1.WorkQueueStatus{WorkersDigest: workload.WorkersDigest(wq)},
	}

	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "worker", UID: "worker"}}
	d.Spec.Replicas = new(int32(1))
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app"}}
	var f facts
	f.target.deployment = d
	f.broker.workers.login = contract.Login{URL: "amqp://broker"}
	return p, f, api
}
