package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	// countPeriod is how often at most the status is written for its counts alone.
	countPeriod = 3 * time.Second
	// settleTime is how long the first answers may take, before the status says that they are missing.
	settleTime = 2 * time.Second
)

type statusWrites struct {
	// since is when this process first saw the WorkQueue, and at when it last wrote its status.
	since, at time.Time
}

// writeStatus writes the status if it has changed. The operator is its only writer.
func (r *reconciler) writeStatus(ctx context.Context, wq *v1alpha1.WorkQueue, last *statusWrites, out *outcome, now time.Time) error {
	stored := &wq.Status
	if equality.Semantic.DeepEqual(stored, out.status) {
		return nil
	}
	var due time.Time
	if equality.Semantic.DeepEqual(essence(stored), essence(out.status)) {
		due = last.at.Add(countPeriod)
	}
	becomesReady := !meta.IsStatusConditionTrue(stored.Conditions, v1alpha1.ConditionReady) && meta.IsStatusConditionTrue(out.status.Conditions, v1alpha1.ConditionReady)
	if settled := last.since.Add(settleTime); out.settling && !becomesReady && settled.After(due) {
		due = settled
	}
	if now.Before(due) {
		out.again(due.Sub(now))
		return nil
	}

	status, err := json.Marshal(out.status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, wq.UID, status)
	if err := r.client.Status().Patch(ctx, wq.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return client.IgnoreNotFound(err)
	}
	last.at = now
	return nil
}

// essence is what is written at once.
func essence(s *v1alpha1.WorkQueueStatus) v1alpha1.WorkQueueStatus {
	conditions := slices.Clone(s.Conditions)
	if c := meta.FindStatusCondition(conditions, v1alpha1.ConditionScalingActive); c != nil {
		c.Message = "" // it can quote the wait, which changes several times a second
	}
	return v1alpha1.WorkQueueStatus{
		ObservedGeneration: s.ObservedGeneration, Conditions: conditions, Declared: s.Declared, Redrive: s.Redrive,
		DesiredReplicas: s.DesiredReplicas, LastScaleTime: s.LastScaleTime, WorkersDigest: s.WorkersDigest, NoAckWorker: s.NoAckWorker,
	}
}
