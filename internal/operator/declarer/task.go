package declarer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// maxStatusBindings is the most bindings that a status holds.
const maxStatusBindings = 512

// A task is one WorkQueue's request within a pass. It goes on after a failure wherever that is safe,
// and collects the problems.
type task struct {
	desired       DesiredState
	user          *user
	log           logr.Logger
	queueDeclared func(queue string)

	// recorded is what the status says was declared, and recordedHere is true if that was in this vhost.
	recorded     *v1alpha1.Declared
	recordedHere bool
	cluster      string
	// vhost is as the task's user may see it.
	vhost *topology.Vhost
	// queues has one for each desired queue, the main one first.
	queues []*queueTask
	// refusedDetours outlasts the pass.
	refusedDetours refusedDetours

	// The rest goes into the Result.
	mainQueueTaken problem.Problem
	problem        problem.Problem
	hazard         problem.Problem
	caveat         problem.Problem
	changes        []Change
	deleted        bool
}

func (t *task) main() *queueTask { return t.queues[0] }

// previous is what was declared in this vhost before, or nil.
func (t *task) previous() *v1alpha1.Declared {
	if t.recordedHere {
		return t.recorded
	}
	return nil
}

func (t *task) previousBindings() []v1alpha1.Binding {
	if previous := t.previous(); previous != nil {
		return previous.Bindings
	}
	return nil
}

func (t *task) statesAnExchangeType() bool {
	return slices.ContainsFunc(t.main().desired.Bindings, func(b v1alpha1.Binding) bool { return b.ExchangeType != "" })
}

// setCluster also recognises a status that was recorded at another address of the same cluster.
func (t *task) setCluster(cluster string) {
	t.cluster = cluster
	if cluster == "" || t.recorded == nil {
		return
	}
	if t.recorded.Cluster == cluster && t.recorded.Vhost == t.user.client.Endpoint.Vhost {
		t.recordedHere = true
	}
}

// checkClaims finds the queues that other WorkQueues have.
func (t *task) checkClaims() {
	for _, q := range t.queues {
		taken := topology.ProvenClaim(t.vhost, q.desired, t.cluster, q.wasDeclared())
		q.taken = taken.Exists()
		if q.isMain() {
			t.mainQueueTaken = taken
		} else if !t.mainQueueTaken.Exists() {
			t.report(taken)
		}
	}
}

// createWorkQueues creates those that are missing, and tells whether there was any.
func (t *task) createWorkQueues(ctx context.Context) (createdAny bool) {
	mainType := cmp.Or(t.vhost.Queues[t.main().desired.Name].Type, t.main().previousType())
	for _, q := range t.queues {
		if q.exists() || q.taken {
			continue
		}
		// A queue that is made again keeps its type, and a new one takes the main queue's.
		defaultType := cmp.Or(q.previousType(), mainType)
		if created := q.create(ctx, q.desired.Declaration(defaultType)); created {
			createdAny = true
		} else if q.isMain() && t.previous() == nil {
			// There would be no status to record the extra queues in, so they have to wait.
			t.queues = t.queues[:1]
			break
		}
	}
	return createdAny
}

// prepareQueues plans each work queue that exists, and makes a place for its failures.
func (t *task) prepareQueues(ctx context.Context, broker *brokerInfo) {
	for _, q := range t.queues {
		if !q.exists() || q.taken {
			continue
		}
		q.makePlan()
		q.prepareForFailures(ctx)

		t.hazard = t.hazard.And(q.plan.Hazard)
		caveat := q.plan.Caveat
		if q.isMain() {
			caveat = caveat.And(broker.ackTimeoutCaveat(q.desired))
		}
		t.caveat = addOnce(t.caveat, caveat)
	}
}

// updateBindings carries out the last steps of each plan.
func (t *task) updateBindings(ctx context.Context) {
	for _, q := range t.queues {
		if q.plan == nil {
			continue
		}
		for _, exchange := range q.plan.Exchanges {
			t.createExchange(ctx, exchange)
		}
		allBound := true
		for _, binding := range q.plan.Bind {
			if bound := t.bind(ctx, binding); !bound {
				allBound = false
			}
		}
		for _, binding := range q.plan.Unbind {
			// An old binding stays until the new ones work, or messages would have nowhere to go. An old
			// failure route is still in the plan only if the new one works.
			if allBound || binding.IsFailureRoute() {
				t.unbind(ctx, binding)
			}
		}
	}
}

// rerouteFormerQueues leads the failures of an extra queue that is no longer declared straight to its
// dead-letter queue, since nothing moves them on from the failed queue any more.
func (t *task) rerouteFormerQueues(ctx context.Context) {
	for _, former := range t.previous().All() {
		if slices.Contains(t.desiredNames(), former.Name) {
			continue
		}
		_, hasDeadQueue := t.vhost.Queues[contract.DeadQueue(former.Name)]
		hadRetries := slices.Contains(former.Helpers, contract.FailedQueue(former.Name))
		if !hasDeadQueue || !hadRetries {
			continue
		}
		if bound := t.bind(ctx, topology.RouteToDeadQueue(former.Name)); bound {
			t.unbind(ctx, topology.RouteToFailedQueue(former.Name))
		}
	}
}

func (t *task) checkUndeclaredQueues() {
	missing, dropping := topology.CheckUndeclared(t.vhost, t.desired.Undeclared, t.desiredNames())
	t.caveat = t.caveat.And(missing)
	// Without the policies, every queue would seem to drop its failures.
	if t.desired.KeepRejected && t.user.mayUsePolicies() {
		t.hazard = t.hazard.And(dropping)
	}
}

