package declarer

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// maxStatusAuxiliaryQueues is the most that a status holds for one work queue.
const maxStatusAuxiliaryQueues = 127

// A queueTask is the part of a task that concerns one work queue and its auxiliary queues.
type queueTask struct {
	task    *task
	desired topology.DesiredQueue

	// taken is true if another WorkQueue has the queue.
	taken bool
	// deleted is true once the pass has deleted the queue and its auxiliary queues.
	deleted bool
	// plan is nil unless the queue exists and is the task's to set up.
	plan *topology.Plan
	// policyName is set once the queue is in the policy that it needs.
	policyName string
	// inForce starts as what the status records, and changes only with an answer from the broker.
	inForce v1alpha1.InForce
	// ackTimeoutAtStart is the queue's before the pass wrote any policy.
	ackTimeoutAtStart time.Duration
}

func (q *queueTask) isMain() bool { return q == q.task.main() }

func (q *queueTask) exists() bool {
	_, exists := q.task.vhost.Queues[q.desired.Name]
	return exists
}

// previous is what the status records of the queue in this vhost, or the zero value.
func (q *queueTask) previous() v1alpha1.DeclaredQueue { return q.task.previous().Queue(q.desired.Name) }

func (q *queueTask) wasDeclared() bool { return q.previous().Name != "" }

// previousType is spelled as the broker spells it.
func (q *queueTask) previousType() string { return strings.ToLower(string(q.previous().Type)) }

// isOnRecord tells whether the status records a name as that of the work queue or of an auxiliary queue.
func (q *queueTask) isOnRecord(name string) bool {
	previous := q.previous()
	return previous.Name == name || slices.Contains(previous.Helpers, name)
}

// create declares the work queue or an auxiliary queue, which the listing has left out.
func (q *queueTask) create(ctx context.Context, queue topology.Declaration) (created bool) {
	created = q.task.try(ctx, func(conn *rabbitmq.Connection) error {
		if q.isOnRecord(queue.Name) {
			// The listing also leaves out a queue that is unavailable. A passive declare tells the two apart.
			_, err := conn.Inspect(ctx, queue.Name)
			if err == nil {
				return rabbitmq.QueueUnavailableError(queue.Name)
			}
			if rabbitmq.KindOf(err) != rabbitmq.QueueNotFound {
				return err
			}
		}
		return conn.DeclareQueue(ctx, queue)
	})
	if created {
		q.task.log.Info("Declared a queue", "queue", queue.Name)
		q.task.noteCreated(KindQueue, "queue %q", queue.Name)
		q.task.queueDeclared(queue.Name)
	}
	return created
}

// makePlan also notes what is in force before anything is changed.
func (q *queueTask) makePlan() {
	var previousBindings []v1alpha1.Binding
	if q.isMain() {
		previousBindings = q.task.previousBindings()
	}
	if !q.task.user.mayUsePolicies() {
		// Such a user can have a WorkQueue that needs no policy, which this alone must not spoil.
		q.desired.LiftsDeliveryLimit = false
	}
	q.plan = new(topology.NewPlan(q.task.vhost, q.desired, previousBindings))
	q.task.report(q.plan.Conflict)

	q.ackTimeoutAtStart = q.task.vhost.AckTimeoutOf(q.desired.Name)
	q.inForce = q.previous().InForce
	if !q.wasDeclared() {
		q.inForce = v1alpha1.InForce{Failures: v1alpha1.FailuresNeverKept}
	}
}

// prepareForFailures creates the auxiliary queues and the route to them. Where that fails, it changes
// the rest of the plan, so that no failed message is sent where nothing would take it.
func (q *queueTask) prepareForFailures(ctx context.Context) {
	missing := q.createAuxiliaryQueues(ctx)
	if len(missing) == 0 {
		if q.plan.FailureRoute == nil {
			return
		}
		if bound := q.task.bind(ctx, *q.plan.FailureRoute); bound {
			return
		}
	}

	// The old route stays until the new one works.
	work := q.desired.Name
	q.plan.Unbind = slices.DeleteFunc(q.plan.Unbind, topology.Binding.IsFailureRoute)
	if q.task.vhost.HasFailureRoute(work) {
		return
	}

	// With no route at all, one to the dead-letter queue will do.
	dead := contract.DeadQueue(work)
	if slices.Contains(q.plan.Auxiliary, dead) && !slices.Contains(missing, dead) {
		if bound := q.task.bind(ctx, topology.RouteToDeadQueue(work)); bound {
			return
		}
	}
	q.plan.AdjustForMissingRoute(q.task.vhost, q.desired)
}

