package topology

import (
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// workQueueHazard leaves out what the spec has asked for with Discard.
func workQueueHazard(w DesiredQueue, queue Queue, inForce Settings) problem.Problem {
	keys := []string{keyExpires}
	refusesWhenFull := strings.HasPrefix(inForce[keyOverflow].Text(), "reject-publish")
	switch {
	case inForce[keyDeadLetterExchange] == "":
		if !refusesWhenFull {
			keys = append(keys, keyMaxLength, keyMaxBytes)
		}
	case queue.Type != Quorum || w.Action == v1alpha1.FailureDiscard:
	case inForce[keyDeadLetterStrategy] != atLeastOnce || !refusesWhenFull:
		return hazard(queue.Name, inForce, keys).And(problem.New(v1alpha1.ReasonMayDropMessages,
			"Queue %q dead-letters to %s at most once, because its %s is %s and its %s is %s. They need to be %s and %s.",
			queue.Name, inForce[keyDeadLetterExchange], keyDeadLetterStrategy, inForce[keyDeadLetterStrategy],
			keyOverflow, inForce[keyOverflow], atLeastOnce, rejectPublish))
	}
	return hazard(queue.Name, inForce, keys)
}

func helperHazard(queue Queue, inForce Settings) problem.Problem {
	keys := []string{keyExpires}
	// A retry queue's own TTL is its purpose.
	if queue.Arguments[argHelperOf] == "" || inForce[keyTTL] != queue.Arguments["x-"+keyTTL] {
		keys = append(keys, keyTTL)
	}
	// A quorum work queue holds back what a full helper refuses. A classic one does not.
	if queue.Type != Quorum || inForce[keyOverflow] != rejectPublish {
		keys = append(keys, keyMaxLength, keyMaxBytes)
	}
	if _, limited := DeliveryLimit(queue, inForce, "4.0"); limited {
		if inForce[keyDeliveryLimit] == "" {
			inForce[keyDeliveryLimit] = "20 (the default from RabbitMQ 4.0)"
		}
		keys = append(keys, keyDeliveryLimit)
	}
	return hazard(queue.Name, inForce, keys)
}

func hazard(queue string, inForce Settings, keys []string) problem.Problem {
	var found []string
	for _, key := range keys {
		if inForce[key] != "" {
			found = append(found, key+" "+inForce[key].String())
		}
	}
	if len(found) == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonMayDropMessages,
		"Queue %q can drop messages through %s. If that is not meant, take it out of the queue's arguments, or narrow the policy that sets it.",
		queue, strings.Join(found, " and "))
}
