package declarer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// makeWorkQueues comes first and lists again, since only the broker knows its default queue type.
func (p *pass) makeWorkQueues(ctx context.Context, vhost *topology.Vhost) error {
	madeAny := false
	for _, t := range p.tasks {
		typeBefore := func(j *job) string { return strings.ToLower(string(t.before().Queue(j.want.Name).Type)) }
		mainType := cmp.Or(vhost.Queues[t.Desired.Queues[0].Name].Type, typeBefore(t.jobs[0]))
		for i, j := range t.jobs {
			if _, exists := vhost.Queues[j.want.Name]; exists || t.Desired.Delete || j.yields {
				continue
			}
			// A queue that is made again keeps its type, and a new one takes the main queue's.
			made := p.declare(ctx, j, j.want.Declaration(cmp.Or(typeBefore(j), mainType)))
			if madeAny = madeAny || made; !made && i == 0 && t.before() == nil {
				t.jobs = t.jobs[:1] // there would be no status to record the others in
				break
			}
		}
	}
	if !madeAny {
		return nil
	}
	return p.withReader(func() error {
		queues, err := p.reader.client.Queues(ctx)
		for _, queue := range queues {
			vhost.Queues[queue.Name] = queue
		}
		return err
	})
}

// had tells whether the status records a queue as the job's own or its helper.
func (j *job) had(queue string) bool {
	before := j.before().Queue(j.want.Name)
	return before.Name == queue || slices.Contains(before.Helpers, queue)
}

// declare makes a queue that the listing leaves out. So it does with one that is unavailable, which
// a passive declare tells apart.
func (p *pass) declare(ctx context.Context, j *job, queue topology.Declaration) bool {
	made := j.change(ctx, func() error {
		if j.had(queue.Name) {
			_, err := j.link.Inspect(ctx, queue.Name)
			if err == nil {
				return topology.Unavailable(queue.Name)
			} else if problem.From(err, "").Reason != v1alpha1.ReasonQueueNotFound {
				return err
			}
		}
		return j.link.DeclareQueue(ctx, queue)
	}, "Declared a queue", "queue", queue.Name)
	if made {
		j.made("queue %q", queue.Name)
		p.declared(queue.Name)
	}
	return made
}

// prepareFailures makes the place for failed messages before a policy sends any there.
func (p *pass) prepareFailures(ctx context.Context, j *job) {
	var boundBefore []v1alpha1.Binding
	if before := j.before(); before != nil && j == j.jobs[0] {
		boundBefore = before.Bindings
	}
	work, plan := j.want.Name, j.vhost.Plan(j.want, boundBefore)
	j.plan, j.problem = &plan, j.problem.And(plan.Conflict)
	j.inForce = j.lastInForce()
	j.ackTimeoutAtStart = j.vhost.AckTimeoutOf(work)
	dead := contract.DeadQueue(work)
	var missing []string
	for _, helper := range plan.Declare {
		// Under a queue limit the first free place must go to the dead queue, which alone can keep failures.
		behindDead := slices.Contains(missing, dead) && !j.had(dead)
		if behindDead || !p.declare(ctx, j, helper) {
			missing = append(missing, helper.Name)
		}
	}
	plan.Helpers = slices.DeleteFunc(plan.Helpers, func(name string) bool { return slices.Contains(missing, name) && !j.had(name) })
	if ready := len(missing) == 0 && (plan.Route == nil || j.addBinding(ctx, *plan.Route)); !ready {
		// The old way for failures stays until the new one works. With none, the dead queue will do.
		plan.Unbind = slices.DeleteFunc(plan.Unbind, func(b topology.Binding) bool { return b.FailedIn != "" })
		deadExists := slices.Contains(plan.Helpers, dead) && !slices.Contains(missing, dead)
		if routed := j.vhost.Routed(work) || deadExists && j.addBinding(ctx, topology.FailureRoute(work, dead)); !routed {
			j.vhost.Unrouted(j.want, &plan)
		}
	}
	j.hazard = j.hazard.And(plan.Hazard)
	if j == j.jobs[0] {
		plan.Caveat = plan.Caveat.And(p.facts.ackTimeout.Load().doubt(j.want))
	}
	if !strings.Contains(j.caveat.Message, plan.Caveat.Message) {
		j.caveat = j.caveat.And(plan.Caveat)
	}
}

func (t *task) checkWatched() {
	var declared []string
	for _, want := range t.Desired.Queues {
		declared = append(declared, want.Name)
	}
	missing, dropping := t.vhost.Watched(t.Desired.Undeclared, declared)
	if t.caveat = t.caveat.And(missing); t.Desired.KeepRejected && !t.access.NoPolicies.Exists() {
		t.hazard = t.hazard.And(dropping)
	}
}

// deleteQueues removes only what the status records. The main queue decides for all.
func (t *task) deleteQueues(ctx context.Context) {
	if !t.here {
		t.fail(problem.New(v1alpha1.ReasonSecretInvalid, "The Secret names another broker or vhost than the one that the queue was declared in."))
		return
	}
	waiting := false
	for i, j := range t.jobs {
		work := j.want.Name
		if j.yields || !j.had(work) {
			continue
		}
		keep := j.want.MayBeTaken(t.cluster)
		if queue, exists := t.vhost.Queues[work]; exists {
			keep = topology.Conflict(j.want, queue).And(keep)
		}
		if t.problem = t.problem.And(keep); keep.Exists() && i == 0 {
			return
		} else if keep.Exists() {
			waiting = waiting || keep.Reason == v1alpha1.ReasonPending
			continue
		}
		// The work queue goes first, while its failures still have a place.
		for _, name := range append([]string{work}, t.vhost.HelpersOf(work)...) {
			if !t.change(ctx, func() error { return t.link.DeleteQueue(ctx, name) }, "Deleted a queue", "queue", name) {
				return
			}
		}
		j.removed = true
	}
	t.deleted = !waiting
}
