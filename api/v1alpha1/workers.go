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

// Workers names a Deployment and says how it consumes. The Deployment remains yours: the operator adds to
// it, and does not change what its manifest sets.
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
	// The Deployment that runs the workers. It must be in this namespace.
	TargetRef TargetReference `json:"targetRef"`
	// The name of the container that runs the worker. Default: the one in the pod template's
	// kubectl.kubernetes.io/default-container annotation, or else the first.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Container string `json:"container,omitempty"`
	// A Secret with separate credentials for the workers, in the same form as the broker's Secret. If it has
	// no address, the broker's is used. Default: the broker's Secret.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
	// How many jobs one pod runs at once. Default: 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Concurrency *int32 `json:"concurrency,omitempty"`
	// How many unacked messages each consumer may hold, or 0 for no limit. Default: concurrency, which the
	// sidecar shares among all of a pod's consumers.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Prefetch *int32 `json:"prefetch,omitempty"`
	// When a message counts as done. With Manual (the default), that is when the worker acks it. With Auto
	// (RabbitMQ's no-ack), it is when the message is delivered, so a worker that crashes loses it.
	// +optional
	AckMode AckMode `json:"ackMode,omitempty"`
	// How long a terminating pod may take to finish its jobs in a graceful shutdown. It sets the pod's
	// termination grace period. Default: 30m with the sidecar or a handler, or else the pod's own grace
	// period.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="must be a duration from 1s to 720h, such as 30m (the units are ms, s, m and h)"
	// +optional
	DrainTimeout Duration `json:"drainTimeout,omitempty"`
	// How long a job may run before it fails. Its pod then takes no more messages, and is replaced once its
	// other jobs have finished. Only then is the message retried. A handler's command is simply killed, and
	// handler.timeout overrides this field. It needs the sidecar or a handler. Default: no limit, or
	// drainTimeout with a handler.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="must be a duration from 1s to 720h, such as 5m (the units are ms, s, m and h)"
	// +optional
	JobTimeout Duration `json:"jobTimeout,omitempty"`
	// Extra environment variables for the worker's container. They come after those that start with
	// WORKQUEUE_, so a value can refer to one, as in $(WORKQUEUE_URL).
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []EnvVar `json:"env,omitempty"`
	// Adds an AMQP proxy to each pod. The proxy connects to the broker with the workers' credentials, enforces
	// prefetch and ack mode, finds poison messages, and holds back SIGTERM until the worker's jobs have
	// finished. Set it to {} for the defaults.
	// +optional
	Sidecar *Sidecar `json:"sidecar,omitempty"`

	// When true, pods take no new messages, and the jobs that are running finish.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Limits how many jobs start in a period of time, over all pods.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// How many jobs a pod takes before the operator replaces it. Default: no limit.
	// +kubebuilder:validation:Minimum=1
	// +optional
	JobsPerPod *int32 `json:"jobsPerPod,omitempty"`

	// Halts the rollout of a release whose jobs do clearly worse than the old one's, and gives its pods no
	// more messages. Set it to {} for the defaults. Adding or removing it starts a rollout.
	// +optional
	RolloutGuard *RolloutGuard `json:"rolloutGuard,omitempty"`

	// Runs a worker that has no AMQP client. The sidecar consumes the queue, and passes each message to a web
	// service or a command. A handler always gets the sidecar.
	// +optional
	Handler *Handler `json:"handler,omitempty"`
}

// TargetReference names a Deployment in the WorkQueue's namespace.
type TargetReference struct {
	// The kind of workload. Deployment is the default and the only kind.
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
	// The environment variable's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z][-._a-zA-Z0-9]*$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('WORKQUEUE_')",message="names that start with WORKQUEUE_ are the operator's; choose another"
	Name string `json:"name"`
	// The value. $(NAME) in it is replaced by the value of an earlier environment variable.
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
	// With Enforce (the default), the sidecar imposes the spec's prefetch and ack mode. With DrainOnly, it
	// leaves both to the worker.
	// +optional
	Mode SidecarMode `json:"mode,omitempty"`
	// The port on 127.0.0.1 that the worker connects to. Default: 5672.
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:validation:XValidation:rule="self != 15680",message="the sidecar serves its drain on 15680; choose another port"
	// +optional
	Port *int32 `json:"port,omitempty"`
	// The sidecar's CPU and memory. Each amount has its own default: the requests are 10m and 16Mi, and the
	// limits are 500m and 64Mi. In a Guaranteed pod, both are 100m and 64Mi. A resource that is set at the pod
	// level gets no default.
	// +optional
	Resources *Resources `json:"resources,omitempty"`
}

// Resources are a container's requests and limits.
type Resources struct {
	// The amounts that the scheduler reserves for the container.
	// +optional
	Requests Amounts `json:"requests,omitzero"`
	// The most that the container may use.
	// +optional
	Limits Amounts `json:"limits,omitzero"`
}

// Amounts are quantities of CPU and memory.
type Amounts struct {
	// A number of cores, such as 1 or 50m, with at most 12 digits.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,9}([.][0-9]{1,3})?m?$')",message="must be a number of cores, such as 1 or 50m"
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// A number of bytes, such as 32Mi, with at most 15 digits.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,12}([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi)?$')",message="must be an amount of memory, such as 32Mi or 1G"
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
}
