package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// AckMode says when a message counts as done.
//
// +kubebuilder:validation:Enum=Manual;Auto
type AckMode string

// The ack modes.
const (
	AckManual AckMode = "Manual"
	AckAuto   AckMode = "Auto"
)

// Workers is a Deployment and how it consumes. The Deployment stays yours: the operator adds to it,
// and leaves alone whatever its manifest states.
//
// +kubebuilder:validation:XValidation:rule="!self.?paused.orValue(false) || has(self.sidecar) || has(self.handler)",fieldPath=".paused",reason=FieldValueForbidden,message="only the sidecar can do this; add spec.workers.sidecar: {}, or remove paused"
// +kubebuilder:validation:XValidation:rule="!has(self.rateLimit) || has(self.sidecar) || has(self.handler)",fieldPath=".rateLimit",reason=FieldValueForbidden,message="only the sidecar can do this; add spec.workers.sidecar: {}, or remove rateLimit"
// +kubebuilder:validation:XValidation:rule="!has(self.jobTimeout) || has(self.sidecar) || has(self.handler)",fieldPath=".jobTimeout",reason=FieldValueForbidden,message="only the sidecar can do this; add spec.workers.sidecar: {}, or remove jobTimeout"
// +kubebuilder:validation:XValidation:rule="!has(self.rolloutGuard) || has(self.sidecar) || has(self.handler)",fieldPath=".rolloutGuard",reason=FieldValueForbidden,message="only the sidecar can do this; add spec.workers.sidecar: {}, or remove rolloutGuard"
// +kubebuilder:validation:XValidation:rule="!has(self.jobsPerPod) || has(self.sidecar) || has(self.handler)",fieldPath=".jobsPerPod",reason=FieldValueForbidden,message="only the sidecar can do this; add spec.workers.sidecar: {}, or remove jobsPerPod"
// +kubebuilder:validation:XValidation:rule="!has(self.handler) || self.?sidecar.?mode.orValue('Enforce') == 'Enforce'",fieldPath=".sidecar.mode",reason=FieldValueForbidden,message="a handler has no settings of its own to keep; remove mode"
// +kubebuilder:validation:XValidation:rule="!has(self.handler) || !has(self.prefetch) || self.prefetch >= 1 && self.prefetch <= 1000",fieldPath=".prefetch",message="must be from 1 to 1000 with a handler, since the sidecar holds the messages; or remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.handler) || !has(self.handler.http) || !(self.handler.http.port in [15680, self.?sidecar.?port.orValue(5672)])",fieldPath=".handler.http.port",message="is one of the sidecar's own ports; give the port that your service listens on"
type Workers struct {
	// The Deployment, in this namespace.
	TargetRef TargetReference `json:"targetRef"`
	// The container that consumes. Default: the one in the pod template's
	// kubectl.kubernetes.io/default-container annotation, else the first.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Container string `json:"container,omitempty"`
	// The workers' own login, in the same form as the broker's Secret. An address that it leaves
	// out is the broker's. Default: the broker's Secret.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
	// How many jobs one pod runs at once. Default: 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Concurrency *int32 `json:"concurrency,omitempty"`
	// How many unacked messages each consumer may hold; 0 is unlimited. Default: concurrency, which
	// the sidecar spreads over all of a pod's consumers.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Prefetch *int32 `json:"prefetch,omitempty"`
	// Manual (the default): a message is done when the worker acks it. Auto (RabbitMQ's no-ack): it
	// is done when it is delivered, so a worker that dies loses it.
	// +optional
	AckMode AckMode `json:"ackMode,omitempty"`
	// How long a pod that is being removed may go on with its jobs: its termination grace period.
	// Default: 30m with the sidecar, else the pod's own.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="must be a duration from 1s to 720h, such as 30m (the units are ms, s, m and h)"
	// +optional
	DrainTimeout Duration `json:"drainTimeout,omitempty"`
	// A job that runs for longer than this has failed. Its pod takes no more messages, and is replaced
	// once its other jobs have finished. Only then is the message retried. handler.timeout overrides
	// it. Default: no limit.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="must be a duration from 1s to 720h, such as 5m (the units are ms, s, m and h)"
	// +optional
	JobTimeout Duration `json:"jobTimeout,omitempty"`
	// More variables for the container. They follow the WORKQUEUE_ ones, so a value can use
	// $(WORKQUEUE_URL) and the like.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []EnvVar `json:"env,omitempty"`
	// When present, even as {}, a proxy on the pod's loopback logs the worker in, enforces prefetch
	// and ack mode, and holds back SIGTERM until the worker has no message.
	// +optional
	Sidecar *Sidecar `json:"sidecar,omitempty"`

	// When true, pods take no new message, and running jobs finish.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// The most jobs that may start in a time, over all pods.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// A pod takes so many jobs, and is then replaced.
	// +kubebuilder:validation:Minimum=1
	// +optional
	JobsPerPod *int32 `json:"jobsPerPod,omitempty"`

	// When present, even as {}, a release that is clearly worse than the old one takes no more work, and
	// its rollout does not go on. Adding or removing it starts a rollout.
	// +optional
	RolloutGuard *RolloutGuard `json:"rolloutGuard,omitempty"`

	// For a worker with no AMQP client: the sidecar consumes, and hands each message to it.
	// +optional
	Handler *Handler `json:"handler,omitempty"`
}

