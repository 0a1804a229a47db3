package topology

import (
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Claim is what the status of an earlier WorkQueue says: that it has declared a queue, in a vhost of
// the same name but at another address. That may be the same broker, another one, or a server that
// only pretends to be the same.
type Claim struct {
	// Namespace and Name are those of the WorkQueue.
	Namespace string
	Name      string
	Queue     string
	// Cluster identifies its broker. It is "" if the status has no identity, as when its user may not read one.
	Cluster string
}

// Problem is that of the WorkQueue that has to leave the queue alone.
func (c Claim) Problem() problem.Problem {
	return problem.New(v1alpha1.ReasonQueueInUse,
		"WorkQueue %s/%s was first to have queue %q, with its dead-letter and retry queues, so this one leaves it alone. "+
			"Use another queue name, or delete one of the two.",
		c.Namespace, c.Name, c.Queue)
}

// ProvenClaim gives the problem of the first claim on a queue that this vhost, of this cluster, bears
// out. AlreadyDeclared says whether the WorkQueue that desires the queue has declared it here before.
func ProvenClaim(vhost *Vhost, desired DesiredQueue, cluster string, alreadyDeclared bool) problem.Problem {
	for _, claim := range desired.Claims {
		policy := vhost.ourPolicies[claim.Queue]
		inClaimantsPolicy := policy != nil && strings.HasPrefix(policy.Name, policyPrefix(claim.Namespace))
		sameNamespace := claim.Namespace == desired.Namespace

		var proven bool
		if claim.Cluster == "" || cluster == "" {
			// Without identities the policy decides, unless it could be this WorkQueue's own.
			mayBeOwnPolicy := sameNamespace && alreadyDeclared
			proven = inClaimantsPolicy && !mayBeOwnPolicy
		} else {
			// Anyone can run a server that repeats an identity, so another namespace needs the policy too.
			proven = claim.Cluster == cluster && (sameNamespace || inClaimantsPolicy)
		}
		if proven {
			return claim.Problem()
		}
	}
	return problem.Problem{}
}

// PossibleClaim asks for less proof than ProvenClaim, since it decides whether messages are deleted.
// Its reason is Pending if an identity is missing, so that it cannot tell yet.
func PossibleClaim(desired DesiredQueue, cluster string) problem.Problem {
	var undecided problem.Problem
	for _, claim := range desired.Claims {
		switch {
		case claim.Cluster == "" || cluster == "":
			undecided = problem.New(v1alpha1.ReasonPending,
				"WorkQueue %s/%s has a queue %q too, and it is not known whether that is on the same broker.",
				claim.Namespace, claim.Name, claim.Queue)
		case claim.Cluster == cluster:
			return claim.Problem()
		}
	}
	return undecided
}
