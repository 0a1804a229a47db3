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

// outranks says whether a keeps what b wants too. Creation times are in whole seconds, so a tie
// goes to the one that has it already.
func outranks(a, b *v1alpha1.WorkQueue, has func(*v1alpha1.WorkQueue) bool) bool {
	switch {
	case !a.CreationTimestamp.Equal(&b.CreationTimestamp):
		return a.CreationTimestamp.Before(&b.CreationTimestamp)
	case has(a) != has(b):
		return has(a)
	}
	return client.ObjectKeyFromObject(a).String() < client.ObjectKeyFromObject(b).String()
}

// A claim is what other WorkQueues have to say about one queue that this one declares.
type claim struct {
	// taken is set if another certainly has it. Rivals may, which only the broker can tell.
	taken  problem.Problem
	rivals []topology.Claim
}

// claimQueue believes a WorkQueue with another Secret only once it has logged in and declared, so
// that naming somebody else's broker blocks nothing.
func (r *reconciler) claimQueue(ctx context.Context, wq *v1alpha1.WorkQueue, queue string, endpoint rabbitmq.Endpoint) (c claim, _ error) {
	overlapping := func(queues []string) string {
		if at := slices.IndexFunc(queues, func(other string) bool { return contract.Overlap(other, queue) }); at >= 0 {
			return queues[at]
		}
		return ""
	}
	has := func(wq *v1alpha1.WorkQueue) bool {
		return overlapping(wq.Status.Declared.WorkQueues()) != "" && wq.Status.Declared.Vhost == endpoint.Vhost
	}
	comesFirst := func(other *v1alpha1.WorkQueue) bool {
		// An extra queue can be added at any time, so an older WorkQueue must not take one from its holder.
		if bothMain := queue == wq.QueueName() && contract.Overlap(other.QueueName(), queue); !bothMain && has(other) != has(wq) {
			return has(other)
		}
		return outranks(other, wq, has)
	}
	var candidates []*v1alpha1.WorkQueue
	for _, key := range keysOfQueue(queue) {
		var list v1alpha1.WorkQueueList
		if err := r.find(ctx, &list, "", byQueue, key); err != nil {
			return c, err
		}
		for i := range list.Items {
			if other := &list.Items[i]; other.UID != wq.UID && comesFirst(other) {
				candidates = append(candidates, other)
			}
		}
	}
	// The oldest first, and in a steady order, since the declarer starts again on any change.
	slices.SortFunc(candidates, func(a, b *v1alpha1.WorkQueue) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(keyOf(a).String(), keyOf(b).String()))
	})
	for _, other := range candidates {
		rival := topology.Claim{Namespace: other.Namespace, Name: other.Name, Queue: overlapping(other.DeclaredQueues())}
		sameSecret := other.Namespace == wq.Namespace && other.Spec.Broker.SecretRef == wq.Spec.Broker.SecretRef && other.Spec.Broker.Vhost == wq.Spec.Broker.Vhost
		switch {
		case rival.Queue == "":
		case sameSecret || endpoint.IsLocationOf(other.Status.Declared):
			return claim{taken: rival.Problem()}, nil
		case has(other):
			rival.Cluster = other.Status.Declared.Cluster
			c.rivals = append(c.rivals, rival)
		}
	}
	return c, nil
}

// claimDeployment says if the Deployment is another WorkQueue's.
func (r *reconciler) claimDeployment(ctx context.Context, wq *v1alpha1.WorkQueue, d *appsv1.Deployment) (taken problem.Problem, _ error) {
	var list v1alpha1.WorkQueueList
	if err := r.find(ctx, &list, wq.Namespace, byDeployment, d.Name); err != nil {
		return taken, err
	}
	configuredBy := d.Annotations[v1alpha1.WorkQueueAnnotation]
	keeper := wq
	for i := range list.Items {
		if other := &list.Items[i]; other.UID != wq.UID && outranks(other, keeper, func(wq *v1alpha1.WorkQueue) bool { return wq.Name == configuredBy }) {
			keeper = other
		}
	}
	if keeper != wq {
		taken = problem.New(v1alpha1.ReasonDeploymentInUse,
			"The older WorkQueue %q has Deployment %q. Remove spec.workers here and add this queue to its spec.scaling.extraQueues, or name another Deployment.",
			keeper.Name, d.Name)
	}
	return taken, nil
}

// otherAutoscaler names an HPA on the Deployment, and says whether that keeps the replicas.
func (r *reconciler) otherAutoscaler(ctx context.Context, wq *v1alpha1.WorkQueue) (found problem.Problem, yield bool, err error) {
	var list autoscalingv2.HorizontalPodAutoscalerList
	if err := r.find(ctx, &list, wq.Namespace, byDeployment, targetOf(wq)); err != nil || len(list.Items) == 0 {
		return found, false, err
	}
	oldest := &list.Items[0]
	for i := range list.Items {
		hpa := &list.Items[i]
		if order := hpa.CreationTimestamp.Compare(oldest.CreationTimestamp.Time); order < 0 || order == 0 && hpa.Name < oldest.Name {
			oldest = hpa
		}
	}
	message := "The newer HorizontalPodAutoscaler %q scales Deployment %q too, and the two undo each other's changes."
	if yield = !wq.CreationTimestamp.Before(&oldest.CreationTimestamp); yield {
		message = "The older HorizontalPodAutoscaler %q scales Deployment %q, so this WorkQueue does not."
	}
	return problem.New(v1alpha1.ReasonOtherAutoscaler,
		message+" Delete it (or the KEDA ScaledObject that made it), or remove spec.scaling.", oldest.Name, targetOf(wq)), yield, nil
}
