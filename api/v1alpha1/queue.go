package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// QueueType is a kind of durable RabbitMQ queue.
//
// +kubebuilder:validation:Enum=Quorum;Classic
type QueueType string

// The queue types.
const (
	QueueQuorum  QueueType = "Quorum"
	QueueClassic QueueType = "Classic"
)

// DeletionPolicy is what happens to a queue when its WorkQueue is deleted.
//
// +kubebuilder:validation:Enum=Retain;Delete
type DeletionPolicy string

// The deletion policies.
const (
	DeletionRetain DeletionPolicy = "Retain"
	DeletionDelete DeletionPolicy = "Delete"
)

// Queue is a durable queue. Only its type and arguments are part of its declaration; the rest is
// set by a policy, so that clients can go on redeclaring it.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)",fieldPath=".name",reason=FieldValueForbidden,message="cannot be set, changed or removed later; create another WorkQueue"
// +kubebuilder:validation:XValidation:rule="!has(dyn(self).arguments) || !dyn(self).arguments[?'x-queue-type'].hasValue()",fieldPath=".arguments",reason=FieldValueForbidden,message="x-queue-type is not an argument here; set spec.queue.type"
type Queue struct {
	// The queue's name, of at most 230 bytes. It cannot be changed later. Default: metadata.name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 230",message="must have at most 230 bytes, to leave room for the suffixes of its dead-letter and retry queues"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('amq.')",message="must not start with amq., which RabbitMQ reserves"
	// +kubebuilder:validation:XValidation:rule="!self.matches('[[:cntrl:]]')",message="must not hold a line break or another control character"
	// +optional
	Name string `json:"name,omitempty"`
	// The queue's type, Quorum or Classic. If the queue exists with another type, the operator reports that
	// and never deletes it. Default: the existing queue's type, or else the vhost's default.
	// +optional
	Type QueueType `json:"type,omitempty"`
	// The arguments that the queue is declared with, such as x-single-active-consumer: true. A name has at
	// most 255 bytes. A value is a boolean, a number, or a string of at most 1024 bytes. RabbitMQ cannot
	// change the arguments of an existing queue.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Arguments map[string]apiextensionsv1.JSON `json:"arguments,omitempty"`
	// How long a message may wait in the queue. After that it expires, and goes to the dead-letter queue
	// unless failures.action is Discard.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('87600h')",message="must be a duration from 1ms to 87600h, such as 24h (the units are ms, s, m and h)"
	// +optional
	MessageTTL Duration `json:"messageTTL,omitempty"`
	// The most messages that may wait in the queue. A full queue keeps its messages and refuses new ones,
	// which a producer notices only if it uses publisher confirms. Retries wait until there is room.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxLength *int64 `json:"maxLength,omitempty"`
	// How long a worker may hold a message before the broker takes it back (RabbitMQ's consumer timeout).
	// Default: the broker's own, usually 30m, which the operator raises if a job may run for longer than both
	// that and 30m. It raises it to workers.drainTimeout or, with a job timeout or a handler, to the longer of
	// drainTimeout and the job timeout, plus a minute. From RabbitMQ 4.3, a classic queue has no ack timeout.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('720h')",message="must be a duration from 1m to 720h, such as 2h (the units are ms, s, m and h)"
	// +optional
	AckTimeout Duration `json:"ackTimeout,omitempty"`
	// The bindings from exchanges to the queue. If you remove one from this list, the operator removes it from
	// the broker.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Bindings []Binding `json:"bindings,omitempty"`
	// What happens on the broker when the WorkQueue is deleted. Retain (the default) leaves everything as it
	// is. Delete removes the queue and its dead-letter and retry queues, with all their messages.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// A Binding routes an exchange's messages to the queue.
type Binding struct {
	// The exchange's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 255",message="must have at most 255 bytes"
	Exchange string `json:"exchange"`
	// The routing key, or the pattern for a topic exchange.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 255",message="must have at most 255 bytes"
	// +optional
	RoutingKey string `json:"routingKey,omitempty"`

	// If this is set and the exchange does not exist, the operator declares a durable exchange of this type.
	// It never changes or deletes an exchange.
	// +optional
	ExchangeType ExchangeType `json:"exchangeType,omitempty"`

	// The binding's arguments, such as the headers that a headers exchange matches. They have the same limits
	// as the queue's arguments.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Arguments *BindingArguments `json:"arguments,omitempty"` // a pointer, so that a Binding stays comparable
}

// BindingArguments are booleans, numbers and strings, by name.
type BindingArguments map[string]apiextensionsv1.JSON

// ExchangeType is how an exchange routes.
//
// +kubebuilder:validation:Enum=Direct;Fanout;Topic;Headers
type ExchangeType string

// The exchange types.
const (
	ExchangeDirect  ExchangeType = "Direct"
	ExchangeFanout  ExchangeType = "Fanout"
	ExchangeTopic   ExchangeType = "Topic"
	ExchangeHeaders ExchangeType = "Headers"
)

// FailureAction is what happens to a message that has failed.
//
// +kubebuilder:validation:Enum=DeadLetter;Discard
type FailureAction string

// The failure actions.
const (
	FailureDeadLetter FailureAction = "DeadLetter"
	FailureDiscard    FailureAction = "Discard"
)

// Failures says when a message has failed, and what happens to it. A worker fails a message by
// rejecting it without requeue.
type Failures struct {
	// What happens to a message after its last attempt. DeadLetter keeps it in the dead-letter queue (DLQ),
	// which is named <queue>.dead. Discard drops it. Default: DeadLetter, unless the queue already has a
	// dead-letter exchange, which then stays in force.
	// +optional
	Action FailureAction `json:"action,omitempty"`
	// How many times a message may return to its queue, after a crash or a requeue, before it fails with
	// no further retry. With the sidecar, the pods keep this count, and leave out the times when other
	// messages were going wrong too. Default: the sidecar finds poison messages by itself. Without the
	// sidecar, the broker's limit applies, which is 20 from RabbitMQ 4.0 and none before.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	DeliveryLimit *int32 `json:"deliveryLimit,omitempty"`
	// The delay before each retry of a failed message, such as [10s, 1m]. If the last retry fails too, the
	// message is dead-lettered or discarded, as action says. Default: no retries.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 10s (the units are ms, s, m and h)"
	// +listType=atomic
	// +optional
	RetryDelays []Duration `json:"retryDelays,omitempty"`

	// A circuit breaker for each pod. When a pod's jobs keep failing, it tries only one now and then, until
	// one succeeds. Set it to {} for the defaults.
	// +optional
	Breaker *Breaker `json:"breaker,omitempty"`
}

// QueueReference names one queue of the WorkQueue's vhost, or all that match a pattern.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.pattern)",message="set either name or pattern"
// +kubebuilder:validation:XValidation:rule="!self.?declare.orValue(false) || has(self.name) && size(bytes(self.name)) <= 230 && !self.name.startsWith('amq.')",fieldPath=".declare",reason=FieldValueForbidden,message="needs a name of at most 230 bytes that does not start with amq.; a pattern's queues are never declared"
type QueueReference struct {
	// The queue's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 255 && !self.matches('[[:cntrl:]]')",message="must have at most 255 bytes, and no control character"
	// +optional
	Name string `json:"name,omitempty"`

	// A regular expression (RE2) to use instead of name, for queues that come and go. Dead-letter and retry
	// queues never match.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Pattern string `json:"pattern,omitempty"`

	// When true, the operator declares this queue with the settings of spec.queue (except its bindings) and
	// spec.failures, and gives it its own dead-letter queue. Otherwise the operator only watches it.
	// +optional
	Declare bool `json:"declare,omitempty"`

	// How long this queue's messages should wait at most. Default: scaling.targetWait.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 5s (the units are ms, s, m and h)"
	// +optional
	TargetWait Duration `json:"targetWait,omitempty"`
}