// TargetReference names a Deployment in the WorkQueue's namespace.
type TargetReference struct {
	// Deployment, the default and the only kind.
	// +kubebuilder:validation:Enum=Deployment
	// +optional
	Kind string `json:"kind,omitempty"`
	// The Deployment's name.
	// +kubebuilder:validation:MaxLength=240
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Deployment in this namespace: lower-case letters, digits, - and ."
	Name string `json:"name"`
}

// EnvVar is an environment variable.
type EnvVar struct {
	// The variable's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z][-._a-zA-Z0-9]*$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('WORKQUEUE_')",message="names that start with WORKQUEUE_ are the operator's; choose another"
	Name string `json:"name"`
	// The value, in which $(NAME) is replaced by an earlier variable.
	// +kubebuilder:validation:MaxLength=8192
	// +optional
	Value string `json:"value,omitempty"`
}

// SidecarMode is how much the sidecar does.
//
// +kubebuilder:validation:Enum=Enforce;DrainOnly
type SidecarMode string

// The sidecar's modes.
const (
	SidecarEnforce   SidecarMode = "Enforce"
	SidecarDrainOnly SidecarMode = "DrainOnly"
)

// Sidecar is the AMQP proxy in each worker pod.
type Sidecar struct {
	// Enforce (the default) imposes prefetch and ack mode. DrainOnly leaves both to the worker.
	// +optional
	Mode SidecarMode `json:"mode,omitempty"`
	// The loopback port that the worker dials. Default: 5672.
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:validation:XValidation:rule="self != 15680",message="the sidecar serves its drain on 15680; choose another port"
	// +optional
	Port *int32 `json:"port,omitempty"`
	// The sidecar's resources. Defaults, each on its own: requests of 10m and 16Mi, limits of 500m and 64Mi.
	// In a Guaranteed pod both are 100m and 64Mi, and there is no default for what the pod's own resources state.
	// +optional
	Resources *Resources `json:"resources,omitempty"`
}

// Resources are a container's requests and limits.
type Resources struct {
	// What the scheduler reserves.
	// +optional
	Requests Amounts `json:"requests,omitzero"`
	// What the container may use at most.
	// +optional
	Limits Amounts `json:"limits,omitzero"`
}

// Amounts are quantities of CPU and memory.
type Amounts struct {
	// Cores, such as 1 or 50m, in at most 12 digits.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,9}([.][0-9]{1,3})?m?$')",message="must be a number of cores, such as 1 or 50m"
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Bytes, such as 32Mi, in at most 15 digits.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,12}([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi)?$')",message="must be an amount of memory, such as 32Mi or 1G"
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
}
