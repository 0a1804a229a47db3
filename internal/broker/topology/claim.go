package topology

import (
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Claim is an earlier WorkQueue's word that it has declared a queue, in a vhost of the same name
// but at another address. That may be the same broker, another one, or one that only pretends.
type Claim struct {
	Namespace, Name, Queue string
	// Cluster is "" in a status that is from before identities, or whose login cannot read one.
	Cluster string
}

// Problem is that of the WorkQueue that yields.
func (c Claim) Problem() problem.Problem {
	return problem.New(v1alpha1.ReasonQueueInUse,
		"WorkQueue %s/%s was first to have queue %q, with its dead and retry queues, so this one leaves it alone. Use another queue name, or delete one of the two.",
		c.Namespace, c.Name, c.Queue)
}

// Taken says if one of a want's rivals has the queue in this vhost, of this cluster. Anyone can run
// a server that repeats an identity, so another namespace is believed only if the queue is in one of
// its policies here. Where an identity is missing, that policy decides, unless it could be our own.
func (v *Vhost) Taken(w DesiredQueue, cluster string, declaredHere bool) problem.Problem {
	for _, c := range w.Claims {
		policy, neighbour := v.ours[c.Queue], c.Namespace == w.Namespace
		shown := policy != nil && strings.HasPrefix(policy.Name, policyPrefix(c.Namespace))
		holds := c.Cluster == cluster && (neighbour || shown)
		if c.Cluster == "" || cluster == "" {
			holds = shown && (!neighbour || !declaredHere)
		}
		if holds {
			return c.Problem()
		}
	}
	return problem.Problem{}
}

// MayBeTaken asks less proof than Taken, since it decides whether messages are deleted.
func (w DesiredQueue) MayBeTaken(cluster string) (doubt problem.Problem) {
	for _, c := range w.Claims {
		switch {
		case c.Cluster == "" || cluster == "":
			doubt = problem.New(v1alpha1.ReasonPending,
				"WorkQueue %s/%s has a queue %q too, and it is not known whether that is on the same broker.", c.Namespace, c.Name, c.Queue)
		case c.Cluster == cluster:
			return c.Problem()
		}
	}
	return doubt
}
