package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkQueueStatus is what the operator last saw and decided. A count is absent, not 0, while it is unknown.
type WorkQueueStatus struct {
	// The generation of the spec that this status is about, or -1 until the operator has seen the WorkQueue.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The number of messages that are waiting for a worker, in the queue and its extraQueues.
	// +optional
	MessagesReady *int64 `json:"messagesReady,omitempty"`
	// The number of messages that workers hold and have not acked yet.
	// +optional
	MessagesUnacked *int64 `json:"messagesUnacked,omitempty"`
	// The number of messages that are waiting for a retry. It includes failures that have yet to be moved on,
	// unless messagesDead does.
	// +optional
	MessagesRetrying *int64 `json:"messagesRetrying,omitempty"`
	// The number of messages in the dead-letter queue. Without retryDelays, it includes the failures
	// that are on their way there.
	// +optional
	MessagesDead *int64 `json:"messagesDead,omitempty"`
	// The number of consumers that the broker shows.
	// +optional
	Consumers *int64 `json:"consumers,omitempty"`
	// The number of pods in the Deployment, not counting those that are draining.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// The number of pods that the last scaling decision asked for.
	// +optional
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// The number of pods that hold a message.
	// +optional
	BusyReplicas *int32 `json:"busyReplicas,omitempty"`

	// The number of pods that are terminating, and may still be finishing jobs.
	// +optional
	DrainingReplicas *int32 `json:"drainingReplicas,omitempty"`
	// The first 100 pods by name, and what each was doing a few seconds ago.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Pods []PodStatus `json:"pods,omitempty"`
	// The last scaling decision, with its arithmetic.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Decision string `json:"decision,omitempty"`
	// How long a job takes, as the operator has measured it. The operator starts from this value after a
	// restart.
	// +optional
	JobDuration Duration `json:"jobDuration,omitempty"`
	Learned     `json:",inline"`

	// The percentage of the last minute's jobs that failed, from the pods' reports.
	// +optional
	FailurePercent *int32 `json:"failurePercent,omitempty"`

	// The Deployment's latest revisions, newest first, if it has the sidecar. An older revision is left out
	// once it has no pods and the newest performs as well as it did.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Revisions []RevisionStatus `json:"revisions,omitempty"`

	// True if the worker consumed with no-ack when it was last seen, although ackMode is Manual.
	// +optional
	NoAckWorker bool `json:"noAckWorker,omitempty"`

	// The counts for each queue, if there are extraQueues.
	// +kubebuilder:validation:MaxItems=65
	// +listType=atomic
	// +optional
	Queues []QueueStatus `json:"queues,omitempty"`

	// When the operator last changed the replicas.
	// +optional
	LastScaleTime *metav1.Time `json:"lastScaleTime,omitempty"`
	// A hash that tells the operator whether spec.workers has changed since the Deployment got its sidecar.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	WorkersDigest string `json:"workersDigest,omitempty"`

	// What the operator has declared, and on which broker.
	// +optional
	Declared *Declared `json:"declared,omitempty"`
	// The last request to move messages from the dead-letter queue back to the work queue.
	// +optional
	Redrive *Redrive `json:"redrive,omitempty"`
	// The conditions Ready, BrokerReachable, QueueDeclared, WorkersConfigured, ScalingActive, Flowing and
	// ConsumersConform.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MaxPodStatuses is the most entries in status.pods.
const MaxPodStatuses = 100

// PodState is what a worker pod is doing.
//
// +kubebuilder:validation:Enum=Starting;Failing;Idle;Busy;Draining;Halted;Unknown
type PodState string

// The pod states.
const (
	PodStarting PodState = "Starting"
	PodFailing  PodState = "Failing"
	PodIdle     PodState = "Idle"
	PodBusy     PodState = "Busy"
	PodDraining PodState = "Draining"
	PodHalted   PodState = "Halted"
	PodUnknown  PodState = "Unknown"
)

// PodStatus is one worker pod.
type PodStatus struct {
	// The pod's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// What the pod is doing. A Busy pod holds a message, and a Failing pod crashes or cannot start. A Halted
	// pod gets no messages because of the rollout guard.
	State PodState `json:"state"`

	// Where the state comes from. Report is the pod's own sidecar, and Broker is the broker's statistics,
	// which are some seconds old.
	// +optional
	Source PodSource `json:"source,omitempty"`

	// Why the pod runs fewer jobs than the spec allows, if it does.
	// +optional
	Restraint PodRestraint `json:"restraint,omitempty"`
	// The number of suspected poison messages that the pod's sidecar holds back so that others can pass.
	// +optional
	Suspects int64 `json:"suspects,omitempty"`
}

// PodRestraint is why a pod runs fewer jobs than the spec allows.
//
// +kubebuilder:validation:Enum=Cautious;Backoff;Breaker;TimedOut;Exhausted;LostJobs;Canary
type PodRestraint string

// The restraints.
const (
	RestraintCautious  PodRestraint = "Cautious"
	RestraintBackoff   PodRestraint = "Backoff"
	RestraintBreaker   PodRestraint = "Breaker"
	RestraintTimedOut  PodRestraint = "TimedOut"
	RestraintExhausted PodRestraint = "Exhausted"
	RestraintLostJobs  PodRestraint = "LostJobs"
	RestraintCanary    PodRestraint = "Canary"
)

// PodSource is where the operator learns what a pod does.
//
// +kubebuilder:validation:Enum=Report;Broker
type PodSource string

// The sources.
const (
	SourceReport PodSource = "Report"
	SourceBroker PodSource = "Broker"
)
