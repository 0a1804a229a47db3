package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// RedriveAnnotation moves the dead messages back, once, when it changes on an existing WorkQueue.
	RedriveAnnotation = "workqueue.dev/redrive"
	// WorkQueueAnnotation names, on a Deployment, the WorkQueue that configured it.
	WorkQueueAnnotation = "workqueue.dev/workqueue"
	// FieldManager owns what the operator adds to a Deployment.
	FieldManager = "workqueue-operator"
	// Finalizer is on a WorkQueue whose deletion policy is Delete.
	Finalizer = "workqueue.dev/delete-queue"
)

// A WorkQueue declares a durable RabbitMQ queue, keeps its failed messages, sets how its workers
// consume, and sizes their Deployment.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wq
// +kubebuilder:printcolumn:name=Waiting,type=integer,JSONPath=`.status.messagesReady`
// +kubebuilder:printcolumn:name=Unacked,type=integer,JSONPath=`.status.messagesUnacked`
// +kubebuilder:printcolumn:name=Dead,type=integer,JSONPath=`.status.messagesDead`
// +kubebuilder:printcolumn:name=Pods,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Decision,type=string,JSONPath=`.status.decision`,priority=1
// +kubebuilder:validation:XValidation:rule="self.spec.?queue.?name.hasValue() || (size(self.metadata.name) <= 230 && !self.metadata.name.startsWith('amq.'))",message="metadata.name is the queue's name, so it must have at most 230 characters and not start with amq.; rename it or set spec.queue.name"
type WorkQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The queue and its workers, as they should be.
	Spec WorkQueueSpec `json:"spec"`
	// What the operator last saw and decided.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status WorkQueueStatus `json:"status,omitzero"`
}

// WorkQueueList is a list of WorkQueues.
//
// +kubebuilder:object:root=true
type WorkQueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkQueue `json:"items"`
}

// WorkQueueSpec is a queue and its workers, as they should be.
//
// +kubebuilder:validation:XValidation:rule="!has(self.scaling) || has(self.workers)",fieldPath=".workers",reason=FieldValueRequired,message="spec.scaling needs spec.workers, which names the Deployment to scale"
// +kubebuilder:validation:XValidation:rule="self.?workers.?ackMode.orValue('Manual') != 'Auto' || size(self.?failures.?retryDelays.orValue([])) == 0",fieldPath=".failures.retryDelays",reason=FieldValueForbidden,message="a worker cannot reject a message under ackMode Auto; use Manual, or remove retryDelays"
// +kubebuilder:validation:XValidation:rule="self.?queue.?type.orValue('Quorum') != 'Classic' || !self.?failures.?deliveryLimit.hasValue()",fieldPath=".failures.deliveryLimit",reason=FieldValueForbidden,message="only a quorum queue counts deliveries; use the type Quorum, or remove deliveryLimit"
// +kubebuilder:validation:XValidation:rule="!self.?failures.?breaker.hasValue() || self.?workers.?sidecar.hasValue() || self.?workers.?handler.hasValue()",fieldPath=".failures.breaker",reason=FieldValueForbidden,message="the sidecar keeps the breaker; add spec.workers.sidecar: {}, or remove breaker"
// +kubebuilder:validation:XValidation:rule="!self.?workers.?handler.hasValue() || !has(self.scaling) || !has(self.scaling.extraQueues) || self.scaling.extraQueues.all(q, !has(q.pattern))",fieldPath=".scaling.extraQueues",reason=FieldValueForbidden,message="a handler consumes only queues that have a name; list them instead of a pattern"
type WorkQueueSpec struct {
	// The RabbitMQ to use.
	Broker Broker `json:"broker"`
	// The queue. One that exists already is adopted.
	// +kubebuilder:default={}
	// +optional
	Queue Queue `json:"queue,omitzero"`
	// What happens to a message that is rejected, expires, or is delivered too often.
	// +optional
	Failures Failures `json:"failures,omitzero"`
	// The Deployment that consumes the queue. Without it, the WorkQueue only declares.
	// +optional
	Workers *Workers `json:"workers,omitempty"`
	// How the workers are scaled. Without it, their replicas are left alone.
	// +optional
	Scaling *Scaling `json:"scaling,omitempty"`
	// When true, the operator observes and reports, and changes nothing on the broker or the Deployment.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Broker is a RabbitMQ vhost and a login for it.
//
// +kubebuilder:validation:XValidation:rule="has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) || self.vhost == oldSelf.vhost)",fieldPath=".vhost",reason=FieldValueForbidden,message="cannot be set, changed or removed later; create another WorkQueue"
type Broker struct {
	// A Secret in this namespace with either uri (amqp or amqps), or host, port, username and
	// password, which override the URI's parts. It may also have managementUri (default: the same
	// host at 15672, or 15671 with TLS), ca.crt, tls.crt and tls.key. The user needs the tags
	// monitoring and policymaker. A change is followed with no restart.
	SecretRef SecretReference `json:"secretRef"`
	// A Secret in this namespace with ca.crt, for a login whose Secret has none.
	// +optional
	CARef *SecretReference `json:"caRef,omitempty"`

	// The vhost, which must exist. Default: that of the Secret's URI, else "/". Immutable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 255",message="must have at most 255 bytes"
	// +optional
	Vhost string `json:"vhost,omitempty"`
}

// SecretReference names a Secret in the WorkQueue's namespace.
type SecretReference struct {
	// The Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in this namespace: lower-case letters, digits, - and ."
	Name string `json:"name"`
}
