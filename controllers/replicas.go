package controllers

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/workload"
)

// conflictRetryDelay gives the cache time to show the change that a write of the replicas lost to.
const conflictRetryDelay = 100 * time.Millisecond

// A replicasWrite is the operator's last write of a Deployment's replicas.
type replicasWrite struct {
	replicas        int32
	resourceVersion string
}

// cacheIsBehind reports whether the last write of the replicas is still to be seen. The client does
// not wait for it, since the answer to that write is a Scale and not a Deployment.
func (s *scaler) cacheIsBehind(d *appsv1.Deployment) bool {
	order, err := resourceversion.CompareResourceVersion(d.ResourceVersion, s.lastWrite.resourceVersion)
	return err == nil && order < 0
}

func (s *scaler) replicas(d *appsv1.Deployment) int32 {
	if s.cacheIsBehind(d) {
		return s.lastWrite.replicas
	}
	return *d.Spec.Replicas
}

// setReplicas applies a decision. It gives the time of the change, or nil if it made none.
func (p *pass) setReplicas(ctx context.Context, t target, decided decision.Decision, s *scaler) (*metav1.Time, error) {
	d := t.deployment
	from := s.replicas(d)
	to := decided.Replicas
	if from == to {
		return nil, nil
	}
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, UID: d.UID},
		Spec:       autoscalingv1.ScaleSpec{Replicas: to},
	}
	if to < from {
		if err := p.markForRemoval(ctx, t, decided.Remove); err != nil {
			return nil, err
		}
		// Growing is right whatever has changed since. Shrinking is not, if a rollout has begun.
		scale.ResourceVersion = d.ResourceVersion
	}
	err := p.client.SubResource("scale").Update(ctx, d, client.WithSubResourceBody(scale), client.DisableReadYourWritesConsistency)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		p.requeueAfter(conflictRetryDelay)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	if s.lastWrite.resourceVersion != "" && !s.cacheIsBehind(d) {
		s.rivalry = s.rivalry.Overwrote(workload.ReplicasManager(d), p.now)
	}
	s.lastWrite = replicasWrite{replicas: to, resourceVersion: scale.ResourceVersion}
	ctrl.LoggerFrom(ctx).Info("Scaled the Deployment", "deployment", d.Name, "from", from, "to", to, "decision", decided.Reason)
	p.emit(eventScaled, &appsv1.Deployment{ObjectMeta: scale.ObjectMeta}, "From %d to %d, for: %s", from, to, decided.Reason)
	return p.timestamp(), nil
}

// markForRemoval gives the named pods, and no others, the deletion cost that makes them go first. It returns
// once the marks have come back through the cache, since the ReplicaSet controller sorts from a cache too.
func (p *pass) markForRemoval(ctx context.Context, t target, names []string) error {
	var lastMarked *corev1.Pod
	for _, pod := range t.pods {
		remove := slices.Contains(names, pod.Name)
		if pod.Terminating || remove == pod.MarkedForRemoval {
			continue
		}
		cost := "null"
		if remove {
			cost = strconv.Quote(workload.RemoveFirst)
		}
		object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.wq.Namespace, Name: pod.Name}}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, corev1.PodDeletionCost, cost)
		err := p.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		lastMarked = object
	}
	if lastMarked == nil {
		return nil
	}
	// The client holds back this read until its cache shows the write.
	return client.IgnoreNotFound(p.client.Get(ctx, client.ObjectKeyFromObject(lastMarked), &corev1.Pod{}))
}
