package controllers

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/broker/transfer"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// maxRequestBytes is the room for a redrive's name in the status.
const maxRequestBytes = 64

// moveFailures keeps each declared queue's failed queue moving. After the delays are removed, it does
// so only for what is still in there.
func moveFailures(wq *v1alpha1.WorkQueue, broker brokerLink, want topology.DesiredQueue, moved *moves, out *outcome) problem.Problem {
	var routes []retry.Route
	for _, queue := range out.status.Declared.All() {
		failed := contract.FailedQueue(queue.Name)
		if slices.Contains(queue.Helpers, failed) && (len(want.RetryDelays) > 0 || broker.session.Poller.Observe(keyOf(wq)).Auxiliary[failed] > 0) {
			routes = append(routes, routeOf(queue.Name, want))
		}
	}
	stalls := broker.session.Movers.Move(keyOf(wq), routes, moved.count)
	if len(stalls) == 0 {
		return problem.Problem{}
	}
	first := stalls[0] // the others mostly have the same cause
	if errors.Is(first.Cause, transfer.ErrUnpublishable) {
		return problem.New(v1alpha1.ReasonRetriesStalled, "A failed message stays in %q, and the others go on: %s. Raise that limit, "+
			"or suspend the WorkQueue and take the message out with: kubectl workqueue purge %s -n %s --queue %[1]q --save FILE",
			first.Queue, first.Cause, wq.Name, wq.Namespace)
	}
	// Some causes are whole sentences.
	cause := strings.TrimSuffix(first.Cause.Error(), ".")
	return problem.New(v1alpha1.ReasonRetriesStalled, "Failed messages stay in %q for now: %s.", first.Queue, cause)
}

func routeOf(work string, want topology.DesiredQueue) retry.Route {
	route := retry.Route{Work: work, Failed: contract.FailedQueue(work)}
	if want.Action != v1alpha1.FailureDiscard {
		route.Dead = contract.DeadQueue(work)
	}
	for _, delay := range want.RetryDelays {
		route.Delays = append(route.Delays, contract.RetryQueue(work, delay))
	}
	return route
}

// redrive follows the annotation. A new value ends any redrive that runs, and so does no value.
func redrive(wq *v1alpha1.WorkQueue, broker brokerLink, moved *moves, out *outcome) {
	request, current := redriveRequest(wq), out.status.Redrive
	if current == nil && request == "" {
		return
	}
	queues := out.status.Declared.WorkQueues()
	running := broker.session != nil && !wq.Spec.Suspend && len(queues) > 0
	if broker.session != nil && (!running || current == nil || current.Request != request) {
		broker.session.Movers.EndRedrive(keyOf(wq))
	}
	switch {
	case request == "":
		if current.Request = ""; current.CompletionTime == nil {
			current.CompletionTime, current.Message = out.timestamp(), ""
			out.event(corev1.EventTypeNormal, "RedriveCancelled", "The annotation was removed after %d of %d dead messages were moved back.", current.Moved, current.Total)
		}
		return
	case current == nil || current.Request != request:
		current = &v1alpha1.Redrive{Request: request}
		out.status.Redrive = current
	case current.CompletionTime != nil:
		return
	}
	if !running {
		current.Message = "It waits until the queue is declared and the WorkQueue is not suspended."
		return
	}

	current.Message = ""
	*current = broker.session.Movers.Redrive(keyOf(wq), queues, *current, func(n int64) { moved.toWork.Add(n) })
	if current.CompletionTime != nil {
		broker.session.Movers.EndRedrive(keyOf(wq))
		out.event(corev1.EventTypeNormal, "Redriven", "Moved %d dead messages back to %s.", current.Moved, quoteQueues(queues))
	}
}

func quoteQueues(names []string) string {
	if len(names) == 1 {
		return fmt.Sprintf("queue %q", names[0])
	}
	return "their queues"
}

// redriveAtCreation counts an annotation that a new WorkQueue comes with as done, so that restoring
// a manifest moves nothing.
func redriveAtCreation(wq *v1alpha1.WorkQueue) *v1alpha1.Redrive {
	if redriveRequest(wq) == "" {
		return nil
	}
	created := metav1.NewTime(wq.CreationTimestamp.Time)
	return &v1alpha1.Redrive{Request: redriveRequest(wq), StartTime: created, CompletionTime: &created}
}

func redriveRequest(wq *v1alpha1.WorkQueue) string {
	request := wq.Annotations[v1alpha1.RedriveAnnotation]
	if len(request) > maxRequestBytes {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(request)))
	}
	return request
}
