package controllers

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// outranks reports whether a keeps what b wants too. The older one does. Creation times are in whole
// seconds, so a tie goes to the one that holds it already.
func outranks(a, b *v1alpha1.WorkQueue, holds func(*v1alpha1.WorkQueue) bool) bool {
	switch {
	case !a.CreationTimestamp.Equal(&b.CreationTimestamp):
		return a.CreationTimestamp.Before(&b.CreationTimestamp)
	case holds(a) != holds(b):
		return holds(a)
	}
	return compareNames(a, b) < 0
}

// oldestFirst is an order that is the same in every pass.
func oldestFirst(a, b client.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), compareNames(a, b))
}

func compareNames(a, b client.Object) int {
	return cmp.Compare(client.ObjectKeyFromObject(a).String(), client.ObjectKeyFromObject(b).String())
}

// A claim is what other WorkQueues have to say about one queue that this one declares.
type claim struct {
	// taken is set if another certainly has the queue.
	taken problem.Problem
	// rivals may have it, if their broker is the same under another address. Only the broker can tell.
	rivals []topology.Claim
}

// claimQueue believes a WorkQueue with another Secret only once that has logged in and declared, so
// that naming somebody else's broker blocks nothing.
func (p *pass) claimQueue(ctx context.Context, queue string, endpoint rabbitmq.Endpoint) (claim, error) {
	holds := func(wq *v1alpha1.WorkQueue) bool {
		declared := wq.Status.Declared
		return overlapping(declared.WorkQueues(), queue) != "" && declared.Vhost == endpoint.Vhost
	}
	comesFirst := func(other *v1alpha1.WorkQueue) bool {
		// An extra queue can be added at any time, so an older WorkQueue must not take one from its holder.
		isMainOfBoth := queue == p.wq.QueueName() && contract.Overlap(other.QueueName(), queue)
		if !isMainOfBoth && holds(other) != holds(p.wq) {
			return holds(other)
		}
		return outranks(other, p.wq, holds)
	}
	others, err := p.othersWithQueue(ctx, queue)
	if err != nil {
		return claim{}, err
	}

	var c claim
	for _, other := range others {
		rival := topology.Claim{Namespace: other.Namespace, Name: other.Name, Queue: overlapping(other.DeclaredQueues(), queue)}
		if rival.Queue == "" || !comesFirst(other) {
			continue
		}
		if sameBrokerSpec(other, p.wq) || endpoint.IsLocationOf(other.Status.Declared) {
			return claim{taken: rival.Problem()}, nil
		}
		if holds(other) {
			rival.Cluster = other.Status.Declared.Cluster
			c.rivals = append(c.rivals, rival)
		}
	}
	return c, nil
}

// othersWithQueue gives a steady order, since the declarer starts again on any change to its request.
func (p *pass) othersWithQueue(ctx context.Context, queue string) ([]*v1alpha1.WorkQueue, error) {
	var others []*v1alpha1.WorkQueue
	for _, key := range keysOfQueue(queue) {
		var list v1alpha1.WorkQueueList
		if err := p.find(ctx, &list, allNamespaces, byQueue, key); err != nil {
			return nil, err
		}
		for i := range list.Items {
			if list.Items[i].UID != p.wq.UID {
				others = append(others, &list.Items[i])
			}
		}
	}
	slices.SortFunc(others, func(a, b *v1alpha1.WorkQueue) int { return oldestFirst(a, b) })
	return others, nil
}

// overlapping gives the first of queues that is this queue, or shares an auxiliary queue with it, or else "".
func overlapping(queues []string, queue string) string {
	for _, other := range queues {
		if contract.Overlap(other, queue) {
			return other
		}
	}
	return ""
}

func sameBrokerSpec(a, b *v1alpha1.WorkQueue) bool {
	sameSecret := a.Namespace == b.Namespace && a.Spec.Broker.SecretRef == b.Spec.Broker.SecretRef
	return sameSecret && a.Spec.Broker.Vhost == b.Spec.Broker.Vhost
}

// claimDeployment gives a problem if the Deployment is another WorkQueue's.
func (p *pass) claimDeployment(ctx context.Context, d *appsv1.Deployment) (problem.Problem, error) {
	var list v1alpha1.WorkQueueList
	if err := p.find(ctx, &list, d.Namespace, byDeployment, d.Name); err != nil {
		return problem.Problem{}, err
	}
	holds := func(wq *v1alpha1.WorkQueue) bool { return wq.Name == configuredBy(d) }
	owner := p.wq
	for i := range list.Items {
		other := &list.Items[i]
		if other.UID != p.wq.UID && outranks(other, owner, holds) {
			owner = other
		}
	}
	if owner == p.wq {
		return problem.Problem{}, nil
	}
	return problem.New(v1alpha1.ReasonDeploymentInUse,
		"The older WorkQueue %q has Deployment %q. "+
			"Remove spec.workers here and add this queue to its spec.scaling.extraQueues, or name another Deployment.",
		owner.Name, d.Name), nil
}

// A rivalAutoscaler is a HorizontalPodAutoscaler on the same Deployment. The zero value is none.
type rivalAutoscaler struct {
	problem problem.Problem
	// isOlder is true if it came first, so that the replicas are its to set.
	isOlder bool
}

func (p *pass) findRivalAutoscaler(ctx context.Context) (rivalAutoscaler, error) {
	deployment := targetName(p.wq)
	var list autoscalingv2.HorizontalPodAutoscalerList
	if err := p.find(ctx, &list, p.wq.Namespace, byDeployment, deployment); err != nil {
		return rivalAutoscaler{}, err
	}
	if len(list.Items) == 0 {
		return rivalAutoscaler{}, nil
	}
	oldest := slices.MinFunc(list.Items, func(a, b autoscalingv2.HorizontalPodAutoscaler) int { return oldestFirst(&a, &b) })
	isOlder := !p.wq.CreationTimestamp.Before(&oldest.CreationTimestamp)
	message := "The newer HorizontalPodAutoscaler %q scales Deployment %q too, and the two undo each other's changes."
	if isOlder {
		message = "The older HorizontalPodAutoscaler %q scales Deployment %q, so this WorkQueue does not."
	}
	message += " Delete it (or the KEDA ScaledObject that made it), or remove spec.scaling."
	return rivalAutoscaler{problem: problem.New(v1alpha1.ReasonOtherAutoscaler, message, oldest.Name, deployment), isOlder: isOlder}, nil
}
