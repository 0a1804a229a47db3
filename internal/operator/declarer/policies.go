package declarer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
)

// A policyWriter makes the policy writes of one pass. It works for all tasks at once, since their
// queues share policies.
type policyWriter struct {
	// queues are those whose policy is to be set or removed, by name.
	queues map[string]*queueTask
	// reader makes the writes that are for no task.
	reader *user
}

// newPolicyWriter fails each task that needs a policy, but whose user may not set one.
func newPolicyWriter(tasks []*task, reader *user) *policyWriter {
	w := &policyWriter{queues: map[string]*queueTask{}, reader: reader}
	for _, t := range tasks {
		for _, q := range t.queues {
			w.add(q)
		}
	}
	return w
}

func (w *policyWriter) add(q *queueTask) {
	setsPolicy := q.plan != nil && !q.plan.KeepPolicy
	if !setsPolicy && !q.deleted {
		return
	}
	if !q.task.user.mayUsePolicies() {
		if setsPolicy && len(q.plan.Policy.Definition) > 0 {
			q.task.fail(q.task.user.access.NoPolicies)
		}
		return
	}
	// Of two WorkQueues that desire one queue, the older has fewer claims against it. Its policy then
	// proves its claim to the other.
	other := w.queues[q.desired.Name]
	if other == nil || len(q.desired.Claims) < len(other.desired.Claims) {
		w.queues[q.desired.Name] = q
	}
}

// write puts each planned queue in its policy, takes the deleted ones out, and splits any policy whose
// pattern is too long. All joins come before the leaves, so that no queue is without its settings.
func (w *policyWriter) write(ctx context.Context, vhost *topology.Vhost, existing []topology.Policy) {
	sharing := topology.Share(existing, w.members(), vhost.Version)
	for _, change := range sharing.Joins() {
		if accepted := w.apply(ctx, change, "Put queues in a policy"); accepted {
			sharing.Record(change)
			w.noteJoined(vhost, change)
			vhost.RecordPolicy(change.Policy)
		}
	}
	for _, change := range sharing.Leaves() {
		if accepted := w.apply(ctx, change, "Took queues out of a policy"); accepted {
			sharing.Record(change)
		}
	}
	for queue, name := range sharing.PolicyNames() {
		w.queues[queue].policyName = name
	}
}

func (w *policyWriter) members() []topology.Member {
	var members []topology.Member
	for _, name := range slices.Sorted(maps.Keys(w.queues)) {
		q := w.queues[name]
		member := topology.Member{Namespace: q.desired.Namespace, Queue: name}
		if q.plan != nil {
			member.Policy = q.plan.Policy
		}
		members = append(members, member)
	}
	return members
}

// noteJoined takes the vhost as it was before the change.
func (w *policyWriter) noteJoined(vhost *topology.Vhost, change topology.PolicyChange) {
	created := Change{Kind: KindPolicy, Description: fmt.Sprintf("policy %q", change.Policy.Name)}
	for _, queue := range change.For {
		t := w.queues[queue].task
		// The broker's own ack timeout is looked up in the background, so it is raised only in a later pass.
		created.IsFollowUp = vhost.LacksOnlyAckTimeout(queue, change.Policy)
		// A queue that only moves out of an oversized policy lacked nothing, so that is no repair.
		if !vhost.HasPolicyLike(queue, change.Policy) && !slices.Contains(t.changes, created) {
			t.changes = append(t.changes, created)
		}
	}
}

// apply makes one write, and logs the message if the broker accepts it. It tries the user of each
// queue that the write is for, since one that has lost its rights must not fail the others.
func (w *policyWriter) apply(ctx context.Context, change topology.PolicyChange, message string) (accepted bool) {
	logger := log.FromContext(ctx).WithValues("policy", change.Policy.Name)
	if len(change.For) == 0 {
		// This changes no queue's settings, so any user may do it.
		if err := w.reader.client.ChangePolicy(ctx, change); err != nil {
			logger.Error(err, "Could not split a policy whose pattern is too long")
			return false
		}
		logger.Info("Split a policy whose pattern was too long")
		return true
	}

	answers := map[*user]error{}
	var lastAnswer error
	worthTrying := true
	for _, queue := range change.For {
		t := w.queues[queue].task
		if _, answered := answers[t.user]; !answered {
			if worthTrying {
				lastAnswer = t.user.client.ChangePolicy(ctx, change)
				worthTrying = rabbitmq.DependsOnCredentials(lastAnswer) || rabbitmq.KindOf(lastAnswer) == rabbitmq.PermissionDenied
			}
			answers[t.user] = lastAnswer
		}
		if err := answers[t.user]; err != nil {
			t.fail(err)
		}
	}
	if lastAnswer != nil {
		return false
	}
	logger.Info(message, "queues", change.For)
	return true
}
