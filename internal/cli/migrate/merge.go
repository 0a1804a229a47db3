package migrate

import (
	"bytes"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

// mergeMainQueues merges each Queue into the workload whose main queue it is. It returns the other Queues.
func mergeMainQueues(workloads, queues []*draft) []*draft {
	// Queues are often kept in the broker's namespace, but a workload in the Queue's own has the first claim.
	inOwnNamespace := func(workload, queue *draft) bool { return queue.wq.Namespace == workload.wq.Namespace }
	inOtherNamespace := func(workload, queue *draft) bool { return !inOwnNamespace(workload, queue) }

	workloads, queues = mergeMainQueuesWhere(inOwnNamespace, workloads, queues)
	_, queues = mergeMainQueuesWhere(inOtherNamespace, workloads, queues)
	return queues
}

// mergeMainQueuesWhere returns the workloads for which it found no Queue, and the Queues that it did not merge.
func mergeMainQueuesWhere(eligible func(workload, queue *draft) bool, workloads, queues []*draft) (unmatched, unmerged []*draft) {
	for _, workload := range workloads {
		var matches []*draft
		for _, queue := range queues {
			isMainQueue := queue.wq.QueueName() == workload.wq.QueueName() && workload.mayBeInVhost(queue.vhost())
			if isMainQueue && eligible(workload, queue) {
				matches = append(matches, queue)
			}
		}

		switch len(matches) {
		case 0:
			unmatched = append(unmatched, workload)
		case 1:
			mergeMainQueue(workload, matches[0])
			queues = slices.DeleteFunc(queues, func(queue *draft) bool { return queue == matches[0] })
		default:
			workload.source.warn("%s and %s both declare a queue %q. Neither is merged into this WorkQueue: import the right one with it.",
				matches[0].source, matches[1].source, workload.wq.QueueName())
		}
	}
	return unmatched, queues
}

func mergeMainQueue(workload, queue *draft) {
	if queue.wq.Namespace != workload.wq.Namespace {
		workload.source.warn("its queue is taken to be that of %s. If that is on another broker, import the two apart.", queue.source)
	}
	workload.wq.Spec.Queue = queue.wq.Spec.Queue
	workload.takeBrokerOf(queue)
}

// mergeExtraQueues has each workload declare those of its extra queues that would come out as their
// Queues say. It returns the other Queues, which stay WorkQueues of their own.
func mergeExtraQueues(workloads, queues []*draft) []*draft {
	for _, workload := range workloads {
		extraQueues := workload.wq.Spec.Scaling.ExtraQueues
		for i := range extraQueues {
			extra := &extraQueues[i]
			found := slices.IndexFunc(queues, func(queue *draft) bool {
				return queue.wq.QueueName() == extra.Name && workload.sharesVhostWith(queue.source, queue.cluster, queue.vhost())
			})
			if found < 0 {
				continue
			}
			queue := queues[found]
			if !canBeExtraQueue(queue.wq.Spec.Queue, workload.wq.Spec.Queue) {
				queue.source.warn("it stays a WorkQueue of its own, which %q only counts: "+
					"an extra queue has the main queue's type and arguments, and no bindings.", workload.wq.Name)
				continue
			}
			extra.Declare = true
			workload.takeBrokerOf(queue)
			queues = slices.Delete(queues, found, found+1)
		}
	}
	return queues
}

func canBeExtraQueue(queue, main v1alpha1.Queue) bool {
	sameValue := func(a, b apiextensionsv1.JSON) bool { return bytes.Equal(a.Raw, b.Raw) }
	return queue.Type == main.Type && maps.EqualFunc(queue.Arguments, main.Arguments, sameValue) && len(queue.Bindings) == 0
}
