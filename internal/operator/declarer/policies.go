package declarer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// VhostLocks keep the declarers that reach one vhost by different addresses from writing over each other's policies.
type VhostLocks struct {
	mu   sync.Mutex
	busy map[[2]string]chan struct{}
}

// take waits only so long, since a server that pretends to be the cluster could keep its turn.
func (t *VhostLocks) take(ctx context.Context, cluster, vhost string) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for key := [2]string{cluster, vhost}; cluster != "" && ctx.Err() == nil; {
		t.mu.Lock()
		other := t.busy[key]
		if other == nil {
			defer t.mu.Unlock()
			mine := make(chan struct{})
			t.busy[key] = mine
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.busy, key)
				close(mine)
			}
		}
		t.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
		}
	}
	return func() {}
}

// NewVhostLocks are for all declarers of a process.
func NewVhostLocks() *VhostLocks { return &VhostLocks{busy: map[[2]string]chan struct{}{}} }

// sharePolicies puts each planned queue in its policy, takes the deleted ones out, and splits any
// policy whose pattern is too long.
func (p *pass) sharePolicies(ctx context.Context, vhost *topology.Vhost, existing []topology.Policy) {
	jobs := p.policyJobs()
	var members []topology.Member
	for _, queue := range slices.Sorted(maps.Keys(jobs)) {
		member := topology.Member{Namespace: jobs[queue].want.Namespace, Queue: queue}
		if plan := jobs[queue].plan; plan != nil {
			member.Policy = plan.Policy
		}
		members = append(members, member)
	}

	sharing := topology.Share(existing, members, vhost.Version)
	for _, change := range sharing.Joins() {
		if !p.changePolicy(ctx, change, jobs, "Put queues in a policy") {
			continue
		}
		sharing.Record(change)
		made := fmt.Sprintf("policy %q", change.Policy.Name)
		for _, queue := range change.For {
			// A queue that only moves out of an oversized policy lacked nothing, so that is no repair.
			if j := jobs[queue]; !vhost.HasPolicyLike(queue, change.Policy) && !slices.Contains(j.changes, made) {
				j.made("%s", made)
			}
		}
		vhost.SetPolicy(change.Policy)
	}
	for _, change := range sharing.Leaves() {
		if p.changePolicy(ctx, change, jobs, "Took queues out of a policy") {
			sharing.Record(change)
		}
	}
	for queue, name := range sharing.PolicyNames() {
		jobs[queue].policy = name
	}
}

// policyJobs are the jobs that decide on their queue's policy, by the queue's name.
func (p *pass) policyJobs() map[string]*job {
	jobs := map[string]*job{}
	for _, t := range p.tasks {
		for _, j := range t.jobs {
			switch other := jobs[j.want.Name]; {
			case !j.removed && (j.plan == nil || j.plan.KeepPolicy):
			case t.access.NoPolicies.Exists():
				if !j.removed && len(j.plan.Policy.Definition) > 0 {
					t.fail(t.access.NoPolicies)
				}
			case other == nil || len(j.want.Claims) < len(other.want.Claims):
				jobs[j.want.Name] = j // of two that want one queue, the older; its policy then tells the other
			}
		}
	}
	return jobs
}

// changePolicy makes one write, and tells whether the broker accepted it. It tries the login of each
// job that the write is for, since one that has lost its rights must not fail the others.
func (p *pass) changePolicy(ctx context.Context, change topology.PolicyChange, jobs map[string]*job, message string) bool {
	logger := log.FromContext(ctx).WithValues("policy", change.Policy.Name)
	if len(change.For) == 0 {
		// This changes no queue's settings, so any login may do it.
		if err := p.reader.client.ChangePolicy(ctx, change); err != nil {
			logger.Error(err, "Could not split a policy whose pattern is too long")
			return false
		}
		logger.Info("Split a policy whose pattern was too long")
		return true
	}

	answers := map[*login]error{}
	var answer error
	mayDependOnLogin := true
	for _, queue := range change.For {
		j := jobs[queue]
		if _, tried := answers[j.login]; !tried {
			if mayDependOnLogin {
				answer = j.Client.ChangePolicy(ctx, change)
				mayDependOnLogin = rabbitmq.AboutTheLogin(answer) || problem.From(answer, "").Reason == v1alpha1.ReasonPermissionDenied
			}
			answers[j.login] = answer
		}
		j.fail(answers[j.login])
	}
	if answer != nil {
		return false
	}
	logger.Info(message, "queues", change.For)
	return true
}
