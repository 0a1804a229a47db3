package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The reasons about bindings and extra queues.
const (
	ReasonExchangeConflict Reason = "ExchangeConflict"
	ReasonPatternInvalid   Reason = "PatternInvalid"
)

// Declared is what the operator made or adopted on a broker.
type Declared struct {
	// The broker's host and AMQP port.
	// +kubebuilder:validation:MaxLength=300
	Broker string `json:"broker"`
	// The cluster's identity, which is the same at each of its addresses.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// The vhost.
	// +kubebuilder:validation:MaxLength=255
	Vhost string `json:"vhost"`
	// The type that the queue has on the broker.
	// +optional
	Type QueueType `json:"type,omitempty"`
	// The names of the work queue and then of its dead-letter, failed and retry queues, 128 at most.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	Queues []string `json:"queues"`
	// The bindings that were made from the spec.
	// +kubebuilder:validation:MaxItems=512
	// +listType=atomic
	// +optional
	Bindings []Binding `json:"bindings,omitempty"`
	// The policy that holds the queue's settings.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Policy string `json:"policy,omitempty"`
	// The settings that the broker last showed to be in force on the queue.
	// +optional
	InForce InForce `json:"inForce,omitzero"`
	// The extraQueues that were declared.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	ExtraQueues []DeclaredQueue `json:"extraQueues,omitempty"`
}

// A DeclaredQueue is a work queue that the operator made or adopted.
type DeclaredQueue struct {
	// The queue's name.
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name"`
	// The type that the queue has on the broker.
	// +optional
	Type QueueType `json:"type,omitempty"`
	// The names of its dead-letter, failed and retry queues.
	// +kubebuilder:validation:MaxItems=127
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	// +optional
	Helpers []string `json:"helpers,omitempty"`
	// The settings that the broker last showed to be in force on the queue.
	// +optional
	InForce InForce `json:"inForce,omitzero"`
}

// InForce is what the broker showed of a queue when it was last asked. It does not change while the
// broker is away.
type InForce struct {
	// Whether the broker keeps rejected messages: Kept, NoLongerKept or NeverKept. It is absent until the
	// operator has checked.
	// +optional
	Failures FailureKeeping `json:"failures,omitempty"`
	// The ack timeout that the queue's policy or arguments set. It is absent if the broker's own timeout
	// applies, or if there is none.
	// +optional
	AckTimeout Duration `json:"ackTimeout,omitempty"`
	// When the ack timeout last changed. It is set only on brokers where a running consumer keeps the timeout
	// that it started with.
	// +optional
	AckTimeoutChangeTime *metav1.Time `json:"ackTimeoutChangeTime,omitempty"`
}

// FailureKeeping is whether the broker keeps a queue's rejected messages.
//
// +kubebuilder:validation:Enum=Kept;NoLongerKept;NeverKept
type FailureKeeping string

// The states of keeping failures.
const (
	FailuresKept         FailureKeeping = "Kept"
	FailuresNoLongerKept FailureKeeping = "NoLongerKept"
	FailuresNeverKept    FailureKeeping = "NeverKept"
)

// Dropped tells whether a rejected message has to be taken as lost. It is false before the first check.
func (k FailureKeeping) Dropped() bool { return k == FailuresNoLongerKept || k == FailuresNeverKept }

// All are the main queue and then the extra ones. A nil Declared has none.
func (d *Declared) All() []DeclaredQueue {
	if d == nil || len(d.Queues) == 0 {
		return nil
	}
	return append([]DeclaredQueue{{Name: d.Queues[0], Type: d.Type, Helpers: d.Queues[1:], InForce: d.InForce}}, d.ExtraQueues...)
}

// Queue is one of All, or the zero value.
func (d *Declared) Queue(work string) DeclaredQueue {
	for _, queue := range d.All() {
		if queue.Name == work {
			return queue
		}
	}
	return DeclaredQueue{}
}

// WorkQueues are the names of All.
func (d *Declared) WorkQueues() []string {
	var names []string
	for _, queue := range d.All() {
		names = append(names, queue.Name)
	}
	return names
}

// HelpersOf are a work queue's dead-letter, failed and retry queues.
func (d *Declared) HelpersOf(work string) []string { return d.Queue(work).Helpers }

// DeclaredQueues are the work queue and the extra queues that the spec declares, each once.
func (wq *WorkQueue) DeclaredQueues() []string {
	names := []string{wq.QueueName()}
	for _, extra := range wq.QueueReferences()[1:] {
		if extra.Declare {
			names = append(names, extra.Name)
		}
	}
	return names
}

// QueueReferences are the work queue and then the extra queues, each name and pattern once.
func (wq *WorkQueue) QueueReferences() []QueueReference {
	all := []QueueReference{{Name: wq.QueueName(), Declare: true}}
	if wq.Spec.Scaling != nil {
		for _, extra := range wq.Spec.Scaling.ExtraQueues {
			if !slices.ContainsFunc(all, func(r QueueReference) bool { return r.Name == extra.Name && r.Pattern == extra.Pattern }) {
				all = append(all, extra)
			}
		}
	}
	return all
}

// QueueStatus is one consumed queue, or the sum of those that match a pattern.
type QueueStatus struct {
	// The queue's name.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Name string `json:"name,omitempty"`

	// The pattern, for an entry that has no name.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Pattern string `json:"pattern,omitempty"`

	// How many queues match the pattern.
	// +optional
	Matches *int32 `json:"matches,omitempty"`

	// The number of messages that are waiting for a worker.
	// +optional
	MessagesReady *int64 `json:"messagesReady,omitempty"`

	// The number of messages that workers hold and have not acked yet.
	// +optional
	MessagesUnacked *int64 `json:"messagesUnacked,omitempty"`

	// The number of messages that are waiting for a retry. It includes failures that have yet to be moved on,
	// unless messagesDead does.
	// +optional
	MessagesRetrying *int64 `json:"messagesRetrying,omitempty"`

	// The number of messages in the queue's dead-letter queue. Without retryDelays, it includes the failures
	// that are on their way there.
	// +optional
	MessagesDead *int64 `json:"messagesDead,omitempty"`

	// How long the queue's jobs take, as the operator has measured it.
	// +optional
	JobDuration Duration `json:"jobDuration,omitempty"`

	// The 95th percentile of the time that the queue's messages waited, over five minutes. It is absent while
	// that is unknown.
	// +optional
	WaitP95 Duration `json:"waitP95,omitempty"`
}
