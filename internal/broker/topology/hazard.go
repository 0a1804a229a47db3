package topology

import (
	"fmt"
	"maps"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// workQueueHazard names the settings through which a work queue can drop messages. It leaves out what
// the spec has asked for with Discard.
func workQueueHazard(desired DesiredQueue, queue Queue, inForce Settings) problem.Problem {
	// This covers reject-publish-dlx too.
	refusesWhenFull := strings.HasPrefix(inForce[keyOverflow].Text(), "reject-publish")
	deadLetters := inForce[keyDeadLetterExchange] != ""

	harmful := []string{keyExpires}
	if !deadLetters && !refusesWhenFull {
		harmful = append(harmful, keyMaxLength, keyMaxBytes)
	}
	hazard := harmfulSettings(queue.Name, inForce, harmful)

	needsAtLeastOnce := deadLetters && queue.Type == Quorum && desired.Action != v1alpha1.FailureDiscard
	hasAtLeastOnce := inForce[keyDeadLetterStrategy] == atLeastOnce && refusesWhenFull
	if needsAtLeastOnce && !hasAtLeastOnce {
		hazard = hazard.And(problem.New(v1alpha1.ReasonMayDropMessages,
			"Queue %q dead-letters to %s at most once, because its %s is %s and its %s is %s. They need to be %s and %s.",
			queue.Name, inForce[keyDeadLetterExchange], keyDeadLetterStrategy, inForce[keyDeadLetterStrategy],
			keyOverflow, inForce[keyOverflow], atLeastOnce, rejectPublish))
	}
	return hazard
}

// auxiliaryQueueHazard names the settings through which an auxiliary queue can drop messages.
func auxiliaryQueueHazard(queue Queue, inForce Settings) problem.Problem {
	harmful := []string{keyExpires}
	// A delay queue's own TTL is its purpose.
	hasOwnTTL := queue.isAuxiliary() && inForce[keyTTL] == queue.argument(keyTTL)
	if !hasOwnTTL {
		harmful = append(harmful, keyTTL)
	}
	// A quorum work queue holds back what a full auxiliary queue refuses. A classic one does not.
	if queue.Type != Quorum || inForce[keyOverflow] != rejectPublish {
		harmful = append(harmful, keyMaxLength, keyMaxBytes)
	}
	// The default limit counts on any version, since the broker may be upgraded.
	if _, limited := DeliveryLimit(queue, inForce, "4.0"); limited {
		harmful = append(harmful, keyDeliveryLimit)
		if inForce[keyDeliveryLimit] == "" {
			inForce = maps.Clone(inForce)
			inForce[keyDeliveryLimit] = Value(fmt.Sprintf("%d (the default from RabbitMQ 4.0)", defaultDeliveryLimit))
		}
	}
	return harmfulSettings(queue.Name, inForce, harmful)
}

// harmfulSettings reports those of the keys that are set.
func harmfulSettings(queue string, inForce Settings, keys []string) problem.Problem {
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
		"Queue %q can drop messages through %s. "+
			"If that is not intended, take it out of the queue's arguments, or narrow the policy that sets it.",
		queue, strings.Join(found, " and "))
}