// createAuxiliaryQueues names those that are still missing afterwards. They leave the plan, and so
// stay out of the status, unless they are on record already.
func (q *queueTask) createAuxiliaryQueues(ctx context.Context) (missing []string) {
	dead := contract.DeadQueue(q.desired.Name)
	for _, queue := range q.plan.Declare {
		// Under a queue limit the first free place must go to the dead-letter queue, which alone can
		// keep failures. It comes first in the plan.
		waitsForDeadQueue := slices.Contains(missing, dead) && !q.isOnRecord(dead)
		if waitsForDeadQueue {
			missing = append(missing, queue.Name)
		} else if created := q.create(ctx, queue); !created {
			missing = append(missing, queue.Name)
		}
	}
	q.plan.Auxiliary = slices.DeleteFunc(q.plan.Auxiliary, func(name string) bool {
		return slices.Contains(missing, name) && !q.isOnRecord(name)
	})
	return missing
}

// whyKeep says why the queue must not be deleted: it is not the one that the spec describes, or it may
// be another WorkQueue's.
func (q *queueTask) whyKeep() problem.Problem {
	claim := topology.PossibleClaim(q.desired, q.task.cluster)
	if queue, exists := q.task.vhost.Queues[q.desired.Name]; exists {
		return topology.Conflict(q.desired, queue).And(claim)
	}
	return claim
}

// delete removes the work queue first, while its failures still have a place.
func (q *queueTask) delete(ctx context.Context) {
	work := q.desired.Name
	for _, name := range append([]string{work}, q.task.vhost.AuxiliaryQueuesOf(work)...) {
		if !q.task.try(ctx, func(conn *rabbitmq.Connection) error { return conn.DeleteQueue(ctx, name) }) {
			return
		}
		q.task.log.Info("Deleted a queue", "queue", name)
	}
	q.deleted = true
}

// reportUnverified is for a queue whose policy the broker does not show.
func (q *queueTask) reportUnverified() {
	if q.inForce.Failures.Dropped() && q.desired.Action != v1alpha1.FailureDiscard {
		q.task.report(problem.New(v1alpha1.ReasonFailuresNotKept,
			"The broker does not show the policy of queue %q, so its failures are not known to be kept.", q.desired.Name))
	}
}

// verifyFailures records whether the broker keeps the queue's failed messages.
func (q *queueTask) verifyFailures(vhost *topology.Vhost, policy topology.AppliedPolicy, routes topology.Routes) {
	dropped := topology.DroppedFailures(vhost, vhost.Queues[q.desired.Name], policy, routes)
	onceKept := q.inForce.Failures == v1alpha1.FailuresKept || q.inForce.Failures == v1alpha1.FailuresNoLongerKept
	switch {
	case !dropped.Exists():
		q.inForce.Failures = v1alpha1.FailuresKept
	case onceKept:
		q.inForce.Failures = v1alpha1.FailuresNoLongerKept
	default:
		q.inForce.Failures = v1alpha1.FailuresNeverKept
	}
	if q.desired.Action != v1alpha1.FailureDiscard {
		q.task.report(dropped)
	}
}

// verifyAckTimeout records the timeout that the broker enforces, and when it changed, if running
// consumers miss such a change.
func (q *queueTask) verifyAckTimeout(vhost *topology.Vhost, policy topology.AppliedPolicy, now time.Time) {
	queue := vhost.Queues[q.desired.Name]
	timeout, known := policy.AckTimeout(queue, vhost.Version)
	if !known {
		return
	}
	if q.ackTimeoutHasChanged(timeout) && vhost.Version.ConsumersKeepAckTimeout(queue) {
		q.inForce.AckTimeoutChangeTime = new(metav1.NewTime(now).Rfc3339Copy())
	}
	q.inForce.AckTimeout = ""
	if timeout > 0 {
		q.inForce.AckTimeout = v1alpha1.Duration(timeout.String())
	}
}

func (q *queueTask) ackTimeoutHasChanged(timeout time.Duration) bool {
	if verifiedBefore := q.previous().InForce.Failures != ""; verifiedBefore {
		return timeout != q.inForce.AckTimeout.Or(0)
	}
	// With nothing on record, the queue's consumers have what the pass found when it began. A user that
	// may not set policies has changed nothing.
	return q.task.user.mayUsePolicies() && timeout != q.ackTimeoutAtStart
}

// status stays as it was for a queue that the pass has not planned.
func (q *queueTask) status() v1alpha1.DeclaredQueue {
	if q.plan == nil {
		return q.previous()
	}
	queue := q.task.vhost.Queues[q.desired.Name]
	return v1alpha1.DeclaredQueue{
		Name:    queue.Name,
		Type:    topology.APIType(queue.Type),
		Helpers: atMost(maxStatusAuxiliaryQueues, q.plan.Auxiliary),
		InForce: q.inForce,
	}
}
