package controllers

import (
	"errors"
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/broker/transfer"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// moveFailedMessages has the session keep each declared queue's failed queue moving, and says if it cannot.
// Without delays a mover runs only while there is something to move, since each takes a channel of the broker's.
func (p *pass) moveFailedMessages(broker brokerLink, declared *v1alpha1.Declared, desired topology.DesiredQueue, moves *moveCounters) problem.Problem {
	isFailing := desired.WantsCauses && p.reports.IsFailing(p.key)
	if isFailing {
		p.requeueAfter(consumerPeriod)
	}
	var routes []retry.Route
	for _, queue := range declared.All() {
		failed := contract.FailedQueue(queue.Name)
		if !slices.Contains(queue.Helpers, failed) {
			continue
		}
		if desired.HasRetries() || isFailing || broker.session.Poller.Observe(p.key).Auxiliary[failed] > 0 {
			routes = append(routes, routeOf(queue.Name, desired))
		}
	}
	stalls := broker.session.Movers.Move(p.key, routes, p.causes.Of(p.key), moves.count)
	if len(stalls) == 0 {
		return problem.Problem{}
	}

	// The others mostly have the same cause.
	first := stalls[0]
	if errors.Is(first.Cause, transfer.ErrUnpublishable) {
		return problem.New(v1alpha1.ReasonRetriesStalled,
			"A failed message stays in %q, and the others go on: %s. Raise that limit, "+
				"or suspend the WorkQueue and take the message out with: kubectl workqueue purge %s -n %s --queue %[1]q --limit 1 --save FILE",
			first.Queue, first.Cause, p.wq.Name, p.wq.Namespace)
	}
	// Some causes are whole sentences.
	cause := strings.TrimSuffix(first.Cause.Error(), ".")
	return problem.New(v1alpha1.ReasonRetriesStalled, "Failed messages stay in %q for now: %s.", first.Queue, cause)
}

func routeOf(work string, desired topology.DesiredQueue) retry.Route {
	route := retry.Route{Work: work, Failed: contract.FailedQueue(work)}
	if desired.Action != v1alpha1.FailureDiscard {
		route.Dead = contract.DeadQueue(work)
	}
	for _, delay := range desired.RetryDelays {
		route.Delays = append(route.Delays, contract.RetryQueue(work, delay))
	}
	return route
}