func (t *task) desiredNames() []string {
	var names []string
	for _, queue := range t.desired.Queues {
		names = append(names, queue.Name)
	}
	return names
}

// deleteQueues removes only what the status records. If the main queue has to stay, so do all.
func (t *task) deleteQueues(ctx context.Context) {
	if !t.recordedHere {
		t.report(problem.New(v1alpha1.ReasonSecretInvalid,
			"The Secret names another broker or vhost than the one that the queue was declared in."))
		return
	}
	anyUndecided := false
	for _, q := range t.queues {
		if q.taken || !q.wasDeclared() {
			continue
		}
		if keep := q.whyKeep(); keep.Exists() {
			t.report(keep)
			if q.isMain() {
				return
			}
			if keep.Reason == v1alpha1.ReasonPending {
				anyUndecided = true
			}
			continue
		}
		q.delete(ctx)
		if !q.deleted {
			return
		}
	}
	t.deleted = !anyUndecided
}

// result is called once the pass has ended, however far it got.
func (t *task) result() Result {
	result := Result{
		Deleted: t.deleted,
		Problem: t.mainQueueTaken.And(t.problem),
		Caveat:  t.hazard.And(t.caveat),
		Changes: t.changes,
	}
	if t.mainQueueTaken.Exists() {
		return result
	}
	if t.main().plan == nil {
		result.Declared = t.previous()
		return result
	}
	result.Declared = t.status()
	for _, q := range t.queues {
		if q.plan != nil {
			queue := t.vhost.Queues[q.desired.Name]
			result.Queues = append(result.Queues, Queue{Name: queue.Name, Arguments: slices.Sorted(maps.Keys(queue.Arguments))})
		}
	}
	return result
}

// status needs a plan for the main queue.
func (t *task) status() *v1alpha1.Declared {
	main := t.main().status()
	bindings := t.vhost.ExistingBindings(t.main().desired, t.previousBindings())
	declared := &v1alpha1.Declared{
		Broker:   t.user.client.Endpoint.Address,
		Cluster:  t.cluster,
		Vhost:    t.user.client.Endpoint.Vhost,
		Type:     main.Type,
		Queues:   append([]string{main.Name}, main.Helpers...),
		Bindings: atMost(maxStatusBindings, bindings),
		Policy:   t.main().policyName,
		InForce:  main.InForce,
	}
	if previous := t.previous(); previous != nil && declared.Cluster == "" {
		declared.Cluster = previous.Cluster
	}
	for _, q := range t.queues[1:] {
		if extra := q.status(); extra.Name != "" && !q.taken {
			declared.ExtraQueues = append(declared.ExtraQueues, extra)
		}
	}
	return declared
}

func (t *task) createExchange(ctx context.Context, exchange topology.Exchange) {
	if t.vhost.Exchanges[exchange.Name] != "" {
		return // Another task of this pass has created it.
	}
	if !t.try(ctx, func(conn *rabbitmq.Connection) error { return conn.DeclareExchange(ctx, exchange) }) {
		return
	}
	t.vhost.Exchanges[exchange.Name] = exchange.Type
	t.log.Info("Declared an exchange", "exchange", exchange.Name, "type", exchange.Type)
	t.noteCreated(KindExchange, "exchange %q", exchange.Name)
}

func (t *task) bind(ctx context.Context, binding topology.Binding) (bound bool) {
	bound = t.try(ctx, func(conn *rabbitmq.Connection) error { return conn.Bind(ctx, binding) })
	t.vhost.RecordBinding(binding, bound)
	if !bound {
		return false
	}
	t.log.Info("Bound a queue", "queue", binding.Queue, "exchange", binding.Exchange, "routingKey", binding.RoutingKey)
	if binding.IsFailureRoute() {
		t.noteCreated(KindBinding, "the binding of %q to %q", binding.Queue, binding.Exchange)
	} else {
		t.noteCreated(KindBinding, "the binding to %q with key %q", binding.Exchange, binding.RoutingKey)
	}
	return true
}

func (t *task) unbind(ctx context.Context, binding topology.Binding) {
	if !t.try(ctx, func(conn *rabbitmq.Connection) error { return conn.Unbind(ctx, binding) }) {
		return
	}
	t.vhost.RecordBinding(binding, false)
	t.log.Info("Unbound a queue", "queue", binding.Queue, "exchange", binding.Exchange, "routingKey", binding.RoutingKey)
}

// try makes an AMQP request as the task's user, and reports a failure.
func (t *task) try(ctx context.Context, request func(*rabbitmq.Connection) error) (succeeded bool) {
	err := t.user.connect(ctx)
	if err == nil {
		err = request(t.user.conn)
	}
	if err != nil {
		t.fail(err)
		return false
	}
	return true
}

// fail reports an error of the broker client.
func (t *task) fail(err error) {
	t.problem = addOnce(t.problem, rabbitmq.ErrorOf(err, rabbitmq.RequestRefused).Problem())
}

func (t *task) report(found problem.Problem) {
	t.problem = t.problem.And(found)
}

// noteCreated records something that was missing, for the WorkQueue's event.
func (t *task) noteCreated(kind ObjectKind, format string, args ...any) {
	t.changes = append(t.changes, Change{Kind: kind, Description: fmt.Sprintf(format, args...)})
}

// addOnce leaves out what has been said already, since one cause often meets each of a task's queues.
func addOnce(all, next problem.Problem) problem.Problem {
	if strings.Contains(all.Message, next.Message) {
		return all
	}
	return all.And(next)
}

func atMost[T any](limit int, list []T) []T {
	if len(list) > limit {
		return list[:limit]
	}
	return list
}
