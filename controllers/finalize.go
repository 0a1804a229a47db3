package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/problem"
)

const (
	// deleteTimeout is how long a broker may hold up a WorkQueue's deletion, and with it a namespace's.
	deleteTimeout = 2 * time.Minute
	// minDeleteTime is what the broker gets when the operator was away for all that time.
	minDeleteTime = 15 * time.Second
)

// setFinalizer patches, since an update would take the spec's fields from their manager.
func (p *pass) setFinalizer(ctx context.Context, wanted bool) error {
	if controllerutil.ContainsFinalizer(p.wq, v1alpha1.Finalizer) == wanted {
		return nil
	}
	patch := client.MergeFromWithOptions(p.wq.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if wanted {
		controllerutil.AddFinalizer(p.wq, v1alpha1.Finalizer)
	} else {
		controllerutil.RemoveFinalizer(p.wq, v1alpha1.Finalizer)
	}
	return p.client.Patch(ctx, p.wq, patch)
}

// finalize deletes the queues if the spec says so, and then lets the WorkQueue go.
func (p *pass) finalize(ctx context.Context, state *state) error {
	wantsDeletion := controllerutil.ContainsFinalizer(p.wq, v1alpha1.Finalizer) && p.wq.Spec.Queue.DeletionPolicy == v1alpha1.DeletionDelete
	if wantsDeletion {
		broker, err := p.connect(ctx, &state.secrets)
		if err != nil {
			return err
		}
		attempt := p.deleteQueues(broker)
		timeLeft := max(p.wq.DeletionTimestamp.Add(deleteTimeout).Sub(p.now), state.writes.firstSeen.Add(minDeleteTime).Sub(p.now))
		// Even if the status has no queue, the declarer may be making one just now. Its answer says so.
		declared := cmp.Or(p.previous.Declared, attempt.declared)
		mayHaveQueues := declared != nil || attempt.unanswered
		if mayHaveQueues && !attempt.final && timeLeft > 0 {
			p.requeueAfter(timeLeft)
			return p.reportDelay(ctx, attempt.problem, state)
		}
		if declared != nil {
			p.announceDeletion(attempt, declared)
		}
	}
	if err := p.setFinalizer(ctx, false); client.IgnoreNotFound(err) != nil {
		return err
	}
	p.forget(p.key)
	return nil
}

// A deleteAttempt is how far the deletion of the queues has got.
type deleteAttempt struct {
	// deleted is true once the main queue is gone. A problem is then about one of extraQueues.
	deleted bool
	problem problem.Problem
	// final is true if waiting could change nothing.
	final bool
	// declared is what the declarer has on record, or nil. unanswered is true until it has said.
	declared   *v1alpha1.Declared
	unanswered bool
}

func (p *pass) deleteQueues(broker brokerLink) deleteAttempt {
	desired, leftOut, invalid := desiredStateOf(p.wq, broker.claims)
	switch {
	case p.wq.Spec.Suspend:
		return deleteAttempt{problem: problem.New(v1alpha1.ReasonSuspended, "The WorkQueue was suspended."), final: true}
	case invalid != nil || broker.queueTaken.Exists():
		return deleteAttempt{problem: cmp.Or(broker.queueTaken, problem.From(invalid, v1alpha1.ReasonDeclareRefused)), final: true}
	case broker.session == nil:
		return deleteAttempt{problem: broker.noSession}
	}

	broker.session.Movers.Withdraw(p.key)
	desired.Delete = true
	request := declarer.Request{Desired: desired, Client: broker.session.Client, Previous: p.previous.Declared}
	result, answered := broker.session.Declarer.Submit(p.key, request)
	if !answered {
		return deleteAttempt{unanswered: true}
	}
	if result.Deleted {
		return deleteAttempt{deleted: true, problem: result.Problem.And(leftOut), final: true, declared: result.Declared}
	}
	lasting := []v1alpha1.Reason{v1alpha1.ReasonQueueConflict, v1alpha1.ReasonQueueInUse, v1alpha1.ReasonSecretInvalid}
	return deleteAttempt{problem: result.Problem, final: slices.Contains(lasting, result.Problem.Reason), declared: result.Declared}
}

func (p *pass) announceDeletion(attempt deleteAttempt, declared *v1alpha1.Declared) {
	if !attempt.deleted {
		p.emit(eventQueueLeft, nil, "Queue %q was left on the broker at %s. %s", p.wq.QueueName(), declared.Broker, attempt.problem.Message)
		return
	}
	p.emit(eventDeleted, nil, "Deleted queue %q, with its dead-letter and retry queues.", p.wq.QueueName())
	if attempt.problem.Exists() {
		p.emit(eventQueueLeft, nil, "One of extraQueues was left on the broker. %s", attempt.problem.Message)
	}
}

// reportDelay says in the status why the deletion waits, if that is known. The other conditions keep their verdicts.
func (p *pass) reportDelay(ctx context.Context, cause problem.Problem, state *state) error {
	if !cause.Exists() {
		return nil
	}
	findings := queueDeclared.Errors(problem.New(cause.Reason,
		"The queue cannot be deleted yet, and is left on the broker if that lasts for two minutes. %s", cause.Message))
	for _, c := range p.previous.Conditions {
		if condition := status.Condition(c.Type); condition != queueDeclared {
			findings = append(findings, condition.Unchanged()...)
		}
	}
	next := p.previous.DeepCopy()
	p.recordFindings(ctx, next, findings, state.history)
	state.status = next
	return p.writeStatus(ctx, next, false, &state.writes)
}
