package topology

import (
	"fmt"
	"maps"
	"strings"
)

// defaultDeliveryLimit is a quorum queue's, from RabbitMQ 4.0.
const defaultDeliveryLimit = 20

// A Version is RabbitMQ's own, such as 4.2.5, or "" while it is unknown.
type Version string

func (v Version) atLeast(major, minor int) bool {
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(string(v), "%d.%d", &hasMajor, &hasMinor) // A version that cannot be read is before all others.
	if hasMajor != major {
		return hasMajor > major
	}
	return hasMinor >= minor
}

// DeliveryLimit is the one of a queue's settings in force, or else the version's default.
func DeliveryLimit(queue Queue, inForce Settings, version Version) (limit int64, limited bool) {
	if queue.Type != Quorum {
		return 0, false
	}
	limit, stated := inForce[keyDeliveryLimit].Int()
	switch {
	case !stated && version.atLeast(4, 0):
		return defaultDeliveryLimit, true
	case !stated, limit < 0, limit >= noDeliveryLimit:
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

// hasAckTimeout is false for a classic queue from RabbitMQ 4.3.
func (v Version) hasAckTimeout(queue Queue) bool { return queue.Type == Quorum || !v.atLeast(4, 3) }
