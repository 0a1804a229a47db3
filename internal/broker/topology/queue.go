package topology

import (
	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// The queue types, as the broker spells them.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

// APIType spells a broker's queue type as the resource does. It is "" for any other type.
func APIType(queueType string) v1alpha1.QueueType {
	switch queueType {
	case Classic:
		return v1alpha1.QueueClassic
	case Quorum:
		return v1alpha1.QueueQuorum
	}
	return ""
}

// A Queue is one that exists on the broker.
type Queue struct {
	Name       string
	Type       string
	Durable    bool
	Exclusive  bool
	AutoDelete bool `json:"auto_delete"`
	Arguments  Settings
}

// argument is the value of the queue argument that corresponds to a policy key.
func (q Queue) argument(key string) Value { return q.Arguments[argumentPrefix+key] }

// hasSupportedType is false for a stream, or a type from a plugin.
func (q Queue) hasSupportedType() bool { return q.Type == Classic || q.Type == Quorum }

// isAuxiliaryOf tells whether the operator made this queue for the work queue.
func (q Queue) isAuxiliaryOf(work string) bool { return q.Arguments[argAuxiliaryOf] == Text(work) }

// isAuxiliary tells whether the operator made this queue for any work queue.
func (q Queue) isAuxiliary() bool { return q.Arguments[argAuxiliaryOf] != "" }

// A Declaration is a durable queue to create.
type Declaration struct {
	Name      string
	Arguments Settings
}

// Unavailable is the problem of a queue that exists but does not answer.
func Unavailable(queue string) problem.Problem {
	return problem.New(v1alpha1.ReasonQueueUnavailable,
		"Queue %q is unavailable: its node, its leader or most of its replicas are down. Check the broker's nodes.", queue)
}
