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
	// The queue's name, of at most 230 bytes. Default: metadata.name. Immutable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 230",message="must have at most 230 bytes, to leave room for the suffixes of its dead and retry queues"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('amq.')",message="must not start with amq., which RabbitMQ reserves"
	// +kubebuilder:validation:XValidation:rule="!self.matches('[[:cntrl:]]')",message="must not hold a line break or another control character"
	// +optional
	Name string `json:"name,omitempty"`
	// Quorum or Classic. Default: the type of the queue that exists, else the vhost's default.
	// A queue of another type is reported, and never deleted.
	// +optional
	Type QueueType `json:"type,omitempty"`
	// Declare-time arguments, such as x-single-active-consumer: true. A name has at most 255 bytes.
	// A value is a boolean, a number, or a string of at most 1024 bytes. RabbitMQ cannot change the
	// arguments of a queue that exists.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Arguments map[string]apiextensionsv1.JSON `json:"arguments,omitempty"`
	// How long a message may wait. After that it has failed, and is kept in the dead queue.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('87600h')",message="must be a duration from 1ms to 87600h, such as 24h (the units are ms, s, m and h)"
	// +optional
	MessageTTL Duration `json:"messageTTL,omitempty"`
	// The most messages that may wait. A full queue keeps what it has and refuses publishes, which
	// only a publisher that uses confirms learns. Retries wait for room.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxLength *int64 `json:"maxLength,omitempty"`
	// How long a worker may hold a message before the broker takes it back. Default: the broker's
	// (30m), raised to workers.drainTimeout if that is longer.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('720h')",message="must be a duration from 1m to 720h, such as 2h (the units are ms, s, m and h)"
	// +optional
	AckTimeout Duration `json:"ackTimeout,omitempty"`
	// Bindings to exchanges. One that is removed from this list is removed from the broker.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Bindings []Binding `json:"bindings,omitempty"`
	// Retain (the default) leaves the broker as it is when the WorkQueue is deleted. Delete removes
	// the queue and its dead and retry queues, with all their messages.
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

	// With a type, a missing exchange is declared, durable. It is never changed or deleted.
	// +optional
	ExchangeType ExchangeType `json:"exchangeType,omitempty"`

	// The binding's arguments, such as a headers exchange matches by. They are limited as the queue's are.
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
	// DeadLetter keeps failed messages in <queue>.dead. Discard drops them. Default: DeadLetter,
	// unless the queue has a dead-letter exchange already, which then stays in force.
	// +optional
	Action FailureAction `json:"action,omitempty"`
	// How often a message may return to a quorum queue, through a crash or a requeue, before it has
	// failed for good. With the sidecar each pod keeps this count, and an outage adds nothing to it.
	// Default: with the sidecar, it finds poison messages by itself; without, the broker's limit (20
	// from RabbitMQ 4.0, none before).
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	DeliveryLimit *int32 `json:"deliveryLimit,omitempty"`
	// A rejected message returns to the queue after each of these delays in turn, and then has failed.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 10s (the units are ms, s, m and h)"
	// +listType=atomic
	// +optional
	RetryDelays []Duration `json:"retryDelays,omitempty"`

	// When present, even as {}, a pod whose jobs keep failing takes one only now and then, until one succeeds.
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

	// Instead of name: a regular expression (RE2) for queues that come and go. Dead and retry queues never match.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Pattern string `json:"pattern,omitempty"`

	// When true, it is declared with all of spec.queue but its bindings, and with spec.failures and a
	// dead queue of its own. Otherwise it is only watched.
	// +optional
	Declare bool `json:"declare,omitempty"`

	// How long its messages should wait. Default: scaling.targetWait.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 5s (the units are ms, s, m and h)"
	// +optional
	TargetWait Duration `json:"targetWait,omitempty"`
}
