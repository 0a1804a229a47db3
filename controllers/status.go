package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/problem"
)

const (
	brokerReachable   = status.Condition(v1alpha1.ConditionBrokerReachable)
	queueDeclared     = status.Condition(v1alpha1.ConditionQueueDeclared)
	workersConfigured = status.Condition(v1alpha1.ConditionWorkersConfigured)
	scalingActive     = status.Condition(v1alpha1.ConditionScalingActive)
	flowing           = status.Condition(v1alpha1.ConditionFlowing)
	consumersConform  = status.Condition(v1alpha1.ConditionConsumersConform)
)

const (
	// countPeriod is how often at most the status is written for its counts alone.
	countPeriod = 3 * time.Second
	// settleTime is how long the first answers may take, before the status says that they are missing.
	settleTime = 2 * time.Second
	// sameApplyGrace is how much later than the WorkQueue the other objects of its file may be created.
	sameApplyGrace = 5 * time.Second
)

var suspended = problem.New(v1alpha1.ReasonSuspended,
	"The WorkQueue is suspended, so nothing is changed. Set spec.suspend to false to resume it.")

// excuseMissingObjects keeps a new WorkQueue from warning of a Secret or Deployment that kubectl is about to create.
func (p *pass) excuseMissingObjects(findings status.Findings) status.Findings {
	graceLeft := p.wq.CreationTimestamp.Add(sameApplyGrace).Sub(p.now)
	// More than the whole grace is left only if the API server's clock runs ahead.
	if graceLeft <= 0 || graceLeft > sameApplyGrace {
		return findings
	}
	excused := slices.Clone(findings)
	for i, finding := range excused {
		isMissing := finding.Reason == v1alpha1.ReasonDeploymentNotFound || finding.Reason == v1alpha1.ReasonSecretNotFound
		if isMissing && finding.Severity == status.Error {
			excused[i].Severity = status.Unknown
			excused[i].Reason = v1alpha1.ReasonPending
			p.requeueAfter(graceLeft)
		}
	}
	return excused
}

// recordFindings makes the conditions, and announces the problems that have begun or gone.
func (p *pass) recordFindings(ctx context.Context, next *v1alpha1.WorkQueueStatus, findings status.Findings, history *status.History) {
	next.ObservedGeneration = p.wq.Generation
	next.Conditions = status.Fold(p.previous.Conditions, findings, p.wq.Generation, p.now)
	begun, resolved := history.Record(findings, next.Conditions, p.now)
	for _, finding := range begun {
		p.emit(problemEvent(finding), nil, "%s", finding.Message)
	}
	for _, gone := range resolved {
		ctrl.LoggerFrom(ctx).Info("A problem has gone", "reason", gone.Reason, "lasted", gone.Lasted.Round(time.Second))
	}
}

// timestamp is the time of the pass in whole seconds, as it will be stored.
func (p *pass) timestamp() *metav1.Time {
	return new(metav1.NewTime(p.now).Rfc3339Copy())
}

// statusWrites paces the writes of one WorkQueue's status.
type statusWrites struct {
	// firstSeen is when this process first saw the WorkQueue.
	firstSeen time.Time
	lastWrite time.Time
}

// due is the earliest time at which next may replace stored. While the pass is settling, it awaits an
// answer that should come at once, and a status without that answer is not worth a write.
func (w *statusWrites) due(stored, next *v1alpha1.WorkQueueStatus, settling bool) time.Time {
	var due time.Time
	if equality.Semantic.DeepEqual(urgentFields(stored), urgentFields(next)) {
		due = w.lastWrite.Add(countPeriod)
	}
	becomesReady := !isReady(stored) && isReady(next)
	settled := w.firstSeen.Add(settleTime)
	if settling && !becomesReady && settled.After(due) {
		due = settled
	}
	return due
}

func isReady(s *v1alpha1.WorkQueueStatus) bool {
	return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady)
}

// urgentFields are those whose change is written at once.
func urgentFields(s *v1alpha1.WorkQueueStatus) v1alpha1.WorkQueueStatus {
	conditions := slices.Clone(s.Conditions)
	if c := meta.FindStatusCondition(conditions, v1alpha1.ConditionScalingActive); c != nil {
		// It can quote the wait, which changes several times a second.
		c.Message = ""
	}
	return v1alpha1.WorkQueueStatus{
		ObservedGeneration: s.ObservedGeneration,
		Conditions:         conditions,
		Declared:           s.Declared,
		Redrive:            s.Redrive,
		DesiredReplicas:    s.DesiredReplicas,
		LastScaleTime:      s.LastScaleTime,
		WorkersDigest:      s.WorkersDigest,
		NoAckWorker:        s.NoAckWorker,
		Revisions:          verdictsOf(s.Revisions),
	}
}

// writeStatus replaces the whole status if it has changed, since the operator is its only writer.
func (p *pass) writeStatus(ctx context.Context, next *v1alpha1.WorkQueueStatus, settling bool, writes *statusWrites) error {
	stored := &p.wq.Status
	if equality.Semantic.DeepEqual(stored, next) {
		return nil
	}
	if due := writes.due(stored, next, settling); p.now.Before(due) {
		p.requeueAfter(due.Sub(p.now))
		return nil
	}

	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	// The test keeps the status off a new WorkQueue of the same name.
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, p.wq.UID, encoded)
	if err := p.client.Status().Patch(ctx, p.wq.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return client.IgnoreNotFound(err)
	}
	writes.lastWrite = p.now
	return nil
}
