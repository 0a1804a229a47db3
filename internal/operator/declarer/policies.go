package declarer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"workqueue.dev/operator/internal/broker/topology"
)

// Turns keep the declarers that reach one vhost by different addresses from writing over each other's policies.
type Turns struct {
	mu   sync.Mutex
	busy map[[2]string]chan struct{}
}

// take waits only so long, since a server that pretends to be the cluster could keep its turn.
func (t *Turns) take(ctx context.Context, cluster, vhost string) (done func()) {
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

// NewTurns are for all declarers of a process.
func NewTurns() *Turns { return &Turns{busy: map[[2]string]chan struct{}{}} }

// sharePolicies puts each planned queue in its policy, and takes the deleted ones out.
func (p *pass) sharePolicies(ctx context.Context, vhost *topology.Vhost, existing []topology.Policy) {
	jobs := map[string]*job{}
	for _, t := range p.tasks {
		for _, j := range t.jobs {
			switch other := jobs[j.want.Queue]; {
			case !j.removed && (j.plan == nil || j.plan.KeepPolicy):
			case t.access.NoPolicies.Exists():
				if j.noPolicy = !j.removed && len(j.plan.Policy.Definition) > 0; j.noPolicy {
					t.fail(t.access.NoPolicies)
				}
			case other == nil || len(j.want.Rivals) < len(other.want.Rivals):
				jobs[j.want.Queue] = j // of two that want one queue, the older; its policy then tells the other
			}
		}
	}
	var members []topology.Member
	for _, queue := range slices.Sorted(maps.Keys(jobs)) {
		member := topology.Member{Namespace: jobs[queue].want.Namespace, Queue: queue}
		if plan := jobs[queue].plan; plan != nil {
			member.Policy = plan.Policy
		}
		members = append(members, member)
	}

	write := func(change topology.PolicyChange, message string) error {
		err := jobs[change.For[0]].Client.ChangePolicy(ctx, change)
		if err == nil {
			log.FromContext(ctx).Info(message, "policy", change.Policy.Name, "queues", change.For)
		}
		for _, queue := range change.For {
			jobs[queue].fail(err)
		}
		return err
	}
	sharing := topology.Share(existing, members)
	for _, change := range sharing.Joins {
		err := write(change, "Put queues in a policy")
		if err == nil {
			vhost.SetPolicy(change.Policy)
		}
		for _, queue := range change.For {
			if j := jobs[queue]; err != nil {
				j.noPolicy = true
			} else if made := fmt.Sprintf("policy %q", change.Policy.Name); !slices.Contains(j.changes, made) {
				j.made("%s", made)
			}
		}
	}
	for _, change := range sharing.Leaves {
		// One whose join has failed has nowhere else to be.
		if !slices.ContainsFunc(change.For, func(queue string) bool { return jobs[queue].noPolicy }) {
			_ = write(change, "Took queues out of a policy") // its jobs have the error
		}
	}
	for queue, j := range jobs {
		if !j.noPolicy {
			j.policy = sharing.PolicyOf[queue]
		}
	}
}
