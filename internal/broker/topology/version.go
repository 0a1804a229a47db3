package topology

import (
	"fmt"
	"maps"
	"math"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// defaultDeliveryLimit is a quorum queue's, from RabbitMQ 4.0.
const defaultDeliveryLimit = 20

// A Version is RabbitMQ's own, such as 4.2.5, or "" while it is unknown.
type Version string

func (v Version) atLeast(major, minor int) bool {
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(string(v), "%d.%d", &hasMajor, &hasMinor) // what cannot be read is before all
	return hasMajor > major || hasMajor == major && hasMinor >= minor
}

// DeliveryLimit is the one of a queue's settings in force, or else the version's default.
func DeliveryLimit(queue Queue, inForce Settings, version Version) (limit int64, limited bool) {
	limit, stated := inForce[keyDeliveryLimit].Int()
	if !stated && version.atLeast(4, 0) {
		limit, stated = defaultDeliveryLimit, true
	}
	if queue.Type != Quorum || !stated || limit < 0 || limit >= math.MaxInt32 {
		return 0, false
	}
	return limit, true
}

// withoutRetiredKeys leaves out the policy keys that survive a broker's upgrade, but are refused in any
// policy that is written after it. While the version is unknown they stay: the worst is then a refused
// write, whereas leaving them out on RabbitMQ 3.13 would stop a queue's mirroring.
func (v Version) withoutRetiredKeys(definition Settings) Settings {
	accepted := maps.Clone(definition)
	if v.atLeast(4, 0) {
		maps.DeleteFunc(accepted, func(key string, _ Value) bool { return strings.HasPrefix(key, "ha-") })
		// 4.3 refuses this by default, and an earlier 4.x can be set to. It only places new queues.
		delete(accepted, "queue-master-locator")
	}
	return accepted
}

// ConsumersKeepAckTimeout tells whether a change of the queue's ack timeout misses the consumers that it has.
func (v Version) ConsumersKeepAckTimeout(queue Queue) bool {
	return queue.Type == Quorum && v.atLeast(4, 3)
}

// HasStrictPriorities tells whether a quorum queue orders its messages by their exact priority. A
// message without one then has priority 4, and overtakes those with a lower one.
func (v Version) HasStrictPriorities() bool { return v.atLeast(4, 3) }

func (v Version) hasAckTimeout(queue Queue) bool { return queue.Type == Quorum || !v.atLeast(4, 3) }

// ignored names what the spec states, and the broker accepts, but does not obey.
func ignored(w DesiredQueue, queue Queue, version Version) problem.Problem {
	switch {
	case w.Stated[keyAckTimeout] != "" && !version.hasAckTimeout(queue):
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"spec.queue.ackTimeout does nothing, because from RabbitMQ 4.3 a classic queue has no ack timeout. Remove it, or use a new queue of the type Quorum.")
	case w.Stated[keyDeliveryLimit] != "" && queue.Type == Quorum && version.atLeast(4, 3):
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"From RabbitMQ 4.3, spec.failures.deliveryLimit does not count a basic.nack with requeue or an ack timeout, so such a message returns for ever. "+
				"Have the worker use basic.reject, or use spec.failures.retryDelays instead.")
	}
	return problem.Problem{}
}
