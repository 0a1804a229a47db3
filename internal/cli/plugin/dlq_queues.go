package plugin

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// findDeadLetterQueues returns the dead-letter queues that the values of --queue select, or all if there
// are none. A value is the name of a work queue or of its dead-letter queue. It can also be a failed
// queue's, for a message that is stuck there.
func findDeadLetterQueues(wq *v1alpha1.WorkQueue, names []string) ([]deadLetterQueue, error) {
	workQueues := wq.Status.Declared.WorkQueues()
	if len(workQueues) == 0 {
		return nil, fmt.Errorf("the status of WorkQueue %q lists no queues, so its dead-letter queue is not known, "+
			"although the broker may have one.\n%s", wq.Name, whyNotDeclared(wq))
	}

	var queues []deadLetterQueue
	if len(names) == 0 {
		for _, declared := range wq.Status.Declared.All() {
			if q, exists := auxiliaryQueue(declared, contract.DeadQueue(declared.Name)); exists {
				queues = append(queues, q)
			}
		}
		if len(queues) == 0 {
			return nil, noDeadLetterQueueError(wq, fmt.Sprintf("WorkQueue %q", wq.Name))
		}
	}
	for _, name := range names {
		q, err := findDeadLetterQueue(wq, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(queues, q) {
			queues = append(queues, q)
		}
	}
	return queues, nil
}

func findDeadLetterQueue(wq *v1alpha1.WorkQueue, name string) (deadLetterQueue, error) {
	for _, declared := range wq.Status.Declared.All() {
		switch dead := contract.DeadQueue(declared.Name); name {
		case declared.Name, dead:
			if q, exists := auxiliaryQueue(declared, dead); exists {
				return q, nil
			}
			return deadLetterQueue{}, noDeadLetterQueueError(wq, fmt.Sprintf("queue %q", declared.Name))
		case contract.FailedQueue(declared.Name):
			if q, exists := auxiliaryQueue(declared, name); exists {
				return q, nil
			}
		}
	}
	return deadLetterQueue{}, fmt.Errorf("WorkQueue %q declares no queue %q, only %q", wq.Name, name, wq.Status.Declared.WorkQueues())
}

func auxiliaryQueue(declared v1alpha1.DeclaredQueue, name string) (_ deadLetterQueue, exists bool) {
	q := deadLetterQueue{name: name, workQueue: declared.Name, classic: declared.Type == v1alpha1.QueueClassic}
	return q, slices.Contains(declared.Helpers, name)
}

// noDeadLetterQueueError is for a work queue that is declared, but has no dead-letter queue in the status.
func noDeadLetterQueueError(wq *v1alpha1.WorkQueue, subject string) error {
	isUpToDate := wq.Status.ObservedGeneration >= wq.Generation
	switch {
	case wq.Spec.Failures.Action == v1alpha1.FailureDiscard:
		return fmt.Errorf("%s has no dead-letter queue, because spec.failures.action is Discard. "+
			"To keep the messages that fail from now on, set it to DeadLetter", subject)
	case isUpToDate && meta.IsStatusConditionTrue(wq.Status.Conditions, v1alpha1.ConditionQueueDeclared):
		return fmt.Errorf("%s has no dead-letter queue, because its failures go to a dead-letter exchange of your own. "+
			"Look for them in the queues that are bound to that exchange", subject)
	default:
		return fmt.Errorf("the status lists no dead-letter queue for %s.\n%s", subject, whyNotDeclared(wq))
	}
}

// whyNotDeclared quotes the condition that is nearest to the cause.
func whyNotDeclared(wq *v1alpha1.WorkQueue) string {
	for _, conditionType := range []string{v1alpha1.ConditionBrokerReachable, v1alpha1.ConditionQueueDeclared} {
		c := meta.FindStatusCondition(wq.Status.Conditions, conditionType)
		if c != nil && c.Status != metav1.ConditionTrue {
			return fmt.Sprintf("%s is %s: %s. %s", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	return fmt.Sprintf("The operator has not reported on that yet. See: kubectl workqueue why %s -n %s", wq.Name, wq.Namespace)
}
