package controllers

import (
	"context"
	"fmt"
	"slices"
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

type writtenScale struct {
	replicas int32
	version  string
}

// cacheIsBehind tells whether the last write of the replicas is still to be seen. The client does
// not wait for it, since its answer is of another kind.
func (s *scaler) cacheIsBehind(d *appsv1.Deployment) bool {
	order, err := resourceversion.CompareResourceVersion(d.ResourceVersion, s.written.version)
	return err == nil && order < 0
}

func (s *scaler) replicas(d *appsv1.Deployment) int32 {
	if s.cacheIsBehind(d) {
		return s.written.replicas
	}
	return *d.Spec.Replicas
}

func (r *reconciler) resize(ctx context.Context, fleet fleet, decided decision.Decision, s *scaler, out *outcome, now time.Time) error {
	d, from, to := fleet.deployment, s.replicas(fleet.deployment), decided.Replicas
	if from == to {
		return nil
	}
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, UID: d.UID}, Spec: autoscalingv1.ScaleSpec{Replicas: to},
	}
	if to < from {
		if err := r.markForRemoval(ctx, fleet, decided.Remove); err != nil {
			return err
		}
		// Growing is right whatever has changed since. Shrinking is not, if a rollout has begun.
		scale.ResourceVersion = d.ResourceVersion
	}
	err := r.client.SubResource("scale").Update(ctx, d, client.WithSubResourceBody(scale), client.DisableReadYourWritesConsistency)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		out.again(100 * time.Millisecond)
		return nil
	} else if err != nil {
		return err
	}
	if s.written.version != "" && !s.cacheIsBehind(d) {
		s.rivalry = s.rivalry.Overwrote(workload.ReplicasManager(d), now)
	}
	s.written, out.status.LastScaleTime = writtenScale{to, scale.ResourceVersion}, out.timestamp()
	ctrl.LoggerFrom(ctx).Info("Scaled the Deployment", "deployment", d.Name, "from", from, "to", to, "decision", decided.Reason)
	out.event(corev1.EventTypeNormal, "Scaled", "From %d to %d, for: %s", from, to, decided.Reason)
	return nil
}

// markForRemoval returns once the marks have come back through the cache, since the ReplicaSet
// controller sorts from a cache too.
func (r *reconciler) markForRemoval(ctx context.Context, fleet fleet, names []string) error {
	var last client.ObjectKey
	for _, pod := range fleet.pods {
		cost := "null"
		if remove := slices.Contains(names, pod.Name); pod.Terminating || remove == pod.MarkedForRemoval {
			continue
		} else if remove {
			cost = `"` + workload.RemoveFirst + `"`
		}
		object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.deployment.Namespace, Name: pod.Name}}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, corev1.PodDeletionCost, cost)
		if err := r.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)); err == nil {
			last = client.ObjectKeyFromObject(object)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	if last.Name == "" {
		return nil
	}
	return client.IgnoreNotFound(r.client.Get(ctx, last, &corev1.Pod{}))
}
