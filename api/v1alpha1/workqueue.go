package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// RedriveAnnotation moves the dead-lettered messages back, once, when it changes on an existing WorkQueue.
	RedriveAnnotation = "workqueue.dev/redrive"
	// WorkQueueAnnotation names, on a Deployment, the WorkQueue that configured it.
	WorkQueueAnnotation = "workqueue.dev/workqueue"
	// FieldManager owns what the operator adds to a Deployment.
	FieldManager = "workqueue-operator"
	// Finalizer is on a WorkQueue whose deletion policy is Delete.
	Finalizer = "workqueue.dev/delete-queue"
)

// A WorkQueue declares a durable RabbitMQ queue, retries and dead-letters its failed messages, configures
// the workers that consume it, and scales their Deployment.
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

	// The desired state of the queue and its workers.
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

// WorkQueueSpec is the desired state of a queue and its workers.
//
// +kubebuilder:validation:XValidation:rule="!has(self.scaling) || has(self.workers)",fieldPath=".workers",reason=FieldValueRequired,message="spec.scaling needs spec.workers, which names the Deployment to scale"
// +kubebuilder:validation:XValidation:rule="self.?workers.?ackMode.orValue('Manual') != 'Auto' || size(self.?failures.?retryDelays.orValue([])) == 0",fieldPath=".failures.retryDelays",reason=FieldValueForbidden,message="a worker cannot reject a message under ackMode Auto; use Manual, or remove retryDelays"
// +kubebuilder:validation:XValidation:rule="self.?queue.?type.orValue('Quorum') != 'Classic' || !self.?failures.?deliveryLimit.hasValue() || self.?workers.?sidecar.hasValue() || self.?workers.?handler.hasValue()",fieldPath=".failures.deliveryLimit",reason=FieldValueForbidden,message="only a quorum queue or the sidecar counts deliveries; use the type Quorum, add spec.workers.sidecar: {}, or remove deliveryLimit"
// +kubebuilder:validation:XValidation:rule="!self.?failures.?breaker.hasValue() || self.?workers.?sidecar.hasValue() || self.?workers.?handler.hasValue()",fieldPath=".failures.breaker",reason=FieldValueForbidden,message="the sidecar keeps the breaker; add spec.workers.sidecar: {}, or remove breaker"
// +kubebuilder:validation:XValidation:rule="!self.?workers.?handler.hasValue() || !has(self.scaling) || !has(self.scaling.extraQueues) || self.scaling.extraQueues.all(q, !has(q.pattern))",fieldPath=".scaling.extraQueues",reason=FieldValueForbidden,message="a handler consumes only queues that have a name; list them instead of a pattern"
type WorkQueueSpec struct {
	// Where RabbitMQ is, and the credentials for it.
	Broker Broker `json:"broker"`
	// The queue to declare. If it already exists, the operator adopts it.
	// +kubebuilder:default={}
	// +optional
	Queue Queue `json:"queue,omitzero"`
	// How a message that is rejected, expires or is delivered too often is retried and dead-lettered.
	// +optional
	Failures Failures `json:"failures,omitzero"`
	// The Deployment that consumes the queue. Without it, the operator manages only the queue and its failed
	// messages.
	// +optional
	Workers *Workers `json:"workers,omitempty"`
	// How the workers are autoscaled. Without it, the operator does not change their replicas.
	// +optional
	Scaling *Scaling `json:"scaling,omitempty"`
	// When true, the operator observes and reports, and changes nothing on the broker or the Deployment.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Broker is a RabbitMQ vhost and the credentials for it.
//
// +kubebuilder:validation:XValidation:rule="has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) || self.vhost == oldSelf.vhost)",fieldPath=".vhost",reason=FieldValueForbidden,message="cannot be set, changed or removed later; create another WorkQueue"
type Broker struct {
	// A Secret in this namespace with the broker's address and credentials. It has either the key uri (amqp or
	// amqps), or the keys host, port, username and password, which override the URI's parts. It may also have
	// managementUri (default: the same host at port 15672, or 15671 with TLS), ca.crt, tls.crt and tls.key.
	// The user needs the tags monitoring and policymaker. The operator picks up changes to the Secret without
	// a restart.
	SecretRef SecretReference `json:"secretRef"`
	// A Secret in this namespace whose ca.crt verifies the broker's TLS certificate. It is used when the
	// Secret with the credentials has no ca.crt.
	// +optional
	CARef *SecretReference `json:"caRef,omitempty"`

	// The virtual host, which must already exist. It cannot be changed later. Default: the vhost in the
	// Secret's URI, or else "/".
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
